package ui

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/internal/view/query"
)

// searchTime is how long one request may search. The page then shows what it
// has, and carries on from where it stopped.
const searchTime = time.Second

// A row is an event on one line.
type row struct {
	query.Row
	Text, URL string
	// Tone is the class that colours it: its verdict, "alarm" or "quiet".
	Tone string
	// Shadow marks a stop that was recorded but not enforced.
	Shadow bool
	// Void marks an event that lacks a good signature of the approver's.
	Void     bool
	Approved bool
	// Taints is set on the event that made its session untrusted.
	Taints    bool
	Workspace string
}

// rows completes found with what only the index knows.
func (s *Server) rows(found ...query.Row) []row {
	const maxText = 400
	rows := make([]row, len(found))
	s.live.read(func(x *query.Index) {
		for i, r := range found {
			if fate := x.Fates.Of(r.Event); r.Fate == query.Unknown || fate == query.Ran || fate == query.Failed {
				r.Fate = fate
			}
			rows[i] = row{Row: r, URL: timelineURL(r.Leaf), Tone: tone(r.Event)}
			rows[i].Shadow = !r.Enforced && r.Verdict.Stricter(events.Allow)
			_, rows[i].Void = slices.BinarySearch(x.Void, r.Seq)
			if decision, ok := r.Detail.(*events.Decision); ok {
				rows[i].Approved = decision.Approval != 0
			}
			if session := x.Session(r.Session); session != nil {
				rows[i].Workspace = session.Workspace
				rows[i].Taints = session.Trust.At(r.Seq).Untrusted.Seq == r.Seq
			}
		}
	})
	for i := range rows {
		rows[i].Text = term.Escape(term.Truncate(query.Headline(rows[i].Event), maxText))
	}
	return rows
}

func tone(e events.Event) string {
	switch {
	case query.Alarming(e):
		return "alarm"
	case e.Type != events.TypeDecision:
		return "quiet"
	case slices.Contains(query.Verdicts[:], e.Verdict):
		return string(e.Verdict)
	}
	return string(events.Deny)
}

func (s *Server) row(seq uint64) (row, error) {
	found, err := query.Get(s.log, seq)
	if err != nil {
		return row{}, err
	}
	return s.rows(found)[0], nil
}

// A listing is one page of the events that match a filter, oldest first.
type listing struct {
	Rows []row
	// Older and Newer are the addresses of the pages beside it, if there are any.
	Older, Newer, Latest string
	Searched             query.Span
	// Unfinished is set when the time ran out before the page was full.
	Unfinished bool
	// Fault is what kept the search from going further.
	Fault error
}

// list pages through the part of src in bounds, from where the request's
// "before" or "from" says.
func (s *Server) list(r *http.Request, src query.Source, filter *query.Filter, bounds query.Span, size int) (listing, error) {
	before, _, err := seqParam(r, "before", bounds.To)
	if err != nil {
		return listing{}, err
	}
	from, forward, err := seqParam(r, "from", 0)
	if err != nil {
		return listing{}, err
	}
	ctx, cancel := context.WithTimeout(r.Context(), searchTime)
	defer cancel()
	var page query.Page
	if forward {
		page, err = query.After(ctx, src, filter, min(from, bounds.To), size)
	} else {
		page, err = query.Before(ctx, src, filter, min(before, bounds.To), size)
	}
	l := listing{Rows: s.rows(page.Rows...), Searched: page.Searched, Unfinished: errors.Is(err, context.DeadlineExceeded)}
	if !l.Unfinished {
		l.Fault = err
	}
	if page.Searched.From > bounds.From {
		l.Older = relink(r, "before", fmt.Sprint(page.Searched.From), "from", "", "at", "")
	}
	if page.Searched.To < bounds.To {
		l.Newer = relink(r, "from", fmt.Sprint(page.Searched.To), "before", "", "at", "")
		l.Latest = relink(r, "from", "", "before", "", "at", "")
	}
	return l, nil
}

func seqParam(r *http.Request, name string, fallback uint64) (seq uint64, given bool, err error) {
	text := r.URL.Query().Get(name)
	if text == "" {
		return fallback, false, nil
	}
	seq, err = parseSeq(text)
	return seq, true, err
}

func parseSeq(text string) (uint64, error) {
	seq, err := strconv.ParseUint(text, 10, 63)
	if err != nil {
		return 0, badRequest(fmt.Errorf("%q is not the number of an event", text))
	}
	return seq, nil
}
