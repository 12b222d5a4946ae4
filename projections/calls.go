package projections

import (
	"cmp"
	"slices"
	"time"

	"github.com/fwlog/fwlog/events"
)

// Agents send no result for some calls, so both lists need a bound. A result
// whose call has been forgotten is judged afresh, and carries its own taint.
const (
	maxOpenCalls = 64
	maxRuns      = 256
)

// An OpenCall was let through or asked about, and has no result yet.
type OpenCall struct {
	Seq    uint64        `json:"seq"`
	ID     string        `json:"id,omitzero"`
	Action events.Digest `json:"action"`
	// Marks are the files whose content the result should record.
	Marks []events.Mark `json:"marks,omitempty"`
	// OnYes waits for the result, when the person was asked.
	OnYes *Yes `json:"on_yes,omitzero"`
}

// A Yes is what follows when the person lets a call run.
type Yes struct {
	Consequences events.Consequences `json:"consequences,omitzero"`
	Grants       []events.Grant      `json:"grants,omitempty"`
}

// A Run is one call that ran, and what came of it.
type Run struct {
	Action events.Digest `json:"action"`
	Output events.Digest `json:"output"`
	Seq    uint64        `json:"seq"`
	Time   time.Time     `json:"time"`
}

// OpenCall finds the call that a result belongs to: by its id, or for agents
// that give none, by its action.
func (s *Session) OpenCall(id string, action events.Digest) (OpenCall, bool) {
	for _, call := range slices.Backward(s.Open) {
		if call.ID == id && (id != "" || call.Action == action) {
			return call, true
		}
	}
	return OpenCall{}, false
}

// Repeats counts how often in a row action has given the same result, within
// [Window] of now and with no edit between. first is the earliest such result.
func (s *Session) Repeats(action events.Digest, now time.Time) (n int, first uint64) {
	var output events.Digest
	for _, run := range slices.Backward(s.Runs) {
		if run.Action != action {
			continue
		}
		if !inWindow(run.Time, now) || n > 0 && run.Output != output {
			break
		}
		n, first, output = n+1, run.Seq, run.Output
	}
	return n, first
}

func (s *State) applyDecision(ev *events.Event, decision *events.Decision) {
	session := s.sessions.wake(ev)
	session.Ended = false
	s.Queue.decided(ev, decision)

	call := OpenCall{Seq: ev.Seq, ID: ev.Call, Action: decision.Action, Marks: decision.IfRun.Marks}
	switch {
	case ev.Verdict == events.Allow || !ev.Enforced:
		s.run(ev, session, call, decision.IfRun)
		if decision.Approval != 0 {
			session.overruled(decision.Action, decision.Grants)
		}
	case ev.Verdict == events.Ask:
		call.OnYes = &Yes{decision.IfRun, decision.Grants}
	default:
		return
	}
	session.Open = newest(append(session.Open, call), maxOpenCalls)
}

func (s *State) applyResult(ev *events.Event, result *events.Result) {
	session := s.sessions.wake(ev)
	if i := slices.IndexFunc(session.Open, func(call OpenCall) bool { return call.Seq == result.Decision }); i >= 0 {
		call := session.Open[i]
		session.Open = slices.Delete(session.Open, i, i+1)
		if call.OnYes != nil {
			s.applyYes(ev, session, call, result.Status)
		}
		for len(session.Runs) > 0 && !inWindow(session.Runs[0].Time, ev.Time) {
			session.Runs = session.Runs[1:]
		}
		session.Runs = newest(append(session.Runs, Run{call.Action, result.Output.Digest, ev.Seq, ev.Time}), maxRuns)
	}
	s.taint(ev, session, result.Taint)
	s.Marks.add(ev, cmp.Or(result.Decision, ev.Seq), result.Marks)
	for _, secret := range result.Secrets {
		session.saw(ev.Seq, secret)
	}
}

func (s *State) applyYes(ev *events.Event, session *Session, call OpenCall, status events.Status) {
	s.run(ev, session, call, call.OnYes.Consequences)
	// An interrupted call may have run, but the person may also have said no.
	if status == events.Interrupted {
		return
	}
	session.overruled(call.Action, call.OnYes.Grants)
	for _, grant := range call.OnYes.Grants {
		if grant.Kind != events.GrantBudget {
			session.Yeses = with(session.Yeses, grant)
		}
	}
}

// overruled starts the counters afresh that a person has just overruled.
func (s *Session) overruled(action events.Digest, grants []events.Grant) {
	s.renewBudgets(grants)
	s.Runs = slices.DeleteFunc(s.Runs, func(run Run) bool { return run.Action == action })
}

func (s *State) run(ev *events.Event, session *Session, call OpenCall, c events.Consequences) {
	for _, spend := range c.Spend {
		session.spend(ev.Time, spend)
		s.day(ev.Time).Sent += spend.Bytes
	}
	s.taint(ev, session, c.Taint)
	if c.Edits {
		// A call that writes its own output somewhere can still be a loop.
		session.Runs = slices.DeleteFunc(session.Runs, func(run Run) bool { return run.Action != call.Action })
	}
	for _, path := range c.Temp {
		session.Temp = with(session.Temp, path)
	}
	s.Marks.add(ev, call.Seq, c.Marks)
}

func (s *State) taint(ev *events.Event, session *Session, taint events.Taint) {
	session.Untrusted.add(ev, taint.Untrusted)
	session.Sensitive.add(ev, taint.Sensitive)
	if taint.Sensitive != "" {
		// The person agreed to those destinations before this secret was known.
		session.Yeses = nil
		s.Queue.dropGrants(session.ID)
	}
}
