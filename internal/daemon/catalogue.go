package daemon

import (
	"context"
	"sync"
	"time"

	"github.com/fwlog/fwlog/internal/view/query"
	"github.com/fwlog/fwlog/projections"
)

// catalogueDelay keeps the work away from the first calls after a start.
const catalogueDelay = time.Second

// catalogueService keeps the cards by which a search passes over most of the log.
type catalogueService struct {
	d *daemon
	// runs counts the log's whole runs of events, as of the last commit.
	runs uint64
	// pen is held while a card is made, and during a prune or an erasure.
	pen sync.Mutex

	due     chan struct{}
	stop    context.CancelFunc
	running sync.WaitGroup
}

func newCatalogueService(d *daemon) *catalogueService {
	ctx, stop := context.WithCancel(context.Background())
	s := &catalogueService{d: d, due: make(chan struct{}, 1), stop: stop}
	s.running.Go(func() { s.run(ctx) })
	return s
}

func (s *catalogueService) committed(state *projections.State) {
	if runs := state.Size / query.CardEvents; runs != s.runs {
		s.runs = runs
		s.wake()
	}
}

func (s *catalogueService) wake() {
	select {
	case s.due <- struct{}{}:
	default:
	}
}

func (s *catalogueService) run(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-time.After(catalogueDelay):
	}
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-s.due:
			if err := query.UpdateCatalogue(ctx, s.d.Home, &s.pen); err != nil && ctx.Err() == nil {
				s.d.Log.Warn("the catalogue is not up to date, so searches will be slower", "error", err)
			}
		}
	}
}

// without runs a prune or an erasure with no card in the home, as cards list the paths
// and hosts that it takes away. They are made again afterwards.
func (s *catalogueService) without(rewrite func() error) error {
	defer s.wake()
	s.pen.Lock()
	defer s.pen.Unlock()
	if err := query.RemoveCatalogue(s.d.Home); err != nil {
		return err
	}
	return rewrite()
}

func (*catalogueService) busy() bool { return false }

func (s *catalogueService) close() {
	s.stop()
	s.running.Wait()
}
