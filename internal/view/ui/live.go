package ui

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/internal/view/audit"
	"github.com/fwlog/fwlog/internal/view/query"
	"github.com/fwlog/fwlog/signer"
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

	mu    sync.RWMutex
	index query.Index
	now   status
	// recheck ends the check that runs, or the rest after it.
	recheck context.CancelFunc
}

func newLive(log Log) *live {
	return &live{log: log, updates: make(chan chan struct{}), verified: make(chan struct{}), started: time.Now(), recheck: func() {}}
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

// changeOver forgets a log that has given way to another.
func (l *live) changeOver() error {
	first, err := query.Get(l.log, 0)
	if err != nil {
		return err
	}
	l.write(func() {
		was := l.now
		l.now = status{Replaced: was.Replaced}
		if !succeeds(first.Genesis, l.index.State.Key()) {
			l.now.Replaced = fmt.Errorf("the log %s, which had %s, is gone, and the one now in its place is no successor under the same private key; "+
				"if you began again on purpose, run 'fwlog ui' again", was.Origin, term.Count(was.Size, "event"))
		}
		l.index = query.Index{}
		l.doubt()
	})
	return nil
}

// succeeds reports whether genesis begins a successor of the log with the verifier
// key oldKey. Anyone can name a predecessor, so it must have the same private key too.
func succeeds(genesis *events.Genesis, oldKey string) bool {
	if genesis == nil || genesis.Predecessor == nil || !slices.Contains(genesis.Predecessor.Keys, oldKey) {
		return false
	}
	old, oldErr := signer.ParseVerifier(oldKey)
	heir, heirErr := signer.ParseVerifier(genesis.Key)
	return oldErr == nil && heirErr == nil && old.Public().Equal(heir.Public())
}

// doubt takes back the last check's pass, and begins another. l.mu must be held.
func (l *live) doubt() {
	l.now.Result, l.now.Checked = nil, 0
	l.recheck()
}

// keepVerified checks the log, and again whenever that is doubted. If repeat is set
// it also does so now and then, for damage that nothing else has noticed.
func (l *live) keepVerified(ctx context.Context, repeat bool) {
	// Resting in proportion keeps a long log from holding a core.
	const minRest, restFactor = 3 * time.Second, 40
	for announce := sync.OnceFunc(func() { close(l.verified) }); ctx.Err() == nil; {
		round, recheck := context.WithCancel(ctx)
		l.write(func() { l.recheck = recheck })
		began := time.Now()
		l.check(round)
		announce()
		var rested <-chan time.Time
		if repeat {
			rested = time.After(max(minRest, restFactor*time.Since(began)))
		}
		select {
		case <-rested:
		case <-round.Done():
		}
		recheck()
	}
}

func (l *live) check(ctx context.Context) {
	result, err := l.log.Verify(ctx, func(events uint64) {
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
		if ctx.Err() == nil {
			l.now.CheckedAt, l.now.Result, l.now.Verdict = time.Now(), result, err
		}
	})
}

// An observedLog is the log as pages read it. A fault that one of them meets is the
// verdict on all of them, until the next check has had its say.
type observedLog struct {
	Log
	live *live
}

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
