package ui

import (
	"fmt"
	"math"
	"net/http"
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
	// Unknown is set where a bundle leaves out what its state rests on.
	Unknown bool
	Chart   chart
}

func (s *Server) sessionLine(x *query.Index, a *query.Activity) sessionLine {
	taint := a.Trust.At(math.MaxUint64)
	line := sessionLine{
		ID: a.ID, Agent: a.Agent, Workspace: a.Workspace, First: a.First, Last: a.Last, Counts: a.Counts,
		Untrusted: !taint.Untrusted.IsZero(), Sensitive: !taint.Sensitive.IsZero(), Unknown: s.log.Hides(a.ID),
	}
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
	Text, State  string
	Sessions     []sessionLine
	Matches      int
	Older, First string
}

func (s *Server) sessions(r *http.Request, f *frame) (view, error) {
	const pageSize = 50
	if !f.Status.Ready {
		return nil, nil
	}
	before, paged, err := seqParam(r, "before", math.MaxUint64)
	if err != nil {
		return nil, err
	}
	v := &sessionsView{Text: r.URL.Query().Get("q"), State: r.URL.Query().Get("state")}
	if paged {
		v.First = relink(r, "before", "")
	}
	s.live.read(func(x *query.Index) {
		for _, session := range x.Sessions() {
			if !v.picks(session) {
				continue
			}
			switch v.Matches++; {
			case session.LastSeq >= before:
			case len(v.Sessions) < pageSize:
				v.Sessions = append(v.Sessions, s.sessionLine(x, session))
			case v.Older == "":
				v.Older = relink(r, "before", fmt.Sprint(session.LastSeq+1))
			}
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
