package ui

import (
	"context"
	"net/http"
	"slices"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/approver/desk"
	"github.com/fwlog/fwlog/internal/approver/queue"
	"github.com/fwlog/fwlog/internal/team"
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
	// and Problem says what keeps them from it.
	Case          *desk.Case
	Open, Problem string
}

// pending returns what waits in every log, with no more of each row than its log.
func (f *frame) pending() (all []pendingHold) {
	requests := make(map[string][]team.Waiting)
	if f.Fleet != nil {
		for _, w := range f.Fleet.Requests {
			id := logID(w.Machine, w.Origin)
			requests[id] = append(requests[id], w)
		}
	}
	for _, m := range f.logs {
		add := func(hold projections.Hold) { all = append(all, pendingHold{Hold: hold, Row: row{Log: m}}) }
		m.read(func(x *query.Index) {
			for _, hold := range x.State.Queue.Pending(f.Now) {
				add(*hold)
			}
			// Without details no hold is known, but a request for review is in a leaf.
			for _, w := range requests[m.ID] {
				if id := events.HoldID(w.Session, w.Action); x.State.Queue.Holds[id] == nil {
					add(projections.Hold{ID: id, Session: w.Session, Agent: w.Agent, Seq: w.Seq, First: w.Time, Review: true})
				}
			}
		})
	}
	return all
}

func (s *Server) waiting(r *http.Request, f *frame) (view, error) {
	const most = 100
	if !f.Status.Ready {
		return nil, nil
	}
	only, acts := r.FormValue("hold"), len(f.Visitor.Signers) > 0
	v := &waitingView{Holds: f.pending(), Review: s.command("queue", "review"), One: only != ""}
	v.Holds = slices.DeleteFunc(v.Holds, func(hold pendingHold) bool { return v.One && hold.ID != only })
	slices.SortStableFunc(v.Holds, func(a, b pendingHold) int { return a.First.Compare(b.First) })
	// Where there are buttons the oldest comes first, so that a new hold cannot slide under a finger.
	if !acts {
		slices.Reverse(v.Holds)
	}
	if f.Fleet != nil {
		v.Holds = reviewsFirst(v.Holds)
	} else {
		f.Log.read(func(x *query.Index) {
			if !x.State.Authority.Enrolled() {
				v.Enrol = s.command("approver", "init")
			}
		})
	}
	v.More = max(len(v.Holds)-most, 0)
	v.Holds = v.Holds[:len(v.Holds)-v.More]
	for i := range v.Holds {
		if err := s.describeHold(&v.Holds[i]); err != nil {
			return nil, err
		}
	}
	if acts {
		s.addCases(r.Context(), f, v.Holds)
	}
	return v, nil
}

// addCases adds to holds what the visitor needs in order to answer them.
func (s *Server) addCases(ctx context.Context, f *frame, holds []pendingHold) {
	// A case reads files or asks the cluster, so a long list has them for its first few
	// alone, and a cluster that is out of reach must not hold the page up.
	const most = 10
	ctx, cancel := context.WithTimeout(ctx, 4*patience)
	defer cancel()
	for i := range holds {
		hold := &holds[i]
		if f.Fleet != nil && !hold.Review {
			continue
		}
		if i >= most {
			hold.Open = link("/waiting", "hold", hold.ID)
			continue
		}
		from := desk.Source{Machine: hold.Row.Log.Name, Origin: hold.Row.Log.Head().Origin}
		c, err := s.desk.Case(ctx, f.Visitor.Signers[0].Person, from, hold.ID)
		if err != nil {
			hold.Problem = err.Error()
		} else {
			hold.Case = c
		}
		// What is missing comes with no event, so have the script fetch the page again.
		if err != nil || c.ID == "" || c.Partial() {
			f.Version = "incomplete"
		}
	}
}

func reviewsFirst(holds []pendingHold) []pendingHold {
	var reviews, others []pendingHold
	for _, hold := range holds {
		if hold.Review {
			reviews = append(reviews, hold)
		} else {
			others = append(others, hold)
		}
	}
	return append(reviews, others...)
}

func (s *Server) describeHold(hold *pendingHold) (err error) {
	m := hold.Row.Log
	if hold.Row, err = m.row(hold.Seq); err != nil {
		return err
	}
	hold.Words, hold.Reasons = queue.WordsFor(hold.Content), m.reasons(hold.Row.Event)
	if hold.Row.Type != events.TypeReviewRequest {
		hold.Full = query.Describe(hold.Row.Event)
	}
	hold.Approve, hold.Reject = s.command("queue", "approve", hold.ID), s.command("queue", "reject", hold.ID)
	if hold.Review {
		hold.Approve = query.Command("", "fleet", "approve", hold.ID)
	}
	if hold.Review && s.fleet != nil {
		hold.Reject = query.Command("", "fleet", "reject", hold.ID)
	}
	return nil
}
