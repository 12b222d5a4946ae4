package query

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/projections"
)

// An Index is a log's state, with what it takes to find a session's events and
// a hold's answer without a search. It keeps no ordinary event. The zero value
// is ready for event 0. It may be read from many goroutines while none adds.
type Index struct {
	State projections.State
	Tally
	// Genesis is event 0, and Seal the latest seal, if Seal.Seal is set.
	Genesis, Seal events.Leaf
	// Void holds the events that lack a good signature of the approver's.
	Void []uint64

	sessions map[string]*Activity
	// shared are the rare events that can bear on any session.
	shared  []events.Event
	answers map[string][]Answer // by hold
}

// An Answer is the approver's reply to a hold.
type Answer struct {
	Seq      uint64
	Approved bool
	// SpentBy is the call that used an approval, if one has.
	SpentBy uint64
}

// Add takes in the next event.
func (x *Index) Add(e events.Event) {
	if x.sessions == nil {
		x.sessions, x.answers = make(map[string]*Activity), make(map[string][]Answer)
	}
	if x.State.Authority.Check(e.Leaf) == nil {
		x.noteAnswer(e)
	} else {
		x.Void = append(x.Void, e.Seq)
	}
	x.State.Apply(e)
	x.Tally.Add(e)
	switch {
	case e.Seq == 0:
		x.Genesis = e.Leaf
	case e.Type == events.TypeSeal:
		x.Seal = e.Leaf
	}
	if isShared(e.Leaf) {
		x.shared = append(x.shared, e)
	}
	if e.Session != "" {
		if x.sessions[e.Session] == nil {
			x.sessions[e.Session] = newActivity(e)
		}
		if _, run := events.SplitRun(e.Session); run != "" {
			x.sessions[e.Session].run = x.sessions[run]
		}
		x.sessions[e.Session].add(e)
		x.sessions[e.Session].noteTrust(e, x.State.Session(e.Session))
	}
	if e.Type == events.TypeGap || e.Type == events.TypeApproverReset {
		for id, activity := range x.sessions {
			activity.noteTrust(e, x.State.Session(id))
		}
	}
}

func isShared(leaf events.Leaf) bool {
	return leaf.Seq == 0 || leaf.Critical || leaf.Type.Signing() != events.NeverSigned ||
		leaf.Type == events.TypeRepoPolicy || leaf.Type == events.TypePauseEnd
}

func (x *Index) noteAnswer(e events.Event) {
	switch d := e.Detail.(type) {
	case *events.Approval, *events.PasskeyApproval:
		id := events.HoldID(e.Session, events.ApprovalIn(d).Action)
		x.answers[id] = append(x.answers[id], Answer{Seq: e.Seq, Approved: true})
	case *events.Rejection:
		id := events.HoldID(e.Session, d.Action)
		x.answers[id] = append(x.answers[id], Answer{Seq: e.Seq})
	case *events.Decision:
		if d.Approval == 0 {
			return
		}
		answers := x.answers[events.HoldID(e.Session, d.Action)]
		if i := slices.IndexFunc(answers, func(a Answer) bool { return a.Seq == d.Approval }); i >= 0 {
			answers[i].SpentBy = e.Seq
		}
	}
}

// Answer returns the first reply that followed the hold seq, whose id is hold.
func (x *Index) Answer(hold string, seq uint64) (Answer, bool) {
	for _, answer := range x.answers[hold] {
		if answer.Seq > seq {
			return answer, true
		}
	}
	return Answer{}, false
}

// Session returns the session that [FindSession] finds, or nil.
func (x *Index) Session(name string) *Activity {
	if exact := x.sessions[name]; exact != nil || name == "" {
		return exact
	}
	id, _ := FindSession(slices.Collect(maps.Keys(x.sessions)), name)
	return x.sessions[id]
}

// Sessions returns every session, the most recently active first.
func (x *Index) Sessions() []*Activity {
	return slices.SortedFunc(maps.Values(x.sessions), func(a, b *Activity) int { return cmp.Compare(b.LastSeq, a.LastSeq) })
}

// A History is what a session's past can be rebuilt from. It stays valid while
// its [Index] grows.
type History struct {
	session string
	spans   []Span
	shared  []events.Event
}

// History returns the history of a session, or for "" of what all share.
func (x *Index) History(session string) History {
	h := History{session: session, shared: slices.Clip(x.shared)}
	if activity := x.sessions[session]; activity != nil {
		h.spans = activity.Spans()
	}
	return h
}

// StateAt returns the state just after the event seq, as far as it concerns the
// session: its own state and holds, the policy, the approver, pauses and stops.
// Its cost grows with the session, and not with the log.
func (h History) StateAt(ctx context.Context, src Source, seq uint64) (*projections.State, error) {
	state, err := FirstState(src)
	if err != nil {
		return nil, err
	}
	shared := h.shared
	for len(shared) > 0 && shared[0].Seq < state.Size {
		shared = shared[1:] // the log was pruned after it was indexed
	}
	catchUp := func(end uint64) {
		for ; len(shared) > 0 && shared[0].Seq < end; shared = shared[1:] {
			state.Apply(shared[0])
		}
	}
	for row, err := range Matches(ctx, Within(src, h.spans), OfSession(RunOrSession(h.session)), Span{0, seq + 1}) {
		if err != nil {
			return nil, err
		}
		if catchUp(row.Seq); !isShared(row.Leaf) {
			state.Apply(row.Event)
		}
	}
	catchUp(seq + 1)
	return state, nil
}
