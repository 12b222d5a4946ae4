package ui

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/fwlog/fwlog/internal/judge/task"
	"github.com/fwlog/fwlog/internal/view/query"
)

type overviewView struct {
	Stops    []row
	Summary  query.Summary
	Chart    chart
	Sessions []sessionLine
	Tasks    []task.Status
}

func (s *Server) overview(r *http.Request, f *frame) (view, error) {
	const stops, sessions, rules, tasks = 8, 6, 6, 4
	v := new(overviewView)
	if !f.Status.Ready {
		var err error
		v.Stops, err = s.searchStops(r.Context(), stops)
		return v, err
	}
	var latest []uint64
	var err error
	s.live.read(func(x *query.Index) {
		latest = x.LatestStops(stops)
		// Evidence cannot be called fresh where a later change may be missing.
		if f.Unknown() == "" {
			v.Tasks, err = task.All(&x.State)
		}
		edges := chartEdges(x.FirstCall, f.Now)
		v.Summary, v.Chart = x.Summary(edges[0]), newChart(x.Chart(edges))
		v.Chart.End = edges[len(edges)-1]
		for i := range v.Chart.Columns {
			v.Chart.Columns[i].URL = link("/search", "type", "decision",
				"since", edges[i].Format(time.RFC3339), "until", edges[i+1].Format(time.RFC3339))
		}
		all := x.Sessions()
		for _, session := range all[:min(len(all), sessions)] {
			v.Sessions = append(v.Sessions, f.sessionLine(x, session))
		}
	})
	if err != nil {
		return nil, err
	}
	v.Tasks = v.Tasks[:min(len(v.Tasks), tasks)]
	v.Summary.Rules = v.Summary.Rules[:min(len(v.Summary.Rules), rules)]
	for _, seq := range latest {
		// One that has been damaged since it was indexed shows as the log's fault.
		if stop, err := s.row(seq); err == nil {
			v.Stops = append(v.Stops, stop)
		}
	}
	return v, nil
}

// searchStops finds the latest stops while a long log is still being indexed.
func (s *Server) searchStops(ctx context.Context, n int) ([]row, error) {
	filter, err := query.Terms{Verdict: "ask,hold,deny"}.Filter(time.Now())
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	page, err := query.Before(ctx, s.log, filter, s.log.Head().Size, n)
	if err != nil && !errors.Is(err, context.DeadlineExceeded) {
		return nil, err
	}
	slices.Reverse(page.Rows)
	return s.rows(page.Rows...), nil
}
