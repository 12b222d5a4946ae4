package sequencer

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/sys/durable"
	"github.com/fwlog/fwlog/internal/sys/home"
)

// Two files are made while there is room, for when there is none. The reserve
// is deleted to make room for about a thousand more events. The marker is
// overwritten in place, which takes no room, for as long as events exist only
// in memory.
const (
	reserveFile = "reserve"
	reserveSize = 1 << 20
	markerFile  = "outage"
	markerSize  = 512 // one sector
	markerClear = "none"

	// minFree is the room worth restarting the store for.
	minFree = 128 << 10
)

func isFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// freeSpace returns the bytes that this user can still write. Where it cannot
// tell, trying is the way to find out.
func freeSpace(dir home.Dir) uint64 {
	room, err := durable.Room(string(dir))
	if err != nil && !isFull(err) {
		return math.MaxUint64
	}
	return room
}

func releaseReserve(dir home.Dir) bool { return os.Remove(dir.Path(reserveFile)) == nil }

func (s *Sequencer) prepareForOutage() {
	var err error
	if missing(s.Home.Path(markerFile)) {
		err = durable.WriteFile(s.Home.Path(markerFile), encodeMarker(events.Gap{}, nil), 0o600)
	}
	// A reserve takes at most a quarter of a small disk's room.
	if size := min(reserveSize, freeSpace(s.Home)/4); size >= minFree && missing(s.Home.Path(reserveFile)) {
		filler := make([]byte, size)
		rand.Read(filler) // zeros would take no room on a disk that compresses
		err = errors.Join(err, os.WriteFile(s.Home.Path(reserveFile), filler, 0o600))
	}
	if err != nil && !isFull(err) {
		s.Log.Warn("could not prepare for a full disk", "error", err)
	}
}

func missing(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}

// allSessions stands in a marker for a stop of them all.
const allSessions = "*"

func encodeMarker(gap events.Gap, stopped []string) []byte {
	text := markerClear
	if !gap.From.IsZero() {
		text = fmt.Sprintf("%s %s %d ", gap.From.Format(time.RFC3339Nano), gap.To.Format(time.RFC3339Nano), gap.Lost)
		if ids := strings.Join(stopped, " "); len(text)+len(ids) < markerSize {
			text += ids
		} else {
			text += allSessions
		}
	}
	return fmt.Appendf(nil, "%-*s\n", markerSize-1, text)
}

// writeMarker notes the gap that the daemon's death would leave, or with a zero
// gap that there is none, and the stops that must outlive it.
func writeMarker(dir home.Dir, gap events.Gap, stopped []string) error {
	f, err := os.OpenFile(dir.Path(markerFile), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = f.WriteAt(encodeMarker(gap, stopped), 0)
	if isFull(err) && !gap.From.IsZero() {
		// A copy-on-write disk cannot overwrite when full, but an empty marker
		// still says that something may be lost.
		err = f.Truncate(0)
	}
	return errors.Join(err, f.Sync(), f.Close())
}

// readMarker returns what was lost if the last daemon died during an outage.
func readMarker(dir home.Dir) (lost loss, stopped []string, found bool) {
	text, err := os.ReadFile(dir.Path(markerFile))
	if err != nil || strings.TrimSpace(string(text)) == markerClear {
		return loss{}, nil, false
	}
	lost.any = true
	var from, to string
	_, err = fmt.Sscan(string(text), &from, &to, &lost.Lost)
	if errors.Join(err, lost.From.UnmarshalText([]byte(from)), lost.To.UnmarshalText([]byte(to))) != nil {
		lost.Gap = events.Gap{} // the span is then from the last event until now
		return lost, nil, true
	}
	return lost, strings.Fields(string(text))[3:], true
}

// Unwritten reports whether calls were answered that are not in the home's log:
// they wait in a daemon's memory, or the next daemon will record them as a gap.
func Unwritten(dir home.Dir) bool {
	_, _, found := readMarker(dir)
	return found
}
