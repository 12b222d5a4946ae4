package witness

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/fwlog/fwlog/internal/daemon/client"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/projections"
)

const (
	// SyncMethod has the daemon call [Set.Sync] with an address. How that went is
	// in the witness's [Status].
	SyncMethod client.Method[string, client.None] = "witness.sync"
	// AbandonMethod has the daemon call [Set.Abandon] with an address.
	AbandonMethod client.Method[string, client.None] = "witness.abandon"
)

// How long a stopping daemon waits for a witness to cosign the closing seal: one
// that has just worked, and one whose last try failed.
const closeTime, closeTimeFailing = 2 * time.Second, 300 * time.Millisecond

// A Set serves, in the background, each witness that a home's log names.
type Set struct {
	dir      home.Dir
	mu       sync.Mutex
	couriers map[string]*courier // by address
	running  sync.WaitGroup
}

// NewSet returns a set with no witnesses yet.
func NewSet(dir home.Dir) *Set { return &Set{dir: dir, couriers: map[string]*courier{}} }

// Update brings the set in line with a state whose events are all durable. It
// does no I/O.
func (s *Set) Update(state *projections.State) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for url, w := range state.Offsite.Witnesses {
		if s.couriers[url] == nil {
			s.couriers[url] = s.start(state.Authority.Origin)
		}
		s.couriers[url].advance(*w, state.Size)
	}
}

func (s *Set) start(origin string) *courier {
	ctx, stop := context.WithCancel(context.Background())
	c := &courier{dir: s.dir, origin: origin, stop: stop, wake: make(chan struct{}, 1), turn: make(chan struct{}, 1)}
	s.running.Go(func() { c.run(ctx) })
	return c
}

// Busy reports whether a witness that answers is owed a head.
func (s *Set) Busy() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.couriers {
		if behind, failing := c.standing(); behind && !failing {
			return true
		}
	}
	return false
}

// Sync asks a witness to cosign now, and returns once its answer is recorded.
func (s *Set) Sync(ctx context.Context, url string) error {
	c, err := s.courier(url)
	if err != nil {
		return err
	}
	if err := c.try(ctx); err != nil {
		if _, recorded := c.standing(); !recorded {
			return err
		}
	}
	return nil
}

// Abandon stops serving a removed witness without showing it its removal.
func (s *Set) Abandon(ctx context.Context, url string) error {
	c, err := s.courier(url)
	if err != nil {
		return err
	}
	return c.abandon(ctx)
}

func (s *Set) courier(url string) (*courier, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.couriers[url]; c != nil {
		return c, nil
	}
	return nil, fmt.Errorf("the log names no witness %q", url)
}

// Close gives each witness one brief try at what it is still owed, and stops.
func (s *Set) Close() {
	s.mu.Lock()
	for _, c := range s.couriers {
		c.stop()
		behind, failing := c.standing()
		if !behind {
			continue
		}
		limit := closeTime
		if failing {
			limit = closeTimeFailing
		}
		s.running.Go(func() {
			ctx, cancel := context.WithTimeout(context.Background(), limit)
			defer cancel()
			_ = c.try(ctx) // its record says why, and the next daemon tries again
		})
	}
	s.mu.Unlock()
	s.running.Wait()
}
