package ui

import (
	"context"
	"crypto/rand"
	"errors"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/fwlog/fwlog/internal/offsite/fleet"
	"github.com/fwlog/fwlog/internal/view/query"
)

// searchTime is how long one request may search in one direction. The page then
// shows what has been found, and asks again.
const searchTime = 400 * time.Millisecond

// A haystack is what a search goes through: one log, or those of a fleet.
type haystack interface {
	// size is one more than the last [query.Row.Place].
	size() uint64
	// before and after are as [query.Before] and [query.After].
	before(ctx context.Context, q *inquiry, end uint64, n int) (query.Page, error)
	after(ctx context.Context, q *inquiry, start uint64, n int) (query.Page, error)
	// rows completes what they found.
	rows(found ...query.Row) []row
}

// An inquiry is one page of a search, kept between requests. So a long search goes
// on where it stopped, and keeping it up to date costs only the new events.
type inquiry struct {
	// id names it in an address, and question says what was asked of which log.
	id, question string
	filter       *query.Filter

	mu    sync.Mutex
	found query.Page
	// older and newer count the matches that are still wanted on each side.
	older, newer int
	shortlist    fleet.Shortlist
}

func newInquiry(question string, filter *query.Filter, start place) *inquiry {
	q := &inquiry{id: rand.Text(), question: question, filter: filter}
	q.found.Searched = query.Span{From: start.seq, To: start.seq}
	switch {
	case start.forward:
		q.newer = searchRows
	case start.atEnd:
		q.older, q.newer = searchRows, math.MaxInt
	default:
		q.older = searchRows
	}
	return q
}

// advance searches for a while, and returns all that has been found so far.
func (q *inquiry) advance(ctx context.Context, src haystack) (found query.Page, unfinished bool, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	end := src.size()
	for _, step := range []func(context.Context, haystack) error{q.searchOlder, q.searchNewer} {
		ctx, cancel := context.WithTimeout(ctx, searchTime)
		if stepErr := step(ctx, src); err == nil && !errors.Is(stepErr, context.DeadlineExceeded) {
			err = stepErr
		}
		cancel()
	}
	searched := q.found.Searched
	return q.found, err == nil && (q.older > 0 && searched.From > 0 || q.newer > 0 && searched.To < end), err
}

func (q *inquiry) searchOlder(ctx context.Context, src haystack) error {
	page, err := src.before(ctx, q, q.found.Searched.From, q.older)
	q.found.Rows, q.found.Searched.From = slices.Concat(page.Rows, q.found.Rows), page.Searched.From
	q.older -= len(page.Rows)
	return err
}

func (q *inquiry) searchNewer(ctx context.Context, src haystack) error {
	const atOnce = 10 * grownRows // bounds the memory that a backlog takes
	end := src.size()
	page, err := src.after(ctx, q, q.found.Searched.To, min(q.newer, atOnce))
	q.found.Rows, q.found.Searched.To = slices.Concat(q.found.Rows, page.Rows), page.Searched.To
	if q.newer -= len(page.Rows); page.Searched.To >= end {
		q.newer = math.MaxInt // A page that reaches the end of the log grows with it.
	}
	if excess := len(q.found.Rows) - grownRows; excess > 0 {
		q.found.Rows = slices.Clone(q.found.Rows[excess:])
		q.found.Searched.From, q.older = q.found.Rows[0].Place, 0
	}
	return err
}

// inquiries are those that were used last. One that has been dropped begins again.
type inquiries struct {
	mu     sync.Mutex
	recent []*inquiry // the latest first
}

// resume returns the inquiry id if it asks what fresh does, and otherwise fresh.
func (all *inquiries) resume(id string, fresh *inquiry) *inquiry {
	const most = 32
	all.mu.Lock()
	defer all.mu.Unlock()
	q := fresh
	if i := slices.IndexFunc(all.recent, func(q *inquiry) bool { return q.id == id && q.question == fresh.question }); i >= 0 {
		q = all.recent[i]
		all.recent = slices.Delete(all.recent, i, i+1)
	}
	all.recent = slices.Insert(all.recent[:min(len(all.recent), most-1)], 0, q)
	return q
}
