package ui

import (
	"cmp"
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
	Log                  *machine
	ID, Agent, Workspace string
	// Branch is as of its latest start, and Files counts those that its calls named to change.
	Branch      string
	Files       int
	First, Last time.Time
	query.Counts
	Untrusted, Sensitive, Stopped, Ended bool
	// Partial is set where some of its events may be missing, and Unknown where any
	// of what its state rests on may be.
	Partial, Unknown bool
	Chart            chart
}

func newSessionLine(m *machine, x *query.Index, a *query.Activity) sessionLine {
	taint := a.Trust.At(math.MaxUint64)
	line := sessionLine{
		Log: m, ID: a.ID, Agent: a.Agent, Workspace: a.Workspace, First: a.First, Last: a.Last, Counts: a.Counts,
		Untrusted: !taint.Untrusted.IsZero(), Sensitive: !taint.Sensitive.IsZero(),
	}
	if session := x.State.Session(a.ID); session != nil {
		_, line.Stopped = x.State.Stopped(session)
		line.Ended, line.Branch, line.Files = session.Ended, session.GitBranch, session.FilesChanged()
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

// doubt marks what is not known, given why the log may lack events.
func (line *sessionLine) doubt(unread string) {
	line.Partial = unread != ""
	line.Unknown = line.Partial || line.Log.unfolded(line.ID) != ""
}

// A rankedSession has its place in a list, where the highest rank comes first.
type rankedSession struct {
	log  *machine
	id   string
	rank uint64
}

// rankSessions returns the sessions that pick accepts, the most recently active first.
func (f *frame) rankSessions(logs []*machine, pick func(*query.Activity) bool) []rankedSession {
	var all []rankedSession
	for _, m := range logs {
		m.read(func(x *query.Index) {
			for _, session := range x.Sessions() {
				rank := session.LastSeq
				if f.Fleet != nil { // Seqs of different logs do not compare.
					rank = uint64(max(session.Last.UnixMicro(), 0))
				}
				if pick(session) {
					all = append(all, rankedSession{m, session.ID, rank})
				}
			}
		})
	}
	slices.SortStableFunc(all, func(a, b rankedSession) int { return cmp.Compare(b.rank, a.rank) })
	// A page begins at a rank, so no two may have the same.
	for i := len(all) - 2; i >= 0; i-- {
		all[i].rank = max(all[i].rank, all[i+1].rank+1)
	}
	return all
}

func sessionLines(sessions []rankedSession) (lines []sessionLine) {
	for _, ranked := range sessions {
		m := ranked.log
		m.read(func(x *query.Index) {
			// It is gone if the log has just given way to another.
			if session := x.Session(ranked.id); session != nil {
				lines = append(lines, newSessionLine(m, x, session))
			}
		})
	}
	for i, line := range lines {
		lines[i].doubt(cmp.Or(line.Log.Lacks(), line.Log.status().unread()))
	}
	return lines
}

func (f *frame) latestSessions(logs []*machine) []sessionLine {
	const most = 6
	all := f.rankSessions(logs, func(*query.Activity) bool { return true })
	return sessionLines(all[:min(len(all), most)])
}

type sessionsView struct {
	Text, State, Machine string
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
	params := r.URL.Query()
	v := &sessionsView{Text: params.Get("q"), State: params.Get("state"), Machine: strings.Join(params["machine"], ",")}
	f.logs, _ = pickMachines(f.logs, v.Machine) // A name that is unknown has no sessions.
	all := f.rankSessions(f.logs, v.picks)
	first := sort.Search(len(all), func(i int) bool { return all[i].rank < before })
	v.Matches, v.Sessions = len(all), sessionLines(all[first:min(first+pageSize, len(all))])
	pageAt := func(i int) string { return relink(r, "before", fmt.Sprint(all[i].rank+1)) }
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
