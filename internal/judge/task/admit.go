package task

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/projections"
)

// Admit refuses a task's event from the command line that would not count in state.
// It passes events of other kinds.
func Admit(state *projections.State, draft events.Draft) error {
	ev, err := draft.Event(state.Size)
	if err != nil {
		return err
	}
	var seq uint64
	switch detail := ev.Detail.(type) {
	case *events.TaskStart:
		return admitStart(state, detail)
	case *events.TaskEnd:
		seq = detail.Task
	case *events.TaskAttest:
		seq = detail.Task
	case *events.TaskEvidence:
		if seq = detail.Task; ev.Session != "" {
			return errors.New("only a hook gives evidence in a session's name")
		}
	default:
		return nil
	}
	if t := state.Task(seq); t == nil || !t.Ended.IsZero() {
		return fmt.Errorf("the task of event %d has ended; see 'fwlog task status'", seq)
	}
	return nil
}

func admitStart(state *projections.State, start *events.TaskStart) error {
	if !filepath.IsAbs(start.Workspace) {
		return errors.New("a task needs the absolute path of its workspace")
	}
	// Replacing a contract would loosen, and starting one needs no passphrase.
	if t := state.Contract(start.Workspace); t != nil {
		return fmt.Errorf("%s has had a contract since event %d; run 'fwlog task end' first", start.Workspace, t.Started.Seq)
	}
	if faults := policy.ContractFaults(start.Text); len(faults) > 0 {
		return faults[0]
	}
	return nil
}
