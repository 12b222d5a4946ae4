package projections

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/fwlog/fwlog/events"
)

// clockSlack is how far a clock may step back without ending a [Span].
const clockSlack = time.Minute

// A Span is the time for which something loosens. It has a start so that
// setting the clock back cannot make it last longer.
type Span struct {
	From  time.Time `json:"from"`
	Until time.Time `json:"until"`
}

// Contains reports whether now lies within the span.
func (s Span) Contains(now time.Time) bool {
	return now.Before(s.Until) && !now.Before(s.From.Add(-clockSlack))
}

// expire forgets what has run out by the time of an event, so that it stays so
// whatever the clock does afterwards.
func (s *State) expire(now time.Time) {
	s.Queue.expire(now)
	if !now.Before(s.Pause.Until) {
		s.Pause = Span{}
	}
}

// A Switch is a kill switch: the last stop, and the seq of the last resume.
type Switch struct {
	Stop   Cause  `json:"stop,omitzero"`
	Resume uint64 `json:"resume,omitzero"`
}

// Stopped returns the stop that is in force for a session, if any. A nil
// session is one that has not begun.
func (s *State) Stopped(session *Session) (Cause, bool) {
	if stop, stopped := s.TeamStop(session); stopped {
		return Cause{stop.Seq, stop.Time, strings.TrimSuffix("by the team's reviewer "+stop.By+": "+stop.Reason, ": ")}, true
	}
	return s.OwnStop(session)
}

// OwnStop is [State.Stopped] without the team's stops.
func (s *State) OwnStop(session *Session) (Cause, bool) {
	stop, resume := s.Switch.Stop, s.Switch.Resume
	if session = s.RunOf(session); session != nil {
		resume = max(resume, session.Switch.Resume)
		if session.Switch.Stop.Seq > stop.Seq {
			stop = session.Switch.Stop
		}
	}
	if stop.Seq <= resume {
		return Cause{}, false
	}
	return stop, true
}

func (s *State) switchFor(ev *events.Event) *Switch {
	if ev.Session == "" {
		return &s.Switch
	}
	return &s.sessions.runOf(s.sessions.wake(ev)).Switch
}

// applyReset voids what earlier approver keys granted. The policy stays, since
// falling back to another could loosen. So does what a team's reviewers signed.
func (s *State) applyReset(ev *events.Event) {
	s.Resets = append(s.Resets, causedBy(ev, ""))
	maps.DeleteFunc(s.Queue.Approvals, func(_ string, a *Approval) bool { return a.Reviewer == "" })
	s.Queue.Accepted, s.Allowances = nil, nil
	s.Pause = Span{}
	s.Vault.unconfirm()
	s.voidWords()
	s.sessions.change(func(session *Session) {
		session.Untrusted.restore()
		session.Sensitive.restore()
		session.Unfollowed.restore()
	})
}

// A Gap is a span of time from which events may be missing.
type Gap struct {
	events.Gap
	Seq uint64 `json:"seq"`
	// Sessions lost events. When empty, any session may have, even one that the
	// log has never seen.
	Sessions []string `json:"sessions,omitempty"`
}

func (s *State) applyGap(ev *events.Event) {
	gap := Gap{Gap: *ev.Gap, Seq: ev.Seq}
	if detail, ok := ev.Detail.(*events.GapDetail); ok {
		gap.Sessions = detail.Sessions
	}
	s.Gaps = append(s.Gaps, gap)
	s.outdate(ev, "the log has a gap")
	for _, id := range gap.Sessions {
		s.sessions.wake(&events.Event{Leaf: events.Leaf{Session: id, Seq: ev.Seq, Time: ev.Time}})
	}
	// An ended session is no exception: it may have been resumed in the gap.
	s.sessions.change(func(session *Session) {
		if len(gap.Sessions) == 0 || slices.Contains(gap.Sessions, session.ID) {
			session.Untrusted.add(ev, "whatever it read during a gap in the log")
		}
	})
}
