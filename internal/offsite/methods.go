package offsite

import (
	"context"
	"time"

	"github.com/fwlog/fwlog/internal/daemon/client"
	"github.com/fwlog/fwlog/internal/offsite/remote"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/projections"
)

// The socket methods that call [Set.Sync] and [Set.Abandon]. An argument that is
// a string is the follower's name.
const (
	// RemoteSyncMethod replies with why the sync failed, or with "" if it did not.
	RemoteSyncMethod    client.Method[SyncRequest, string] = "remote.sync"
	RemoteAbandonMethod client.Method[string, client.None] = "remote.abandon"
	// WitnessSyncMethod leaves the outcome in the witness's [Status].
	WitnessSyncMethod    client.Method[string, client.None] = "witness.sync"
	WitnessAbandonMethod client.Method[string, client.None] = "witness.abandon"
)

// A SyncRequest names a remote, and how long to wait for it.
type SyncRequest struct {
	Name       string `json:"name"`
	WaitMillis int64  `json:"wait_ms"`
}

// SyncRemote has the daemon bring a remote up to date, and waits for as long as
// the remote takes something within each timeout. It returns why the remote is
// not up to date, if it is not.
func SyncRemote(ctx context.Context, dir home.Dir, name string, timeout time.Duration) (failure string, err error) {
	const daemonStart = 30 * time.Second
	for {
		before := remote.Copied(dir, name)
		call, cancel := context.WithTimeout(ctx, timeout+daemonStart)
		failure, err = RemoteSyncMethod.Call(call, dir, SyncRequest{Name: name, WaitMillis: timeout.Milliseconds()})
		cancel()
		if err != nil || failure == "" || remote.Copied(dir, name) <= before {
			return failure, err
		}
	}
}

// SendRemoval has the daemon send a removed remote the log up to its removal, and
// returns why that failed, if it did. The daemon then keeps trying, unless the
// remote is abandoned: with force, or because its copy has diverged.
func SendRemoval(ctx context.Context, dir home.Dir, r *projections.Remote, timeout time.Duration, force bool) (failure string, abandoned bool, err error) {
	if !r.Diverged.IsZero() {
		failure = "its copy has diverged"
	} else if failure, err = SyncRemote(ctx, dir, r.Name, timeout); err != nil || failure == "" || !force {
		return failure, false, err
	}
	_, err = RemoteAbandonMethod.Call(ctx, dir, r.Name)
	return failure, err == nil, err
}

// SyncWitness has the daemon ask a witness to cosign now. How that went is then
// in the witness's [Status].
func SyncWitness(ctx context.Context, dir home.Dir, url string) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	_, err := WitnessSyncMethod.Call(ctx, dir, url)
	return err
}
