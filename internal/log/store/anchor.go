package store

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/fwlog/fwlog/internal/sys/durable"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/internal/sys/textfile"
	"github.com/fwlog/fwlog/ledger"
	"github.com/fwlog/fwlog/verify"
)

// Anchor appends the log's head to the file at path, unless that is its last already.
// It refuses a log that contradicts the file.
func Anchor(log *ledger.Reader, path string) (appended bool, err error) {
	var old []byte
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		old, _ = os.ReadFile(path) // a drop box may be written and not read
	}
	saved, err := verify.ReadAnchors(bytes.NewReader(old), path)
	if err != nil {
		return false, fmt.Errorf("%w; mend it, or name another file", err)
	}
	head := log.Head()
	if len(saved) > 0 {
		// The others were held against the log when the last was saved.
		last := saved[len(saved)-1]
		if last.Head.Origin != head.Origin {
			return false, fmt.Errorf("%s is of the log %s, and this is %s; each log needs a file of its own", last.Source, last.Head.Origin, head.Origin)
		}
		root, err := log.RootAt(min(last.Head.Size, head.Size))
		if err != nil {
			return false, ReadError(err)
		}
		if root != last.Head.Root {
			return false, fmt.Errorf("the log was rolled back or rewritten: it does not extend %s; see '%s'", last.Source, term.Command("fwlog", "verify", "--anchor", path))
		}
		if last.Head.Size == head.Size {
			return false, nil
		}
	}
	entry, err := continuation(old, head.Note)
	if err == nil {
		err = appendFile(path, entry)
	}
	if err != nil {
		return false, fmt.Errorf("cannot append the head: %w", err)
	}
	return true, nil
}

// continuation returns what adds text to a file that holds old, in the encoding
// that an editor may have left it in. An empty line parts the two.
func continuation(old, text []byte) ([]byte, error) {
	if bytes.HasPrefix(old, []byte("\x1f\x8b")) {
		return nil, errors.New("the file is compressed; unpack it first")
	}
	if len(old) > 0 {
		text = slices.Concat([]byte("\n"), text)
	}
	return textfile.EncodingOf(old).More(text), nil
}

// appendFile adds all of data to a file, or none: half a head would spoil it.
func appendFile(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	info, err := file.Stat()
	if err == nil && info.Mode().IsRegular() {
		err = appendWhole(file, info.Size(), data)
	} else {
		_, err = file.Write(data)
	}
	return errors.Join(err, file.Close())
}

func appendWhole(file *os.File, size int64, data []byte) error {
	// A file that may only be appended to cannot be cut back, so ask first.
	folder := filepath.Dir(file.Name())
	if room, err := durable.Room(folder); err == nil && room < uint64(len(data)) {
		return &fs.PathError{Op: "write", Path: file.Name(), Err: syscall.ENOSPC}
	}
	written, err := file.Write(data)
	if err == nil {
		err = file.Sync()
		_ = durable.SyncDir(folder) // a drop box cannot be opened
	}
	if err == nil || written == 0 {
		return err
	}
	if info, statErr := file.Stat(); statErr != nil || info.Size() > size+int64(written) || file.Truncate(size) != nil {
		return fmt.Errorf("%w, and part of it stays: cut the file back to %d bytes", err, size)
	}
	return err
}
