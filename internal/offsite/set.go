// Package offsite keeps a log's followers up to date, and says how far each has
// got. A follower is a remote, which holds a copy of the log, or a witness, which
// cosigns its heads.
//
// The daemon runs a [Set], and commands reach that through its socket. [List]
// reads what the Set has left in the home, and so needs no daemon.
package offsite

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/offsite/remote"
	"github.com/fwlog/fwlog/internal/offsite/witness"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/projections"
)

// How long a stopping daemon waits for a follower to take the closing seal: one
// that has just worked, and one whose last try failed.
const closeTime, closeTimeFailing = 2 * time.Second, 300 * time.Millisecond

// A follower serves one remote or witness, from the event that added it.
type follower interface {
	// Advance says how many events it is owed, and the seq of its removal, which
	// is 0 while it is in force. It does not block.
	Advance(owed, removed uint64)
	// Run keeps it up to date until ctx ends, or nothing more can be sent.
	Run(ctx context.Context)
	// Standing reports whether it has work that is worth keeping the daemon for,
	// and whether its last try failed.
	Standing() (busy, failing bool)
	// Sync brings it up to date now, and Flush makes one last try at that. Both
	// need Run to be running.
	Sync(ctx context.Context) error
	Flush(ctx context.Context) error
	// Abandon notes that it is no longer owed its removal. Run must have returned.
	Abandon() error
}

// A Set serves, in the background, each remote and witness that a home's log names.
type Set struct {
	dir    home.Dir
	record func(events.Detail) error
	log    *slog.Logger

	mu      sync.Mutex
	members map[ID]*member
}

// A member is a follower and its goroutine. It stays in its Set once it has
// ended, so that only being added again restarts it.
type member struct {
	follower
	// added and removed are the seqs of those events. The Set's mutex guards removed.
	added, removed uint64

	stop context.CancelFunc
	// running is done once Run has returned.
	running context.Context
}

// NewSet returns a set with no followers yet. record appends an event to the log.
func NewSet(dir home.Dir, record func(events.Detail) error, log *slog.Logger) *Set {
	return &Set{dir: dir, record: record, log: log, members: map[ID]*member{}}
}

// Update brings the set in line with a state whose events are all durable. It
// does no I/O.
func (s *Set) Update(state *projections.State) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, r := range state.Offsite.Remotes {
		s.advance(ID{Remote, name}, r.Added, r.Removed, state.Size, func() follower {
			return remote.NewFollower(s.dir, state.Key(), *r, s.record, s.log)
		})
	}
	for url, w := range state.Offsite.Witnesses {
		s.advance(ID{Witness, url}, w.Added, w.Removed, state.Size, func() follower {
			return witness.NewFollower(s.dir, state.Authority.Origin, w.WitnessAdd)
		})
	}
}

// advance tells a member of the log's size, and creates it if it was just added.
func (s *Set) advance(id ID, added, removed, size uint64, create func() follower) {
	old := s.members[id]
	m := old
	if old == nil || old.added != added {
		m = &member{follower: create(), added: added}
		s.members[id] = m
	}
	m.removed = removed
	m.Advance(owed(removed, size), removed)
	if m != old {
		m.start(old)
	}
}

// start runs m once the member that it replaces, if any, has ended, since the two
// write the same files.
func (m *member) start(replaces *member) {
	ctx, stop := context.WithCancel(context.Background())
	running, ended := context.WithCancel(context.Background())
	m.stop, m.running = stop, running
	go func() {
		defer ended()
		if replaces != nil {
			replaces.stop()
			<-replaces.running.Done()
		}
		m.Run(ctx)
	}()
}

// end stops m, and waits until it has ended or ctx has.
func (m *member) end(ctx context.Context) error {
	m.stop()
	select {
	case <-m.running.Done():
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// whileRunning calls wait, and cuts it short if m ends. A member that has ended
// is owed nothing, so only a divergence is then an error.
func (m *member) whileRunning(ctx context.Context, wait func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(m.running, cancel)()
	err := wait(ctx)
	if _, diverged := errors.AsType[*remote.DivergedError](err); diverged || m.running.Err() == nil {
		return err
	}
	return nil
}

// Busy reports whether a follower has work that the daemon should stay for.
func (s *Set) Busy() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, m := range s.members {
		if busy, _ := m.Standing(); busy && m.running.Err() == nil {
			return true
		}
	}
	return false
}

// Sync brings a follower up to date with all that is durable now: see
// [remote.Follower.Sync] and [witness.Follower.Sync]. It returns nil at once for
// one that is no longer served, whose [Status] says why.
func (s *Set) Sync(ctx context.Context, id ID) error {
	m, _, err := s.find(id)
	if err != nil {
		return err
	}
	return m.whileRunning(ctx, m.Sync)
}

// Abandon stops serving a removed follower without showing it its removal.
func (s *Set) Abandon(ctx context.Context, id ID) error {
	m, removed, err := s.find(id)
	if err != nil {
		return err
	}
	if !removed {
		return fmt.Errorf("the %s %s has not been removed", id.Kind, id.Name)
	}
	if err := m.end(ctx); err != nil {
		return err
	}
	return m.Abandon()
}

func (s *Set) find(id ID) (m *member, removed bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if m = s.members[id]; m == nil {
		return nil, false, fmt.Errorf("the log names no %s %q", id.Kind, id.Name)
	}
	return m, m.removed != 0, nil
}

// Close gives each follower one brief try at what it is still owed, and stops.
func (s *Set) Close() {
	s.mu.Lock()
	var closing sync.WaitGroup
	for id, m := range s.members {
		closing.Go(func() {
			limit := closeTime
			if _, failing := m.Standing(); failing {
				limit = closeTimeFailing
			}
			ctx, cancel := context.WithTimeout(context.Background(), limit)
			defer cancel()
			if err := m.whileRunning(ctx, m.Flush); err != nil {
				s.log.Warn(fmt.Sprintf("a %s gets the rest at the next start", id.Kind), string(id.Kind), id.Name, "error", err)
			}
			_ = m.end(ctx) // one that hangs must not keep the daemon from exiting
		})
	}
	s.mu.Unlock()
	closing.Wait()
}
