package query

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/projections"
)

func (l *memoryLog) index() *Index {
	x := new(Index)
	for _, row := range l.all(new(Filter)) {
		x.Add(row.Event)
	}
	return x
}

func TestHistoryEqualsAFoldOfTheWholeLog(t *testing.T) {
	t.Parallel()
	random, l := rand.New(rand.NewPCG(3, 4)), newLog(t)
	for i := range 1200 {
		// Ids share a prefix, and sessions come back after long silences.
		session := fmt.Sprint("s", []int{1, 10, 100}[i/200%3]+random.IntN(2))
		switch roll := random.IntN(200); {
		case roll == 0:
			l.add(events.Leaf{Gap: &events.Gap{}}, &events.GapDetail{Sessions: []string{"s1"}})
		case roll < 3:
			l.add(events.Leaf{}, &events.SessionStop{})
		case roll < 6:
			l.add(events.Leaf{Session: session}, &events.SessionResume{})
		case roll < 9:
			l.add(events.Leaf{Session: session}, &events.SessionEnd{})
		case roll < 60:
			l.result(session, l.Head().Size-1, events.Succeeded)
		default:
			decision := doing("x")
			decision.IfRun.Spend = []events.Spend{{To: "h", Bytes: int64(roll)}}
			if roll == 199 {
				decision.IfRun.Untrusted = "a page"
			}
			l.add(call(session, Verdicts[roll%len(Verdicts)]), decision)
		}
	}
	x := l.index()
	var whole projections.State
	for _, row := range l.all(new(Filter)) {
		if whole.Apply(row.Event); row.Session == "" || row.Seq%23 != 0 {
			continue
		}
		own, err := x.History(row.Session).StateAt(t.Context(), l, row.Seq)
		if err != nil {
			t.Fatal(err)
		}
		want := whole.Session(row.Session)
		if diff := cmp.Diff(want, own.Session(row.Session), cmpopts.EquateEmpty()) + cmp.Diff(whole.Switch, own.Switch); diff != "" {
			t.Fatalf("as of event %d (-whole +own):\n%s", row.Seq, diff)
		}
		if got := x.Session(row.Session).Trust.At(row.Seq).Untrusted; got != want.Untrusted.Cause {
			t.Fatalf("as of event %d the taint is %v, want %v", row.Seq, got, want.Untrusted.Cause)
		}
	}
}

func TestAnUnsignedApprovalAnswersNothing(t *testing.T) {
	t.Parallel()
	l := newLog(t)
	held := l.add(call("s", events.Hold, "send"), doing("npm publish"))
	forged := l.add(events.Leaf{Session: "s"}, &events.Approval{Expires: noon.Add(time.Hour)})
	x := l.index()
	if _, answered := x.Answer(events.HoldID("s", events.Digest{}), held); answered || !slices.Equal(x.Void, []uint64{forged}) {
		t.Errorf("answered is %v, and void are %v", answered, x.Void)
	}
}

func TestActivityKeepsEveryCallInFewBars(t *testing.T) {
	t.Parallel()
	l := newLog(t)
	for _, offset := range []time.Duration{0, time.Second, time.Hour, -time.Hour, 200 * 365 * 24 * time.Hour} {
		leaf := call("s", events.Ask)
		leaf.Time = noon.Add(offset)
		l.add(leaf, doing("x"))
	}
	bars, _ := l.index().Session("s").Chart()
	var total Counts
	for _, bar := range bars {
		total = total.Plus(bar.Counts)
	}
	if len(bars) > maxBars || total != (Counts{Ask: 5}) {
		t.Errorf("%d bars hold %+v", len(bars), total)
	}
}

func TestReport(t *testing.T) {
	t.Parallel()
	l := newLog(t)
	fetch := func(session string, verdict events.Verdict, host string) uint64 {
		decision := doing("curl " + host)
		decision.Reasons = []events.Reason{{Rule: policy.RuleFetch, Subject: host}}
		decision.Action[0] = byte(l.Head().Size)
		return l.add(call(session, verdict, policy.RuleFetch), decision)
	}
	early := fetch("before", events.Hold, "old.example")
	l.add(call("a", events.Allow), doing("ls"))
	l.result("a", fetch("a", events.Ask, "rare.example"), events.Succeeded)
	fetch("a", events.Ask, "often.example")
	last := fetch("b", events.Ask, "often.example")

	report, err := NewReport(t.Context(), l, ReportOptions{Since: noon.Add(90 * time.Second), Now: noon.Add(time.Hour), Home: "/my home"})
	if err != nil {
		t.Fatal(err)
	}
	want := Summary{Sessions: 2, Verdicts: Counts{Allow: 1, Ask: 3}, Rules: []RuleSummary{{
		Rule: policy.RuleFetch, Verdicts: Counts{Ask: 3}, Sessions: 2, Logs: 1, Yeses: 1, Last: last,
		Subjects: []Subject{{"often.example", 2}, {"rare.example", 1}},
		Quiet:    "[hosts]\nallow = [\"often.example\"]", Reach: "this holds in every project",
	}}}
	if diff := cmp.Diff(want, report.Summary, cmpopts.IgnoreFields(RuleSummary{}, "Meaning")); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	approve := "fwlog queue approve " + events.HoldID("before", events.Digest{byte(early)}) + " --home '/my home'"
	if len(report.Waiting) != 1 || report.Waiting[0].Approve != approve {
		t.Errorf("waiting are %+v, want one with %s", report.Waiting, approve)
	}
}
