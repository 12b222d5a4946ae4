package replay

import (
	"slices"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/policy"
)

// An Audit counts the decisions of a log by what came of judging them again.
type Audit struct {
	Decisions int `json:"decisions"`
	// Differences are faults: the same rules, facts and state gave another answer.
	Differences int `json:"differences"`
	// OtherEngine differ too, but were judged by another version of the rules.
	OtherEngine int `json:"other_engine"`
	// Unchecked could not be confirmed, because the source leaves things out.
	Unchecked int `json:"unchecked"`
	// Erased have lost their detail, or come out otherwise in a session that has lost one.
	Erased int `json:"erased,omitzero"`
}

// Check judges each decision again from the log alone, and passes each fault to
// found. With a session, it checks only that one's decisions, and with a
// sandbox's run those of the sessions in it too.
func Check(log Log, session string, found func(Difference) error) (Audit, error) {
	var audit Audit
	f := newFold()
	for ev, err := range f.begin(log) {
		if err != nil {
			return audit, err
		}
		_, run := events.SplitRun(ev.Session)
		if ev.Type == events.TypeDecision && (session == "" || ev.Session == session || run == session) {
			if difference, fault := audit.add(f, ev); fault {
				if err := found(difference); err != nil {
					return audit, err
				}
			}
		}
		f.apply(ev)
	}
	return audit, nil
}

func (a *Audit) add(f *Fold, ev events.Event) (difference Difference, fault bool) {
	a.Decisions++
	if ev.Erased {
		a.Erased++
		return difference, false
	}
	decision, ok := ev.Detail.(*events.Decision)
	if !ok {
		a.Unchecked++
		return difference, false
	}
	difference, differs := f.check(ev, decision)
	switch {
	case !differs:
	case decision.Engine != policy.Engine:
		a.OtherEngine++
	case f.lacks(ev):
		a.Unchecked++
	case f.erased[ev.Session] && !ev.Verdict.Stricter(difference.Replayed.Verdict):
		a.Erased++
	default:
		a.Differences++
		return difference, true
	}
	return difference, false
}

func (f *Fold) check(ev events.Event, decision *events.Decision) (Difference, bool) {
	ruling, err := f.decide(policy.Trial{}, ev, decision.Facts)
	d := differenceOf(ev, decision, ruling)
	switch {
	case err != nil:
		d.What = "it cannot be judged: " + err.Error()
	case ev.Verdict != ruling.Verdict || ev.Enforced != ruling.Enforced || !slices.Equal(ev.Rules, ruling.Rules) || decision.Review != ruling.Outcome.Review:
	case ev.Policy != f.State.Policy.Hash:
		d.What = "it names a policy that was not in force"
	case decision.TeamPolicy != f.State.Team.Policy.Hash:
		d.What = "it names another policy of the team's than the one in force"
	case decision.Task != policy.TaskOf(f.State, ev.Session):
		d.What = "it names another contract than the one in force"
	case !sameOutcome(decision.Outcome, ruling.Outcome):
		d.What = "it records other taint, spending, marks or approval than its facts give"
	default:
		return d, false
	}
	return d, true
}

// sameOutcome compares what two outcomes do to the state, and not their wording.
func sameOutcome(a, b events.Outcome) bool {
	x, y := a.IfRun, b.IfRun
	return a.Approval == b.Approval && slices.Equal(a.Grants, b.Grants) && slices.Equal(a.Opens, b.Opens) &&
		(x.Untrusted == "") == (y.Untrusted == "") && (x.Sensitive == "") == (y.Sensitive == "") && (x.Excused == "") == (y.Excused == "") &&
		x.Edits == y.Edits && slices.Equal(x.Spend, y.Spend) && slices.Equal(x.Temp, y.Temp) && slices.Equal(x.Marks, y.Marks) &&
		slices.Equal(x.Yeses, y.Yeses)
}
