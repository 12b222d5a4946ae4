package ui

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/fwlog/fwlog/internal/view/audit"
	"github.com/fwlog/fwlog/internal/view/query"
)

// patience is how long a page waits for the background work. A small log is
// read within it, so its pages never show progress.
const patience = 500 * time.Millisecond

// live is what the dashboard learns of the log in the background.
type live struct {
	log Log
	// updates carries requests to catch up. Each is closed when that is done.
	updates chan chan struct{}
	// verified is closed after the first check.
	verified chan struct{}
	started  time.Time

	mu     sync.RWMutex
	origin string
	index  query.Index
	now    status
}

// status says how far the background work has got, and what it found.
type status struct {
	Size, Indexed, Checked uint64
	// Last is the time of the last event that was indexed.
	Last time.Time
	// Ready is set once the index has reached the head, or a fault before it.
	Ready bool
	// CheckedAt is when the whole log was last verified, with the result Verdict.
	CheckedAt time.Time
	Verdict   error
	// Unreadable is what keeps the index from reaching the head.
	Unreadable error
}

func (s status) Checking() bool { return s.CheckedAt.IsZero() }
func (s status) Unpinned() bool { return errors.Is(s.Verdict, ErrUnpinned) }

// Fault returns what is wrong with the log, if anything is.
func (s status) Fault() error {
	if s.Unpinned() {
		return s.Unreadable
	}
	return cmp.Or(s.Verdict, s.Unreadable)
}

// Damaged reports whether the fault is one that recovery is for.
func (s status) Damaged() bool { return audit.IsDamage(s.Fault()) }

// version changes whenever a page might.
func (s status) version() string {
	return fmt.Sprintf("%d.%d.%d.%t.%t.%t", s.Size, s.Indexed, s.Checked, s.Ready, s.Checking(), s.Fault() != nil)
}

func newLive(log Log) *live {
	return &live{log: log, updates: make(chan chan struct{}), verified: make(chan struct{}), started: time.Now()}
}

func (l *live) status() status {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.now
}

// read calls f with the index. f must copy what it keeps, and not read the log.
func (l *live) read(f func(*query.Index)) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	f(&l.index)
}

func (l *live) write(f func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	f()
}

// update takes in new events, unless that would keep a page waiting.
func (l *live) update(ctx context.Context) {
	first, cancel := context.WithDeadline(ctx, l.started.Add(patience))
	defer cancel()
	select {
	case <-l.verified:
	case <-first.Done():
	}
	wait := first
	if l.status().Ready {
		wait, cancel = context.WithTimeout(ctx, patience)
		defer cancel()
	}
	done := make(chan struct{})
	select {
	case l.updates <- done:
		select {
		case <-done:
		case <-wait.Done():
		}
	case <-wait.Done():
	}
}

func (l *live) keepIndexed(ctx context.Context) {
	for done := make(chan struct{}); ; {
		err := l.catchUp(ctx)
		l.write(func() { l.now.Ready, l.now.Unreadable = true, err })
		close(done)
		select {
		case done = <-l.updates:
		case <-ctx.Done():
			return
		}
	}
}

func (l *live) catchUp(ctx context.Context) error {
	_, refreshErr := l.log.Refresh()
	head := l.log.Head()
	l.write(func() {
		if l.now.Size = head.Size; head.Origin != l.origin { // the first look, or a successor
			l.origin, l.index, l.now.Indexed = head.Origin, query.Index{}, 0
		}
	})
	for e, err := range query.Events(ctx, l.log, l.status().Indexed, head.Size) {
		if err != nil {
			return err
		}
		l.write(func() {
			l.index.Add(e)
			l.now.Indexed, l.now.Last = e.Seq+1, e.Time
		})
	}
	return refreshErr
}

// keepVerified checks the log, and if it can change checks it again and again,
// so that damage done while the dashboard is open shows too.
func (l *live) keepVerified(ctx context.Context, repeat bool) {
	// Resting in proportion keeps a long log from holding a core.
	const minRest, restFactor = 3 * time.Second, 40
	for first := true; first || repeat; first = false {
		began := time.Now()
		err := l.log.Verify(ctx, func(events uint64) {
			if first {
				l.write(func() { l.now.Checked = events })
			}
		})
		if ctx.Err() != nil {
			return
		}
		l.write(func() { l.now.CheckedAt, l.now.Verdict = time.Now(), err })
		if first {
			close(l.verified)
		}
		select {
		case <-time.After(max(minRest, restFactor*time.Since(began))):
		case <-ctx.Done():
			return
		}
	}
}
