package ledger

import (
	"sync"
	"time"
)

const (
	// A start after a kill checks what was stored since the checkpoint, so the writer
	// moves that on after this many bytes, which take about ten milliseconds to check.
	readBackBytes = 2 << 20
	// readBackRest keeps the fixed costs of that from slowing a flood of appends.
	readBackRest = time.Second
)

// A readBack is a writer's checking of what it has stored.
type readBack struct {
	// running is held while the checkpoint moves, and guards it.
	running sync.Mutex
	last    checkpoint

	// unread counts the bytes that have been stored since the latest run began.
	unread int
	began  time.Time
}

// beginReadBack takes over from the check that opened the log. Nothing that the log
// records may be unfinished, as no later start will look before the checkpoint.
func (w *writer) beginReadBack(found opening) {
	if !found.resumed() && !found.checked.isZero() {
		found.checked.Since = w.opts.now()
		w.keepCheckpoint(found.checked, nil)
		return
	}
	if w.read.last = found.from; found.end != found.from.end() {
		w.read.unread = readBackBytes // or a daemon that is killed often would never move its checkpoint
	}
}

// readBackIfDue moves the checkpoint to the end of the log, in the background.
func (w *writer) readBackIfDue() {
	if w.read.unread < readBackBytes || time.Since(w.read.began) < readBackRest || !w.read.running.TryLock() {
		return
	}
	w.read.unread, w.read.began = 0, time.Now()
	go func(x index) {
		defer w.read.running.Unlock()
		w.keepCheckpoint(w.home.advance(w.read.last, x, w.keys.digest))
	}(w.index)
}

// finishReadBack waits for a run, and with all set moves the checkpoint to the end.
func (w *writer) finishReadBack(all bool) {
	w.read.running.Lock()
	defer w.read.running.Unlock()
	if all && w.read.last.end() != w.index.next {
		w.keepCheckpoint(w.home.advance(w.read.last, w.index, w.keys.digest))
	}
}

// keepCheckpoint passes over a failure. The next start then checks more, and reports it.
func (w *writer) keepCheckpoint(c checkpoint, err error) {
	if err == nil {
		w.read.last = c
		_ = w.home.saveCheckpoint(c, w.keys.digest)
	}
}
