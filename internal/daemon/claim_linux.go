package daemon

import (
	"context"
	"hash/crc32"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fwlog/fwlog/internal/sys/home"
)

// claimPath waits for the daemon of a home that was at this path before. When a
// home is swapped for an older copy, its lock goes with it, and that daemon needs
// until its next tick to notice and to leave its last head.
//
// The claim is a lock on one byte of the folder around the home, picked by the
// home's name. Where it cannot be had, the head is found at a later tick.
func claimPath(ctx context.Context, dir home.Dir) (release func()) {
	const patience = 3 * time.Second
	parent, err := os.Open(filepath.Dir(string(dir)))
	if err != nil {
		return func() {}
	}
	claim := unix.Flock_t{Start: int64(crc32.ChecksumIEEE([]byte(filepath.Base(string(dir))))), Len: 1}
	for end := time.Now().Add(patience); time.Now().Before(end) && ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
		// A folder takes only shared locks, but can be asked who holds one.
		holder := claim
		holder.Type = unix.F_WRLCK
		if unix.FcntlFlock(parent.Fd(), unix.F_OFD_GETLK, &holder) != nil || holder.Type == unix.F_UNLCK {
			break
		}
	}
	claim.Type = unix.F_RDLCK
	_ = unix.FcntlFlock(parent.Fd(), unix.F_OFD_SETLK, &claim)
	return func() { parent.Close() }
}
