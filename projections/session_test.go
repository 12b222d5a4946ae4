package projections_test

import (
	"testing"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/projections"
)

var (
	untrusted = events.Consequences{Taint: events.Taint{Untrusted: "a page"}}
	sensitive = events.Consequences{Taint: events.Taint{Sensitive: ".env"}}
	pushes    = events.Grant{Kind: events.GrantPush, Target: "git.example/team/project"}
)

func spending(bytes int64) events.Consequences {
	return events.Consequences{Spend: []events.Spend{{To: "go.dev", Bytes: bytes}}}
}

func TestTaintBeginsWhenTheCallMayRun(t *testing.T) {
	t.Parallel()
	h := newHistory(t, nil)
	h.decide(events.Deny, 0, events.Outcome{IfRun: untrusted})
	h.decide(events.Hold, 0, events.Outcome{IfRun: untrusted})
	asked := h.decide(events.Ask, 0, events.Outcome{IfRun: untrusted})
	expect(h, "untrusted before any call could run", h.session().Untrusted.Active(), false)
	yes := h.ran(asked, 0)
	h.allow(untrusted)
	expect(h, "the cause of untrusted", h.session().Untrusted.Cause.Seq, yes)

	shadowed := inSession
	shadowed.Verdict = events.Deny
	seq := h.add(shadowed, &events.Decision{Outcome: events.Outcome{IfRun: sensitive}})
	h.add(inSession, &events.SessionEnd{})
	h.add(inSession, &events.SessionStart{Source: events.SourceResume})
	expect(h, "the cause of sensitive, after a resume", h.session().Sensitive.Cause.Seq, seq)
}

func TestClearingLiftsOnlyWhatThePersonSaw(t *testing.T) {
	t.Parallel()
	h := newHistory(t, nil)
	h.enrol()
	first, second := h.allow(untrusted), h.allow(untrusted)
	h.add(inSession, &events.SessionClear{Through: second})
	expect(h, "the cause after an unsigned clear", h.session().Untrusted.Cause.Seq, first)
	h.sign(inSession, &events.SessionClear{Through: first})
	expect(h, "the cause after clearing the first", h.session().Untrusted.Cause.Seq, second)
	h.sign(inSession, &events.SessionClear{Through: second})
	expect(h, "untrusted after clearing both", h.session().Untrusted.Active(), false)
	h.reset()
	expect(h, "the cause after a reset", h.session().Untrusted.Cause.Seq, first)
}

func TestAYesStandsUntilTheNextSecret(t *testing.T) {
	t.Parallel()
	h := newHistory(t, nil)
	stands := func() bool { return h.live.Granted(h.session(), pushes, h.now) }
	ask := func() uint64 { return h.decide(events.Ask, 0, events.Outcome{Grants: []events.Grant{pushes}}) }
	h.add(inSession, &events.Result{Decision: ask(), Status: events.Interrupted})
	expect(h, "after an interruption", stands(), false)
	for _, secret := range []string{".env", ".env.local"} {
		h.ran(ask(), 0)
		h.allow(untrusted)
		expect(h, "after a yes", stands(), true)
		h.allow(events.Consequences{Taint: events.Taint{Sensitive: secret}})
		expect(h, "after a secret", stands(), false)
	}
	h.ran(ask(), 0)
	h.allow(events.Consequences{Taint: events.Taint{Sensitive: ".env"}})
	expect(h, "after a secret that it had read before the yes", stands(), true)
}

func TestBudgets(t *testing.T) {
	t.Parallel()
	h := newHistory(t, nil)
	used := func() [3]int64 {
		usage := h.session().Usage("go.dev")
		return [3]int64{usage.Bytes, int64(usage.Requests(h.now)), h.session().UntrustedBytes}
	}
	h.allow(spending(1000))
	expect(h, "while clean", used(), [3]int64{1000, 1, 0})
	h.allow(untrusted)
	h.allow(spending(10))
	h.decide(events.Deny, 0, events.Outcome{IfRun: spending(500)})
	h.wait(projections.Window - time.Second)
	h.allow(spending(20))
	expect(h, "once untrusted", used(), [3]int64{30, 2, 30})
	h.wait(time.Second)
	expect(h, "ten minutes on", used(), [3]int64{30, 1, 30})
	h.wait(-time.Minute)
	expect(h, "with the clock set back", used(), [3]int64{30, 2, 30})
	h.ran(h.decide(events.Ask, 0, events.Outcome{Grants: []events.Grant{{Kind: events.GrantBudget, Target: "go.dev"}}}), 0)
	expect(h, "after a yes to more", used(), [3]int64{0, 0, 30})
	expect(h, "the day", *h.live.Days["2026-03-01"], projections.Totals{Calls: 6, Asked: 1, Denied: 1, Sent: 1030})
}

