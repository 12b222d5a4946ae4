package ui

import (
	"fmt"
	"math"
	"net/http"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/fwlog/fwlog/internal/view/query"
)

// A sessionLine sums up a session.
type sessionLine struct {
	ID, Agent, Workspace string
	First, Last          time.Time
	query.Counts
	Untrusted, Sensitive, Stopped, Ended bool
	// Partial is set where some of its events may be missing, and Unknown where any
	// of what its state rests on may be.
	Partial, Unknown bool
	Chart            chart
}

func (f *frame) sessionLine(x *query.Index, a *query.Activity) sessionLine {
	taint := a.Trust.At(math.MaxUint64)
	line := sessionLine{
		ID: a.ID, Agent: a.Agent, Workspace: a.Workspace, First: a.First, Last: a.Last, Counts: a.Counts,
		Untrusted: !taint.Untrusted.IsZero(), Sensitive: !taint.Sensitive.IsZero(),
		Partial: f.Unread() != "",
	}
	line.Unknown = line.Partial || f.unfolded(a.ID) != ""
	if session := x.State.Session(a.ID); session != nil {
		_, line.Stopped = x.State.Stopped(session)
		line.Ended = session.Ended
	}
	bars, step := a.Chart()
	line.Chart = newChart(bars)
	for i, bar := range bars {
		for _, change := range a.Trust {
			if change.Time.Before(bar.Start.Add(step)) {
				line.Chart.Columns[i].Untrusted = !change.Untrusted.IsZero() && !bar.Start.After(a.Last)
			}
		}
	}
	return line
}

type sessionsView struct {
	Text, State          string
	Sessions             []sessionLine
	Matches              int
	Older, Newer, Latest string
}

func (s *Server) sessions(r *http.Request, f *frame) (view, error) {
	const pageSize = 50
	if !f.Status.Ready {
		return nil, nil
	}
	before, _, err := seqParam(r, "before", math.MaxUint64)
	if err != nil {
		return nil, err
	}
	v := &sessionsView{Text: r.URL.Query().Get("q"), State: r.URL.Query().Get("state")}
	s.live.read(func(x *query.Index) {
		all := slices.DeleteFunc(x.Sessions(), func(session *query.Activity) bool { return !v.picks(session) })
		v.Matches = len(all)
		first := sort.Search(len(all), func(i int) bool { return all[i].LastSeq < before })
		for _, session := range all[first:min(first+pageSize, len(all))] {
			v.Sessions = append(v.Sessions, f.sessionLine(x, session))
		}
		pageAt := func(i int) string { return relink(r, "before", fmt.Sprint(all[i].LastSeq+1)) }
		if first+pageSize < len(all) {
			v.Older = pageAt(first + pageSize)
		}
		if first > 0 {
			v.Latest = relink(r, "before", "")
			v.Newer = v.Latest
		}
		if first > pageSize {
			v.Newer = pageAt(first - pageSize)
		}
	})
	return v, nil
}

func (v *sessionsView) picks(session *query.Activity) bool {
	taint := session.Trust.At(math.MaxUint64)
	switch {
	case v.State == "untrusted" && taint.Untrusted.IsZero(),
		v.State == "sensitive" && taint.Sensitive.IsZero(),
		v.State == "interrupted" && session.Stops() == 0:
		return false
	}
	text := strings.ToLower(strings.TrimSpace(v.Text))
	return text == "" || strings.Contains(strings.ToLower(session.ID+" "+session.Agent+" "+session.Workspace), text)
}
