package health

import (
	"context"
	"slices"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/agent"
	"github.com/fwlog/fwlog/internal/agent/install"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/internal/team"
	"github.com/fwlog/fwlog/projections"
)

// HookStates says of each agent on the machine whether it would call fwlog, as far as
// its settings show. It runs no program.
func HookStates(site install.Site, state *projections.State) (states []events.HookState) {
	e := &exam{Subject: Subject{Site: site, State: state}}
	e.findSetups()
	hooked, present := e.hooked(), site.Present()
	for _, name := range agent.Names() {
		// Hooks that pin another log leave this one looking well, and empty.
		spoilt := func(s setup) bool {
			return s.Agent == name && (len(s.Problems) > 0 || s.Hook.Key != "" && !slices.Contains(state.Keys, s.Hook.Key))
		}
		condition := events.HooksOK
		switch {
		case !slices.Contains(hooked, name) && !slices.Contains(present, name):
			continue
		case !slices.Contains(hooked, name):
			condition = events.HooksMissing
		case slices.ContainsFunc(e.setups, spoilt):
			condition = events.HooksBroken
		case len(site.Switches(name)) > 0:
			condition = events.HooksOff
		}
		states = append(states, events.HookState{Agent: string(name), State: condition})
	}
	return states
}

// A Membership is a home's place in its team.
type Membership struct {
	Name string `json:"name"`
	Job  string `json:"job,omitzero"`
	// Revision is that of the team's policy, or 0.
	Revision uint64 `json:"policy_revision"`
	// Waiting counts the holds that wait for a reviewer.
	Waiting int `json:"waiting"`
	// StoppedBy names the reviewer who has stopped all sessions, if one has.
	StoppedBy string `json:"stopped_by,omitzero"`
}

func membershipOf(state *projections.State) *Membership {
	joined := &state.Authority.Team
	if !joined.Joined() {
		return nil
	}
	stop, _ := state.TeamStop(nil)
	return &Membership{joined.Name, joined.Job, joined.PolicyRevision, len(joined.Requests), stop.By}
}

func (e *exam) team(context.Context) []Finding {
	path := team.ManagedPath()
	managed, err := team.ReadManaged(path)
	switch member := membershipOf(e.State); {
	case err != nil:
		return []Finding{failure("tell the machine's administrator", "%v", err)}
	case e.StateErr != nil:
		return nil // the check of the log says so
	case managed != nil && !managed.IsOf(e.State.Authority.Team.Member):
		return []Finding{failure("run: "+term.Command("fwlog", "team", "join", path), "this machine is a team's, and this home has not joined that")}
	case member == nil:
		return nil
	case member.StoppedBy != "":
		return []Finding{failure("ask a reviewer to run 'fwlog fleet resume'", "the team's reviewer %s has stopped all sessions", member.StoppedBy)}
	default:
		return []Finding{passed("a member as %s, with revision %d of its policy", member.Name, member.Revision)}
	}
}
