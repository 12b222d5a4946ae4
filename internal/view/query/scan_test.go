package query

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/fwlog/fwlog/events"
)

func TestFates(t *testing.T) {
	t.Parallel()
	l := newLog(t)
	shadow := call("s", events.Deny, "wipe")
	shadow.Enforced = false
	want := make(map[uint64]Fate)
	for _, c := range []struct {
		leaf   events.Leaf
		status events.Status
		want   Fate
	}{
		{call("s", events.Allow), events.Succeeded, Ran},
		{call("s", events.Allow), events.Failed, Failed},
		{call("s", events.Allow), events.Interrupted, Failed},
		{call("s", events.Allow), "", Unknown},
		{call("s", events.Ask), events.Succeeded, Ran},
		{call("s", events.Ask), "", Unknown},
		{call("s", events.Hold), "", Refused},
		{call("s", events.Deny), "", Refused},
		{call("s", events.Deny), events.Succeeded, Ran},
		{shadow, "", Unknown},
	} {
		seq := l.add(c.leaf, doing("x"))
		want[seq] = c.want
		for range 200 { // The result lies in a later chunk.
			l.add(events.Leaf{Session: "other"}, &events.TurnEnd{})
		}
		if c.status != "" {
			l.result("s", seq, c.status)
		}
	}
	filter, _ := Terms{Type: "decision"}.Filter(noon)
	page, err := Before(t.Context(), l, filter, l.Head().Size, len(want))
	if err != nil || len(page.Rows) != len(want) {
		t.Fatalf("got %d rows, %v", len(page.Rows), err)
	}
	for _, row := range append(page.Rows, l.all(filter)...) {
		if row.Fate != want[row.Seq] {
			t.Errorf("event %d, %s: %s, want %s", row.Seq, row.Verdict, row.Fate, want[row.Seq])
		}
	}
}

func TestFateWithDetailsWithheld(t *testing.T) {
	t.Parallel()
	l := newLog(t)
	for _, id := range []string{"one", "two"} {
		leaf := call("s", events.Allow)
		leaf.Call = id
		l.add(leaf, doing("x"))
	}
	l.add(events.Leaf{Session: "s", Call: "two"}, &events.Result{Decision: 2})
	for i := range l.records {
		l.records[i].Detail = nil
	}
	if rows := l.all(new(Filter)); rows[1].Fate != Unknown || rows[2].Fate != Ran {
		t.Errorf("got %s and %s, want unknown and ran", rows[1].Fate, rows[2].Fate)
	}
}

func TestPagesCoverEveryMatchOnce(t *testing.T) {
	t.Parallel()
	random, l := rand.New(rand.NewPCG(1, 2)), newLog(t)
	for range 700 {
		l.add(call("s", Verdicts[random.IntN(len(Verdicts))]), doing("x"))
	}
	filter, _ := Terms{Verdict: "hold"}.Filter(noon)
	want := seqs(l.all(filter))
	for _, size := range []int{3, 16, 50, 1000} {
		var backward, forward []uint64
		for end := l.Head().Size; end > 0; {
			page, _ := Before(t.Context(), l, filter, end, size)
			backward, end = append(seqs(page.Rows), backward...), page.Searched.From
		}
		for start := uint64(0); start < l.Head().Size; {
			page, _ := After(t.Context(), l, filter, start, size)
			forward, start = append(forward, seqs(page.Rows)...), page.Searched.To
		}
		if !slices.Equal(backward, want) || !slices.Equal(forward, want) {
			t.Errorf("pages of %d give %v backward and %v forward, want %v", size, backward, forward, want)
		}
	}
}

func TestTheLastEventsCostTheSameInAnyLog(t *testing.T) {
	t.Parallel()
	l := newLog(t)
	l.records = slices.Repeat(l.records, 100_000)
	if page, err := Before(t.Context(), l, new(Filter), l.Head().Size, 20); len(page.Rows) != 20 || l.reads > firstChunk {
		t.Errorf("read %d events for %d rows (%v)", l.reads, len(page.Rows), err)
	}
}

func TestDamageComesAfterWhatCouldBeRead(t *testing.T) {
	t.Parallel()
	l := sampleLog(t)
	l.broken, l.brokenAt = errors.New("damaged"), 3
	var (
		rows []Row
		last error
	)
	for row, err := range All(t.Context(), l, new(Filter), Span{To: l.Head().Size}) {
		if last = err; err == nil {
			rows = append(rows, row)
		}
	}
	if !slices.Equal(seqs(rows), []uint64{0, 1, 2}) || !errors.Is(last, l.broken) {
		t.Errorf("got %v, then %v", seqs(rows), last)
	}
}
