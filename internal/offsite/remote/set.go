package remote

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/offsite"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/ledger"
	"github.com/fwlog/fwlog/projections"
)

// How long a stopping daemon waits for a remote to take the closing seal: one
// that has just worked, and one whose last try failed.
const closeTime, closeTimeFailing = 2 * time.Second, 300 * time.Millisecond

// A Set runs a [Forwarder] for each remote that a home's log names.
type Set struct {
	dir home.Dir
	// record appends an event to the log.
	record func(events.Detail) error
	log    *slog.Logger

	mu      sync.Mutex
	members map[string]*member
}

// A member serves one remote.add event. It stays in its Set once it has ended,
// so that it is not started again.
type member struct {
	*Forwarder
	remote events.RemoteAdd
	added  uint64
	// final is how many events it is owed in all once it is removed, else zero.
	final atomic.Uint64

	stop  context.CancelFunc
	ended chan struct{}
}

// NewSet returns a set with no remotes yet.
func NewSet(dir home.Dir, record func(events.Detail) error, log *slog.Logger) *Set {
	return &Set{dir: dir, record: record, log: log, members: map[string]*member{}}
}

// Update brings the set in line with a state whose events are all durable. It
// does no I/O.
func (s *Set) Update(state *projections.State) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, r := range state.Offsite.Remotes {
		m := s.members[name]
		if m == nil || m.added != r.Added {
			m = s.start(*r, state, m)
			s.members[name] = m
		}
		if r.Removed != 0 {
			m.final.Store(offsite.Owed(r.Removed, state.Size))
		}
		m.Advance(offsite.Owed(r.Removed, state.Size))
	}
}

// start begins to serve r, once the member that it replaces, if any, has ended.
func (s *Set) start(r projections.Remote, state *projections.State, replaces *member) *member {
	ctx, stop := context.WithCancel(context.Background())
	m := &member{remote: r.RemoteAdd, added: r.Added, stop: stop, ended: make(chan struct{})}
	log, key := &lazyLog{dir: s.dir}, state.Key()
	m.Forwarder = NewForwarder(log,
		func() (Access, error) { return s.prepare(r.RemoteAdd, key, log) },
		func(p Progress, err error) { s.report(m, progressFile{key, r.Added, p}, err) })
	m.Advance(offsite.Owed(r.Removed, state.Size))
	go func() {
		defer close(m.ended)
		defer log.close()
		if replaces != nil {
			replaces.stop()
			<-replaces.ended
		}
		if r.Diverged.IsZero() && owed(s.dir, &r) {
			m.resume(savedProgress(s.dir, &r, key))
			_ = m.Run(ctx) // report has seen why it ended
		}
	}()
	return m
}

// prepare does the local part of connecting, so that a failure of it is shown
// and tried again like any other.
func (s *Set) prepare(r events.RemoteAdd, key string, log *lazyLog) (Access, error) {
	if err := saveJSON(bookmarkPath(s.dir, r.Name), Bookmark{r, key}); err != nil {
		return Access{}, err
	}
	if err := log.open(); err != nil {
		return Access{}, err
	}
	return LoadAccess(s.dir, r)
}

func (s *Set) report(m *member, file progressFile, failure error) {
	name := m.remote.Name
	var err error
	if final := m.final.Load(); final != 0 && file.Progress.Copied >= final && failure == nil {
		err = Forget(s.dir, name)
		m.stop()
	} else {
		err = saveProgress(s.dir, name, file)
	}
	if diverged, ok := errors.AsType[*DivergedError](failure); ok {
		s.log.Error("a remote has diverged", "remote", name, "reason", diverged.Reason)
		err = errors.Join(err, s.record(&events.RemoteDiverged{Name: name, Head: string(diverged.Head), Reason: diverged.Reason}))
	}
	if err != nil && failure == nil {
		s.log.Warn("cannot note a remote's progress", "remote", name, "error", err)
	}
}

func (m *member) running() bool {
	select {
	case <-m.ended:
		return false
	default:
		return true
	}
}

// Busy reports whether a remote is catching up, or waits for an outage to end.
// One that is only owed its removal, and is out of reach, may be gone for good.
func (s *Set) Busy() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, m := range s.members {
		now, _ := m.standing()
		if m.running() && now.Copied < now.target && (now.err == nil || m.final.Load() == 0) {
			return true
		}
	}
	return false
}

// Sync waits until the named remote holds all that is durable now, or ctx ends.
// It returns nil at once for a remote that is no longer served: see its [Status].
func (s *Set) Sync(ctx context.Context, name string) error {
	m, err := s.member(name)
	if err != nil {
		return err
	}
	return m.whileRunning(ctx, m.Wait)
}

// Abandon stops serving a removed remote without sending it its removal.
func (s *Set) Abandon(ctx context.Context, name string) error {
	m, err := s.member(name)
	if err != nil {
		return err
	}
	if m.final.Load() == 0 {
		return fmt.Errorf("the remote %s has not been removed", name)
	}
	m.stop()
	select {
	case <-m.ended:
		return Forget(s.dir, name)
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *Set) member(name string) (*member, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if m := s.members[name]; m != nil {
		return m, nil
	}
	return nil, fmt.Errorf("the log names no remote %q", name)
}

// whileRunning calls wait, and cuts it short if m ends.
func (m *member) whileRunning(ctx context.Context, wait func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-m.ended:
			cancel()
		case <-ctx.Done():
		}
	}()
	if err := wait(ctx); m.running() || isDiverged(err) {
		return err
	}
	return nil
}

// Close gives each remote one brief try at what it is still owed, and stops.
func (s *Set) Close() {
	s.mu.Lock()
	var closing sync.WaitGroup
	for name, m := range s.members {
		closing.Go(func() {
			limit := closeTime
			if now, _ := m.standing(); now.Error != "" {
				limit = closeTimeFailing
			}
			ctx, cancel := context.WithTimeout(context.Background(), limit)
			defer cancel()
			if err := m.whileRunning(ctx, m.Try); err != nil {
				s.log.Warn("a remote gets the rest at the next start", "remote", name, "error", err)
			}
			m.stop()
			select {
			case <-m.ended:
			case <-ctx.Done():
			}
		})
	}
	s.mu.Unlock()
	closing.Wait()
}

// A lazyLog is a home's log, opened off the path of the hook that added a remote.
type lazyLog struct {
	*ledger.Reader
	dir home.Dir
}

func (l *lazyLog) open() (err error) {
	if l.Reader == nil {
		l.Reader, err = ledger.OpenReader(string(l.dir))
	}
	return err
}

func (l *lazyLog) close() {
	if l.Reader != nil {
		l.Close()
	}
}
