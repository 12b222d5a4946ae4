package feed

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/go-json-experiment/json"

	"github.com/fwlog/fwlog/internal/offsite/fleet"
	"github.com/fwlog/fwlog/internal/sys/durable"
	"github.com/fwlog/fwlog/internal/sys/regular"
	"github.com/fwlog/fwlog/internal/sys/textfile"
)

const (
	cursorFormat = "fwlog-cursor/1"
	// maxCursor has room for half a million logs.
	maxCursor = 64 << 20
)

// A Cursor is how far a feed has got, in a home's log or in a fleet. A new one
// has neither.
type Cursor struct {
	Log   *Position       `json:"log,omitzero"`
	Fleet *fleet.Position `json:"fleet,omitzero"`
}

type storedCursor struct {
	Format string `json:"format"`
	Cursor
}

// A CursorFile keeps a cursor, for one feed at a time.
type CursorFile struct {
	path  string
	lock  *os.File
	saved []byte
}

// OpenCursor locks the file at path and reads it. A missing or empty file gives a
// new cursor, and one that holds anything else is refused.
func OpenCursor(path string) (*CursorFile, Cursor, error) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target // Saving would replace the link.
	}
	// Reading comes first too, so that no lock is left beside a file named by mistake.
	if _, err := readCursor(path); err != nil {
		return nil, Cursor{}, err
	}
	lock, err := lockBeside(path)
	if err != nil {
		return nil, Cursor{}, err
	}
	cursor, err := readCursor(path)
	if err != nil {
		return nil, Cursor{}, errors.Join(err, durable.Unlock(lock))
	}
	return &CursorFile{path: path, lock: lock}, cursor, nil
}

// lockBeside locks a file of its own, since each save replaces the cursor's.
func lockBeside(path string) (*os.File, error) {
	if err := durable.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, fmt.Errorf("cannot keep the cursor there: %w", err)
	}
	lock, err := os.OpenFile(path+".lock", os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, fmt.Errorf("cannot keep the cursor there: %w", err)
	}
	if err = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
		return lock, nil
	}
	lock.Close()
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, fmt.Errorf("another feed is using the cursor %s; stop it, or give each its own", path)
	}
	return nil, fmt.Errorf("lock the cursor %s: %w", path, err)
}

func readCursor(path string) (Cursor, error) {
	file, _, err := regular.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return Cursor{}, nil
	} else if err != nil {
		return Cursor{}, fmt.Errorf("cannot use %s as a cursor: %w", path, err)
	}
	defer file.Close()
	text, err := textfile.Read(file, maxCursor)
	var cursor Cursor
	if err == nil {
		cursor, err = parseCursor(text)
	}
	if err != nil {
		return Cursor{}, fmt.Errorf("%s is not a cursor (%w); name a new file, which starts the feed afresh", path, err)
	}
	return cursor, nil
}

func parseCursor(text string) (Cursor, error) {
	if strings.TrimSpace(text) == "" {
		return Cursor{}, nil
	}
	var stored storedCursor
	switch err := json.Unmarshal([]byte(text), &stored); {
	case err != nil:
		return Cursor{}, err
	case stored.Format != cursorFormat:
		return Cursor{}, fmt.Errorf("its format is not %s", cursorFormat)
	case (stored.Log == nil) == (stored.Fleet == nil):
		return Cursor{}, errors.New("it must hold a place in a log, or in a fleet")
	}
	return stored.Cursor, nil
}

// Save puts cursor on disk, unless it is there already.
func (f *CursorFile) Save(cursor Cursor) error {
	data, err := json.Marshal(storedCursor{cursorFormat, cursor}, json.Deterministic(true))
	if err != nil || bytes.Equal(data, f.saved) {
		return err
	}
	if err := durable.WriteFile(f.path, append(data, '\n'), 0o600); err != nil {
		return fmt.Errorf("save the cursor: %w", err)
	}
	f.saved = data
	return nil
}

// Close lets another feed have the file.
func (f *CursorFile) Close() error { return durable.Unlock(f.lock) }
