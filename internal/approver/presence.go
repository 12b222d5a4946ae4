package approver

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/agent"
	"github.com/fwlog/fwlog/internal/log/store"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/sys/proc"
)

const ownTerminal = "a person must run this command, in a terminal of their own"

// ErrNoTerminal reports that there is nowhere to meet a person.
var ErrNoTerminal = errors.New("there is no terminal; " + ownTerminal + " (over ssh, use 'ssh -t')")

// attend returns the controlling terminal, unless this process seems to be an
// agent's: by its environment, or by descent from one of agents.
func attend(agents []events.Process) (*Terminal, error) {
	if err := outsideAgents(os.Environ(), os.Getpid(), agents); err != nil {
		return nil, err
	}
	tty, err := os.OpenFile("/dev/tty", os.O_RDWR, 0)
	if err != nil {
		return nil, ErrNoTerminal
	}
	return newTerminal(tty), nil
}

// OutsideAgents makes the checks of [Meet] that need no terminal.
func OutsideAgents(ctx context.Context, dir home.Dir) error {
	state, err := store.StateOrEmpty(ctx, dir)
	if err != nil {
		return err
	}
	return outsideAgents(os.Environ(), os.Getpid(), state.Agents.Processes)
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
