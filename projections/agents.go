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
	// LastCall is the time of each agent's latest tool call.
	LastCall map[string]time.Time `json:"last_call,omitempty"`
	// Processes are the latest agent processes to have called the hook.
	Processes []events.Process `json:"processes,omitempty"`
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
	case *events.Uninstall:
		a.Installs = slices.DeleteFunc(a.Installs, func(in Install) bool { return in.Path == detail.Path })
	}
}

func (a *Agents) sawProcess(process events.Process) {
	if process != (events.Process{}) {
		a.Processes = newest(with(a.Processes, process), maxProcesses)
	}
}
