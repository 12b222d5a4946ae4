package saved

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/crypto/chacha20poly1305"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/sys/durable"
	"github.com/fwlog/fwlog/internal/sys/home"
)

const block = 4096

// OnDisk returns the room that content of a size takes up.
func OnDisk(size int64) int64 { return blocks(size + chacha20poly1305.Overhead) }

func blocks(size int64) int64 { return (size + block - 1) / block * block }

// Size returns the room that a home's saved content takes up.
func Size(dir home.Dir) (size int64, err error) {
	files, err := stored(folder(dir))
	for _, file := range files {
		size += blocks(file.Size())
	}
	return size, err
}

func stored(dir string) (files []fs.FileInfo, err error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil { // or else it has just been swept
			files = append(files, info)
		}
	}
	return files, err
}

// Sweep deletes what was last saved before oldest, and then the oldest of the rest
// until no more than limit bytes are left. It returns how many are.
func (s *Store) Sweep(oldest time.Time, limit int64) (left int64, err error) {
	s.grown.Store(0)
	files, err := stored(s.dir)
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	var total int64
	for _, file := range files {
		if total += blocks(file.Size()); total <= limit && !file.ModTime().Before(oldest) {
			left = total
			continue
		}
		// A call may have saved it again meanwhile.
		path := filepath.Join(s.dir, file.Name())
		if now, gone := os.Lstat(path); gone == nil && now.ModTime().Equal(file.ModTime()) {
			err = errors.Join(err, os.Remove(path))
		}
	}
	return left, err
}

// Grown returns how many bytes s has added since its last sweep.
func (s *Store) Grown() int64 { return s.grown.Load() }

// Remove deletes a list and the content that it names, which other lists may name too.
func (s *Store) Remove(list events.Digest) error {
	files, err := s.List(list)
	if errors.Is(err, ErrGone) {
		return nil
	} else if err != nil && !errors.Is(err, ErrDamaged) {
		return err
	}
	// The list goes last, so that another try finds what a crash has left.
	for _, file := range append(files, File{Copy: list}) {
		if err := os.Remove(s.path(file.Copy)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return durable.SyncDir(s.dir)
}
