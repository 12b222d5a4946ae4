// Package store opens what a home holds: its log key, and the state of its log.
package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/sys/durable"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/ledger"
	"github.com/fwlog/fwlog/projections"
)

// LoadState returns the state as of the reader's head, and how many events it had
// to fold. It starts from the cached snapshot where the log vouches for that, and
// otherwise from event 0.
func LoadState(ctx context.Context, dir home.Dir, log *ledger.Reader) (state *projections.State, folded uint64, err error) {
	state, err = restore(dir, log)
	if err != nil {
		state = new(projections.State) // a snapshot only ever saves time
	}
	from := state.Size
	if err := CatchUp(ctx, state, log); err != nil {
		return nil, 0, err
	}
	return state, state.Size - from, nil
}

// CatchUp applies the events that state lacks, up to the reader's head.
func CatchUp(ctx context.Context, state *projections.State, log *ledger.Reader) error {
	for ev, err := range log.Events(state.Size, log.Head().Size) {
		if err != nil {
			return err
		}
		if ev.Seq%4096 == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		state.Apply(ev)
	}
	return nil
}

// SaveSnapshot caches a snapshot. Its voucher must be the next event after it.
func SaveSnapshot(dir home.Dir, snapshot []byte, voucher *events.Snapshot) error {
	if err := durable.MkdirAll(dir.Cache(), 0o700); err != nil {
		return err
	}
	return durable.WriteFile(snapshotPath(dir), append(fmt.Appendf(nil, "%d\n", voucher.Size), snapshot...), 0o600)
}

func snapshotPath(dir home.Dir) string { return filepath.Join(dir.Cache(), "snapshot") }

var errNoVoucher = errors.New("the log does not vouch for the snapshot")

// restore reads what SaveSnapshot wrote: the seq of the voucher, then the snapshot.
func restore(dir home.Dir, log *ledger.Reader) (*projections.State, error) {
	file, err := os.ReadFile(snapshotPath(dir))
	if err != nil {
		return nil, err
	}
	first, snapshot, _ := bytes.Cut(file, []byte("\n"))
	seq, err := strconv.ParseUint(string(first), 10, 64)
	if err != nil || seq >= log.Head().Size {
		return nil, errNoVoucher
	}
	for ev, err := range log.Events(seq, seq+1) {
		if voucher, ok := ev.Detail.(*events.Snapshot); err == nil && ok && voucher.Size == seq {
			return projections.Restore(snapshot, voucher)
		}
	}
	return nil, errNoVoucher
}
