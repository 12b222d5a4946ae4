package remote

import (
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/projections"
)

// Progress is how far a copy has got.
type Progress struct {
	// Copied is how many events the remote held when it was last Reached.
	Copied  uint64    `json:"copied"`
	Reached time.Time `json:"reached,omitzero"`
	// Kept is set if the stream was seen to keep what it is sent. Otherwise Copied
	// counts only what it acknowledged.
	Kept bool `json:"kept,omitzero"`
	// Error says why the last try failed, and is empty if it did not.
	Error string `json:"error,omitzero"`
}

// A progressFile counts only for the log and the remote.add event that it names.
type progressFile struct {
	Key      string   `json:"key"`
	Added    uint64   `json:"added"`
	Progress Progress `json:"progress"`
}

// SavedProgress returns how far the log with the verifier key had been copied to r.
func SavedProgress(dir home.Dir, r *projections.Remote, key string) Progress {
	file, _ := readJSON[progressFile](progressPath(dir, r.Name)) // a cache, which the next try mends
	if file.Key != key || file.Added != r.Added {
		return Progress{}
	}
	return file.Progress
}

// Copied returns how many events the named remote was last known to hold.
func Copied(dir home.Dir, name string) uint64 {
	file, _ := readJSON[progressFile](progressPath(dir, name))
	return file.Progress.Copied
}

// saveProgress does not sync, which would hold up the ledger's own writes.
func saveProgress(dir home.Dir, name string, p progressFile) error {
	data, err := json.Marshal(p, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	path := progressPath(dir, name)
	// Not MkdirAll: a home that is being deleted must not come back.
	_ = os.Mkdir(dir.Cache(), 0o700)
	_ = os.Mkdir(filepath.Dir(path), 0o700)
	if err := os.WriteFile(path+".new", data, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
