package witness

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/ledger"
	"github.com/fwlog/fwlog/signer"
)

// A witness is asked at most once a pace, and after failures ever less often.
const pace, longestRest = 5 * time.Second, 5 * time.Minute

// A Follower takes a log's heads to the witness of one witness.add event.
type Follower struct {
	dir     home.Dir
	origin  string
	witness events.WitnessAdd
	wake    chan struct{}
	// turn holds a token while a try may begin. Tries must not overlap: a witness
	// that is shown heads out of order answers as it does to a rollback.
	turn chan struct{}
	log  *ledger.Reader // opened by the first try

	mu            sync.Mutex
	owed, removed uint64
	record        Record // as the last try left it
	cancelTry     context.CancelFunc
}

// NewFollower returns the follower that has w cosign the log named origin.
func NewFollower(dir home.Dir, origin string, w events.WitnessAdd) *Follower {
	return &Follower{dir: dir, origin: origin, witness: w, wake: make(chan struct{}, 1), turn: make(chan struct{}, 1), cancelTry: func() {}}
}

// Advance says how many events the witness is owed, and the seq of its removal, if any.
func (f *Follower) Advance(owed, removed uint64) {
	f.mu.Lock()
	f.owed, f.removed = owed, removed
	f.mu.Unlock()
	select {
	case f.wake <- struct{}{}:
	default:
	}
}

// Run asks for cosignatures until ctx ends. No try is under way before it begins
// or after it returns.
func (f *Follower) Run(ctx context.Context) {
	f.turn <- struct{}{}
	defer func() {
		f.interrupt()
		<-f.turn
		if f.log != nil {
			f.log.Close()
		}
	}()
	for rest := pace; ; {
		select {
		case <-f.wake:
		case <-ctx.Done():
			return
		}
		for behind, _ := f.progress(); behind; behind, _ = f.progress() {
			if rest = min(2*rest, longestRest); f.try(ctx) == nil {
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

// progress reports whether the witness is owed a head, and whether its last try failed.
func (f *Follower) progress() (behind, failing bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return !f.record.Settles(f.removed) && f.record.Cosignature.Size != f.owed, f.record.Error != ""
}

// Standing reports the witness as busy while it answers and is owed a head.
func (f *Follower) Standing() (busy, failing bool) {
	behind, failing := f.progress()
	return behind && !failing, failing
}

// Sync asks the witness once, and returns when its answer is in its [Record]. The
// error is only for a failure that the record does not show.
func (f *Follower) Sync(ctx context.Context) error {
	err := f.try(ctx)
	if _, recorded := f.progress(); recorded {
		return nil
	}
	return err
}

// Flush is like Sync, but only for a witness that is behind. It does not wait for
// a try at an older head.
func (f *Follower) Flush(ctx context.Context) error {
	if behind, _ := f.progress(); !behind {
		return nil
	}
	f.interrupt()
	return f.Sync(ctx)
}

// Abandon records that the witness is no longer owed its removal.
func (f *Follower) Abandon() error {
	record := Load(f.dir, f.origin, f.witness)
	f.mu.Lock()
	record.Abandoned, record.Error, record.Diverged = f.removed, "", ""
	f.mu.Unlock()
	return record.save(f.dir, f.origin)
}

// interrupt cancels the try that is under way, if any.
func (f *Follower) interrupt() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.cancelTry()
}

// try waits its turn, asks the witness, and saves the outcome.
func (f *Follower) try(ctx context.Context) error {
	select {
	case <-f.turn:
		defer func() { f.turn <- struct{}{} }()
	case <-ctx.Done():
		return ctx.Err()
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	f.mu.Lock()
	owed, removed := f.owed, f.removed
	f.cancelTry = cancel
	f.mu.Unlock()

	before := Load(f.dir, f.origin, f.witness)
	record := before
	var err error
	if !before.Settles(removed) {
		record, err = f.ask(ctx, before, owed)
	}
	if record != before {
		if saveErr := record.save(f.dir, f.origin); saveErr != nil && err == nil {
			err = fmt.Errorf("cannot keep its cosignature: %w", saveErr)
			record = before
			record.Error = err.Error()
		}
	}
	f.mu.Lock()
	f.record = record
	f.mu.Unlock()
	return err
}

// ask has the witness cosign the head over size events, even if it has before: a
// log that was rolled back knows no better. It returns record with the outcome.
func (f *Follower) ask(ctx context.Context, record Record, size uint64) (Record, error) {
	head, err := f.headAt(size)
	if err != nil {
		record.Error = err.Error()
		return record, err
	}
	cosignature, err := cosign(ctx, f.witness, head, record.Cosignature.Size, f.log.ConsistencyProof)
	switch _, diverged := errors.AsType[divergedError](err); {
	case err == nil:
		record = Record{WitnessAdd: f.witness, Cosignature: cosignature}
	case diverged:
		record.Error, record.Diverged = err.Error(), err.Error()
	case !errors.Is(ctx.Err(), context.Canceled):
		record.Error = err.Error()
	}
	return record, err
}

// headAt returns the first head that covers size events, which are durable. The
// reader's own may be ahead of that.
func (f *Follower) headAt(size uint64) (head signer.Head, err error) {
	if f.log == nil {
		f.log, err = ledger.OpenReader(string(f.dir))
	} else {
		_, err = f.log.Refresh()
	}
	if err != nil {
		return head, err
	}
	for commit, err := range f.log.Commits(size - 1) {
		if err != nil {
			return head, err
		}
		return signer.ParseHead(commit.Head)
	}
	return head, fmt.Errorf("the log's files do not hold event %d", size-1)
}
