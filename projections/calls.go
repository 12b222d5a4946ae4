package projections

import (
	"cmp"
	"slices"
	"time"

	"github.com/fwlog/fwlog/events"
)

// Agents send no result for some calls, so both lists need a bound. A result
// whose call has been forgotten is judged afresh, and carries its own taint and marks.
const (
	maxOpenCalls = 64
	maxRuns      = 256
)

// An OpenCall was let through or asked about, and has no result yet.
type OpenCall struct {
	Seq    uint64        `json:"seq"`
	ID     string        `json:"id,omitzero"`
	Action events.Digest `json:"action"`
	// Dir is where it began. It is kept under a contract only.
	Dir string `json:"dir,omitzero"`
	// Marks are the files whose content the result should record.
	Marks []events.Mark `json:"marks,omitempty"`
	// Outside is set when the result will hold text from beyond this machine.
	Outside bool `json:"outside,omitzero"`
	// OnYes waits for the result, when the person was asked.
	OnYes *Yes `json:"on_yes,omitzero"`
	// In a sandbox, Hosts are those that it makes requests of, and Opens those of
	// them that its approval names.
	Hosts []string `json:"hosts,omitempty"`
	Opens []string `json:"opens,omitempty"`
}

// A Yes is what follows when the person lets a call run.
type Yes struct {
	Consequences events.Consequences `json:"consequences,omitzero"`
	Grants       []events.Grant      `json:"grants,omitempty"`
	Wrote        PathSet             `json:"wrote,omitempty"`
	// TeamLoop is set when the team's policy took the call for a loop.
	TeamLoop bool `json:"team_loop,omitzero"`
}

// A Run is one call that ran, and what came of it.
type Run struct {
	Action events.Digest `json:"action"`
	Output events.Digest `json:"output"`
	Seq    uint64        `json:"seq"`
	Time   time.Time     `json:"time"`
	// Excused is set when it counts only for a team, as the person has since let the call run.
	Excused bool `json:"excused,omitzero"`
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
	return s.repeats(action, now, false)
}

// TeamRepeats is [Session.Repeats] for a team's rule, which only an answer to that starts afresh.
func (s *Session) TeamRepeats(action events.Digest, now time.Time) (n int, first uint64) {
	return s.repeats(action, now, true)
}

func (s *Session) repeats(action events.Digest, now time.Time, forTeam bool) (n int, first uint64) {
	var output events.Digest
	for _, run := range slices.Backward(s.Runs) {
		if run.Action != action || run.Excused && !forTeam {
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
	read, used := decision.Decoys()
	s.Decoys.touch(ev, read, false)
	s.Decoys.touch(ev, used, true)
	session.Unheard = slices.DeleteFunc(session.Unheard, func(answer Answer) bool { return answer.Action == decision.Action })

	if len(decision.Effects) > 0 && decision.Effects[0].Kind == events.EffectConnect {
		session.applyConnection(ev, decision)
		return
	}

	call := OpenCall{Seq: ev.Seq, ID: ev.Call, Action: decision.Action, Marks: decision.IfRun.Marks}
	call.Outside = decision.IfRun.Untrusted != "" || slices.ContainsFunc(decision.Effects, events.Effect.ReadsOutside)
	if session.Run != "" {
		call.Hosts, call.Opens = hostsOf(decision.Effects), decision.Opens
	}
	if decision.Task != 0 {
		call.Dir = decision.Dir
	}
	teamLoop := slices.ContainsFunc(decision.Reasons, func(r events.Reason) bool { return r.Team && r.Rule == loopRule })
	switch {
	case ev.Verdict == events.Allow || !ev.Enforced:
		s.run(ev, session, call, decision.IfRun)
		if decision.Approval != 0 {
			s.overrule(ev, session, decision.Action, decision.Grants, teamLoop)
		}
	case ev.Verdict == events.Ask:
		call.OnYes = &Yes{Consequences: decision.IfRun, Grants: decision.Grants, TeamLoop: teamLoop}
	default:
		return
	}
	session.trace(&decision.Facts, call.OnYes)
	s.outdateBy(ev, decision.Effects)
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
		session.Runs = newest(append(session.Runs, Run{Action: call.Action, Output: result.Output.Digest, Seq: ev.Seq, Time: ev.Time}), maxRuns)
	}
	s.awaitAcceptance(ev, session, result.Unaccepted)
	s.taint(ev, session, result.Taint)
	s.Decoys.touch(ev, result.Decoys, false)
	s.Marks.add(ev, cmp.Or(result.Decision, ev.Seq), result.Marks)
	session.traceResult(result)
	if session.saw(ev.Seq, result.Secrets) || result.MoreSecrets {
		for _, kin := range s.sessions.family(session) {
			s.learnSecret(kin)
		}
	}
	if result.MoreSecrets {
		session.Unfollowed.add(ev, "more secrets in one result than can be followed")
	}
}

// applyUndelivered gives back the approval of a call that never ran. Its taint and
// marks stay, since an event that nobody signed must not lift those.
func (s *State) applyUndelivered(ev *events.Event, decision uint64) {
	session := s.sessions.wake(ev)
	session.Open = slices.DeleteFunc(session.Open, func(call OpenCall) bool { return call.Seq == decision })
	for _, approval := range s.Queue.Approvals {
		if approval.SpentBy == decision && approval.Session == ev.Session {
			approval.SpentBy = 0
		}
	}
}

func (s *State) applyYes(ev *events.Event, session *Session, call OpenCall, status events.Status) {
	s.run(ev, session, call, call.OnYes.Consequences)
	// An interrupted call may have run, but the person may also have said no.
	if status == events.Interrupted {
		return
	}
	s.overrule(ev, session, call.Action, call.OnYes.Grants, call.OnYes.TeamLoop)
	session.agree(call.OnYes.Grants)
	session.Unconfirmed.remove(call.OnYes.Wrote)
}

// loopRule is the id of the rule that counts a session's Runs.
const loopRule = "loop"

// overrule starts the counters afresh that a person has just overruled. Those of a
// team go on, unless the answer was to the team's own objection.
func (s *State) overrule(ev *events.Event, session *Session, action events.Digest, grants []events.Grant, teamLoop bool) {
	session.renewBudgets(grants, ev.Time)
	if teamLoop || s.Team.Policy.Hash.IsZero() {
		session.Runs = slices.DeleteFunc(session.Runs, func(run Run) bool { return run.Action == action })
		return
	}
	for i, run := range session.Runs {
		session.Runs[i].Excused = run.Excused || run.Action == action
	}
}

func (s *State) run(ev *events.Event, session *Session, call OpenCall, c events.Consequences) {
	for _, spend := range c.Spend {
		session.spend(ev.Time, spend)
		if run := s.sessions.runOf(session); run != session {
			spend.Bytes = run.foresee(ev.Time, spend)
		}
		s.day(ev.Time).Sent += spend.Bytes
	}
	s.taint(ev, session, c.Taint)
	session.agree(c.Yeses)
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
	if taint == (events.Taint{}) {
		return
	}
	for _, session := range s.sessions.family(session) {
		session.Untrusted.add(ev, taint.Untrusted)
		session.Untrusted.excuse(ev, taint.Excused)
		session.Sensitive.add(ev, taint.Sensitive)
		session.Sensitive.excuse(ev, taint.ExcusedSecret)
		if taint.Sensitive != "" && !slices.Contains(session.SecretSources, taint.Sensitive) {
			session.SecretSources = append(session.SecretSources, taint.Sensitive)
			s.learnSecret(session)
		}
	}
}
