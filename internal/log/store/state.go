// Package store opens what a home holds: its log key, and the state of its log.
package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/sys/durable"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/ledger"
	"github.com/fwlog/fwlog/projections"
)

// LoadState returns the state as of the reader's head, and how many events it had
// to fold. It starts from the cached snapshot where the log vouches for that, and
// otherwise from the first event that the home holds.
func LoadState(ctx context.Context, dir home.Dir, log *ledger.Reader) (state *projections.State, folded uint64, err error) {
	return Cached{log, restore(dir, log)}.Load(ctx)
}

// Cached is a log, and the snapshot of its state if it vouches for one.
type Cached struct {
	Log   *ledger.Reader
	state *projections.State
}

// OpenCached does the part of [LoadState] that folds no event.
func OpenCached(dir home.Dir) (Cached, error) {
	log, err := ledger.OpenReader(string(dir))
	if err != nil {
		return Cached{}, err
	}
	return Cached{log, restore(dir, log)}, nil
}

// Load does the rest, up to the head that the log has by then. It may be called once.
func (c Cached) Load(ctx context.Context) (state *projections.State, folded uint64, err error) {
	log := c.Log
	if state = c.state; state != nil {
		from := state.Size
		// One from before an erasure holds what that took out.
		if erased, err := catchUp(ctx, state, log); !erased && !errors.Is(err, ledger.ErrPruned) {
			return state, state.Size - from, err
		}
	}
	for {
		if state, err = StateAtCut(log); err != nil {
			return nil, 0, err
		}
		from := state.Size
		if err := CatchUp(ctx, state, log); !errors.Is(err, ledger.ErrPruned) { // or else the cut has just moved
			return state, state.Size - from, err
		}
	}
}

// A Prunable log is a home's. [ledger.Reader] is one.
type Prunable interface {
	Pruned() uint64
	Cut() (events.Cut, []byte, error)
	Kept() ([]events.Commit, error)
}

// StateAtCut returns the state before the first event that log holds.
func StateAtCut(log Prunable) (*projections.State, error) { return stateAt(log.Cut()) }

// SalvageCut is [StateAtCut] for the files of a home or a backup, whose log has not
// been checked.
func SalvageCut(files fs.FS) (*projections.State, error) { return stateAt(ledger.ReadCut(files)) }

func stateAt(cut events.Cut, snapshot []byte, err error) (*projections.State, error) {
	switch {
	case err != nil:
		return nil, err
	case cut.Before == 0:
		return new(projections.State), nil
	}
	return projections.RestoreCut(snapshot, cut)
}

// CatchUp applies the events that state lacks, up to the reader's head.
func CatchUp(ctx context.Context, state *projections.State, log *ledger.Reader) error {
	_, err := catchUp(ctx, state, log)
	return err
}

// catchUp reports whether one of the events erased a detail that state had taken in.
func catchUp(ctx context.Context, state *projections.State, log *ledger.Reader) (erased bool, err error) {
	had := state.Size
	for ev, err := range log.Events(had, log.Head().Size) {
		if err != nil {
			return false, err
		}
		if ev.Seq%4096 == 0 && ctx.Err() != nil {
			return false, ctx.Err()
		}
		state.Apply(ev)
		erased = erased || len(ev.Erases) > 0 && slices.Min(ev.Erases) < had
	}
	return erased, nil
}

// SaveSnapshot caches a snapshot. Its voucher must be the next event after it.
func SaveSnapshot(dir home.Dir, snapshot []byte, voucher *events.Snapshot) error {
	if err := durable.MkdirAll(dir.Cache(), 0o700); err != nil {
		return err
	}
	return durable.WriteFile(snapshotPath(dir), append(fmt.Appendf(nil, "%d\n", voucher.Size), snapshot...), 0o600)
}

// RemoveSnapshot deletes the cached snapshot, for good.
func RemoveSnapshot(dir home.Dir) error {
	durable.Sweep(dir.Cache())
	if err := os.Remove(snapshotPath(dir)); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return durable.SyncDir(dir.Cache())
}

func snapshotPath(dir home.Dir) string { return filepath.Join(dir.Cache(), "snapshot") }

// restore reads what SaveSnapshot wrote: the seq of the voucher, then the snapshot. A
// snapshot only ever saves time, so it returns nil whatever is wrong.
func restore(dir home.Dir, log *ledger.Reader) *projections.State {
	file, _ := os.ReadFile(snapshotPath(dir))
	first, snapshot, _ := bytes.Cut(file, []byte("\n"))
	seq, err := strconv.ParseUint(string(first), 10, 64)
	if err != nil || seq >= log.Head().Size {
		return nil
	}
	for ev, err := range log.Events(seq, seq+1) {
		if voucher, ok := ev.Detail.(*events.Snapshot); err == nil && ok && voucher.Size == seq {
			state, _ := projections.Restore(snapshot, voucher)
			return state
		}
	}
	return nil
}
