package durable

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"

	"golang.org/x/sys/unix"
)

// spareInodes is more files than a seal, or a start of the store, makes at once.
const spareInodes = 16

// ErrNoInodes is a full disk that may have many bytes free. It wraps ENOSPC.
var ErrNoInodes = fmt.Errorf("%w: it has no free inodes, as 'df -i' shows", unix.ENOSPC)

// Room returns how many bytes this user can still write in folder. Without the
// inodes for a few new files that is none, and the error is [ErrNoInodes].
func Room(folder string) (uint64, error) {
	var disk unix.Statfs_t
	if err := unix.Statfs(folder, &disk); err != nil {
		return 0, &fs.PathError{Op: "statfs", Path: folder, Err: err}
	}
	// Some file systems do not count their inodes, and report none free.
	if disk.Files > spareInodes && disk.Ffree < spareInodes && (disk.Ffree > 0 || !hasInode(folder)) {
		return 0, &fs.PathError{Op: "write to", Path: folder, Err: ErrNoInodes}
	}
	switch {
	case disk.Blocks == 0: // and some have no size to report
		return math.MaxUint64, nil
	case os.Geteuid() == 0:
		return disk.Bfree * uint64(disk.Bsize), nil
	}
	return disk.Bavail * uint64(disk.Bsize), nil
}

func hasInode(folder string) bool {
	probe, err := os.CreateTemp(folder, ".probe.*.tmp")
	if err == nil {
		probe.Close()
		os.Remove(probe.Name())
	}
	return !errors.Is(err, unix.ENOSPC)
}
