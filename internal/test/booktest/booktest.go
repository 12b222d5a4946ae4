// Package booktest keeps a log in memory, for tests of what writes to one.
package booktest

import (
	"slices"

	"github.com/oklog/ulid/v2"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/log/book"
	"github.com/fwlog/fwlog/projections"
)

// A Log is a [book.Log] that keeps what is written to it. It is for one writer.
type Log struct {
	*book.Book
	Drafts []events.Draft
	Events []events.Event
}

// New returns a Log that goes on from state.
func New(state *projections.State) *Log { return &Log{Book: book.New(state)} }

// Do implements [book.Log].
func (l *Log) Do(f func(*book.Page) error) error {
	var first uint64
	l.Read(func(state *projections.State) { first = state.Size })
	drafts, err := l.Write(book.Turn{}, f)
	for i, draft := range drafts {
		ev, err := draft.Event(first + uint64(i))
		if err != nil {
			return err
		}
		l.Drafts, l.Events = append(l.Drafts, draft), append(l.Events, ev)
	}
	return err
}

// Find implements [book.Log].
func (l *Log) Find(id ulid.ULID) (events.Event, bool) {
	if i := slices.IndexFunc(l.Events, func(ev events.Event) bool { return ev.ID == id }); i >= 0 {
		return l.Events[i], true
	}
	return events.Event{}, false
}
