package ui

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/offsite/fleet"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/internal/view/audit"
	"github.com/fwlog/fwlog/internal/view/query"
)

// patience is how long a page waits for the background work. A small log is
// read within it, so its pages never show progress.
const patience = 500 * time.Millisecond

// live is the [watcher] of one log.
type live struct {
	log Log
	// updates carries requests to catch up. Each is closed when that is done.
	updates chan chan struct{}
	// verified is closed after the first check.
	verified chan struct{}
	started  time.Time

	// fixed is set for a log that cannot change, and so is checked once.
	fixed bool

	indexed
	// recheck ends the check that runs, or the rest after it.
	recheck context.CancelFunc
}

func newLive(log Log, fixed bool) *live {
	return &live{log: log, fixed: fixed, updates: make(chan chan struct{}), verified: make(chan struct{}), started: time.Now(), recheck: func() {}}
}

func (l *live) machines(details bool) []*machine {
	return []*machine{{readable: observedLog{l.log, l}, indexed: &l.indexed, details: details}}
}

func (l *live) watch(ctx context.Context) {
	var both sync.WaitGroup
	both.Go(func() { l.keepIndexed(ctx) })
	both.Go(func() { l.keepVerified(ctx) })
	both.Wait()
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
	// To find the place of a fault, a reader goes through the whole log.
	const restAfterFault = 10
	var retry time.Time
	for done := make(chan struct{}); ; {
		disturbed := l.log.Disturbed()
		if disturbed {
			l.write(l.doubt)
		}
		if began := time.Now(); disturbed || began.After(retry) {
			err := l.catchUp(ctx)
			l.write(func() { l.now.Ready, l.now.Unreadable = true, err })
			if retry = began; err != nil {
				retry = began.Add(restAfterFault * time.Since(began))
			}
		}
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
	if shown := l.status().Origin; shown != "" && shown != head.Origin {
		if err := l.changeOver(); err != nil {
			return err
		}
	}
	l.write(func() { l.now.Origin, l.now.Size = head.Origin, head.Size })
	if l.status().Indexed < query.Pruned(l.log) {
		index, err := query.NewIndex(l.log)
		bare, bareErr := query.NewIndex(&machine{readable: l.log})
		if err := errors.Join(err, bareErr); err != nil {
			return err
		}
		l.write(func() { l.index, l.bare, l.now.Indexed = index, bare, index.State.Size })
	}
	for e, err := range query.Events(ctx, l.log, l.status().Indexed, head.Size) {
		if err != nil {
			return err
		}
		l.add(e)
	}
	return refreshErr
}

// changeOver forgets a log that has given way to another.
func (l *live) changeOver() error {
	first, err := query.Genesis(l.log)
	if err != nil {
		return err
	}
	l.write(func() {
		was := l.now
		l.now = status{Replaced: was.Replaced}
		if !fleet.Succeeds(first.Genesis, l.index.State.Key()) {
			l.now.Replaced = fmt.Errorf("the log %s, which had %s, is gone, and the one now in its place is no successor under the same private key; "+
				"if you began again on purpose, run 'fwlog ui' again", was.Origin, term.Count(was.Size, "event"))
		}
		l.index, l.bare = query.Index{}, query.Index{}
		l.doubt()
	})
	return nil
}

// doubt takes back the last check's pass, and begins another. l.mu must be held.
func (l *live) doubt() {
	l.now.Result, l.now.Checked = nil, 0
	l.recheck()
}

// keepVerified checks the whole log, and again whenever that is doubted. Unless the log is
// fixed it also does so now and then, for damage that nothing else has noticed, and in
// between it checks what is new.
func (l *live) keepVerified(ctx context.Context) {
	// Resting in proportion keeps a long log from holding a core.
	const minRest, restFactor = 3 * time.Second, 40
	var wholeDue time.Time
	for announce := sync.OnceFunc(func() { close(l.verified) }); ctx.Err() == nil; {
		round, recheck := context.WithCancel(ctx)
		l.write(func() { l.recheck = recheck })
		// Only a check of everything may lift a doubt or a fault.
		began, last := time.Now(), l.status()
		onlyNew := began.Before(wholeDue) && last.Result != nil && last.Verdict == nil
		l.check(round, onlyNew)
		announce()
		rest := max(minRest, restFactor*time.Since(began))
		if !onlyNew && l.status().Verdict == nil {
			wholeDue, rest = time.Now().Add(rest), minRest
		}
		var rested <-chan time.Time
		if !l.fixed {
			rested = time.After(rest)
		}
		select {
		case <-rested:
		case <-round.Done():
		}
		recheck()
	}
}

func (l *live) check(ctx context.Context, onlyNew bool) {
	result, err := l.log.Verify(ctx, onlyNew, func(events uint64) {
		l.write(func() {
			if l.now.Checking() {
				l.now.Checked = events
			}
		})
	})
	if err == nil {
		err = result.Err()
	}
	l.write(func() {
		if ctx.Err() != nil {
			return
		}
		if l.now.Result, l.now.Verdict = result, err; result == nil || result.Trusted.Size == 0 {
			l.now.CheckedAt = time.Now()
		}
	})
}

// An observedLog is the log as pages read it. A fault that one of them meets is the
// verdict on all of them, until the next check has had its say.
type observedLog struct {
	Log
	live *live
}

// Unwrap lets [query.Pruned] see the log.
func (o observedLog) Unwrap() query.Source { return o.Log }

func (o observedLog) Records(from, to uint64) iter.Seq2[events.Record, error] {
	return func(yield func(events.Record, error) bool) {
		for record, err := range o.Log.Records(from, to) {
			if err != nil {
				o.live.met(err)
			}
			if !yield(record, err) {
				return
			}
		}
	}
}

func (l *live) met(fault error) {
	l.write(func() {
		if !l.now.Damaged() && (l.now.Verdict == nil || audit.IsDamage(fault)) {
			l.now.Verdict = fault
			l.doubt()
		}
	})
}
