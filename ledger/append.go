package ledger

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/oklog/ulid/v2"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/signer"
)

// commitRoom is what a commit has left for records, whatever its head.
var commitRoom = events.MaxCommit - events.Commit{}.Size() - signer.MaxHead

// A request is a group that waits for a commit.
type request struct {
	group []events.Draft
	done  chan struct{}
	first uint64
	err   error
}

func (r *request) finish(first uint64, err error) {
	r.first, r.err = first, err
	close(r.done)
}

// Append adds a group of events to the log, all or none, and returns the seq of
// the first once they are on disk under a signed head. Groups that arrive during
// a write share the next commit. It adds no events of its own.
//
// A group that does not fit a commit gives [events.ErrTooLarge]. After an
// [ErrUnwritable], see [Ledger.Reopen]. ctx ends the wait for a turn, and not a
// write that has begun.
func (l *Ledger) Append(ctx context.Context, group ...events.Draft) (first uint64, err error) {
	if len(group) == 0 {
		return 0, errors.New("nothing to append")
	}
	if err := errors.Join(ctx.Err(), checkDrafts(group)); err != nil {
		return 0, err
	}
	r := &request{group: group, done: make(chan struct{})}
	l.queueMu.Lock()
	l.queue = append(l.queue, r)
	l.queueMu.Unlock()
	for cancelled := ctx.Done(); ; {
		select {
		case <-r.done:
			return r.first, r.err
		case l.turn <- struct{}{}:
			l.commitQueue(r)
			<-l.turn
		case <-cancelled:
			if cancelled = nil; l.withdraw(r) {
				return 0, ctx.Err()
			}
		}
	}
}

// Fits reports whether group fits one commit, wherever in a log it goes.
func Fits(group []events.Draft) bool {
	_, size, err := encodeGroup(group, math.MaxInt64-uint64(len(group)), events.Hash{1})
	return err == nil && size <= commitRoom
}

// checkDrafts refuses what would leave a log that never verifies again.
func checkDrafts(group []events.Draft) error {
	for i := range group {
		t := group[i].Leaf.Type
		if t == events.TypeGenesis || t == events.TypeSeal || t.Prunes() || t == events.TypeErase {
			return fmt.Errorf("only the ledger makes %s events", t)
		}
		if err := checkDraft(&group[i]); err != nil {
			return err
		}
	}
	return nil
}

func checkDraft(d *events.Draft) error {
	switch {
	case d.Leaf.Type == events.TypeGap && d.Leaf.Gap == nil:
		return errors.New("a gap event needs Leaf.Gap")
	case len(d.Detail) > events.MaxPart:
		return events.ErrTooLarge
	case d.Leaf.Version != events.Version, len(d.Detail) == 0, sha256.Sum256(d.Detail) != d.Leaf.DetailHash,
		!events.Record{Detail: d.Detail}.OneLine():
		return fmt.Errorf("the %q event is not as events.NewDraft made it", d.Leaf.Type)
	}
	if err := d.Check(); err != nil {
		return fmt.Errorf("the %q event could not be read back: %w", d.Leaf.Type, err)
	}
	return nil
}

// encodeGroup places group at first. link is zero unless it begins a commit.
func encodeGroup(group []events.Draft, first uint64, link events.Hash) (records []events.Record, size int, err error) {
	records = make([]events.Record, len(group))
	for i := range group {
		if records[i], err = group[i].Record(first+uint64(i), link); err != nil {
			return nil, 0, err
		}
		size, link = size+records[i].Size(), events.Hash{}
	}
	return records, size, nil
}

func (l *Ledger) withdraw(r *request) bool {
	l.queueMu.Lock()
	defer l.queueMu.Unlock()
	before := len(l.queue)
	l.queue = slices.DeleteFunc(l.queue, func(waiting *request) bool { return waiting == r })
	return len(l.queue) < before
}

// commitQueue writes all that waits, unless an earlier turn has served own.
func (l *Ledger) commitQueue(own *request) {
	select {
	case <-own.done:
		return
	default:
	}
	l.queueMu.Lock()
	waiting := l.queue
	l.queue = nil
	l.queueMu.Unlock()
	for len(waiting) > 0 {
		waiting = l.commitSome(waiting)
	}
}

// commitSome writes one commit, and returns the requests that did not fit.
func (l *Ledger) commitSome(waiting []*request) []*request {
	var (
		taken   []*request
		records []events.Record
		room    = commitRoom
		link    = l.w.head.Hash()
	)
	for ; len(waiting) > 0; waiting = waiting[1:] {
		r := waiting[0]
		if l.lock == nil {
			r.finish(0, ErrClosed)
			continue
		}
		if first, stored := l.landed[r.group[0].Leaf.ID]; stored {
			delete(l.landed, r.group[0].Leaf.ID)
			r.finish(first, nil)
			continue
		}
		r.first = l.w.head.Size + uint64(len(records))
		encoded, size, err := encodeGroup(r.group, r.first, link)
		if err == nil && size > commitRoom {
			err = events.ErrTooLarge
		}
		if err != nil {
			r.finish(0, err)
			continue
		}
		if size > room {
			break
		}
		taken, records = append(taken, r), append(records, encoded...)
		room, link = room-size, events.Hash{}
	}
	if len(taken) == 0 {
		return waiting
	}
	inDoubt, err := l.w.commit(records)
	if l.publish(); err == nil {
		l.w.readBackIfDue()
	}
	if inDoubt {
		l.doubtful = make(map[ulid.ULID]uint64, len(taken))
		for _, r := range taken {
			l.doubtful[r.group[0].Leaf.ID] = r.first
		}
	}
	for _, r := range taken {
		if err != nil {
			r.first = 0
		}
		r.finish(r.first, err)
	}
	return waiting
}
