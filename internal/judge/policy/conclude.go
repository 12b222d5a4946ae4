package policy

import (
	"slices"

	"github.com/fwlog/fwlog/events"
)

// rule adds what the person has said about this call or session, and concludes.
func (j *judgement) rule() Ruling {
	call := j.call
	if rejection := j.state.Queue.Rejection(call.Session, call.Facts.Action, call.Time); rejection != nil {
		j.record(events.Deny, events.Reason{Rule: RuleRejected, Subject: rejection.Cause.What, Cause: rejection.Cause.Seq})
	}
	if call.Facts.Unwritable && j.needsLog() {
		j.record(events.Deny, events.Reason{Rule: RuleUnwritable})
	}
	if call.Facts.Late {
		j.record(events.Deny, events.Reason{Rule: RuleLate})
	}
	// A sandbox is the person's word on this very program, so it outranks a mode.
	enforced := j.enforced || j.isRun() || j.insist()
	stop, stopped := j.state.Stopped(j.session)
	if stopped {
		j.objections = nil
		j.record(events.Deny, events.Reason{Rule: RuleStopped, Subject: stop.What, Cause: stop.Seq})
	}
	if j.shadowContract() {
		enforced = false
	}

	r := j.sum()
	r.Outcome.Grantable = len(r.Rules) > 0 && r.Verdict != events.Deny && !j.ungrantable
	// The kill switch is the person's word on this very session, so it outranks a mode.
	// And the hook blocks a call that it has no answer for in every mode.
	r.Enforced = stopped || call.Facts.Late || enforced
	approval := j.state.Queue.Approval(call.Session, call.Facts.Action, call.Time)
	review := slices.ContainsFunc(j.objections, func(o objection) bool { return o.review })
	if review {
		// A reviewer's word is for one run, and stands for no destination.
		r.Outcome.Grants = slices.DeleteFunc(r.Outcome.Grants, func(g events.Grant) bool { return g.Kind != events.GrantBudget })
	}
	switch {
	case r.Verdict == events.Deny:
		r.Outcome.Grants = nil
		if r.Enforced {
			r.Outcome.IfRun = events.Consequences{}
		}
	case approval != nil && !call.Facts.Unwritable && covers(approval.Rules, r.Rules) && (!review || approval.Reviewer != ""):
		r.Verdict, r.Outcome.Approval, r.Outcome.Opens = events.Allow, approval.Seq, j.opens(approval)
	case r.Verdict == events.Ask && !call.Facts.Attended:
		r.Verdict = events.Hold
	case review:
		r.Outcome.Review, r.Outcome.Opens = true, j.stoppedHosts()
	}
	return r
}

// insist is for a mode that enforces nothing. The team's floor stands even then. So does
// the hold of a binding, which is the person's word on that very secret, and their answer
// to either. It reports whether there is such an objection, and then drops the others.
func (j *judgement) insist() bool {
	stands := func(o objection) bool { return o.Team || o.Rule == RuleVaultConfirm }
	if !slices.ContainsFunc(j.objections, stands) {
		return false
	}
	j.objections = slices.DeleteFunc(j.objections, func(o objection) bool {
		return !stands(o) && o.Rule != RuleRejected && o.Rule != RuleUnwritable
	})
	return true
}

// sum lets the strictest objection win.
func (j *judgement) sum() Ruling {
	slices.SortStableFunc(j.objections, func(a, b objection) int {
		switch {
		case a.verdict.Stricter(b.verdict):
			return -1
		case b.verdict.Stricter(a.verdict):
			return 1
		}
		return 0
	})
	r := Ruling{Verdict: events.Allow, Outcome: j.outcome, Standing: j.standing, Allowances: j.allowances}
	for _, o := range j.objections {
		r.Verdict = strictest(r.Verdict, o.verdict)
		r.Rules = appendNew(r.Rules, o.Rule)
		r.Outcome.Reasons = append(r.Outcome.Reasons, o.Reason)
	}
	return r
}

// needsLog reports whether the call must not go ahead unrecorded. A deletion
// that the person can be asked about may, since it is how a full disk is freed.
func (j *judgement) needsLog() bool {
	for _, o := range j.objections {
		freesSpace := o.Rule == RuleDeleteOutside || o.Rule == RuleDiscard || o.Rule == RuleWriteOutside && !j.has(events.EffectWrite)
		if o.verdict == events.Hold || o.verdict == events.Ask && (!freesSpace || !j.call.Facts.Attended) {
			return true
		}
	}
	if j.isRun() {
		// What is in the log already may go on, or the agent could not help to free space.
		return !isLogged(j.session, &j.call.Facts)
	}
	return j.has(events.EffectUseSecret) || slices.ContainsFunc(j.call.Facts.Effects, func(e events.Effect) bool {
		return e.Kind == events.EffectSend && e.Network != events.NetworkLoopback
	})
}
