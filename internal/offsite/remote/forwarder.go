package remote

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"
)

const (
	// linger lets a burst of commits gather into one message after the first.
	linger = 50 * time.Millisecond

	// lookEvery bounds how long a stream that was given a limit goes unnoticed.
	lookEvery = 5 * time.Minute

	minBackoff, maxBackoff = 100 * time.Millisecond, time.Minute
	maxTimeout             = time.Minute
)

// A Forwarder keeps one copy up to date, through any outage. Advance never
// blocks, so it is fit for the path of a hook.
type Forwarder struct {
	log Log
	// access is asked anew for each connection, since credentials get replaced.
	access func() (Access, error)
	// report is told how each try ended, before anyone who waits for it.
	report func(Progress, error)
	// wake ends a wait for commits, and hurry also a wait after a failure.
	wake, hurry chan struct{}

	mu  sync.Mutex
	now standing
	// changed is closed, and replaced, when now's progress changes.
	changed chan struct{}
}

// standing is where a Forwarder stands.
type standing struct {
	Progress
	err    error
	target uint64
	// asked counts requests to look at the copy afresh, and answered is the last
	// that a finished try began after.
	asked, answered int
	waiters         int
}

// NewForwarder returns a forwarder of log.
func NewForwarder(log Log, access func() (Access, error), report func(Progress, error)) *Forwarder {
	return &Forwarder{
		log: log, access: access, report: report,
		wake: make(chan struct{}, 1), hurry: make(chan struct{}, 1), changed: make(chan struct{}),
	}
}

// Advance says that the log's first size events are durable, and may be sent.
func (f *Forwarder) Advance(size uint64) {
	f.mu.Lock()
	f.now.target = size
	f.mu.Unlock()
	signal(f.wake)
}

// resume starts from what an earlier run knew. That is only shown, never relied on.
func (f *Forwarder) resume(p Progress) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.now.Progress = p
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (f *Forwarder) standing() (standing, <-chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.now, f.changed
}

// Run forwards until ctx ends, or the copy turns out to have diverged.
func (f *Forwarder) Run(ctx context.Context) error {
	s := &sender{log: f.log}
	defer func() {
		if s.conn != nil {
			s.conn.Close()
		}
	}()
	var (
		located      bool
		failingSince time.Time
		timeout      = requestTimeout
	)
	for ctx.Err() == nil {
		now, _ := f.standing()
		var err error
		switch {
		case !located || now.asked != now.answered || s.size < now.target && time.Since(s.located) > lookEvery:
			if err = f.dial(ctx, s); err == nil {
				err = s.locate(ctx, timeout)
			}
		case s.size < now.target:
			err = s.send(ctx, now.target, timeout)
		default:
			select {
			case <-f.wake:
			case <-f.hurry:
			case <-ctx.Done():
			}
			continue
		}
		if ctx.Err() != nil {
			break
		}
		f.record(s, now.asked, err)
		switch located = err == nil; {
		case isDiverged(err):
			return err
		case err != nil:
			if failingSince.IsZero() {
				failingSince = time.Now()
			}
			outage := time.Since(failingSince)
			timeout = min(max(outage/2, requestTimeout), maxTimeout)
			pause(ctx, f.backoff(outage), f.hurry)
		case s.size >= now.target:
			// Only being up to date ends an outage: a link that answers small
			// requests may still be too slow for a full message.
			failingSince, timeout = time.Time{}, requestTimeout
			pause(ctx, linger, f.hurry)
		}
	}
	return ctx.Err()
}

// backoff grows with the outage, and is spread so that a fleet does not come
// back all at once.
func (f *Forwarder) backoff(outage time.Duration) time.Duration {
	wait := min(max(outage/4, minBackoff), maxBackoff)
	if now, _ := f.standing(); now.waiters > 0 {
		wait = min(wait, 5*minBackoff)
	}
	return wait/2 + rand.N(wait/2)
}

func pause(ctx context.Context, d time.Duration, cut <-chan struct{}) {
	select {
	case <-time.After(d):
	case <-cut:
	case <-ctx.Done():
	}
}

// dial gives s a connection, unless it has one that works.
func (f *Forwarder) dial(ctx context.Context, s *sender) error {
	if s.conn != nil {
		if s.conn.moveOn(ctx); !s.conn.nc.IsClosed() {
			return nil
		}
	}
	access, err := f.access()
	if err != nil {
		return err
	}
	s.conn, err = Dial(ctx, access)
	s.withhold = access.WithholdDetails
	return err
}

func (f *Forwarder) record(s *sender, answered int, err error) {
	now, _ := f.standing()
	progress := now.Progress
	if err != nil {
		progress.Error = err.Error()
	} else {
		progress = Progress{Copied: s.size, Reached: time.Now().UTC(), Kept: s.kept}
	}
	f.report(progress, err)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.now.Progress, f.now.err, f.now.answered = progress, err, answered
	close(f.changed)
	f.changed = make(chan struct{})
}

// Wait has the copy looked at afresh, and returns once it holds all that was
// durable at the call. If ctx ends first, it returns the last failure.
func (f *Forwarder) Wait(ctx context.Context) error { return f.wait(ctx, true) }

// wait gives up at the first failure, unless it is to persist.
func (f *Forwarder) wait(ctx context.Context, persist bool) error {
	f.mu.Lock()
	f.now.asked++
	f.now.waiters++
	start := f.now
	f.mu.Unlock()
	defer func() {
		f.mu.Lock()
		f.now.waiters--
		f.mu.Unlock()
	}()
	signal(f.hurry)

	for {
		now, changed := f.standing()
		switch fresh := now.answered >= start.asked; {
		case isDiverged(now.err), fresh && now.err != nil && !persist:
			return now.err
		case fresh && now.err == nil && now.Copied >= start.target:
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return cmp.Or(now.err, errTimedOut)
		}
	}
}

func isDiverged(err error) bool {
	_, diverged := errors.AsType[*DivergedError](err)
	return diverged
}
