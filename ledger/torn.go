package ledger

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/sys/durable"
)

// unrecorded marks a kept file until the log says that it exists, so that a
// second crash cannot make the first one silent.
const unrecorded = ".unrecorded"

// keepTornWrite saves the bytes that were to be the commit at seq.
func (h home) keepTornWrite(seq uint64, torn []byte) error {
	if err := durable.MkdirAll(h.path(tornDir), dirMode); err != nil {
		return err
	}
	sum := sha256.Sum256(torn)
	return durable.WriteFile(h.path(tornDir, fmt.Sprintf("%d-%x.bin%s", seq, sum[:4], unrecorded)), torn, fileMode)
}

func (w *writer) recordTornWrites() error {
	entries, _ := os.ReadDir(w.home.path(tornDir)) // most homes have none
	for _, entry := range entries {
		name, waits := strings.CutSuffix(entry.Name(), unrecorded)
		if !waits {
			continue
		}
		file := w.home.path(tornDir, entry.Name())
		torn := &events.TornWrite{Bytes: int(stampOf(file).Size), Kept: path.Join(tornDir, name)}
		if err := w.commitOne(events.Leaf{}, torn); err != nil {
			return err
		}
		if err := durable.Rename(file, w.home.path(tornDir, name)); err != nil {
			return unwritable(err)
		}
	}
	return nil
}
