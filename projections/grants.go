package projections

import (
	"slices"
	"time"

	"github.com/fwlog/fwlog/events"
)

// An Allowance is what the person lets the sessions of one project do for good.
type Allowance struct {
	events.AllowAdd
	Seq  uint64    `json:"seq"`
	Time time.Time `json:"time"`
}

// Allowed returns the allowance that holds grant in a workspace, if there is one.
func (s *State) Allowed(workspace string, grant events.Grant) (Allowance, bool) {
	for _, a := range s.Allowances {
		if a.Workspace == workspace && slices.Contains(a.Grants, grant) {
			return a, true
		}
	}
	return Allowance{}, false
}

// Granted reports whether a yes in the agent's prompt, or an approval, stands
// for grant in the session at now. An approval stands for the whole of a sandbox.
func (s *State) Granted(session *Session, grant events.Grant, now time.Time) bool {
	if grant.Kind == events.GrantBudget {
		return false
	}
	for _, a := range s.Queue.Approvals {
		if runID(a.Session) == runID(session.ID) && a.holds(now) && slices.Contains(a.Grants, grant) {
			return true
		}
	}
	return slices.Contains(session.Yeses, grant)
}

func (s *Session) agree(grants []events.Grant) {
	for _, grant := range grants {
		if grant.Kind != events.GrantBudget {
			s.Yeses = with(s.Yeses, grant)
		}
	}
}

// revoke ends a session's grants of some kinds.
func (s *State) revoke(session *Session, ends func(events.GrantKind) bool) {
	// The lists may be those of events, which stay as they are.
	without := func(grants []events.Grant) []events.Grant {
		return slices.DeleteFunc(slices.Clone(grants), func(grant events.Grant) bool { return ends(grant.Kind) })
	}
	session.Yeses = without(session.Yeses)
	for _, a := range s.Queue.Approvals {
		if a.Session == session.ID {
			a.Grants = without(a.Grants)
		}
	}
}

// learnSecret ends what the person agreed to before the session knew a secret.
func (s *State) learnSecret(session *Session) {
	s.revoke(session, events.GrantKind.Outward)
	session.Requests = slices.DeleteFunc(slices.Clone(session.Requests), func(r events.Request) bool { return r.Kind != events.RequestPackage })
}

// refused are the yeses that end when the person says not to do a thing.
var refused = map[events.RequestKind][]events.GrantKind{
	events.RequestPush:    {events.GrantPush, events.GrantBranch},
	events.RequestPull:    {events.GrantForge},
	events.RequestTracker: {events.GrantForge, events.GrantTool},
	events.RequestLook:    {events.GrantLook, events.GrantHost},
}

func (s *State) applyPrompt(ev *events.Event, prompt *events.Prompt) {
	session := s.sessions.wake(ev)
	for _, host := range prompt.Hosts {
		session.NamedHosts = with(session.NamedHosts, host)
	}
	session.name(prompt.Scope)
	s.tell(session)
	if session.Unheard = nil; prompt.Typed {
		session.Requests = prompt.Requests
	}
	for _, refusal := range prompt.Refusals {
		s.revoke(session, func(kind events.GrantKind) bool { return slices.Contains(refused[refusal], kind) })
	}
}
