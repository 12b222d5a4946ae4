package daemon

import (
	"context"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/daemon/client"
	"github.com/fwlog/fwlog/internal/log/book"
	"github.com/fwlog/fwlog/internal/offsite"
	"github.com/fwlog/fwlog/projections"
)

// offsiteService keeps the remotes and witnesses that the log names up to date.
type offsiteService struct{ set *offsite.Set }

func newOffsiteService(d *daemon) offsiteService {
	set := offsite.NewSet(d.Home, func(detail events.Detail) error {
		return d.log.Do(func(page *book.Page) error {
			_, err := page.Add(events.Leaf{}, detail)
			return err
		})
	}, d.Log)

	handle(d, offsite.RemoteSyncMethod, func(ctx context.Context, _ request, sync offsite.SyncRequest) (string, error) {
		ctx, cancel := context.WithTimeout(ctx, time.Duration(sync.WaitMillis)*time.Millisecond)
		defer cancel()
		if failure := set.Sync(ctx, offsite.ID{Kind: offsite.Remote, Name: sync.Name}); failure != nil {
			return failure.Error(), nil
		}
		return "", nil
	})
	handleByName := func(method client.Method[string, client.None], kind offsite.Kind, do func(context.Context, offsite.ID) error) {
		handle(d, method, func(ctx context.Context, _ request, name string) (client.None, error) {
			return client.None{}, do(ctx, offsite.ID{Kind: kind, Name: name})
		})
	}
	handleByName(offsite.RemoteAbandonMethod, offsite.Remote, set.Abandon)
	handleByName(offsite.WitnessSyncMethod, offsite.Witness, set.Sync)
	handleByName(offsite.WitnessAbandonMethod, offsite.Witness, set.Abandon)
	return offsiteService{set}
}

func (s offsiteService) committed(state *projections.State) { s.set.Update(state) }
func (s offsiteService) busy() bool                         { return s.set.Busy() }
func (s offsiteService) close()                             { s.set.Close() }
