package fleet

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/offsite/remote"
	"github.com/fwlog/fwlog/internal/view/query"
	"github.com/fwlog/fwlog/verify"
)

// An Outline is what it takes to turn times and the start of a session's id into
// a selection of one log.
type Outline struct {
	// Period is the least span that holds every event of the period. If there is
	// none, it is empty and lies at the log's end.
	Period query.Span
	// Sessions are those with an event in Period.
	Sessions []string
}

// Outline reads the leaves of the events that have passed and that lie in the
// range of within.
func (l *Log) Outline(ctx context.Context, conn *remote.Conn, period *query.Filter, within events.Selection) (Outline, error) {
	var span query.Span
	// A clock may run backwards, so the span can take in events of other times.
	sessions, since := map[string]bool{}, map[string]bool{}
	note := func(commit events.Commit, leaves []events.Leaf) {
		for i := range leaves {
			seq := leaves[i].Seq
			_, inPeriod, _ := period.Match(events.Record{Leaf: commit.Records[i].Leaf}) // it has been parsed
			if inPeriod = inPeriod && within.Overlaps(seq, seq+1); inPeriod && span.To == 0 {
				span.From = seq
				clear(since)
			}
			if since[leaves[i].Session] = true; inPeriod {
				span.To = seq + 1
				maps.Copy(sessions, since)
				clear(since)
			}
		}
	}
	if err := l.confirm(verify.Log(ctx, l.commits(ctx, conn), verify.Options{Key: l.Key, Visit: note})); err != nil {
		return Outline{}, err
	}
	delete(sessions, "")
	return Outline{cmp.Or(span, query.Span{From: l.Intact(), To: l.Intact()}), slices.Collect(maps.Keys(sessions))}, nil
}
