// Package ledger keeps a fwlog log in a folder, the home: events under signed
// Merkle heads, in an embedded NATS JetStream store.
//
// [Open] returns the one writer, a [Ledger]. Any number of processes may use a
// [Reader] or [Verify] beside it, or without it. Nothing here changes damaged
// files: [Recover] and [Restore] move them aside, untouched.
//
// docs/format.md specifies what is stored.
package ledger

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/fwlog/fwlog/internal/sys/durable"
	"github.com/fwlog/fwlog/signer"
	"github.com/fwlog/fwlog/signer/keystore"
)

// Options change how a log is opened. The zero value suits most callers.
type Options struct {
	// MustExist makes a home with no log an [ErrNoLog], rather than a new log.
	MustExist bool
	// Keys keeps the log key. By default it is a file in the home, as the other
	// keys always are.
	Keys keystore.Store
	// Machine is the name that a new log announces; by default the host's name.
	Machine string
	// Earlier are the verifier keys of logs that the home is known to have held. A
	// successor names them too, since what is left of a log may not.
	Earlier []string
	// NoSync acknowledges commits before they are on disk, for filling a log
	// that nobody would miss.
	NoSync bool
	// Now dates the events that the ledger makes itself; by default [time.Now].
	Now func() time.Time
}

func (o Options) now() time.Time {
	if o.Now != nil {
		return o.Now()
	}
	return time.Now()
}

func (o Options) logKeyStore(h home) keystore.Store {
	if o.Keys != nil {
		return o.Keys
	}
	return h.keys()
}

// A Ledger is the one writer of a log. It is safe for concurrent use.
type Ledger struct {
	home home
	opts Options

	// turn is held by the goroutine that writes, and guards the fields below it.
	turn chan struct{}
	lock *os.File // nil once closed
	w    *writer
	// doubtful are the groups of the last commit that failed, by first event.
	// landed are those that Reopen then found in the store.
	doubtful, landed map[ulid.ULID]uint64
	// left are the stamps of the files of last heads that the log is known to hold.
	left []stamp

	queueMu sync.Mutex
	queue   []*request

	status atomic.Pointer[status]
}

// status is what can be asked without waiting for a write.
type status struct {
	head     signer.Head
	key      string
	digest   signer.DigestKey
	unsealed bool
}

// Open takes the lock on the home dir and opens its log for appending. In a
// home with no log it makes one, unless opts.MustExist is set.
//
// It checks what [Recheck] does, however the last writer ended. Damage gives a
// [*DamageError] and changes none of the log's files. A torn write is set aside, and
// recorded in an event. A prune or an erasure that was interrupted is finished.
func Open(ctx context.Context, dir string, opts Options) (*Ledger, error) {
	h, lock, err := takeHome(dir, !opts.MustExist)
	if err != nil {
		return nil, err
	}
	l := &Ledger{home: h, opts: opts, lock: lock, turn: make(chan struct{}, 1)}
	if err := h.ensureLog(opts); err != nil {
		unlock(lock)
		return nil, err
	}
	if err := l.start(ctx); err != nil {
		unlock(lock)
		return nil, err
	}
	h.sweep()
	return l, nil
}

// takeHome locks a home, and finishes a change of log that was interrupted.
func takeHome(dir string, create bool) (home, *os.File, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", nil, err
	}
	if create {
		if err := durable.MkdirAll(dir, dirMode); err != nil {
			return "", nil, unwritable(err)
		}
	}
	h := home(dir)
	lock, err := h.lock()
	if err != nil {
		return "", nil, err
	}
	if err := h.moveNextIntoPlace(); err != nil {
		unlock(lock)
		return "", nil, err
	}
	return h, lock, nil
}

