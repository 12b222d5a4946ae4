package projections

import (
	"slices"
	"time"

	"github.com/fwlog/fwlog/events"
)

// maxProcesses is far more agents than run on one machine at once.
const maxProcesses = 512

// Agents is what the log knows of the agents on its machine.
type Agents struct {
	Installs []Install `json:"installs,omitempty"`
	// Edits are the other changes that fwlog has made to settings, and not taken back.
	Edits []events.SettingsEdit `json:"edits,omitempty"`
	// LastCall is the time of each agent's latest tool call.
	LastCall map[string]time.Time `json:"last_call,omitempty"`
	// Processes are the latest agent processes to have called the hook.
	Processes []events.Process `json:"processes,omitempty"`
	// Latest holds, by process id, the session that each of those began last.
	Latest map[int]string `json:"latest,omitempty"`
}

// An Install is a settings file that holds fwlog's hooks.
type Install struct {
	events.Install
	Agent string `json:"agent"`
	// Since is when the hooks were first put there.
	Since time.Time `json:"since"`
}

func (a *Agents) apply(ev *events.Event) {
	switch detail := ev.Detail.(type) {
	case *events.Install:
		if i := slices.IndexFunc(a.Installs, func(in Install) bool { return in.Path == detail.Path }); i >= 0 {
			a.Installs[i].Install = *detail
		} else {
			a.Installs = append(a.Installs, Install{*detail, ev.Agent, ev.Time})
		}
	case *events.SettingsEdit:
		a.Edits = slices.DeleteFunc(a.Edits, func(e events.SettingsEdit) bool { return e.Purpose == detail.Purpose && e.Path == detail.Path })
		if !detail.Removed {
			a.Edits = append(a.Edits, *detail)
		}
	case *events.Uninstall:
		a.Installs = slices.DeleteFunc(a.Installs, func(in Install) bool { return in.Path == detail.Path })
	}
}

func (a *Agents) sawProcess(process events.Process, session string) {
	if process == (events.Process{}) {
		return
	}
	if a.Processes = with(a.Processes, process); len(a.Processes) > maxProcesses {
		oldest := a.Processes[0].PID
		a.Processes = a.Processes[1:]
		if !slices.ContainsFunc(a.Processes, func(p events.Process) bool { return p.PID == oldest }) {
			delete(a.Latest, oldest)
		}
	}
	put(&a.Latest, process.PID, session)
}

// SessionOf returns for reading the session that an agent's process began last, or nil.
func (s *State) SessionOf(process events.Process) *Session {
	if id, known := s.Agents.Latest[process.PID]; known {
		if session := s.Session(id); session != nil && session.Process == process {
			return session
		}
	}
	return nil
}
