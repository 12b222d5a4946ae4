package remote

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/ledger"
	"github.com/fwlog/fwlog/projections"
)

// A Follower runs the [Forwarder] of one remote.add event, and keeps the remote's
// files in the home.
type Follower struct {
	dir    home.Dir
	key    string
	remote projections.Remote
	record func(events.Detail) error
	logger *slog.Logger

	forwarder *Forwarder
	// log is opened by Run, off the path of the hook that added the remote.
	log struct{ *ledger.Reader }
	// final is how many events it is owed in all once it is removed, else zero.
	final atomic.Uint64
	// stop ends Run from within.
	stop context.CancelFunc
}

// NewFollower returns the follower that copies the log with the verifier key to
// r. record appends an event to that log.
func NewFollower(dir home.Dir, key string, r projections.Remote, record func(events.Detail) error, logger *slog.Logger) *Follower {
	f := &Follower{dir: dir, key: key, remote: r, record: record, logger: logger}
	f.forwarder = NewForwarder(&f.log, f.prepare, f.report)
	return f
}

// Advance says how many events the remote is owed, and the seq of its removal, if any.
func (f *Follower) Advance(owed, removed uint64) {
	if removed != 0 {
		f.final.Store(owed)
	}
	f.forwarder.Advance(owed)
}

// Run forwards until ctx ends, the remote holds its removal, or its copy has diverged.
func (f *Follower) Run(ctx context.Context) {
	if !f.remote.Diverged.IsZero() || !Served(f.dir, &f.remote) {
		return
	}
	ctx, f.stop = context.WithCancel(ctx)
	defer f.stop()
	f.forwarder.resume(SavedProgress(f.dir, &f.remote, f.key))
	_ = f.forwarder.Run(ctx) // report has seen why it ended
	if f.log.Reader != nil {
		f.log.Close()
	}
}

// Standing reports the remote as busy while it catches up, or waits for an outage
// to end. One that is only owed its removal, and is out of reach, may be gone for good.
func (f *Follower) Standing() (busy, failing bool) {
	now, _ := f.forwarder.standing()
	return now.Copied < now.target && (now.err == nil || f.final.Load() == 0), now.Error != ""
}

// Sync waits, through any outage, until the remote holds all that it is owed now.
// If ctx ends first, it returns the last failure.
func (f *Follower) Sync(ctx context.Context) error { return f.forwarder.Wait(ctx) }

// Flush is like Sync, but gives up at the first failure.
func (f *Follower) Flush(ctx context.Context) error { return f.forwarder.wait(ctx, false) }

// Abandon forgets the remote, so that no later daemon sends it its removal.
func (f *Follower) Abandon() error { return Forget(f.dir, f.remote.Name) }

// prepare does the local part of connecting, so that a failure of it is shown
// and tried again like any other.
func (f *Follower) prepare() (_ Access, err error) {
	if err := saveJSON(bookmarkPath(f.dir, f.remote.Name), Bookmark{f.remote.RemoteAdd, f.key}); err != nil {
		return Access{}, err
	}
	if f.log.Reader == nil {
		if f.log.Reader, err = ledger.OpenReader(string(f.dir)); err != nil {
			return Access{}, err
		}
	}
	return LoadAccess(f.dir, f.remote.RemoteAdd)
}

func (f *Follower) report(progress Progress, failure error) {
	name := f.remote.Name
	var err error
	if final := f.final.Load(); final != 0 && progress.Copied >= final && failure == nil {
		err = Forget(f.dir, name)
		f.stop()
	} else {
		err = saveProgress(f.dir, name, progressFile{f.key, f.remote.Added, progress})
	}
	if diverged, ok := errors.AsType[*DivergedError](failure); ok {
		f.logger.Error("a remote has diverged", "remote", name, "reason", diverged.Reason)
		err = errors.Join(err, f.record(&events.RemoteDiverged{Name: name, Head: string(diverged.Head), Reason: diverged.Reason}))
	}
	if err != nil && failure == nil {
		f.logger.Warn("cannot note a remote's progress", "remote", name, "error", err)
	}
}
