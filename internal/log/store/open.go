package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/ledger"
	"github.com/fwlog/fwlog/projections"
)

// An UnreadableError says that a log could not be read, which is not to say that
// it is damaged.
type UnreadableError struct{ error }

func (e *UnreadableError) Unwrap() error { return e.error }

// Unreadable marks err as a failure to read, whatever it says.
func Unreadable(err error) error { return &UnreadableError{err} }

// ReadError makes an [*UnreadableError] of any error from reading a log that
// does not report damage.
func ReadError(err error) error {
	if _, damaged := errors.AsType[*ledger.DamageError](err); damaged || err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	return &UnreadableError{err}
}

// NoLog is the error for a home without a log. It wraps [ledger.ErrNoLog].
func NoLog(dir home.Dir) error {
	return &UnreadableError{fmt.Errorf("%w in %s; run 'fwlog install', or name another home with --home", ledger.ErrNoLog, dir)}
}

// OpenLog opens a home's log for reading, with or without a daemon.
func OpenLog(dir home.Dir) (*ledger.Reader, error) {
	log, err := ledger.OpenReader(string(dir))
	if errors.Is(err, ledger.ErrNoLog) {
		return nil, NoLog(dir)
	}
	return log, ReadError(err)
}

// State folds a home's log.
func State(ctx context.Context, dir home.Dir) (*projections.State, error) {
	log, err := OpenLog(dir)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	state, _, err := LoadState(ctx, dir, log)
	return state, ReadError(err)
}

// StateOrEmpty is [State] for a caller that can do without a log.
func StateOrEmpty(ctx context.Context, dir home.Dir) (*projections.State, error) {
	state, err := State(ctx, dir)
	if errors.Is(err, ledger.ErrNoLog) {
		return new(projections.State), nil
	}
	return state, err
}
