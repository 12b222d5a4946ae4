package ui

import (
	"net/http"
	"slices"
	"time"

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
	s.live.read(func(x *query.Index) {
		pending := x.State.Queue.Pending(f.Now)
		v.More = max(len(pending)-most, 0)
		for _, hold := range slices.Backward(pending[v.More:]) {
			v.Holds = append(v.Holds, pendingHold{Hold: *hold, Words: queue.WordsFor(hold.Content)})
		}
		if !x.State.Authority.Enrolled() {
			v.Enrol = s.command("approver", "init")
		}
	})
	for i := range v.Holds {
		hold := &v.Holds[i]
		var err error
		if hold.Row, err = s.row(hold.Seq); err != nil {
			return nil, err
		}
		hold.Full, hold.Reasons = query.Describe(hold.Row.Event), s.reasons(hold.Row.Event)
		hold.Approve, hold.Reject = s.command("queue", "approve", hold.ID), s.command("queue", "reject", hold.ID)
	}
	return v, nil
}

type interruptionsView struct {
	query.Summary
	Since   string
	Start   time.Time
	Periods []period
	// Most is the count of the rule that fired most.
	Most int
	// Apply is set when an edit of the policy needs the approver.
	Apply string
}

type period struct{ Name, Since string }

func (s *Server) interruptions(r *http.Request, f *frame) (view, error) {
	v := &interruptionsView{
		Since:   r.URL.Query().Get("since"),
		Periods: []period{{"24 hours", "24h"}, {"7 days", "7d"}, {"30 days", "30d"}, {"All", ""}},
	}
	if v.Since != "" {
		start, err := query.ParseSince(v.Since, f.Now)
		if err != nil {
			return nil, badRequest(err)
		}
		v.Start = start.Truncate(query.Grain)
	}
	if !f.Status.Ready {
		return nil, nil
	}
	s.live.read(func(x *query.Index) {
		v.Summary = x.Advice(v.Start, &x.State, s.opts.Home)
		if x.State.Authority.Enrolled() {
			v.Apply = s.command("policy", "apply")
		}
	})
	if len(v.Rules) > 0 {
		v.Most = v.Rules[0].Verdicts.Calls()
	}
	return v, nil
}
