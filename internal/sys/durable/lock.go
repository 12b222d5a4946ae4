package durable

import (
	"os"
	"syscall"
)

// Unlock ends a file's flock, and closes it. It does not leave that to the close,
// because a child between fork and exec still shares the lock.
func Unlock(file *os.File) error {
	_ = syscall.Flock(int(file.Fd()), syscall.LOCK_UN) // the close is the fallback
	return file.Close()
}
