package daemon

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/agent"
	"github.com/fwlog/fwlog/internal/sys/proc"
)

// launchers are what stands between an agent and its hook or gateway. Claude Desktop
// starts each server through "disclaimer".
var launchers = []string{"sh", "bash", "dash", "zsh", "ksh", "fish", "busybox", "env", "timeout", "disclaimer"}

func isLauncher(program string) bool {
	return slices.Contains(launchers, strings.TrimPrefix(filepath.Base(program), "-"))
}

// findAgent returns the agent's process, given the hook's parent. It looks no
// further than the first process that is no launcher: a person or a script that
// runs the hook is no agent, whatever started them.
func findAgent(name agent.Name, parent int) (events.Process, agent.Caller) {
	const maxLaunchers = 3
	for range maxLaunchers + 1 {
		args, err := proc.Args(parent)
		if err != nil || len(args) == 0 {
			break
		}
		isAgent := agent.IsProcess(args)
		if !isAgent && !isLauncher(args[0]) {
			break
		}
		info, err := proc.Lookup(parent)
		if err != nil {
			break
		}
		if isAgent {
			return info.Process, agent.Caller{Args: args, Terminal: name == agent.Gemini && proc.AtTerminal(parent)}
		}
		parent = info.Parent
	}
	return events.Process{}, agent.Caller{}
}
