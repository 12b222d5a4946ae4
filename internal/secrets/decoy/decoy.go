// Package decoy makes, plants and removes files of worthless credentials. No task
// needs them, so a session that reads one is looking for secrets.
package decoy

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/sys/regular"
	"github.com/fwlog/fwlog/signer"
	"github.com/fwlog/fwlog/vault"
)

// Plant creates a decoy at path, where nothing may be yet, and hides it from git.
// If record then fails, that is undone.
func Plant(path string, key signer.DigestKey, record func(*events.DecoyPlant) error) (err error) {
	dir, err := filepath.EvalSymlinks(filepath.Dir(path))
	if err != nil {
		return err
	}
	path = filepath.Join(dir, filepath.Base(path))
	if _, err := os.Lstat(path); err == nil {
		return fmt.Errorf("%s exists, and a decoy overwrites nothing; name another file", path)
	}
	if err := exclude(path); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return errors.Join(err, unexclude(path))
	}
	content, values := invent(path)
	_, err = file.WriteString(content)
	if err = errors.Join(err, file.Close()); err == nil {
		plant := &events.DecoyPlant{Path: path, Content: digest(key, []byte(content))}
		prints := vault.NewFingerprinter(key)
		for _, value := range values {
			plant.Prints = append(plant.Prints, prints.Fingerprint([]byte(value)))
		}
		err = record(plant)
	}
	if err != nil {
		return errors.Join(err, os.Remove(path), unexclude(path))
	}
	return nil
}

func digest(key signer.DigestKey, content []byte) events.Digest { return key.Sum("decoy", content) }

// A Condition says what is at a decoy's path now.
type Condition string

// The conditions.
const (
	Intact     Condition = "intact"
	Changed    Condition = "changed"
	Missing    Condition = "missing"
	Unreadable Condition = "unreadable"
)

// maxSize is more than any decoy holds.
const maxSize = 4 << 10

// Inspect compares the file with what was planted.
func Inspect(plant events.DecoyPlant, key signer.DigestKey) Condition {
	switch info, err := os.Lstat(plant.Path); {
	case errors.Is(err, fs.ErrNotExist):
		return Missing
	case err != nil:
		return Unreadable
	case !info.Mode().IsRegular():
		return Changed
	}
	file, _, err := regular.Open(plant.Path)
	if err != nil {
		return Unreadable
	}
	defer file.Close()
	switch content, err := io.ReadAll(io.LimitReader(file, maxSize)); {
	case err != nil:
		return Unreadable
	case digest(key, content) != plant.Content:
		return Changed
	}
	return Intact
}

// Remove deletes a decoy, and returns the condition that it was in. Another file
// at its path may hold real secrets, so that stays, and stays hidden from git.
func Remove(plant events.DecoyPlant, key signer.DigestKey) (Condition, error) {
	condition := Inspect(plant, key)
	switch condition {
	case Intact:
		if err := os.Remove(plant.Path); err != nil {
			return condition, err
		}
	case Changed, Unreadable:
		return condition, nil
	}
	return condition, unexclude(plant.Path)
}
