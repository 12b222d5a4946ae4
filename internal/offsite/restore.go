package offsite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/daemon/client"
	"github.com/fwlog/fwlog/internal/log/carry"
	"github.com/fwlog/fwlog/internal/log/store"
	"github.com/fwlog/fwlog/internal/offsite/remote"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/ledger"
	"github.com/fwlog/fwlog/projections"
)

// Restore rebuilds the home's log from this machine's copy at conn, as
// [ledger.Restore] does. It refuses to replace an intact log without a reason.
// No daemon may be running.
//
// key is the verifier key of the log that was asked for, and lastCopied that of
// the log which the home last copied there. Either may be empty.
func Restore(ctx context.Context, dir home.Dir, conn *remote.Conn, key, lastCopied string) (ledger.Recovery, error) {
	opts, err := store.LedgerOptions(dir)
	if err != nil {
		return ledger.Recovery{}, err
	}
	origin := remote.OriginOf(cmp.Or(key, lastCopied))
	if ledger.Check(ctx, string(dir), opts) == nil {
		if origin, err = replacement(ctx, dir, conn, key, lastCopied); err != nil {
			return ledger.Recovery{}, err
		}
	}
	if key == "" && origin == remote.OriginOf(lastCopied) {
		key = lastCopied
	}
	commits, err := conn.Fetch(ctx, origin)
	if err != nil {
		return ledger.Recovery{}, store.Unreadable(err)
	}
	copied := new(projections.State)
	opts.Earlier = carry.Newest(dir, copied).Lineage
	done, err := ledger.Restore(ctx, string(dir), opts, fold(commits, key, copied), func() ([]events.Draft, error) {
		return carry.Newest(dir, copied).Drafts()
	})
	if err != nil {
		return done, fmt.Errorf("%w; nothing was changed", err)
	}
	if done.Successor {
		// This starts the daemon, so that the remote learns of the successor now.
		_, err = client.StatusMethod.Call(ctx, dir, client.None{})
	}
	return done, err
}

// replacement returns the origin of the log that is to replace one that is
// intact in itself, if the remote shows a reason.
func replacement(ctx context.Context, dir home.Dir, conn *remote.Conn, key, lastCopied string) (string, error) {
	log, err := ledger.OpenReader(string(dir))
	if err != nil {
		return "", store.ReadError(err)
	}
	defer log.Close()
	state, _, err := store.LoadState(ctx, dir, log)
	if err != nil {
		return "", store.ReadError(err)
	}
	if key != "" && !slices.Contains(state.Keys, key) {
		return remote.OriginOf(key), nil
	}
	comparison, err := conn.Compare(ctx, log, state.Keys, lastCopied)
	switch {
	case err != nil:
		return "", store.Unreadable(err)
	case comparison.Problem != "":
		return cmp.Or(comparison.Replaced, remote.OriginOf(state.Key())), nil
	case comparison.Copied == 0:
		return "", errors.New("the local log is intact, and the remote holds no copy of it; to replace it with another log, name that with --key")
	}
	return "", errors.New("the local log is intact and holds all that the copy does, so there is nothing to restore")
}

// fold passes commits on, and applies their events to state, which is thus as
// unchecked as they are. It ends them with an error at a withheld detail, or if
// key is set and event 0 announces another.
func fold(commits iter.Seq2[events.Commit, error], key string, state *projections.State) iter.Seq2[events.Commit, error] {
	apply := func(commit events.Commit) error {
		for _, record := range commit.Records {
			if record.Detail == nil {
				return fmt.Errorf("the copy lacks the detail of event %d, and a log cannot be rebuilt without: use 'fwlog log recover'", state.Size)
			}
			if event, err := record.Decode(); err == nil { // else the check of the copy says why not
				state.Apply(event)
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
				err = apply(commit)
			}
			if !yield(commit, err) || err != nil {
				return
			}
		}
	}
}
