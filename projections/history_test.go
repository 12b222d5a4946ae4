package projections_test

import (
	"testing"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/projections"
	"github.com/fwlog/fwlog/signer"
)

const origin = "fwlog/test"

// A history is a log in memory, and the state that its writer keeps.
type history struct {
	t        *testing.T
	now      time.Time
	approver *signer.Approver
	live     projections.State
	records  []events.Record
}

// newHistory begins a log, which carries on from before unless that is nil.
func newHistory(t *testing.T, before *events.Predecessor) *history {
	h := &history{t: t, now: time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC), approver: signer.NewApprover()}
	h.add(events.Leaf{Genesis: &events.Genesis{Key: origin + "+key", Predecessor: before}}, &events.GenesisDetail{})
	return h
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (h *history) draft(leaf events.Leaf, detail events.Detail) events.Draft {
	leaf.Time = h.now
	return must(events.NewDraft(leaf, detail))
}

func (h *history) append(draft events.Draft) uint64 {
	seq := uint64(len(h.records))
	h.records = append(h.records, must(draft.Record(seq, events.Hash{})))
	h.live.Apply(must(draft.Event(seq)))
	return seq
}

func (h *history) add(leaf events.Leaf, detail events.Detail) uint64 {
	return h.append(h.draft(leaf, detail))
}

func (h *history) sign(leaf events.Leaf, detail events.Detail) uint64 {
	return h.append(must(h.approver.Sign(h.draft(leaf, detail), origin, h.live.Size-1)))
}

func (h *history) enrol() {
	h.sign(events.Leaf{Approver: h.approver.Public()}, &events.ApproverEnrol{})
}

func (h *history) reset() {
	h.approver = signer.NewApprover()
	h.sign(events.Leaf{Approver: h.approver.Public()}, &events.ApproverReset{})
}

func (h *history) wait(d time.Duration) { h.now = h.now.Add(d) }

// The helpers below speak for the session "s".
var inSession = events.Leaf{Session: "s", Agent: "claude"}

func (h *history) session() *projections.Session { return h.live.Session(inSession.Session) }

func (h *history) decide(verdict events.Verdict, action byte, outcome events.Outcome) uint64 {
	leaf := inSession
	leaf.Verdict, leaf.Enforced = verdict, true
	return h.add(leaf, &events.Decision{Facts: events.Facts{Action: events.Digest{action}}, Outcome: outcome})
}

func (h *history) allow(c events.Consequences) uint64 {
	return h.decide(events.Allow, 0, events.Outcome{IfRun: c})
}

func (h *history) ran(decision uint64, output byte) uint64 {
	return h.add(inSession, &events.Result{Decision: decision, Status: events.Succeeded, Output: events.Blob{Digest: events.Digest{output}}})
}

func expect[T comparable](h *history, what string, got, want T) {
	h.t.Helper()
	if got != want {
		h.t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
