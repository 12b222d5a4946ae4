// Package sequencer is the one writer of a home's log and state.
//
// Work takes turns at the state. All that waited during one commit goes into
// the next, so there is one fsync a batch and no timer, and nobody hears of a
// result before it is durable. The exception is an outage, when the disk is
// full: then events wait in memory, behind a marker that shows the gap should
// they be lost.
package sequencer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/log/book"
	"github.com/fwlog/fwlog/internal/log/store"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/ledger"
	"github.com/fwlog/fwlog/projections"
)

// Options say which log to write.
type Options struct {
	Home   home.Dir
	Ledger ledger.Options
	Now    func() time.Time
	Log    *slog.Logger
}

// A Sequencer orders all changes to a log and its state.
type Sequencer struct {
	Options
	book *book.Book
	// troubled holds an Outage for readers that must not wait for a turn.
	troubled atomic.Pointer[Outage]

	mu      sync.Mutex
	waiting []*job

	// turn is full while a goroutine commits. It guards all that follows.
	turn   chan struct{}
	ledger *ledger.Ledger // nil until an outage at start-up has ended
	reader *ledger.Reader
	// early is what Open has read for the first load.
	early     store.Cached
	committed func(*projections.State)
	outage    *outage
	// broken is why nothing more can be done.
	broken error
	// unsealedSince is zero while the last event is a seal.
	unsealedSince time.Time
	// unsnapped counts the events that a restart would have to fold.
	unsnapped uint64
}

// ErrClosed is the error of work that comes after [Sequencer.Close].
var ErrClosed = errors.New("the log is closed")

// Read calls f with the state, which may be a commit ahead of the log.
func (s *Sequencer) Read(f func(*projections.State)) { s.book.Read(f) }

// OnCommit has f called with the state now and after every commit. f must not
// block.
func (s *Sequencer) OnCommit(f func(*projections.State)) {
	s.withTurn(func() {
		s.committed = f
		if s.outage == nil {
			s.book.Read(f)
		}
	})
}

// Do calls enter in its turn, and returns once the events that it added are
// durable, or during an outage once they are kept. If enter fails or panics,
// none of them is stored, and the other work in its batch goes on. If a commit
// fails, the state goes back to the log's and enter is called again, so it must
// be repeatable.
func (s *Sequencer) Do(enter func(*book.Page) error) error {
	j := newJob(enter)
	s.mu.Lock()
	s.waiting = append(s.waiting, j)
	s.mu.Unlock()
	// Whoever gets the turn commits for all, which spares a lone caller the
	// hand-over to another goroutine.
	select {
	case <-j.done:
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
		s.mu.Lock()
		batch := s.waiting
		s.waiting = nil
		s.mu.Unlock()
		s.commit(batch)
	}
	return j.err
}

func (s *Sequencer) withTurn(f func()) {
	s.turn <- struct{}{}
	defer func() { <-s.turn }()
	f()
}

// maxTries bounds the writes of one batch. Each failure costs a check of the log.
const maxTries = 4

// commit finishes every job of batch, whatever happens.
func (s *Sequencer) commit(batch []*job) {
	returned := false
	defer func(all []*job) {
		if bug := recover(); !returned {
			// Outside a job nothing says how far the log and the state have got.
			s.broken = s.reportBug(&book.PanicError{Value: bug, Stack: debug.Stack()})
		}
		for _, j := range all {
			j.finish(cmp.Or(s.broken, errNotStored))
		}
	}(batch)

	s.tryToEndOutage()
	for tries := 0; len(batch) > 0 && s.writable() && tries < maxTries; tries++ {
		batch = s.write(batch)
	}
	switch {
	case s.writable():
		for _, j := range batch {
			j.finish(fmt.Errorf("another program keeps changing the log's files; the person should keep backup and sync tools out of %s", s.Home))
		}
	case s.broken == nil && len(batch) > 0:
		s.keep(batch)
	}
	returned = true
}

// enter gives j its turn at the state. before are the jobs whose events are in
// the state, but neither in the log nor kept by an outage.
func (s *Sequencer) enter(j *job, before []*job) {
	turn := book.Turn{Unwritable: s.outage != nil, Undo: func() (state *projections.State, err error) {
		state, s.broken = s.load(context.Background(), draftsOf(before))
		return state, s.broken
	}}
	j.drafts, j.refusal = s.book.Write(turn, j.fill)
	if bug, panicked := errors.AsType[*book.PanicError](j.refusal); panicked {
		j.refusal = s.reportBug(bug)
	}
}

func (s *Sequencer) reportBug(bug *book.PanicError) error {
	s.Log.Error("a commit panicked", "panic", bug.Value, "stack", string(bug.Stack))
	return fmt.Errorf("a bug in fwlog stopped this request; see %s", s.Home.DaemonLog())
}

// write enters and appends a batch, and returns the jobs that a failure left
// undone.
func (s *Sequencer) write(batch []*job) (undone []*job) {
	for i, j := range batch {
		if s.enter(j, batch[:i]); s.broken != nil {
			return batch
		}
	}
	for len(batch) > 0 {
		n, drafts := pack(batch)
		first := s.ledger.Head().Size
		err := s.append(drafts)
		if err != nil && !s.salvage(err, first, drafts) {
			return batch
		}
		for _, j := range batch[:n] {
			j.finish(j.refusal)
		}
		if batch = batch[n:]; err != nil {
			return batch // the state has been rebuilt without them
		}
	}
	s.announce()
	return nil
}

func (s *Sequencer) append(drafts []events.Draft) error {
	if len(drafts) == 0 {
		return nil
	}
	// No caller may cancel a commit that others share.
	if _, err := s.ledger.Append(context.Background(), drafts...); err != nil {
		return err
	}
	s.unsnapped += uint64(len(drafts))
	if s.unsealedSince.IsZero() {
		s.unsealedSince = s.Now()
	}
	return nil
}

func (s *Sequencer) announce() {
	if s.committed != nil {
		s.book.Read(s.committed)
	}
}
