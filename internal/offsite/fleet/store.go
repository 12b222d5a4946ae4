package fleet

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/fwlog/fwlog/internal/offsite/remote"
	"github.com/fwlog/fwlog/internal/sys/durable"
)

// StateDir returns the folder for audits. It is no fwlog home: an auditor needs none.
func StateDir() (string, error) {
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, "fwlog", "fleet"), nil
	}
	user, err := os.UserHomeDir()
	if err != nil {
		return "", errors.New("cannot tell where to keep the pinned keys: set HOME, or pass --state")
	}
	return filepath.Join(user, ".local", "state", "fwlog", "fleet"), nil
}

// Locate returns the file in dir for the cluster at urls, whose stream was made
// at created. Either identifies it, so that neither a new stream nor the address
// of another node starts the pins afresh.
func Locate(dir string, urls []string, created time.Time) (string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	found := filepath.Join(dir, remote.DefaultName(urls[0])+".json")
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), ".json") {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		audit, err := Load(path)
		if err != nil {
			return "", err
		}
		if slices.ContainsFunc(urls, func(url string) bool { return slices.Contains(audit.URLs, url) }) {
			return path, nil
		}
		if !created.IsZero() && audit.Seen.Created.Equal(created) {
			found = path
		}
	}
	return found, nil
}

// Load reads an audit. A missing or empty file gives one that has seen nothing.
func Load(path string) (*Audit, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(data) == 0 {
		return &Audit{}, nil
	}
	if err != nil {
		return nil, err
	}
	var audit Audit
	if err = json.Unmarshal(data, &audit); err == nil && (len(audit.URLs) == 0 || slices.Contains(audit.Logs, nil)) {
		err = errors.New("it lacks a part")
	}
	if err != nil {
		return nil, fmt.Errorf("%s is not an auditor's state (%w): bring it back from a backup, or delete it to pin all keys afresh", path, err)
	}
	return &audit, nil
}

// Save writes the audit of the cluster at urls.
func (a *Audit) Save(path string, urls []string) error {
	a.URLs = slices.Compact(slices.Sorted(slices.Values(slices.Concat(a.URLs, urls))))
	data, err := json.Marshal(a, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	if err := durable.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return durable.WriteFile(path, data, 0o600)
}
