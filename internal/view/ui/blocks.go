package ui

import (
	"hash/maphash"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fwlog/fwlog/embeddednats"
)

// A blockWatch notices when stored bytes change, at a small part of the cost of a
// check. It proves nothing: it only says when the last check is out of date.
type blockWatch struct {
	store embeddednats.Store
	seed  maphash.Seed
	seen  map[uint32]sighting
}

// A sighting is a block's file as it was when it was last read.
type sighting struct {
	size int
	sum  uint64
	// changed is the file's ctime, which its owner cannot set back. It is zero if
	// that was so recent that another write could get the same one.
	changed time.Time
}

// disturbed reports whether any byte that an earlier call saw is changed or gone.
func (w *blockWatch) disturbed() (disturbed bool) {
	blocks, _ := w.store.Blocks() // What cannot be listed counts as gone.
	before := w.seen
	w.seen = make(map[uint32]sighting, len(blocks))
	for _, block := range blocks {
		was := before[block]
		now, kept := w.look(w.store.BlockPath(block), was)
		w.seen[block], disturbed = now, disturbed || !kept
		delete(before, block)
	}
	return disturbed || len(before) > 0
}

// look reports whether the file still begins with the bytes that it had.
func (w *blockWatch) look(path string, was sighting) (now sighting, kept bool) {
	const coarsestClock = 2 * time.Second
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil {
		return now, was.size == 0
	}
	changed := time.Unix(stat.Ctim.Unix())
	if changed.Equal(was.changed) {
		return was, true
	}
	if time.Since(changed) > coarsestClock {
		now.changed = changed
	}
	data, _ := os.ReadFile(path) // What cannot be read counts as gone.
	now.size, now.sum = len(data), maphash.Bytes(w.seed, data)
	return now, was.size == 0 || was.size <= now.size && maphash.Bytes(w.seed, data[:was.size]) == was.sum
}
