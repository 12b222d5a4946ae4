package offsite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/fwlog/fwlog/internal/daemon/client"
	"github.com/fwlog/fwlog/internal/log/carry"
	"github.com/fwlog/fwlog/internal/log/store"
	"github.com/fwlog/fwlog/internal/offsite/remote"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/ledger"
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
	done, err := carry.Restore(ctx, dir, commits, key)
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
