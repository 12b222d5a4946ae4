package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/daemon/client"
	"github.com/fwlog/fwlog/internal/log/store"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/view/query"
	"github.com/fwlog/fwlog/ledger"
	"github.com/fwlog/fwlog/projections"
)

// openLog opens the home's log for reading, with or without a daemon.
func (a *app) openLog() (*ledger.Reader, error) {
	dir, err := a.home()
	if err != nil {
		return nil, err
	}
	log, err := ledger.OpenReader(string(dir))
	if errors.Is(err, ledger.ErrNoLog) {
		return nil, noLogError(dir)
	}
	return log, readError(err)
}

func noLogError(dir home.Dir) error {
	return withCode(exitUnchecked, fmt.Errorf("%w in %s; run 'fwlog install', or name another home with --home", ledger.ErrNoLog, dir))
}

// readError gives an error from reading the log its exit code: damage is a
// fault, and anything else means that it could not be checked.
func readError(err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	if _, damaged := errors.AsType[*ledger.DamageError](err); damaged {
		return err
	}
	return withCode(exitUnchecked, err)
}

// lookupError is [readError] for an event that the person named by its seq,
// whose absence is a refusal.
func lookupError(err error) error {
	if errors.Is(err, query.ErrNoEvent) {
		return err
	}
	return readError(err)
}

// state folds the home's log. With no log, the error wraps [ledger.ErrNoLog].
func (a *app) state(ctx context.Context) (*projections.State, error) {
	dir, err := a.home()
	if err != nil {
		return nil, err
	}
	log, err := a.openLog()
	if err != nil {
		return nil, err
	}
	defer log.Close()
	state, _, err := store.LoadState(ctx, dir, log)
	return state, readError(err)
}

// ensureLog starts the daemon, which begins a log if the home has none.
func (a *app) ensureLog(ctx context.Context) (client.Status, error) {
	dir, err := a.home()
	if err != nil {
		return client.Status{}, err
	}
	return client.StatusMethod.Call(ctx, dir, client.None{})
}

// submit appends an event that needs no signature, and returns its seq.
func (a *app) submit(ctx context.Context, leaf events.Leaf, detail events.Detail) (uint64, error) {
	dir, err := a.home()
	if err != nil {
		return 0, err
	}
	draft, err := events.NewDraft(leaf, detail)
	if err != nil {
		return 0, err
	}
	return client.Submit(ctx, dir, draft)
}
