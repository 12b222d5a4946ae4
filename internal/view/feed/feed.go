// Package feed hands a log's events to other programs: each at least once, in
// order, and across restarts.
//
// A [Source] reads what lies after a cursor, a [Sink] takes it, and [Feed.Drain]
// saves the cursor only once the sink has. So a kill at any point repeats some
// events, and loses none.
package feed

import (
	"cmp"
	"context"
	"iter"

	"github.com/fwlog/fwlog/internal/view/query"
)

// A Source is a home's log, or a fleet's.
type Source interface {
	// Rows yields the matches that have not been yielded yet. An error ends them.
	Rows(ctx context.Context) iter.Seq2[query.Row, error]
	// Cursor returns the place after all that Rows has yielded or passed over.
	Cursor() (Cursor, error)
}

// A Sink is where events go.
type Sink interface {
	// Batch is the most rows that Deliver may be given.
	Batch() int
	// Deliver returns nil only if all of rows have been taken.
	Deliver(ctx context.Context, rows []query.Row) error
}

// A LossError reports events that can never be delivered.
type LossError struct{ What string }

func (e *LossError) Error() string {
	return e.What + "; to go on without them, run once with --skip-lost"
}

// A Reporter is told what the person must hear of, though the feed goes on.
type Reporter struct {
	Notef func(format string, args ...any)
	// SkipLost turns a [*LossError] into a note.
	SkipLost bool
}

func (r Reporter) lost(what string) error {
	if !r.SkipLost {
		return &LossError{what}
	}
	r.Notef("skipped: %s", what)
	return nil
}

// batchBytes bounds the stored size of a batch, so that a request stays within
// what collectors take.
const batchBytes = 512 << 10

// A Feed joins a source to a sink.
type Feed struct {
	Source Source
	Sink   Sink
	File   *CursorFile

	// waiting has been read from the source, and not yet taken by the sink.
	waiting []query.Row
}

// Drain delivers all that the source has now. If the source fails, what came
// before is still delivered. It may be called again after any error.
func (f *Feed) Drain(ctx context.Context) error {
	// This also finds a cursor that cannot be saved, before anything is sent.
	if err := f.flush(ctx); err != nil {
		return err
	}
	size := 0
	for row, err := range f.Source.Rows(ctx) {
		if err != nil {
			return cmp.Or(f.flush(ctx), err)
		}
		f.waiting, size = append(f.waiting, row), size+row.Record.Size()
		if len(f.waiting) < f.Sink.Batch() && size < batchBytes {
			continue
		}
		if err := f.flush(ctx); err != nil {
			return err
		}
		size = 0
	}
	return f.flush(ctx)
}

func (f *Feed) flush(ctx context.Context) error {
	if len(f.waiting) > 0 {
		if err := f.Sink.Deliver(ctx, f.waiting); err != nil {
			return err
		}
		f.waiting = nil
	}
	cursor, err := f.Source.Cursor()
	if err != nil {
		return err
	}
	return f.File.Save(cursor)
}
