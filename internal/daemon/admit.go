package daemon

import (
	"context"
	"errors"
	"runtime"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/fwlog/fwlog/internal/daemon/wire"
)

const (
	// A request of up to smallRequest bytes never waits for another, and one of up to
	// middlingRequest never waits for one that is larger than that.
	smallRequest    = 1 << 20
	middlingRequest = 4 << 20
	// largeWait leaves a request that gets its turn the time to be judged before its hook gives up.
	largeWait = 3 * time.Second
)

var errCrowded = errors.New("the daemon is busy with other large payloads; try again, or send less at once")

// A doorway bounds the memory that large requests take, as judging one costs several
// times its size. Those that do not fit wait unread, in the order in which they came.
type doorway struct{ middling, large *semaphore.Weighted }

func newDoorway() doorway {
	return doorway{semaphore.NewWeighted(middlingRequest), semaphore.NewWeighted(wire.MaxMessage)}
}

// enter waits until there is room for a request of size bytes.
func (d doorway) enter(size int64) (leave func(), err error) {
	if size <= smallRequest {
		return func() {}, nil
	}
	room := d.large
	if size <= middlingRequest {
		room = d.middling
	}
	ctx, cancel := context.WithTimeout(context.Background(), largeWait)
	defer cancel()
	if room.Acquire(ctx, size) != nil {
		return nil, errCrowded
	}
	return func() {
		if size > wire.MaxMessage/4 {
			runtime.GC() // or the next would come on top of what this one has left
		}
		room.Release(size)
	}, nil
}
