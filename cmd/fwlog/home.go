package main

import (
	"context"
	"errors"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/daemon/client"
	"github.com/fwlog/fwlog/internal/log/store"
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
	return store.OpenLog(dir)
}

// lookupError is [store.ReadError] for an event that the person named by its seq,
// whose absence is a refusal.
func lookupError(err error) error {
	if errors.Is(err, query.ErrNoEvent) {
		return err
	}
	return store.ReadError(err)
}

// state folds the home's log. With no log, the error wraps [ledger.ErrNoLog].
func (a *app) state(ctx context.Context) (*projections.State, error) {
	dir, err := a.home()
	if err != nil {
		return nil, err
	}
	return store.State(ctx, dir)
}

func (a *app) stateOrEmpty(ctx context.Context) (*projections.State, error) {
	dir, err := a.home()
	if err != nil {
		return nil, err
	}
	return store.StateOrEmpty(ctx, dir)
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
