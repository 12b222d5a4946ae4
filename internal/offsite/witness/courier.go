package witness

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/fwlog/fwlog/internal/offsite"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/ledger"
	"github.com/fwlog/fwlog/projections"
	"github.com/fwlog/fwlog/signer"
)

// A witness is asked at most once a pace, and after failures ever less often.
const pace, longestRest = 5 * time.Second, 5 * time.Minute

// A courier takes a log's heads to one witness.
type courier struct {
	dir    home.Dir
	origin string
	wake   chan struct{}
	stop   context.CancelFunc
	// turn holds a token while a try is under way.
	turn chan struct{}
	log  *ledger.Reader // opened by the first try

	mu      sync.Mutex
	witness projections.Witness
	size    uint64 // of the durable log
	record  Record
}

// advance tells c of the log's new state. It does not block.
func (c *courier) advance(w projections.Witness, size uint64) {
	c.mu.Lock()
	c.witness, c.size = w, size
	c.mu.Unlock()
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// standing reports whether the witness is owed a head, and whether its last try failed.
func (c *courier) standing() (behind, failing bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return !c.record.dismisses(c.witness) && c.record.Cosignature.Size != offsite.Owed(c.witness.Removed, c.size), c.record.Error != ""
}

func (c *courier) run(ctx context.Context) {
	for rest := pace; ; {
		select {
		case <-c.wake:
		case <-ctx.Done():
			return
		}
		for behind, _ := c.standing(); behind; behind, _ = c.standing() {
			if rest = min(2*rest, longestRest); c.try(ctx) == nil {
				rest = pace
			}
			select {
			case <-time.After(rest):
			case <-ctx.Done():
				return
			}
		}
	}
}

// inTurn calls change with c's state, and keeps the record that it leaves.
func (c *courier) inTurn(ctx context.Context, change func(w projections.Witness, size uint64, record *Record) error) error {
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	c.mu.Lock()
	w, size := c.witness, c.size
	c.mu.Unlock()
	before := load(c.dir, c.origin, w.WitnessAdd)
	record := before
	err := change(w, size, &record)
	if record != before {
		if saveErr := record.save(c.dir, c.origin); saveErr != nil && err == nil {
			err = fmt.Errorf("cannot keep its cosignature: %w", saveErr)
			record = before
			record.Error = err.Error()
		}
	}
	c.mu.Lock()
	c.record = record
	c.mu.Unlock()
	return err
}

// try has the witness cosign the latest head that it is owed, even if it has
// before: a log that was rolled back knows no better.
func (c *courier) try(ctx context.Context) error {
	return c.inTurn(ctx, func(w projections.Witness, size uint64, record *Record) error {
		if record.dismisses(w) {
			return nil
		}
		head, err := c.headAt(offsite.Owed(w.Removed, size))
		if err != nil {
			record.Error = err.Error()
			return err
		}
		cosignature, err := cosign(ctx, w.WitnessAdd, head, record.Cosignature.Size, c.log.ConsistencyProof)
		switch _, diverged := errors.AsType[divergedError](err); {
		case err == nil:
			*record = Record{WitnessAdd: w.WitnessAdd, Cosignature: cosignature}
		case diverged:
			record.Error, record.Diverged = err.Error(), err.Error()
		case !errors.Is(ctx.Err(), context.Canceled):
			record.Error = err.Error()
		}
		return err
	})
}

// headAt returns the first head that covers size events, which are durable. The
// reader's own may be ahead of that.
func (c *courier) headAt(size uint64) (head signer.Head, err error) {
	if c.log == nil {
		c.log, err = ledger.OpenReader(string(c.dir))
	} else {
		_, err = c.log.Refresh()
	}
	if err != nil {
		return head, err
	}
	for commit, err := range c.log.Commits(size - 1) {
		if err != nil {
			return head, err
		}
		return signer.ParseHead(commit.Head)
	}
	return head, fmt.Errorf("the log's files do not hold event %d", size-1)
}

// abandon gives up on showing the witness its removal.
func (c *courier) abandon(ctx context.Context) error {
	return c.inTurn(ctx, func(w projections.Witness, _ uint64, record *Record) error {
		if w.Removed == 0 {
			return fmt.Errorf("the witness %s has not been removed", w.URL)
		}
		record.Abandoned, record.Error, record.Diverged = w.Removed, "", ""
		return nil
	})
}
