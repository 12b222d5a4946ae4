package daemon

import (
	"context"

	"github.com/fwlog/fwlog/internal/sys/home"
)

// claimPath does not wait on macOS for the daemon of a home that was at this path
// before. The last head that it leaves is found at a later tick.
func claimPath(context.Context, home.Dir) (release func()) { return func() {} }
