package ui

import (
	"cmp"
	"slices"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/projections"
)

// A stateView is what fwlog knew of a session at one moment.
type stateView struct {
	Log *machine
	// InSession is false for an event that belongs to none.
	InSession bool
	// Unknown is set where some of what the state rests on is missing.
	Unknown                       bool
	Untrusted, Sensitive, Stopped projections.Cause
	Totals                        projections.Totals
	NamedHosts                    []string
	Yeses                         []events.Grant
	Waiting                       int
	Meters                        []meter
	// MoreMeters counts the destinations that are left out.
	MoreMeters int

	Policy      projections.Policy
	Shadow      bool
	PausedUntil time.Time
	Approver    bool
	// Team is the policy of the machine's team, and TeamStop is set if the team is behind Stopped.
	Team     projections.Policy
	TeamStop bool
}

// A meter shows how much of one budget is gone.
type meter struct {
	Name, Reading string
	Used, Limit   int64
}

func (m meter) share() float64 { return float64(m.Used) / float64(max(m.Limit, 1)) }

// Tone is the class that colours the meter.
func (m meter) Tone() string {
	switch share := m.share(); {
	case share >= 1:
		return "deny"
	case share >= 0.75:
		return "ask"
	}
	return "allow"
}

func newStateView(m *machine, state *projections.State, id string, now time.Time) *stateView {
	v := &stateView{Log: m, Policy: state.Policy, Team: state.Team.Policy, Approver: state.Authority.Enrolled()}
	if state.Pause.Contains(now) {
		v.PausedUntil = state.Pause.Until
	}
	session := state.Session(id)
	v.Stopped, _ = state.Stopped(session)
	_, v.TeamStop = state.TeamStop(session)
	// A policy that this version cannot read leaves the limits unknown.
	inForce, err := new(policy.Resolver).InForce(state, events.Facts{})
	v.Shadow = err == nil && inForce.Own.Shadow()
	if session == nil {
		return v
	}
	v.InSession, v.Totals = true, session.Totals
	v.Untrusted, v.Sensitive = session.Untrusted.Cause, session.Sensitive.Cause
	v.NamedHosts, v.Yeses = slices.Clone(session.NamedHosts), slices.Clone(session.Yeses)
	for _, hold := range state.Queue.Pending(now) {
		if hold.Session == id {
			v.Waiting++
		}
	}
	if err == nil {
		v.Meters, v.MoreMeters = meters(session, inForce.Budget(session.Untrusted.Active()), now)
	}
	return v
}

// meters returns the budgets that the session is nearest to using up.
func meters(session *projections.Session, budget policy.Budget, now time.Time) (shown []meter, more int) {
	const most = 6
	bytes := func(name string, used, limit int64) meter {
		return meter{name, term.Size(used) + " of " + term.Size(limit), used, limit}
	}
	for to := range session.Traffic {
		usage := session.Usage(to)
		if budget.HostBytes != policy.Unlimited {
			shown = append(shown, bytes(to, usage.Bytes, budget.HostBytes))
		}
		if requests := int64(usage.Requests(now)); requests > 0 && budget.Requests != policy.Unlimited {
			shown = append(shown, meter{to, term.Number(requests) + " of " + term.Count(budget.Requests, "request"), requests, budget.Requests})
		}
	}
	slices.SortFunc(shown, func(a, b meter) int {
		return cmp.Or(cmp.Compare(b.share(), a.share()), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Reading, b.Reading))
	})
	if session.Untrusted.Active() && budget.TotalBytes != policy.Unlimited {
		shown = slices.Insert(shown, 0, bytes("All destinations", session.UntrustedBytes, budget.TotalBytes))
	}
	return shown[:min(len(shown), most)], max(len(shown)-most, 0)
}
