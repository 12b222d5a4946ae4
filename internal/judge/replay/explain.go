package replay

import (
	"cmp"
	"slices"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/projections"
)

// A Link is an earlier event, and how it bears on a decision.
type Link struct {
	Seq uint64
	Why string
}

// Explain finds, among the events before a decision, those that led to its
// verdict. They come in the order of the log.
func Explain(before Log, decision events.Event) ([]Link, error) {
	t := tracer{Fold: newFold(), session: decision.Session, gave: map[events.Grant]uint64{}, held: map[events.Digest]uint64{}, read: map[uint64]projections.Mark{}}
	for ev, err := range t.begin(before) {
		if err != nil {
			return nil, err
		}
		t.note(ev)
		t.apply(ev)
	}
	t.trace(decision)
	slices.SortStableFunc(t.chain, func(a, b Link) int { return cmp.Compare(a.Seq, b.Seq) })
	return t.chain, nil
}

// A tracer remembers the links between events that the state has no need of.
type tracer struct {
	*Fold
	session string
	gave    map[events.Grant]uint64     // the latest yes to each grant
	held    map[events.Digest]uint64    // the latest hold of each action
	read    map[uint64]projections.Mark // the marked file that a call read
	prompt  uint64                      // the latest that the person typed
	chain   []Link
}

// note looks at ev before it is applied.
func (t *tracer) note(ev events.Event) {
	if decision, ok := ev.Detail.(*events.Decision); ok && decision.IfRun.Untrusted != "" {
		for _, e := range decision.Effects {
			if mark, marked := t.State.Marks.On(e.Path, e.Content); marked && e.Kind != events.EffectWrite {
				t.read[ev.Seq] = mark
			}
		}
	}
	if ev.Session != t.session {
		return
	}
	switch detail := ev.Detail.(type) {
	case *events.Prompt:
		if detail.Typed {
			t.prompt = ev.Seq
		}
	case *events.Decision:
		if ev.Verdict == events.Hold && ev.Enforced {
			t.held[detail.Action] = ev.Seq
		}
		for _, grant := range detail.IfRun.Yeses {
			t.gave[grant] = t.prompt
		}
	case *events.Approval, *events.PasskeyApproval:
		for _, grant := range events.ApprovalIn(detail).Grants {
			t.gave[grant] = ev.Seq
		}
	case *events.Result:
		for _, call := range cmp.Or(t.State.Session(ev.Session), new(projections.Session)).Open {
			if call.Seq == detail.Decision && call.OnYes != nil {
				for _, grant := range call.OnYes.Grants {
					t.gave[grant] = call.Seq
				}
			}
		}
	}
}

func (t *tracer) link(seq uint64, why string) bool {
	if seq == 0 || slices.ContainsFunc(t.chain, func(l Link) bool { return l.Seq == seq }) {
		return false
	}
	t.chain = append(t.chain, Link{seq, why})
	return true
}

func (t *tracer) trace(ev events.Event) {
	t.link(t.State.Policy.Seq, "put the policy in force")
	t.link(t.State.Team.Policy.Seq, "put the team's policy in force")
	if session := t.State.Session(ev.Session); session != nil {
		t.traceTaint(session, "the session")
		t.link(session.Sensitive.Cause.Seq, "made the session sensitive: "+session.Sensitive.Cause.What)
		t.link(session.First.Seq, "began the session")
	}
	decision, ok := ev.Detail.(*events.Decision)
	if !ok {
		return
	}
	t.link(decision.Task, "started the task's contract")
	for _, reason := range decision.Reasons {
		if t.link(reason.Cause, "made the rule "+reason.Rule+" apply") {
			t.traceMarks(decision, reason.Cause)
		}
	}
	if t.link(decision.Approval, "approved this call") {
		t.link(t.held[decision.Action], "held the same call")
	}
	// A call that cannot be judged again still has its recorded causes.
	ruling, _ := t.decide(policy.Trial{}, ev, decision.Facts)
	for _, seq := range ruling.Allowances {
		t.link(seq, "allowed it in this project")
	}
	for _, grant := range ruling.Standing {
		if slices.Contains(ruling.Outcome.IfRun.Yeses, grant) {
			t.gave[grant] = t.prompt
		}
		t.link(t.gave[grant], "got a yes, which stands for "+policy.DescribeGrant(grant))
	}
}

// traceTaint follows a session's taint back through the files that carried it.
func (t *tracer) traceTaint(session *projections.Session, who string) {
	cause := session.Untrusted.Cause
	if !t.link(cause.Seq, "made "+who+" untrusted: "+cause.What) {
		return
	}
	if mark, ok := t.read[cause.Seq]; ok && t.link(mark.Seq, "left the file "+mark.Path) {
		t.traceWriter(mark)
	}
}

func (t *tracer) traceMarks(decision *events.Decision, seq uint64) {
	for _, e := range decision.Effects {
		if mark, marked := t.State.Marks.On(e.Path, e.Content); marked && mark.Seq == seq {
			t.traceWriter(mark)
		}
	}
}

func (t *tracer) traceWriter(mark projections.Mark) {
	if writer := t.State.Session(mark.Session); writer != nil && writer.Untrusted.Cause.Seq <= mark.Seq {
		t.traceTaint(writer, "the file's writer")
	}
}
