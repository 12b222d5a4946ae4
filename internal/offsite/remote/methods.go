package remote

import "github.com/fwlog/fwlog/internal/daemon/client"

const (
	// SyncMethod has the daemon call [Set.Sync]. Its reply says why that failed,
	// and is empty if it did not.
	SyncMethod client.Method[SyncRequest, string] = "remote.sync"
	// AbandonMethod has the daemon call [Set.Abandon] with a name.
	AbandonMethod client.Method[string, client.None] = "remote.abandon"
)

// A SyncRequest names a remote, and how long to wait for it.
type SyncRequest struct {
	Name       string `json:"name"`
	WaitMillis int64  `json:"wait_ms"`
}