// start replaces the writer, which is absent or has failed.
func (l *Ledger) start(ctx context.Context) error {
	// One that is left from now on may not be among those that were checked.
	left := l.home.lastHeadStamps()
	w, err := openWriter(ctx, l.home, l.opts, l.w)
	if err != nil {
		return asDamage(err)
	}
	if l.w, l.left = w, left; slices.Equal(left, l.home.lastHeadStamps()) {
		l.home.forgetLastHeads()
		l.left = l.home.lastHeadStamps()
	}
	for id, first := range l.doubtful {
		if first < w.head.Size {
			if l.landed == nil {
				l.landed = make(map[ulid.ULID]uint64)
			}
			l.landed[id] = first
		}
	}
	l.doubtful = nil
	err = w.recordTornWrites()
	finishes := err == nil && w.unfinished.any()
	if finishes {
		err = w.finishRetention()
	}
	l.publish()
	if err != nil {
		w.failure = unwritable(err)
		w.stop()
	} else if finishes {
		return l.start(ctx)
	}
	return err
}

func (l *Ledger) publish() {
	w := l.w
	l.status.Store(&status{w.head, w.keys.log.String(), w.keys.digest, w.unsealed()})
}

// exclusively runs write while no other goroutine writes.
func (l *Ledger) exclusively(ctx context.Context, write func() error) error {
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if l.lock == nil {
		return ErrClosed
	}
	return write()
}

// Head returns the latest head, which is on disk.
func (l *Ledger) Head() signer.Head { return l.status.Load().head }

// Key returns the log's verifier key.
func (l *Ledger) Key() string { return l.status.Load().key }

// DigestKey returns the key for digests of what the log must not hold.
func (l *Ledger) DigestKey() signer.DigestKey { return l.status.Load().digest }

// Unsealed reports whether there are events after the last seal.
func (l *Ledger) Unsealed() bool { return l.status.Load().unsealed }

// Seal appends a seal over all events so far, and erases the key that signed
// it. With nothing to seal it does nothing. Errors are as for [Ledger.Append].
func (l *Ledger) Seal(ctx context.Context) error {
	return l.exclusively(ctx, func() error {
		defer l.publish()
		return l.w.seal()
	})
}

// Ready returns the error that the next append would meet, as far as a few system
// calls can tell. A writer that is idle calls it to notice an [ErrDisturbed].
func (l *Ledger) Ready(ctx context.Context) error {
	return l.exclusively(ctx, func() error {
		if l.w.failure == nil && !slices.Equal(l.left, l.home.lastHeadStamps()) {
			return l.w.fail(ErrDisturbed)
		}
		return l.w.ready(0)
	})
}

// leaveLastHead makes sure that a log which was rolled back is not taken for whole
// once this writer is gone.
func (l *Ledger) leaveLastHead() error {
	if l.w.untouched() {
		return nil
	}
	return l.home.leaveLastHead(l.w.head)
}

// Reopen returns nil if the log can be written again after an [ErrUnwritable].
// While the disk is full, or if nothing has failed, it costs one system call.
// Otherwise it restarts the server, and may record a torn write as [Open] does.
//
// The append that failed may turn out to be stored. Either way it is safe to
// append the same group again: it will be in the log once.
func (l *Ledger) Reopen(ctx context.Context) error {
	return l.exclusively(ctx, func() error {
		if err := l.home.checkRoom(0); err != nil || l.w.failure == nil {
			return err
		}
		_ = l.leaveLastHead() // now, in case of a kill; Close reports a failure
		l.w.stop()
		err := l.start(ctx)
		if _, damaged := errors.AsType[*DamageError](err); damaged {
			l.w.failure = err
		}
		return err
	})
}

// Close stops the server and releases the lock. It does not seal.
//
// If the log was rolled back or removed while it was open, its last head is left in
// the file "last-head" in the home, and in one beside the home with that suffix.
// From then on, a copy of the log that lacks the head counts as damaged.
func (l *Ledger) Close() error {
	err := l.exclusively(context.Background(), func() error {
		defer func() { unlock(l.lock); l.lock = nil }()
		return errors.Join(l.leaveLastHead(), l.w.close())
	})
	if errors.Is(err, ErrClosed) {
		return nil
	}
	return err
}
