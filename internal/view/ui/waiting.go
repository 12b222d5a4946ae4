package ui

import (
	"net/http"
	"slices"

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
}

type pendingHold struct {
	projections.Hold
	Row             row
	Words           queue.Words
	Full            string
	Reasons         []reason
	Approve, Reject string
}

func (s *Server) waiting(_ *http.Request, f *frame) (view, error) {
	const most = 100
	if !f.Status.Ready {
		return nil, nil
	}
	v := &waitingView{Review: s.command("queue", "review")}
	for _, m := range f.logs {
		m.read(func(x *query.Index) {
			for _, hold := range x.State.Queue.Pending(f.Now) {
				v.Holds = append(v.Holds, pendingHold{Hold: *hold, Row: row{Log: m}, Words: queue.WordsFor(hold.Content)})
			}
			if m == f.Log && !x.State.Authority.Enrolled() {
				v.Enrol = s.command("approver", "init")
			}
		})
	}
	slices.SortStableFunc(v.Holds, func(a, b pendingHold) int { return a.First.Compare(b.First) })
	v.More = max(len(v.Holds)-most, 0)
	v.Holds = v.Holds[v.More:]
	slices.Reverse(v.Holds)
	for i := range v.Holds {
		hold := &v.Holds[i]
		m := hold.Row.Log
		var err error
		if hold.Row, err = m.row(hold.Seq); err != nil {
			return nil, err
		}
		hold.Full, hold.Reasons = query.Describe(hold.Row.Event), m.reasons(hold.Row.Event)
		hold.Approve, hold.Reject = s.command("queue", "approve", hold.ID), s.command("queue", "reject", hold.ID)
	}
	return v, nil
}
