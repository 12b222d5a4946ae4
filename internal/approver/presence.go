package approver

import (
	"fmt"
	"os"
	"slices"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/agent"
	"github.com/fwlog/fwlog/internal/sys/proc"
)

const ownTerminal = "a person must run this command, in a terminal of their own"

// attend returns the controlling terminal, unless this process seems to be an
// agent's: by its environment, or by descent from one of agents.
func attend(agents []events.Process) (*Terminal, error) {
	if err := outsideAgents(os.Environ(), os.Getpid(), agents); err != nil {
		return nil, err
	}
	tty, err := os.OpenFile("/dev/tty", os.O_RDWR, 0)
	if err != nil {
		return nil, fmt.Errorf("there is no terminal; %s (over ssh, use 'ssh -t')", ownTerminal)
	}
	return newTerminal(tty), nil
}

func outsideAgents(environ []string, pid int, agents []events.Process) error {
	if name, found := agent.EnvMarker(environ); found {
		return fmt.Errorf("this is an agent's shell (%s is set); %s", name, ownTerminal)
	}
	for ancestor := range proc.Ancestors(pid) {
		if slices.Contains(agents, ancestor.Process) {
			return fmt.Errorf("this command was started from within an agent (process %d); %s", ancestor.PID, ownTerminal)
		}
	}
	return nil
}
