package witness

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/ledger"
	"github.com/fwlog/fwlog/verify"
)

// A Record is the last word of one witness on one log. It is not in the cache,
// because a cosignature cannot be rebuilt.
type Record struct {
	events.WitnessAdd
	// Cosignature is the latest, and zero before the first.
	Cosignature verify.Cosignature `json:"cosignature,omitzero"`
	// Error says why the last try failed, and is empty if it did not.
	Error string `json:"error,omitzero"`
	// Diverged says how the witness contradicts the log. Only a cosignature or
	// its removal clears that.
	Diverged string `json:"diverged,omitzero"`
	// Abandoned is the seq of a removal that it is no longer owed.
	Abandoned uint64 `json:"abandoned,omitzero"`
}

const folder = "witnesses"

func logFolder(dir home.Dir, origin string) string {
	return dir.Path(folder, strings.TrimPrefix(origin, "fwlog/"))
}

func recordPath(dir home.Dir, origin string, w events.WitnessAdd) string {
	sum := sha256.Sum256([]byte(w.URL + "\n" + w.Key))
	return filepath.Join(logFolder(dir, origin), fmt.Sprintf("%x.json", sum[:8]))
}

// HomeRecords returns the [Records] of the home's present log. A log that cannot be
// read has none, and whoever reads it next says why.
func HomeRecords(dir home.Dir) []Record {
	if _, err := os.Stat(dir.Path(folder)); err != nil {
		return nil
	}
	log, err := ledger.OpenReader(string(dir))
	if err != nil {
		return nil
	}
	defer log.Close()
	return Records(dir, log.Head().Origin)
}

// Records returns what the home keeps of the witnesses of a log, past ones too.
func Records(dir home.Dir, origin string) []Record {
	entries, _ := os.ReadDir(logFolder(dir, origin)) // what cannot be read vouches for nothing
	var records []Record
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".json" {
			continue
		}
		if record := readRecord(filepath.Join(logFolder(dir, origin), entry.Name())); record.URL != "" {
			records = append(records, record)
		}
	}
	return records
}

// Cosignatures returns the latest good cosignature in each of records.
func Cosignatures(records []Record) []verify.Cosignature {
	var all []verify.Cosignature
	for _, record := range records {
		if record.Cosignature.Size > 0 {
			all = append(all, record.Cosignature)
		}
	}
	return all
}

// Settles reports whether the witness is removed, and owed nothing more. removed
// is the seq of its removal, or 0 while it is in force.
func (r Record) Settles(removed uint64) bool {
	return removed != 0 && (r.Cosignature.Size > removed || r.Abandoned == removed)
}

// Load returns what the home keeps of one witness of the log named origin.
func Load(dir home.Dir, origin string, w events.WitnessAdd) Record {
	record := readRecord(recordPath(dir, origin, w))
	record.WitnessAdd = w
	return record
}

// readRecord takes a damaged file for none, and the next try replaces it.
func readRecord(path string) Record {
	var record Record
	if data, err := os.ReadFile(path); err != nil || json.Unmarshal(data, &record) != nil {
		return Record{}
	}
	key, err := verify.ParseWitness(record.Key)
	if err != nil {
		return Record{}
	}
	record.Cosignature, _ = key.Open([]byte(record.Cosignature.Note)) // zero unless it is good
	return record
}

// save does not sync, which would hold up the ledger's own writes.
func (r Record) save(dir home.Dir, origin string) error {
	data, err := json.Marshal(r, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	// Not MkdirAll: a home that is being deleted must not come back.
	_ = os.Mkdir(dir.Path(folder), 0o700)
	_ = os.Mkdir(logFolder(dir, origin), 0o700)
	path := recordPath(dir, origin, r.WitnessAdd)
	if err := os.WriteFile(path+".new", data, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
