package ui

import (
	"net/http"
	"slices"

	"github.com/fwlog/fwlog/internal/approver/desk"
	"github.com/fwlog/fwlog/internal/approver/queue"
	"github.com/fwlog/fwlog/internal/view/query"
	"github.com/fwlog/fwlog/projections"
)

type waitingView struct {
	Holds []pendingHold
	// More counts the holds that are left out.
	More int
	// Review walks through them all, and Enrol is set while there is no approver.
	Review, Enrol string
	// One is set if the address names a hold, as a notification's link does.
	One bool
}

type pendingHold struct {
	projections.Hold
	Row             row
	Words           queue.Words
	Full            string
	Reasons         []reason
	Approve, Reject string
	// Case is set if the visitor can answer it here, Open leads to where they can,
	// and Problem says what keeps them from it. Log is the origin of its log.
	Case               *desk.Case
	Log, Open, Problem string
}

func (s *Server) waiting(r *http.Request, f *frame) (view, error) {
	// A case reads files and git's objects, so a long list has them for its first few alone.
	const most, mostCases = 100, 10
	if !f.Status.Ready {
		return nil, nil
	}
	only := r.FormValue("hold")
	v := &waitingView{Review: s.command("queue", "review"), One: only != ""}
	for _, m := range f.logs {
		m.read(func(x *query.Index) {
			for _, hold := range x.State.Queue.Pending(f.Now) {
				if only == "" || hold.ID == only {
					v.Holds = append(v.Holds, pendingHold{Hold: *hold, Row: row{Log: m}, Words: queue.WordsFor(hold.Content)})
				}
			}
			if m == f.Log && !x.State.Authority.Enrolled() {
				v.Enrol = s.command("approver", "init")
			}
		})
	}
	slices.SortStableFunc(v.Holds, func(a, b pendingHold) int { return a.First.Compare(b.First) })
	v.More = max(len(v.Holds)-most, 0)
	v.Holds = v.Holds[v.More:]
	// Where there are buttons the oldest comes first, so that a new hold cannot slide under a finger.
	if len(f.Visitor.Signers) == 0 {
		slices.Reverse(v.Holds)
	}
	for i := range v.Holds {
		hold := &v.Holds[i]
		m := hold.Row.Log
		var err error
		if hold.Row, err = m.row(hold.Seq); err != nil {
			return nil, err
		}
		hold.Full, hold.Reasons = query.Describe(hold.Row.Event), m.reasons(hold.Row.Event)
		hold.Approve, hold.Reject = s.command("queue", "approve", hold.ID), s.command("queue", "reject", hold.ID)
		switch hold.Log = m.Head().Origin; {
		case len(f.Visitor.Signers) == 0:
		case i >= mostCases:
			hold.Open = link("/waiting", "hold", hold.ID)
		default:
			if hold.Case, err = s.opts.Desk.Case(r.Context(), hold.Log, hold.ID); err != nil {
				hold.Case, hold.Problem = nil, err.Error()
			}
		}
	}
	return v, nil
}
