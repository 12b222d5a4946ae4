package feed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/fwlog/fwlog/internal/sys/term"
)

const (
	firstWait = 500 * time.Millisecond
	lastWait  = 30 * time.Second
	// longestAsked bounds the wait that a server may ask for.
	longestAsked = 5 * time.Minute
	// tries is how often a feed that does not follow tries one delivery.
	tries = 5
)

// A temporary error is one that another try may not meet.
type temporary struct {
	error
	// wait is how long the other side has asked us to stay away.
	wait time.Duration
}

func (t temporary) Unwrap() error { return t.error }

// Temporary marks err as worth another try.
func Temporary(err error) error { return temporary{error: err} }

// A Retry tries again after a [Temporary] error, waiting longer each time.
type Retry struct {
	Reporter
	// Forever is for a feed that follows.
	Forever bool
	// first, if set, replaces firstWait.
	first time.Duration
}

// Do returns try's first result that is not temporary, or its last.
func (r Retry) Do(ctx context.Context, try func() error) error {
	backoff := cmp.Or(r.first, firstWait)
	for count := 1; ; count++ {
		err := try()
		failed, again := errors.AsType[temporary](err)
		switch {
		case err != nil && ctx.Err() != nil:
			return ctx.Err()
		case !again:
			return err
		case count == tries && !r.Forever:
			return fmt.Errorf("%w; gave up after %d tries, and the next run starts there", err, tries)
		}
		// The jitter keeps many machines from coming back at once.
		wait := max(min(failed.wait, longestAsked), backoff-rand.N(backoff/4))
		r.Notef("%v; trying again in %s", err, term.Duration(wait))
		if err := Sleep(ctx, wait); err != nil {
			return err
		}
		backoff = min(2*backoff, lastWait)
	}
}

// Sleep waits for d, or until ctx is done.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
