package fleet_test

import (
	"slices"
	"testing"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/test/forge"
	"github.com/fwlog/fwlog/internal/view/query"
)

func TestAnAnchorVouchesForNothingInDoubt(t *testing.T) {
	s, log := newScene(t), notes(forge.New(), 3).Seal()
	want := func(what, anchor string) {
		t.Helper()
		if got := s.audit().Logs[0].Anchor(); got != anchor {
			t.Errorf("%s has the anchor %q, want %q", what, got, anchor)
		}
	}
	s.send(log.Commits)
	s.sendJunk(log)
	want("a log that is followed by junk", string(log.Head().Note))
	s.wipe()
	s.send(log.Commits[:2])
	want("a copy that was cut", string(log.Head().Note))

	s.wipe()
	s.state += ".new"
	s.send(log.Rewrite(2, forge.Note("lie"), false).Commits)
	want("history that its seal contradicts", "")
}

func TestAnOutlineFollowsAClockThatJumps(t *testing.T) {
	s, log, noon := newScene(t), forge.New(), time.Date(2001, 2, 3, 12, 0, 0, 0, time.UTC)
	for i, hour := range []time.Duration{-2, 0, -3, 1, 5} { // events 1 to 5
		log.Append(forge.Draft(events.Leaf{Session: string(rune('a' + i)), Time: noon.Add(hour * time.Hour)}, &events.Prompt{}))
	}
	s.send(log.Commits)
	audited := s.audit().Logs[0]
	afternoon := query.Terms{Since: "2001-02-03T12:00:00Z", Until: "2001-02-03T14:00:00Z"}
	for _, c := range []struct {
		period   query.Terms
		within   events.Selection
		span     query.Span
		sessions []string
	}{
		{afternoon, events.Selection{}, query.Span{From: 2, To: 5}, []string{"b", "c", "d"}},
		{afternoon, events.Selection{From: 3}, query.Span{From: 4, To: 5}, []string{"d"}},
		{query.Terms{}, events.Selection{Before: 2}, query.Span{To: 2}, []string{"a"}},
		{query.Terms{Until: "2000-01-01"}, events.Selection{}, query.Span{From: 6, To: 6}, nil},
	} {
		filter, err := c.period.Filter(noon)
		must(t, err)
		got, err := audited.Outline(t.Context(), s.conn, filter, c.within)
		if slices.Sort(got.Sessions); err != nil || got.Period != c.span || !slices.Equal(got.Sessions, c.sessions) {
			t.Errorf("%+v gives %+v, %v", c, got, err)
		}
	}
}
