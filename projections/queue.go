package projections

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/fwlog/fwlog/events"
)

// HoldLife is how long a hold waits after its last attempt, and how long a
// rejection stands.
const HoldLife = 7 * 24 * time.Hour

// A Queue holds the actions that wait for the approver, and the answers that
// wait for the agent's retry. All three are keyed by [events.HoldID].
type Queue struct {
	Holds      map[string]*Hold      `json:"holds,omitempty"`
	Approvals  map[string]*Approval  `json:"approvals,omitempty"`
	Rejections map[string]*Rejection `json:"rejections,omitempty"`
	// Sweep is a time before which none of them expires.
	Sweep time.Time `json:"sweep,omitzero"`
}

// A Hold is an action that waits. Identical holds are one.
type Hold struct {
	ID      string        `json:"id"`
	Session string        `json:"session"`
	Agent   string        `json:"agent"`
	Action  events.Digest `json:"action"`
	// Seq and Rules are those of the latest attempt.
	Seq      uint64    `json:"seq"`
	Rules    []string  `json:"rules"`
	Attempts int       `json:"attempts"`
	First    time.Time `json:"first"`
	Expires  time.Time `json:"expires"`
}

// An Approval is the approver's yes to a hold. It is kept until it expires,
// because its grants outlast the one use.
type Approval struct {
	events.Approval
	Seq     uint64    `json:"seq"`
	Session string    `json:"session"`
	Given   time.Time `json:"given"`
	// SpentBy is the seq of the decision that used it.
	SpentBy uint64 `json:"spent_by,omitzero"`
}

func (a *Approval) holds(now time.Time) bool { return Span{a.Given, a.Expires}.Contains(now) }

// A Rejection is a no to a hold. Its cause's words are the person's reason.
type Rejection struct {
	Cause   Cause     `json:"cause"`
	Expires time.Time `json:"expires"`
}

// Pending returns the holds that still wait at now, the oldest first.
func (q *Queue) Pending(now time.Time) []*Hold {
	pending := slices.DeleteFunc(slices.Collect(maps.Values(q.Holds)), func(h *Hold) bool { return !now.Before(h.Expires) })
	slices.SortFunc(pending, func(a, b *Hold) int { return cmp.Or(a.First.Compare(b.First), cmp.Compare(a.Seq, b.Seq)) })
	return pending
}

// Approval returns the approval that the session's action could spend at now,
// or nil.
func (q *Queue) Approval(session string, action events.Digest, now time.Time) *Approval {
	a := q.Approvals[events.HoldID(session, action)]
	if a == nil || a.SpentBy != 0 || a.Session != session || a.Action != action || !a.holds(now) {
		return nil
	}
	return a
}

// Rejection returns the rejection of the session's action that stands at now,
// or nil.
func (q *Queue) Rejection(session string, action events.Digest, now time.Time) *Rejection {
	if r := q.Rejections[events.HoldID(session, action)]; r != nil && now.Before(r.Expires) {
		return r
	}
	return nil
}

// Granted reports whether a yes in the agent's prompt, or an approval, stands
// for grant in the session at now.
func (s *State) Granted(session *Session, grant events.Grant, now time.Time) bool {
	if grant.Kind == events.GrantBudget {
		return false
	}
	for _, a := range s.Queue.Approvals {
		if a.Session == session.ID && a.holds(now) && slices.Contains(a.Grants, grant) {
			return true
		}
	}
	return slices.Contains(session.Yeses, grant)
}

func (q *Queue) decided(ev *events.Event, decision *events.Decision) {
	held := ev.Verdict == events.Hold && ev.Enforced
	if !held && len(q.Holds) == 0 && decision.Approval == 0 {
		return
	}
	id := events.HoldID(ev.Session, decision.Action)
	if a := q.Approvals[id]; a != nil && a.Seq == decision.Approval {
		a.SpentBy = ev.Seq
	}
	if !held {
		if ev.Verdict == events.Allow || ev.Verdict == events.Deny && !decision.Unwritable {
			delete(q.Holds, id) // it has run, or no approval could let it
		}
		return
	}
	hold := q.Holds[id]
	if hold == nil {
		hold = &Hold{ID: id, Session: ev.Session, Agent: ev.Agent, Action: decision.Action, First: ev.Time}
		put(&q.Holds, id, hold)
	}
	hold.Seq, hold.Rules, hold.Expires = ev.Seq, ev.Rules, ev.Time.Add(HoldLife)
	hold.Attempts++
	q.sweepBy(hold.Expires)
}

func (q *Queue) approve(ev *events.Event, approval *events.Approval) {
	id := q.settle(ev.Session, approval.Action)
	put(&q.Approvals, id, &Approval{Approval: *approval, Seq: ev.Seq, Session: ev.Session, Given: ev.Time})
	q.sweepBy(approval.Expires)
}

func (q *Queue) reject(ev *events.Event, rejection *events.Rejection) {
	id := q.settle(ev.Session, rejection.Action)
	put(&q.Rejections, id, &Rejection{causedBy(ev, rejection.Reason), ev.Time.Add(HoldLife)})
	q.sweepBy(ev.Time.Add(HoldLife))
}

// settle forgets a hold and any earlier answer to it.
func (q *Queue) settle(session string, action events.Digest) (id string) {
	id = events.HoldID(session, action)
	delete(q.Holds, id)
	delete(q.Approvals, id)
	delete(q.Rejections, id)
	return id
}

func (q *Queue) dropGrants(session string) {
	for _, a := range q.Approvals {
		if a.Session == session {
			a.Grants = nil
		}
	}
}

func (q *Queue) sweepBy(t time.Time) {
	if q.Sweep.IsZero() || t.Before(q.Sweep) {
		q.Sweep = t
	}
}

func (q *Queue) expire(now time.Time) {
	if q.Sweep.IsZero() || now.Before(q.Sweep) {
		return
	}
	q.Sweep = time.Time{}
	expired := func(expires time.Time) bool {
		if now.Before(expires) {
			q.sweepBy(expires)
			return false
		}
		return true
	}
	maps.DeleteFunc(q.Holds, func(_ string, h *Hold) bool { return expired(h.Expires) })
	maps.DeleteFunc(q.Approvals, func(_ string, a *Approval) bool { return expired(a.Expires) })
	maps.DeleteFunc(q.Rejections, func(_ string, r *Rejection) bool { return expired(r.Expires) })
}
