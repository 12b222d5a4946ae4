package daemon

import (
	"context"

	"github.com/fwlog/fwlog/internal/daemon/client"
	"github.com/fwlog/fwlog/internal/offsite/witness"
	"github.com/fwlog/fwlog/projections"
)

// witnessService gets heads cosigned by the witnesses that the log names.
type witnessService struct{ set *witness.Set }

func newWitnessService(d *daemon) witnessService {
	set := witness.NewSet(d.Home)
	handle(d, witness.SyncMethod, func(ctx context.Context, _ request, url string) (client.None, error) {
		return client.None{}, set.Sync(ctx, url)
	})
	handle(d, witness.AbandonMethod, func(ctx context.Context, _ request, url string) (client.None, error) {
		return client.None{}, set.Abandon(ctx, url)
	})
	return witnessService{set}
}

func (s witnessService) committed(state *projections.State) { s.set.Update(state) }
func (s witnessService) busy() bool                         { return s.set.Busy() }
func (s witnessService) close()                             { s.set.Close() }