func TestRepeats(t *testing.T) {
	t.Parallel()
	h := newHistory(t, nil)
	const check, other = 1, 2
	after := func(what string, want int, runs ...[2]byte) {
		t.Helper()
		for _, run := range runs {
			h.ran(h.decide(events.Allow, run[0], events.Outcome{}), run[1])
		}
		n, _ := h.session().Repeats(events.Digest{check}, h.now)
		expect(h, "repeats after "+what, n, want)
	}
	after("another call between", 2, [2]byte{check, 7}, [2]byte{other, 0}, [2]byte{check, 7})
	h.decide(events.Hold, check, events.Outcome{})
	after("a hold", 2)
	after("a new result", 1, [2]byte{check, 8})
	h.allow(events.Consequences{Edits: true})
	after("an edit", 1, [2]byte{check, 8})
	h.wait(projections.Window)
	after("ten minutes", 0)
}

func TestMarksFollowContent(t *testing.T) {
	t.Parallel()
	h := newHistory(t, nil)
	script, other := events.Blob{Size: 9, Digest: events.Digest{1}}, events.Blob{Size: 9, Digest: events.Digest{2}}
	marked := func(file string, content events.Blob) bool {
		_, marked := h.live.Marks.On(file, content)
		return marked
	}
	h.allow(events.Consequences{Marks: []events.Mark{{Path: "/tmp/a.sh"}, {Path: "/tmp/kit", Folder: true}}})
	expect(h, "its path, before the content is known", marked("/tmp/a.sh", other), true)
	expect(h, "a file in a marked folder", marked("/tmp/kit/bin/run", other), true)
	expect(h, "a file beside that folder", marked("/tmp/kitchen", other), false)
	h.add(inSession, &events.Result{Marks: []events.Mark{{Path: "/tmp/a.sh", Content: script}}})
	expect(h, "its content elsewhere", marked("/opt/b.sh", script), true)
	expect(h, "other content at its path", marked("/tmp/a.sh", other), false)
}

func TestOnlyCallsThatRanChangeFiles(t *testing.T) {
	t.Parallel()
	h := newHistory(t, nil)
	remove := func(verdict events.Verdict, path string) uint64 {
		leaf := inSession
		leaf.Verdict, leaf.Enforced = verdict, true
		return h.add(leaf, &events.Decision{Facts: events.Facts{Effects: []events.Effect{{Kind: events.EffectDelete, Path: path}}}})
	}
	remove(events.Allow, "/a")
	remove(events.Ask, "/a")
	remove(events.Ask, "/b")
	asked := remove(events.Ask, "/c")
	expect(h, "before any answer", h.session().FilesChanged(), 1)
	h.ran(asked, 0)
	expect(h, "after a yes", h.session().FilesChanged(), 2)
	remove(events.Allow, "/b")
	expect(h, "once a declined path is changed after all", h.session().FilesChanged(), 3)
}

func TestAGapTaintsTheSessionsThatItMayTouch(t *testing.T) {
	t.Parallel()
	h := newHistory(t, nil)
	h.add(inSession, &events.SessionEnd{})
	h.add(events.Leaf{Gap: &events.Gap{}}, &events.GapDetail{Sessions: []string{"other"}})
	expect(h, "the session named", h.live.Session("other").Untrusted.Active(), true)
	expect(h, "a session not named", h.session().Untrusted.Active(), false)
	h.add(events.Leaf{Gap: &events.Gap{}}, &events.GapDetail{})
	expect(h, "an ended session, when none is named", h.session().Untrusted.Active(), true)
}

func TestAnApprovalIsSpentOnce(t *testing.T) {
	t.Parallel()
	h := newHistory(t, nil)
	h.enrol()
	usable := func() bool { return h.live.Queue.Approval("s", events.Digest{1}, h.now) != nil }
	approve := func() uint64 {
		return h.sign(inSession, &events.Approval{Action: events.Digest{1}, Expires: h.now.Add(time.Hour)})
	}
	h.decide(events.Hold, 1, events.Outcome{})
	h.decide(events.Hold, 1, events.Outcome{})
	expect(h, "holds of one action", len(h.live.Queue.Pending(h.now)), 1)
	approval := approve()
	expect(h, "once approved", usable(), true)
	h.decide(events.Allow, 1, events.Outcome{Approval: approval})
	expect(h, "once spent", usable(), false)

	approve()
	h.wait(time.Hour)
	h.add(inSession, &events.TurnEnd{})
	h.wait(-time.Hour)
	expect(h, "expired, with the clock then set back", usable(), false)
}

func TestOnlyACriticalUnknownEventIsNoted(t *testing.T) {
	t.Parallel()
	h := newHistory(t, nil)
	h.add(events.Leaf{}, &events.Custom{Type: "note"})
	critical := h.add(events.Leaf{Critical: true}, &events.Custom{Type: "revoke"})
	expect(h, "the unknown event", h.live.Unknown.Seq, critical)
}
