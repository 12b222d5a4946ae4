package ui

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/fwlog/fwlog/internal/judge/task"
	"github.com/fwlog/fwlog/internal/view/query"
	"github.com/fwlog/fwlog/verify"
)

type overviewView struct {
	Stops    []row
	Summary  query.Summary
	Chart    chart
	Sessions []sessionLine
	Tasks    []task.Status
}

func (s *Server) overview(r *http.Request, f *frame) (view, error) {
	const stops, rules, tasks = 8, 6, 4
	v := new(overviewView)
	var err error
	if !f.Status.Ready {
		if f.Log != nil {
			v.Stops, err = f.Log.searchStops(r.Context(), stops)
		}
		return v, err
	}
	// Evidence cannot be called fresh where a later change may be missing.
	if f.Log != nil && f.Unknown() == "" {
		f.Log.read(func(x *query.Index) { v.Tasks, err = task.All(&x.State) })
	}
	v.Tasks, v.Stops, v.Sessions = v.Tasks[:min(len(v.Tasks), tasks)], latestStops(f.logs, stops), f.latestSessions(f.logs)
	v.Chart = callsOverTime(f.logs, f.Now)
	v.Summary = summarise(f.logs, v.Chart.Start)
	v.Summary.Rules = v.Summary.Rules[:min(len(v.Summary.Rules), rules)]
	return v, err
}

func summarise(logs []*machine, since time.Time) query.Summary {
	sum := query.NewSum(since)
	for _, m := range logs {
		m.read(func(x *query.Index) { sum.Add(&x.Tally) })
	}
	return sum.Summary()
}

func callsOverTime(logs []*machine, now time.Time) chart {
	first := now
	for _, m := range logs {
		m.read(func(x *query.Index) {
			if !x.FirstCall.IsZero() && x.FirstCall.Before(first) {
				first = x.FirstCall
			}
		})
	}
	edges := chartEdges(first, now)
	bars := new(query.Tally).Chart(edges)
	for _, m := range logs {
		m.read(func(x *query.Index) {
			for i, bar := range x.Chart(edges) {
				bars[i].Counts = bars[i].Plus(bar.Counts)
			}
		})
	}
	c := newChart(bars)
	c.End = edges[len(edges)-1]
	for i := range c.Columns {
		c.Columns[i].URL = link("/search", "type", "decision", "since", edges[i].Format(time.RFC3339), "until", edges[i+1].Format(time.RFC3339))
	}
	return c
}

func latestStops(logs []*machine, n int) (rows []row) {
	type stop struct {
		verify.Mark
		log *machine
	}
	var stops []stop
	for _, m := range logs {
		m.read(func(x *query.Index) {
			for _, mark := range x.LatestStops(n) {
				stops = append(stops, stop{mark, m})
			}
		})
	}
	if len(logs) > 1 {
		slices.SortStableFunc(stops, func(a, b stop) int { return b.Time.Compare(a.Time) })
	}
	for _, stop := range stops[:min(len(stops), n)] {
		// One that has been damaged since it was indexed shows as the log's fault.
		if row, err := stop.log.row(stop.Seq); err == nil {
			rows = append(rows, row)
		}
	}
	return rows
}

// searchStops finds the latest stops while a long log is still being indexed.
func (m *machine) searchStops(ctx context.Context, n int) ([]row, error) {
	filter, err := query.Terms{Verdict: "ask,hold,deny"}.Filter(time.Now())
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	page, err := query.Before(ctx, m, filter, m.Head().Size, n)
	if err != nil && !errors.Is(err, context.DeadlineExceeded) {
		return nil, err
	}
	slices.Reverse(page.Rows)
	return m.rows(page.Rows...), nil
}
