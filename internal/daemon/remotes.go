package daemon

import (
	"context"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/daemon/client"
	"github.com/fwlog/fwlog/internal/log/book"
	"github.com/fwlog/fwlog/internal/offsite/remote"
	"github.com/fwlog/fwlog/projections"
)

// remoteService forwards commits to the remotes that the log names.
type remoteService struct{ set *remote.Set }

func newRemoteService(d *daemon) remoteService {
	set := remote.NewSet(d.Home, func(detail events.Detail) error {
		return d.log.Do(func(page *book.Page) error {
			_, err := page.Add(events.Leaf{}, detail)
			return err
		})
	}, d.Log)

	handle(d, remote.SyncMethod, func(ctx context.Context, _ request, sync remote.SyncRequest) (string, error) {
		ctx, cancel := context.WithTimeout(ctx, time.Duration(sync.WaitMillis)*time.Millisecond)
		defer cancel()
		if failure := set.Sync(ctx, sync.Name); failure != nil {
			return failure.Error(), nil
		}
		return "", nil
	})
	handle(d, remote.AbandonMethod, func(ctx context.Context, _ request, name string) (client.None, error) {
		return client.None{}, set.Abandon(ctx, name)
	})
	return remoteService{set}
}

func (s remoteService) committed(state *projections.State) { s.set.Update(state) }
func (s remoteService) busy() bool                         { return s.set.Busy() }
func (s remoteService) close()                             { s.set.Close() }
