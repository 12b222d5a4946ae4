package agent

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect"
)

// ResumeCommand returns the command line that continues a session, or "" for an
// agent that has none.
func ResumeCommand(name Name, session string) string {
	if adapters[name] == nil || adapters[name].resume == "" {
		return ""
	}
	session, _ = events.SplitRun(session)
	return adapters[name].resume + " " + safeID(session)
}

// IsProcess reports whether a command line looks like that of a coding agent.
func IsProcess(args []string) bool {
	name, _ := program(args)
	return name != ""
}

// Program returns the agent that a command line runs, or "".
func Program(args []string) Name {
	name, _ := program(args)
	return name
}

// programs tells the agents by the name of their program or a folder that holds it.
var programs = []struct {
	agent   Name
	names   []string
	folders []string
}{
	{Claude, []string{"claude", "claude.exe"}, []string{"/@anthropic-ai/claude-code/", "/claude/versions/"}},
	{Codex, []string{"codex", "codex.js"}, []string{"/@openai/codex/"}},
	{Gemini, []string{"gemini", "gemini.js"}, []string{"/@google/gemini-cli/"}},
	{Cursor, []string{"cursor-agent"}, []string{"/cursor-agent/versions/"}},
}

// program returns the agent that a command line runs, and the agent's own arguments.
func program(args []string) (Name, []string) {
	if len(args) > 0 && slices.Contains([]string{"node", "nodejs", "bun"}, filepath.Base(args[0])) {
		for args = args[1:]; len(args) > 0 && strings.HasPrefix(args[0], "-"); {
			args = args[1:]
		}
	}
	if len(args) == 0 {
		return "", nil
	}
	for _, p := range programs {
		inFolder := func(folder string) bool { return strings.Contains(args[0], folder) }
		if slices.Contains(p.names, filepath.Base(args[0])) || slices.ContainsFunc(p.folders, inFolder) {
			return p.agent, args[1:]
		}
	}
	return "", nil
}

// markers are variables that agents set for the commands they run, and that people
// have no reason to set themselves.
var markers = []string{
	"CLAUDECODE", "CLAUDE_CODE_ENTRYPOINT",
	"CODEX_THREAD_ID", "CODEX_CI", "CODEX_SANDBOX", "CODEX_SANDBOX_NETWORK_DISABLED",
	"GEMINI_CLI", "CURSOR_AGENT", "AI_AGENT",
}

// EnvMarker returns the name of a variable that shows environ to be that of an
// agent's shell.
func EnvMarker(environ []string) (name string, found bool) {
	for _, name := range markers {
		if (Caller{Env: environ}).getenv(name) != "" {
			return name, true
		}
	}
	return "", false
}

func (c Caller) getenv(name string) string {
	for _, entry := range slices.Backward(c.Env) {
		if key, value, _ := strings.Cut(entry, "="); key == name {
			return value
		}
	}
	return ""
}

// home returns the agent's home, or this program's when the hook did not say.
func (c Caller) home() string {
	own, _ := os.UserHomeDir()
	return filepath.Clean(cmp.Or(c.getenv("HOME"), own))
}

// folder returns an agent's folder of settings, given its usual name in the home.
func (c Caller) folder(usual string) string {
	return effect.Env{Home: c.home(), Variables: c.Env}.Folder(usual)
}
