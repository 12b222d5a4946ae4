package ui

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/internal/view/query"
)

// grownRows is how long a page may grow while it is open. Its address then has
// the parameter "live".
const grownRows = 1000

// A row is an event on one line.
type row struct {
	query.Row
	Log       *machine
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

// Notable reports whether the keys n and p stop at the row.
func (r row) Notable() bool { return r.Verdict.Stricter(events.Allow) || len(r.Rules) > 0 || r.Taints }

// rows completes found with what only the index knows.
func (m *machine) rows(found ...query.Row) []row {
	const maxText = 400
	rows := make([]row, len(found))
	m.read(func(x *query.Index) {
		for i, r := range found {
			if fate := x.Fates.Of(r.Event); r.Fate == query.Unknown || fate == query.Ran || fate == query.Failed {
				r.Fate = fate
			}
			rows[i] = row{Row: r, Log: m, URL: m.timelineURL(r.Leaf), Tone: tone(r.Event)}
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

func (m *machine) row(seq uint64) (row, error) {
	found, err := query.Get(m, seq)
	if err != nil {
		return row{}, err
	}
	return m.rows(found)[0], nil
}

// A listing is one page of the events that match a filter, oldest first.
type listing struct {
	Rows []row
	// Older and Newer are the addresses of the pages beside it, if there are any.
	Older, Newer, Latest string
	Searched             query.Span
	// Fault is what kept the search from going further.
	Fault error
}

func newListing(r *http.Request, rows []row, searched, bounds query.Span, fault error) listing {
	turn := func(pairs ...string) string {
		return relink(r, append([]string{"before", "", "from", "", "at", "", "live", ""}, pairs...)...)
	}
	l := listing{Rows: rows, Searched: searched, Fault: fault}
	if searched.From > bounds.From {
		l.Older = turn("before", fmt.Sprint(searched.From))
	}
	if searched.To < bounds.To {
		l.Newer, l.Latest = turn("from", fmt.Sprint(searched.To)), turn()
	}
	return l
}

// A place is where a page begins: it runs forward from seq, or back from before it.
type place struct {
	seq            uint64
	forward, atEnd bool
}

// placeOf reads the request's "from" or "before". With neither, the place is end.
func placeOf(r *http.Request, end uint64) (place, error) {
	before, _, err := seqParam(r, "before", end)
	if err != nil {
		return place{}, err
	}
	seq, forward, err := seqParam(r, "from", before)
	return place{min(seq, end), forward, seq >= end}, err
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
