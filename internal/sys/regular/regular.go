// Package regular opens files whose paths an agent chose.
package regular

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
)

// Open opens a regular file for reading. It does not wait on a pipe or a device
// that is put in the file's place, but refuses it.
func Open(path string) (*os.File, fs.FileInfo, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := f.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = errors.New("not a regular file")
	}
	if err != nil {
		f.Close()
		return nil, nil, err
	}
	return f, info, nil
}
