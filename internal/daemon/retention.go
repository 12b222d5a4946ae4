package daemon

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/internal/log/retention"
	"github.com/fwlog/fwlog/ledger"
	"github.com/fwlog/fwlog/projections"
)

const (
	// expireEvery is how often the log is held against the policy's limits.
	expireEvery = time.Hour
	// Calls wait while a log is pruned, so that is put off until none has come for
	// expireQuiet, but by no more than expireEvery.
	expireQuiet = 3 * time.Second
)

// retentionService prunes the log as the policy asks.
type retentionService struct {
	d *daemon
	// looked and policy are the time and the policy event of the last look.
	looked time.Time
	policy uint64
	// size is the log's, by which a look tells whether calls have come.
	size    atomic.Uint64
	looking atomic.Bool
	tasks   sync.WaitGroup
	stopped context.Context //nolint:containedctx // the service's own life
	stop    context.CancelFunc
}

func newRetentionService(d *daemon) *retentionService {
	s := &retentionService{d: d}
	s.stopped, s.stop = context.WithCancel(context.Background())
	return s
}

func (s *retentionService) committed(state *projections.State) {
	s.size.Store(state.Size)
	now := s.d.Now()
	due := now.Sub(s.looked).Abs() > expireEvery || state.Policy.Seq != s.policy
	if !due || s.looking.Swap(true) {
		return
	}
	s.looked, s.policy = now, state.Policy.Seq
	text := state.Policy.Text
	s.tasks.Go(func() {
		defer s.looking.Store(false)
		if p, err := policy.Parse(text); err != nil || !p.Retention().Prunes() {
			return
		}
		if err := s.expire(s.stopped); err != nil && !errors.Is(err, retention.ErrNothing) && s.stopped.Err() == nil {
			s.d.Log.Error("the log is kept past the policy's limits", "error", err)
		}
	})
}

// awaitQuiet returns once no call has come for a moment.
func (s *retentionService) awaitQuiet(ctx context.Context) error {
	for seen, waited := uint64(0), time.Duration(0); seen != s.size.Load() && waited < expireEvery; waited += expireQuiet {
		seen = s.size.Load()
		select {
		case <-time.After(expireQuiet):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (s *retentionService) expire(ctx context.Context) error {
	h, err := retention.Open(ctx, s.d.Home)
	if err != nil {
		return err
	}
	p, err := policy.Parse(h.State.Policy.Text)
	if err != nil {
		return err
	}
	plan, draft, err := h.Expire(ctx, p.Retention(), s.d.Now())
	if err != nil {
		return err
	}
	if h, err = retention.Open(ctx, s.d.Home); err != nil {
		return err
	}
	if err := h.Confirm(plan.Cut().Before, s.d.Now()); err != nil {
		return err
	}
	if err := s.awaitQuiet(ctx); err != nil {
		return err
	}
	return s.d.catalogue.without(func() error { return s.d.log.Prune(ctx, plan, draft) })
}

func (s *retentionService) busy() bool { return s.looking.Load() }

func (s *retentionService) close() {
	s.stop()
	s.tasks.Wait()
}

// rewrite carries out a prune or an erasure that the command line has submitted.
func (d *daemon) rewrite(ctx context.Context, drafts []events.Draft) (seq uint64, err error) {
	draft := drafts[0]
	if len(drafts) > 1 {
		return 0, errors.New("a prune or an erasure is a commit of its own")
	}
	if draft.Leaf.Type == events.TypeErase {
		removeFiles := func(log *ledger.Reader) error {
			return retention.RemoveFiles(d.Home, d.digestKey, log, draft.Leaf.Erases)
		}
		err = d.catalogue.without(func() error { return d.log.Erase(ctx, draft, removeFiles) })
	} else {
		err = d.prune(ctx, draft)
	}
	ev, _ := d.log.Find(draft.Leaf.ID)
	return ev.Seq, err
}

// prune works out the cut again, so that a client cannot choose the state there.
func (d *daemon) prune(ctx context.Context, draft events.Draft) error {
	h, err := retention.Open(ctx, d.Home)
	if err != nil {
		return err
	}
	if err := h.Confirm(draft.Leaf.Cut.Before, d.Now()); err != nil {
		return err
	}
	plan, err := retention.Plan(ctx, h.Log, draft.Leaf.Cut.Before)
	if err != nil {
		return err
	}
	return d.catalogue.without(func() error { return d.log.Prune(ctx, plan, draft) })
}

func rewrites(draft events.Draft) bool {
	return draft.Leaf.Type == events.TypePrune || draft.Leaf.Type == events.TypeErase
}
