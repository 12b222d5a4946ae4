package carry

import (
	"context"
	"fmt"
	"io/fs"
	"iter"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/log/store"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/ledger"
	"github.com/fwlog/fwlog/projections"
)

// Restore rebuilds the home's log from a copy of its commits, as [ledger.Restore]
// does. A successor inherits from the copy, and from whatever the home knows that
// is newer. key, unless empty, is the verifier key that the copy must have. No
// daemon may be running.
func Restore(ctx context.Context, dir home.Dir, commits iter.Seq2[events.Commit, error], key string) (ledger.Recovery, error) {
	return RestorePruned(ctx, dir, nil, commits, key)
}

// RestorePruned is to [Restore] what [ledger.RestorePruned] is to [ledger.Restore].
func RestorePruned(ctx context.Context, dir home.Dir, pruned fs.FS, commits iter.Seq2[events.Commit, error], key string) (ledger.Recovery, error) {
	opts, err := store.LedgerOptions(dir)
	if err != nil {
		return ledger.Recovery{}, err
	}
	copied := new(projections.State)
	opts.Earlier = newest(dir, copied).Lineage
	if pruned != nil {
		if copied, err = store.SalvageCut(pruned); err != nil {
			return ledger.Recovery{}, err
		}
	}
	return ledger.RestorePruned(ctx, string(dir), opts, pruned, fold(commits, key, copied), func() ([]events.Draft, error) {
		left, err := salvage(ctx, dir)
		if err != nil {
			return nil, err
		}
		kit := newest(dir, copied)
		if kit.isOlderThan(left) {
			kit = newest(dir, left)
		}
		kit.Marks = marksOf(copied.Marks, left.Marks)
		return kit.Drafts()
	})
}

// fold passes commits on, and applies their events to state, which is thus as
// unchecked as they are. It ends them with an error if one withholds a detail that cannot have been erased, or if
// key is set and event 0 announces another.
func fold(commits iter.Seq2[events.Commit, error], key string, state *projections.State) iter.Seq2[events.Commit, error] {
	add := func(commit events.Commit) error {
		for _, record := range commit.Records {
			event, err := record.Decode()
			if record.Detail == nil && !event.Erasable() {
				return fmt.Errorf("the copy lacks the detail of event %d, and a log cannot be rebuilt without: use 'fwlog log recover'", state.Size)
			}
			if err == nil { // else the check of the copy says why not
				apply(state, event)
			}
		}
		if key != "" && state.Key() != key {
			return fmt.Errorf("the copy does not have the key %s", key)
		}
		return nil
	}
	return func(yield func(events.Commit, error) bool) {
		for commit, err := range commits {
			if err == nil {
				err = add(commit)
			}
			if !yield(commit, err) || err != nil {
				return
			}
		}
	}
}
