// Package retention decides what a home gives up. A prune takes out the oldest events,
// behind a copy that has just been verified, and an erasure takes out single details.
// Package ledger changes the files; docs/format.md specifies both.
package retention

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/log/store"
	"github.com/fwlog/fwlog/internal/offsite/remote"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/ledger"
	"github.com/fwlog/fwlog/projections"
)

// A Home is a log, with its state as of when it was opened.
type Home struct {
	Dir   home.Dir
	Log   *ledger.Reader
	State *projections.State
}

// Open reads a home, with or without a daemon.
func Open(ctx context.Context, dir home.Dir) (Home, error) {
	log, err := store.OpenLog(dir)
	if err != nil {
		return Home{}, err
	}
	state, _, err := store.LoadState(ctx, dir, log)
	return Home{dir, log, state}, store.ReadError(err)
}

// ErrNothing reports that no event can be pruned.
var ErrNothing = errors.New("there is nothing to prune")

// FirstSince returns the first event that is not older than t, or else the log's
// size. A clock may have jumped, so older ones can follow it.
func (h Home) FirstSince(ctx context.Context, t time.Time) (uint64, error) {
	for record, err := range h.Log.Records(h.Log.Pruned(), h.Log.Head().Size) {
		if err := errors.Join(err, ctx.Err()); err != nil {
			return 0, err
		}
		if leaf, err := events.ParseLeaf(record.Leaf); err != nil || !leaf.Time.Before(t) {
			return leaf.Seq, err
		}
	}
	return h.Log.Head().Size, nil
}

// search returns the first event that the home holds for which found is true, or
// else the log's size. found must stay true from there on.
func (h Home) search(found func(seq uint64) (bool, error)) (uint64, error) {
	low, high := h.Log.Pruned(), h.Log.Head().Size
	for low < high {
		middle := low + (high-low)/2
		if is, err := found(middle); err != nil {
			return 0, err
		} else if is {
			high = middle
		} else {
			low = middle + 1
		}
	}
	return low, nil
}

// A Cut is where a log can be pruned.
type Cut struct {
	// Before is the first event that stays.
	Before uint64
	// Why says what keeps it from being as late as was wanted, if anything does.
	Why string
}

// CutAt returns the latest cut that is not after the event wanted. Commits stay
// whole, and so do the last one, held calls and what a remote is still owed.
func (h Home) CutAt(wanted uint64, now time.Time) (Cut, error) {
	cut := Cut{Before: min(wanted, h.Log.Head().Size-1)}
	stopAt := func(seq uint64, format string, args ...any) {
		if seq < cut.Before {
			cut = Cut{seq, fmt.Sprintf(format, args...)}
		}
	}
	for _, hold := range h.State.Queue.Pending(now) {
		stopAt(hold.Seq, "event %d waits in the queue, as hold %s", hold.Seq, hold.ID)
	}
	for _, r := range h.remotes() {
		copied := remote.SavedProgress(h.Dir, r, h.State.Key()).Copied
		stopAt(copied, "the remote %s is not known to hold event %d; run 'fwlog remote sync'", r.Name, copied)
	}
	if cut.Before > h.Log.Pruned() {
		for commit, err := range h.Log.Commits(cut.Before) {
			if err != nil {
				return Cut{}, err
			}
			first, err := events.ParseLeaf(commit.Records[0].Leaf)
			if cut.Before = first.Seq; err != nil {
				return Cut{}, err
			}
			break
		}
	}
	switch {
	case cut.Before > h.Log.Pruned():
		return cut, nil
	case cut.Why != "":
		return Cut{}, fmt.Errorf("nothing can be pruned yet: %s", cut.Why)
	}
	return Cut{}, ErrNothing
}

// Confirm says why the log can no longer be cut before an event, if it cannot: making a
// copy takes time, in which a remote may have been added.
func (h Home) Confirm(before uint64, now time.Time) error {
	cut, err := h.CutAt(before, now)
	if err == nil && cut.Before != before {
		return fmt.Errorf("nothing was pruned: %s", cmp.Or(cut.Why, "the cut is inside a commit"))
	}
	return err
}

// remotes returns those that are being copied to, by name.
func (h Home) remotes() (active []*projections.Remote) {
	for _, name := range slices.Sorted(maps.Keys(h.State.Offsite.Remotes)) {
		if r := h.State.Offsite.Remotes[name]; r.Removed == 0 && r.Diverged.IsZero() {
			active = append(active, r)
		}
	}
	return active
}

// Plan works out what the home is to keep of the events before a cut. It folds them
// anew, so that nothing in the cache becomes lasting.
func Plan(ctx context.Context, log *ledger.Reader, before uint64) (*ledger.Pruning, error) {
	size := log.Head().Size
	state, err := store.StateAtCut(log)
	if err != nil {
		return nil, err
	}
	for ev, err := range log.Events(state.Size, before) {
		if err := errors.Join(err, ctx.Err()); err != nil {
			return nil, err
		}
		state.Apply(ev)
	}
	if unknown := state.Unknown; !unknown.IsZero() {
		return nil, fmt.Errorf("event %d has the type %q, which this fwlog does not know, so it cannot tell the state there; upgrade fwlog", unknown.Seq, unknown.What)
	}
	snapshot, voucher, err := state.Snapshot()
	if err != nil {
		return nil, err
	}
	plan, err := log.PlanPrune(ctx, snapshot, voucher)
	// A reader moves on by itself only when an erasure has changed the files under it.
	if err == nil && log.Head().Size != size {
		return nil, errors.New("the log was changed while the cut was planned; try again")
	}
	return plan, err
}
