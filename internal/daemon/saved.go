package daemon

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/internal/log/saved"
	"github.com/fwlog/fwlog/projections"
)

// sweepEvery is how long an expired copy may outlast its days while agents work.
const sweepEvery = time.Hour

// savedService keeps the saved files within the policy's days and size.
type savedService struct {
	d     *daemon
	store *saved.Store
	// swept and policy are the time and the policy event of the last sweep.
	swept  time.Time
	policy uint64
	// room is how much more the store could take after it.
	room     atomic.Int64
	sweeping atomic.Bool
	tasks    sync.WaitGroup
}

func newSavedService(d *daemon) *savedService {
	return &savedService{d: d, store: saved.Open(d.Home, d.digestKey)}
}

func (s *savedService) committed(state *projections.State) {
	now := s.d.Now()
	due := now.Sub(s.swept).Abs() > sweepEvery || state.Policy.Seq != s.policy || s.store.Grown() > s.room.Load()
	if !due || s.sweeping.Swap(true) {
		return
	}
	s.swept, s.policy = now, state.Policy.Seq
	text := state.Policy.Text
	s.tasks.Go(func() {
		defer s.sweeping.Store(false)
		if err := s.sweep(text, now); err != nil {
			s.d.Log.Error("saved files are kept past the policy's limits", "error", err)
		}
	})
}

func (s *savedService) sweep(policyText string, now time.Time) error {
	p, err := policy.Parse(policyText)
	if err != nil {
		return err
	}
	saving := p.Saving()
	left, err := s.store.Sweep(saving.Oldest(now), saving.MaxSize)
	s.room.Store(saving.MaxSize - left)
	return err
}

func (s *savedService) busy() bool { return s.sweeping.Load() }

func (s *savedService) close() { s.tasks.Wait() }
