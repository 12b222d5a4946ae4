// Package regular opens files whose paths an agent chose.
package regular

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"syscall"

	"github.com/fwlog/fwlog/internal/sys/textfile"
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
		err = errIrregular
	}
	if err != nil {
		f.Close()
		return nil, nil, err
	}
	return f, info, nil
}

var errIrregular = errors.New("not a regular file")

// Absent reports whether err says that there is nothing to read at a path, for
// the agent's programs no more than for fwlog. After any other error, such as a
// lack of descriptors, what is there is simply not known.
func Absent(err error) bool {
	return slices.ContainsFunc([]error{
		errIrregular, fs.ErrNotExist, fs.ErrPermission,
		syscall.ENOTDIR, syscall.ELOOP, syscall.ENAMETOOLONG, syscall.EINVAL, syscall.ENXIO, syscall.EOPNOTSUPP,
	}, func(absence error) bool { return errors.Is(err, absence) })
}

// ReadText returns the text of a regular file, which may be limit bytes long. A
// file that is [Absent] is empty.
func ReadText(path string, limit int) (string, error) {
	f, _, err := Open(path)
	if Absent(err) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	defer f.Close()
	text, err := textfile.Read(f, limit)
	if errors.Is(err, textfile.ErrTooLong) {
		err = fmt.Errorf("%s: %w", path, err)
	}
	return text, err
}
