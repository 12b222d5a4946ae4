package main

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/fwlog/fwlog/internal/sys/home"
)

// evict drops the contents of a home's files from the page cache, as a power cut would.
// Their names and the programs stay.
func evict(log home.Dir) error {
	unix.Sync()
	return filepath.WalkDir(string(log), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		return errors.Join(unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED), file.Close())
	})
}
