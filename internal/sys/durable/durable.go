// Package durable changes files so that a crash leaves the old state or the
// new one, and a return means that the new one is on disk.
package durable

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"golang.org/x/sys/unix"
)

// WriteFile replaces the file at path, or creates it, with mode perm. A kill can
// leave a temporary file beside it, for [Sweep] to find.
func WriteFile(path string, data []byte, perm fs.FileMode) error {
	temp, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*.tmp")
	if err != nil {
		return err
	}
	defer temp.Close()                           // only after the rename, as that ends the lock
	_ = unix.Flock(int(temp.Fd()), unix.LOCK_EX) // where there are no locks, Sweep gets none either
	_, err = temp.Write(data)
	if err == nil {
		err = temp.Chmod(perm)
	}
	if err = errors.Join(err, temp.Sync()); err == nil {
		err = Rename(temp.Name(), path)
	}
	if err != nil {
		os.Remove(temp.Name())
	}
	return err
}

var tempName = regexp.MustCompile(`^\..+\.\d+\.tmp$`)

// Sweep removes from folders what a [WriteFile] left when it was killed. One that
// is still at work holds a lock on its file from before the first byte.
func Sweep(folders ...string) {
	for _, folder := range folders {
		entries, _ := os.ReadDir(folder) // what stays is only litter
		for _, entry := range entries {
			if entry.Type().IsRegular() && tempName.MatchString(entry.Name()) {
				removeIfAbandoned(filepath.Join(folder, entry.Name()))
			}
		}
	}
}

func removeIfAbandoned(path string) {
	file, err := os.Open(path)
	if err != nil {
		return
	}
	defer file.Close()
	info, err := file.Stat()
	if err == nil && (info.Size() > 0 || time.Since(info.ModTime()) > time.Minute) && unix.Flock(int(file.Fd()), unix.LOCK_SH|unix.LOCK_NB) == nil {
		os.Remove(path)
	}
}

// Rename moves a file or folder within one file system.
func Rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	if err := SyncDir(filepath.Dir(to)); err != nil || filepath.Dir(from) == filepath.Dir(to) {
		return err
	}
	return SyncDir(filepath.Dir(from))
}

// MkdirAll creates the folder at path and its missing parents, with mode perm.
func MkdirAll(path string, perm fs.FileMode) error {
	if isDir(path) {
		return nil
	}
	parent := filepath.Dir(filepath.Clean(path))
	if _, err := os.Stat(parent); errors.Is(err, fs.ErrNotExist) && parent != path {
		if err := MkdirAll(parent, perm); err != nil {
			return err
		}
	}
	if err := os.Mkdir(path, perm); err != nil && !isDir(path) {
		return err
	}
	return SyncDir(parent)
}

// SyncDir puts the names in a folder on disk.
func SyncDir(path string) error { return SyncFile(path) }

// SyncFile puts on disk what any process has written to the file at path.
func SyncFile(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
