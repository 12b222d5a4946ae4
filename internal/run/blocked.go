package run

import (
	"slices"
	"sync"
	"time"

	"github.com/fwlog/fwlog/events"
)

const (
	// maxBlocked is how many blocked writes one run lists. Any more are counted.
	maxBlocked = 1000
	// These keep an event within its size, however its text has to be escaped.
	blockedPerEvent, maxBlockedPath = 8, 512
	// gathering is how long a blocked write waits for others to be recorded with.
	gathering = 250 * time.Millisecond
)

// blockedWrites records each of a run's blocked writes once, and never on the program's time.
type blockedWrites struct {
	record func([]events.BlockedWrite) error
	// recording is held while some are on their way to the log.
	recording sync.Mutex

	mu      sync.Mutex
	seen    map[events.BlockedWrite]bool
	waiting []events.BlockedWrite
	// paths are those of seen, in order.
	paths    []string
	unlisted int
}

func newBlockedWrites(record func([]events.BlockedWrite) error) *blockedWrites {
	return &blockedWrites{record: record, seen: map[events.BlockedWrite]bool{}}
}

func (b *blockedWrites) add(write events.BlockedWrite) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.seen[write]:
	case len(b.seen) == maxBlocked || max(len(write.Path), len(write.Program)) > maxBlockedPath:
		b.unlisted++ // a path is not cut, as half a secret in it would not be recognised
	default:
		if len(b.waiting) == 0 {
			time.AfterFunc(gathering, b.flush)
		}
		b.seen[write], b.waiting = true, append(b.waiting, write)
		if !slices.Contains(b.paths, write.Path) {
			b.paths = append(b.paths, write.Path)
		}
	}
}

func (b *blockedWrites) flush() {
	b.recording.Lock()
	defer b.recording.Unlock()
	b.mu.Lock()
	waiting := b.waiting
	b.waiting = nil
	b.mu.Unlock()
	for writes := range slices.Chunk(waiting, blockedPerEvent) {
		if b.record(writes) != nil {
			b.mu.Lock()
			b.unlisted += len(writes)
			b.mu.Unlock()
		}
	}
}

// close records those that still wait, and returns how many the log lacks.
func (b *blockedWrites) close() (unlisted int) {
	b.flush()
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.unlisted
}
