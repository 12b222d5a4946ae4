// Package book holds the state of a log while events are added to it. All that
// writes to the log does so through a [Log], a [Page] at a time.
package book

import (
	"errors"
	"fmt"
	"runtime/debug"
	"sync"

	"github.com/oklog/ulid/v2"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/projections"
)

// A Log takes events. The sequencer is the one that stores them, and a [Book] is
// one that stores nothing.
type Log interface {
	// Read calls f with the state, which f must neither change nor keep.
	Read(f func(*projections.State))
	// Do calls f in its turn, and returns once all the events that f added are
	// recorded, or none is. It may call f more than once.
	Do(f func(*Page) error) error
	// Find returns one of the latest events by its id.
	Find(ulid.ULID) (events.Event, bool)
}

// A Book is a state that events are entered into. Many goroutines may read it,
// and one at a time may write.
type Book struct {
	mu    sync.RWMutex
	state *projections.State
	// spoiled is set while the state holds events that will never be stored.
	spoiled error
}

// New returns a Book that owns state.
func New(state *projections.State) *Book { return &Book{state: state} }

// Read calls f with the state, which f must neither change nor keep.
func (b *Book) Read(f func(*projections.State)) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	f(b.state)
}

// Do applies the events that f adds, and stores them nowhere.
func (b *Book) Do(f func(*Page) error) error {
	_, err := b.Write(Turn{}, f)
	return err
}

// Find finds nothing, since a Book keeps no events.
func (*Book) Find(ulid.ULID) (events.Event, bool) { return events.Event{}, false }

// A Turn gives the circumstances of one [Book.Write].
type Turn struct {
	// Unwritable says that the log cannot be written at present.
	Unwritable bool
	// Undo builds the state as it was before the turn. Without it, a writer that
	// fails part-way spoils the book for all later ones.
	Undo func() (*projections.State, error)
}

// A PanicError is the failure of a writer that panicked.
type PanicError struct {
	Value any
	Stack []byte
}

func (e *PanicError) Error() string { return fmt.Sprint("a bug in fwlog: ", e.Value) }

// Write calls f with a page to add events to, and returns their drafts, which
// the caller must append to the log. If f fails or panics, none of its events
// count: they are taken out of the state before any reader can see them.
func (b *Book) Write(turn Turn, f func(*Page) error) ([]events.Draft, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.spoiled != nil {
		return nil, b.spoiled
	}
	page := Page{State: b.state, Unwritable: turn.Unwritable}
	err := page.fill(f)
	if err == nil {
		return page.drafts, nil
	}
	// A panic may have come in the middle of applying an event.
	if _, panicked := errors.AsType[*PanicError](err); panicked || len(page.drafts) > 0 {
		b.undo(turn, err)
	}
	return nil, err
}

func (b *Book) undo(turn Turn, cause error) {
	b.spoiled = fmt.Errorf("an earlier failure left the state unusable: %w", cause)
	if turn.Undo == nil {
		return
	}
	if state, err := turn.Undo(); err == nil {
		b.state, b.spoiled = state, nil
	}
}

// Reset replaces the state, and forgets all that was entered into the old one.
func (b *Book) Reset(state *projections.State) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.state, b.spoiled = state, nil
}

// A Page is one writer's turn at a [Book]. Its events go into one commit.
type Page struct {
	// State includes the events added so far. It is another pointer than last time
	// if events have been taken back since.
	State      *projections.State
	Unwritable bool

	drafts []events.Draft
}

func (p *Page) fill(f func(*Page) error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = &PanicError{value, debug.Stack()}
		}
	}()
	return f(p)
}

// Added returns the events that the page holds so far.
func (p *Page) Added() []events.Draft { return p.drafts }

// Add makes an event and applies it.
func (p *Page) Add(leaf events.Leaf, detail events.Detail) (events.Event, error) {
	draft, err := events.NewDraft(leaf, detail)
	if err != nil {
		return events.Event{}, err
	}
	return p.AddDraft(draft)
}

// AddDraft applies an event that was made elsewhere. It refuses one that would
// not count for want of the approver's signature.
func (p *Page) AddDraft(draft events.Draft) (events.Event, error) {
	// Applying the decoded bytes keeps this state equal to one rebuilt later.
	ev, err := draft.Event(p.State.Size)
	if err != nil {
		return events.Event{}, err
	}
	if err := p.State.Authority.Check(ev.Leaf); err != nil {
		return events.Event{}, fmt.Errorf("refused a %s event: %w", ev.Type, err)
	}
	p.State.Apply(ev)
	p.drafts = append(p.drafts, draft)
	return ev, nil
}
