package projections

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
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
	// Accepted holds the seq of the approval of each piece of content that had
	// been withheld.
	Accepted map[events.Digest]uint64 `json:"accepted,omitempty"`
	// Sweep is a time before which no hold or answer expires.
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
	// What is the beginning of the call, by which its agent can be reminded of it.
	What string `json:"what,omitzero"`
	// Content is set when withheld content waits, and not a call. Such a hold
	// belongs to no session.
	Content events.ContentKind `json:"content,omitzero"`
	// Review is set when only one of the team's reviewers can approve it.
	Review bool `json:"review,omitzero"`
	// Opens are the hosts that a reviewer's approval would let it reach from a sandbox.
	Opens []string `json:"opens,omitempty"`
}

// An Approval is the approver's yes to a hold. It is kept until it expires,
// because its grants outlast the one use.
type Approval struct {
	events.Approval
	Seq     uint64    `json:"seq"`
	Session string    `json:"session"`
	Given   time.Time `json:"given"`
	// Reviewer names who gave it, if that was one of the team's reviewers.
	Reviewer string `json:"reviewer,omitzero"`
	// Opens are those of the hold that a reviewer approved.
	Opens []string `json:"opens,omitempty"`
	// SpentBy is the seq of the decision that used it.
	SpentBy uint64 `json:"spent_by,omitzero"`
	// Passkey is the credential that signed it, if one did.
	Passkey []byte `json:"passkey,omitempty"`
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

// SpentBy reports whether a call of the session has spent an approval that still
// holds at now.
func (q *Queue) SpentBy(session string, call OpenCall, now time.Time) bool {
	a := q.Approvals[events.HoldID(session, call.Action)]
	return a != nil && a.SpentBy == call.Seq && a.holds(now)
}

// Rejection returns the rejection of the session's action that stands at now,
// or nil.
func (q *Queue) Rejection(session string, action events.Digest, now time.Time) *Rejection {
	if r := q.Rejections[events.HoldID(session, action)]; r != nil && now.Before(r.Expires) {
		return r
	}
	return nil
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
		if ev.Verdict == events.Allow || ev.Verdict == events.Deny && !decision.Unwritable && !decision.Late {
			delete(q.Holds, id) // it has run, or no approval could let it
		}
		return
	}
	hold := q.attempt(ev, ev.Session, decision.Action)
	// An approval can cross with a retry, so it opens only what each attempt has shown.
	hold.Opens = slices.DeleteFunc(slices.Clone(decision.Opens), func(host string) bool { return hold.Review && !slices.Contains(hold.Opens, host) })
	hold.What, hold.Review = strings.TrimSpace(fmt.Sprintf("%s %.200s", ev.Tool, decision.Command)), decision.Review
}

// withheld queues content, unless an answer to it stands.
func (q *Queue) withheld(ev *events.Event, withheld *events.Withheld) {
	if q.Accepted[withheld.Content] == 0 && q.Rejection("", withheld.Content, ev.Time) == nil {
		q.attempt(ev, "", withheld.Content).Content = withheld.Kind
	}
}

// attempt makes ev the latest attempt of a hold, which it begins if need be.
func (q *Queue) attempt(ev *events.Event, session string, action events.Digest) *Hold {
	id := events.HoldID(session, action)
	hold := q.Holds[id]
	if hold == nil {
		hold = &Hold{ID: id, Session: session, Agent: ev.Agent, Action: action, First: ev.Time}
		put(&q.Holds, id, hold)
	}
	hold.Seq, hold.Rules, hold.Expires = ev.Seq, ev.Rules, ev.Time.Add(HoldLife)
	hold.Attempts++
	q.sweepBy(hold.Expires)
	return hold
}

func (s *State) applyApproval(ev *events.Event, approval *events.Approval) {
	s.noteAnswer(ev, approval.Action, Answer{Approved: true})
	if s.Queue.approve(ev, approval); approval.Content == events.ContentFile {
		s.acceptFile(approval.Action)
	}
}

func (q *Queue) approve(ev *events.Event, approval *events.Approval) {
	id := q.settle(ev.Session, approval.Action)
	if approval.Content != "" {
		put(&q.Accepted, approval.Action, ev.Seq)
		return
	}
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
	delete(q.Accepted, action)
	return id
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

// An Answer is the person's word on a held call, of which its session has yet to hear.
type Answer struct {
	Action   events.Digest `json:"action"`
	What     string        `json:"what"`
	Approved bool          `json:"approved,omitzero"`
	Reason   string        `json:"reason,omitzero"`
}

func (s *State) noteAnswer(ev *events.Event, action events.Digest, answer Answer) {
	if hold := s.Queue.Holds[events.HoldID(ev.Session, action)]; hold != nil && hold.Content == "" {
		answer.Action, answer.What = action, hold.What
		session := s.sessions.wake(ev)
		session.Unheard = append(session.Unheard, answer)
	}
}
