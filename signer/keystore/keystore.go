// Package keystore keeps small secrets by name, in files or in the system's
// keychain.
package keystore

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/fwlog/fwlog/internal/sys/durable"
)

// ErrNotFound reports that a store certainly has no secret of that name. A
// store that cannot tell returns another error, so that nobody takes a failure
// as a reason to make a new key.
var ErrNotFound = errors.New("no such key")

// ErrMalformed reports a key file that does not hold a key.
var ErrMalformed = errors.New("not a key file")

// A Store keeps secrets by name.
type Store interface {
	Get(name string) ([]byte, error)
	// Put returns once the secret would survive a crash.
	Put(name string, secret []byte) error
	// Delete succeeds if there is no such secret.
	Delete(name string) error
}

const (
	fileSuffix = ".key"
	// The marker tells a person, and a secret scanner, what the file is.
	fileMarker = "FWLOG-PRIVATE-KEY-"
)

// Dir is a [Store] that keeps each secret in a file of this folder, readable by
// its owner alone.
type Dir string

// Path returns the file that holds the secret called name.
func (d Dir) Path(name string) string { return filepath.Join(string(d), name+fileSuffix) }

// Get implements [Store].
func (d Dir) Get(name string) ([]byte, error) {
	text, err := os.ReadFile(d.Path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s: %w", d.Path(name), ErrNotFound)
	}
	if err != nil {
		return nil, err
	}
	encoded, marked := bytes.CutPrefix(bytes.TrimSpace(text), []byte(fileMarker))
	secret, err := base64.StdEncoding.AppendDecode(nil, encoded)
	if err != nil || !marked {
		return nil, fmt.Errorf("%s: %w", d.Path(name), ErrMalformed)
	}
	return secret, nil
}

// Put implements [Store].
func (d Dir) Put(name string, secret []byte) error {
	if err := durable.MkdirAll(string(d), 0o700); err != nil {
		return err
	}
	text := base64.StdEncoding.AppendEncode([]byte(fileMarker), secret)
	return durable.WriteFile(d.Path(name), append(text, '\n'), 0o600)
}

// Delete implements [Store]. It overwrites the file first, which erases the
// secret only where the file system and the disk write in place.
func (d Dir) Delete(name string) error {
	f, err := os.OpenFile(d.Path(name), os.O_WRONLY, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		// A full copy-on-write disk refuses this, and must not keep the key alive.
		_ = overwrite(f)
		f.Close()
	}
	if err := os.Remove(d.Path(name)); err != nil {
		return err
	}
	return durable.SyncDir(string(d))
}

func overwrite(f *os.File) error {
	info, err := f.Stat()
	if err != nil {
		return err
	}
	if _, err := f.Write(make([]byte, info.Size())); err != nil {
		return err
	}
	return f.Sync()
}

// List returns the names that begin with prefix, sorted.
func (d Dir) List(prefix string) ([]string, error) {
	entries, err := os.ReadDir(string(d))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var names []string
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), fileSuffix); ok && strings.HasPrefix(name, prefix) {
			names = append(names, name)
		}
	}
	return names, nil
}
