package feed

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/fwlog/fwlog/internal/log/store"
	"github.com/fwlog/fwlog/internal/offsite/fleet"
	"github.com/fwlog/fwlog/internal/offsite/remote"
	"github.com/fwlog/fwlog/internal/view/query"
)

// A Fleet is the source of the events that an audit has passed.
type Fleet struct {
	// Audit and Conn may be replaced between reads, to follow the cluster.
	Audit *fleet.Audit
	Conn  *remote.Conn
	// Machines select logs as in [fleet.Audit.Select].
	Machines []string
	Filter   *query.Filter

	at fleet.Position
}

// Seek moves f to cursor. A new cursor begins with the first event, or with fromNow
// after the last.
func (f *Fleet) Seek(cursor Cursor, fromNow bool) error {
	switch {
	case cursor.Log != nil:
		return errors.New("this cursor belongs to 'fwlog log feed'; give each feed its own")
	case cursor.Fleet != nil:
		f.at = *cursor.Fleet
	case fromNow:
		f.at = f.Audit.End()
	}
	return nil
}

// Cursor implements [Source].
func (f *Fleet) Cursor() (Cursor, error) { return Cursor{Fleet: &f.at}, nil }

// Rows implements [Source].
func (f *Fleet) Rows(ctx context.Context) iter.Seq2[query.Row, error] {
	return func(yield func(query.Row, error) bool) {
		wanted, _ := f.Audit.Select(f.Machines)
		for arrival, err := range f.Audit.Since(ctx, f.Conn, &f.at) {
			if err != nil {
				if !errors.Is(err, fleet.ErrChanged) {
					err = Temporary(store.ReadError(err))
				}
				yield(query.Row{}, err)
				return
			}
			if len(f.Machines) > 0 && !slices.Contains(wanted, arrival.Log) {
				continue
			}
			row, ok := match(f.Filter, arrival.Record)
			if row.Machine, row.Origin = arrival.Log.Name(), arrival.Log.Origin; ok && !yield(row, nil) {
				return
			}
		}
	}
}
