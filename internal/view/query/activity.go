package query

import (
	"cmp"
	"slices"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/projections"
)

// A Bar counts the calls in one step of a chart.
type Bar struct {
	Start time.Time
	Counts
}

// A session's chart has from half of maxBars to all of them.
const maxBars = 64

// An Activity says when a session was at work, and where its events lie.
type Activity struct {
	ID, Agent, Workspace string
	First, Last          time.Time
	LastSeq              uint64
	Counts
	// Trust lists the moments at which it was tainted or cleared.
	Trust TrustChanges

	// spans take in short runs of other events, to keep their number down.
	spans []Span
	// run is the sandbox that it is in, which keeps the spans of both.
	run *Activity
	// bars begin at First. Their step doubles whenever they would be too many.
	bars []packedCounts
	step time.Duration
}

// A TrustChange is a session's taint from the event Seq on.
type TrustChange struct {
	Seq                  uint64
	Time                 time.Time
	Untrusted, Sensitive projections.Cause
}

// TrustChanges are in the order of the log.
type TrustChanges []TrustChange

// At returns the taint just after the event seq.
func (changes TrustChanges) At(seq uint64) TrustChange {
	for _, change := range slices.Backward(changes) {
		if change.Seq <= seq {
			return change
		}
	}
	return TrustChange{}
}

func (a *Activity) noteTrust(e events.Event, session *projections.Session) {
	if session == nil {
		return
	}
	was := a.Trust.At(e.Seq)
	if was.Untrusted.Seq != session.Untrusted.Cause.Seq || was.Sensitive.Seq != session.Sensitive.Cause.Seq {
		a.Trust = append(a.Trust, TrustChange{e.Seq, e.Time, session.Untrusted.Cause, session.Sensitive.Cause})
	}
}

// packedCounts halves the memory that thousands of charts take.
type packedCounts [len(Verdicts)]int32

func (p *packedCounts) add(c Counts) {
	for i, n := range [...]int{c.Allow, c.Ask, c.Hold, c.Deny} {
		p[i] += int32(n)
	}
}

func (p packedCounts) counts() Counts { return Counts{int(p[0]), int(p[1]), int(p[2]), int(p[3])} }

func newActivity(e events.Event) *Activity {
	return &Activity{ID: e.Session, First: e.Time, step: time.Minute / 64}
}

func (a *Activity) add(e events.Event) {
	const maxSkip = 128
	whole := cmp.Or(a.run, a)
	if last := len(whole.spans) - 1; last >= 0 && e.Seq-whole.spans[last].To <= maxSkip {
		whole.spans[last].To = e.Seq + 1
	} else {
		whole.spans = append(whole.spans, Span{e.Seq, e.Seq + 1})
	}
	a.Last, a.LastSeq = e.Time, e.Seq
	if a.Agent == "" {
		a.Agent = e.Agent
	}
	if start, ok := e.Detail.(*events.SessionStart); ok && a.Workspace == "" {
		a.Workspace = start.Workspace
	}
	if start, ok := e.Detail.(*events.SandboxStart); ok {
		a.Workspace = start.Workspace
	}
	if e.Type == events.TypeDecision {
		a.Counts = a.Plus(countOf(e.Verdict))
		a.barAt(e.Time).add(countOf(e.Verdict))
	}
}

func (a *Activity) barAt(t time.Time) *packedCounts {
	age := max(t.Sub(a.First), 0) // A clock can step back.
	for ; age/a.step >= maxBars; a.step *= 2 {
		wider := make([]packedCounts, (len(a.bars)+1)/2)
		for i, bar := range a.bars {
			wider[i/2].add(bar.counts())
		}
		a.bars = wider
	}
	i := int(age / a.step)
	for len(a.bars) <= i {
		a.bars = append(a.bars, packedCounts{})
	}
	return &a.bars[i]
}

// Chart returns the session's calls over time, and how long each bar is.
func (a *Activity) Chart() (chart []Bar, step time.Duration) {
	chart = make([]Bar, max(len(a.bars), maxBars/2))
	for i := range chart {
		chart[i].Start = a.First.Add(time.Duration(i) * a.step)
	}
	for i, bar := range a.bars {
		chart[i].Counts = bar.counts()
	}
	return chart, a.step
}

// Spans returns parts of the log that hold all of the session's events, and its run's.
func (a *Activity) Spans() []Span { return slices.Clone(cmp.Or(a.run, a).spans) }
