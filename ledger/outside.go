package ledger

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/fwlog/fwlog/internal/sys/durable"
	"github.com/fwlog/fwlog/signer"
	"github.com/fwlog/fwlog/verify"
)

// The outside head shows how far the store once reached, which a store that was
// cut cannot. Its two slots are overwritten in turn, so that an interrupted
// write spoils only the older one.
const (
	slotSize  = 512
	slotCount = 2
)

func encodeSlot(note []byte) []byte {
	slot := bytes.Repeat([]byte{' '}, slotSize)
	copy(slot, note)
	slot[slotSize-1] = '\n'
	return slot
}

// writeOutside replaces the outside head with one that has note in both slots.
func (h home) writeOutside(note []byte) error {
	return unwritable(durable.WriteFile(h.path(headFile), bytes.Repeat(encodeSlot(note), slotCount), fileMode))
}

// ExpectedSize returns the number of events that the outside head in dir
// promises, or 0. It checks nothing else, and serves to show progress.
func ExpectedSize(dir string) uint64 {
	file, _ := readAtMost(home(dir).path(headFile), slotCount*slotSize)
	return parseOutside(file, nil).size()
}

// outsideHead is the file as it was read.
type outsideHead struct {
	missing bool
	heads   []signer.Head // of the good slots, the newest last
	spoilt  []byte        // a slot that is not good, if there is one
	// left are the heads that a writer left when the log was changed under it.
	left []verify.Anchor
}

// parseOutside checks the slots' signatures if it is given a key.
func parseOutside(file []byte, key *signer.Verifier) outsideHead {
	var o outsideHead
	for i := 0; i < slotCount && len(file) == slotCount*slotSize; i++ {
		slot := file[i*slotSize : (i+1)*slotSize]
		note := bytes.TrimRight(slot[:slotSize-1], " ")
		head, err := signer.ParseHead(note)
		if err == nil && key != nil {
			head, err = key.Open(note)
		}
		if err == nil && slot[slotSize-1] == '\n' {
			o.heads = append(o.heads, head)
		} else {
			o.spoilt = slot
		}
	}
	if len(o.heads) == slotCount && o.heads[0].Size > o.heads[1].Size {
		o.heads[0], o.heads[1] = o.heads[1], o.heads[0]
	}
	return o
}

// size returns how many events are known to have been acknowledged.
func (o outsideHead) size() uint64 {
	if len(o.heads) == 0 {
		return 0
	}
	return o.heads[len(o.heads)-1].Size
}

// isSettledAt reports whether both slots hold head, as they do when no commit has
// followed a start or a clean stop.
func (o outsideHead) isSettledAt(head signer.Head) bool {
	return len(o.heads) == slotCount && o.heads[0].Size == head.Size
}

// check returns what is wrong with the file itself, given a store of size events.
func (o outsideHead) check(size uint64) *verify.Fault {
	switch {
	case o.missing:
		return &verify.Fault{Kind: verify.Cut, Intact: size, Problem: "the file head was removed, so nothing shows that the log was not cut"}
	// A slot is only ever written for a commit beyond the other slot's.
	case len(o.heads) == 0, o.spoilt != nil && size <= o.size():
		return outsideChanged(size)
	}
	return nil
}

func outsideChanged(size uint64) *verify.Fault {
	return &verify.Fault{Kind: verify.BadHead, Intact: size, Problem: "the file head was changed"}
}

// A splice tells a torn slot from an edited one. A write that was interrupted
// leaves the beginning of one of the log's heads and the end of another.
type splice struct {
	slot []byte // nil if no slot is spoilt
	// begin and end count the bytes that the heads so far account for.
	begin, end int
}

func newSplice(slot []byte) splice {
	// Some file systems leave zeros where a write was lost.
	return splice{slot, len(slot) - len(bytes.TrimLeft(slot, "\x00")), len(slot) - len(bytes.TrimRight(slot, "\x00"))}
}

func (s *splice) consider(head []byte) {
	if s.explained() {
		return
	}
	whole := encodeSlot(head)
	for s.begin < slotSize && bytes.HasPrefix(s.slot, whole[:s.begin+1]) {
		s.begin++
	}
	for s.end < slotSize && bytes.HasSuffix(s.slot, whole[slotSize-s.end-1:]) {
		s.end++
	}
}

func (s *splice) explained() bool { return s.begin+s.end >= len(s.slot) }

// readOutside reads the outside head. It must come before any look at the end
// of the store, which is then at least as new.
func (h home) readOutside() (outsideHead, *signer.Verifier, error) {
	o, key, err := h.readSlots()
	if err == nil {
		o.left, err = h.readLastHeads(key)
	}
	return o, key, err
}

func (h home) readSlots() (outsideHead, *signer.Verifier, error) {
	const (
		attempts = 100
		pause    = 10 * time.Millisecond
	)
	var (
		suspect bool
		spoilt  []byte
	)
	for range attempts {
		if h.has(nextDir) {
			time.Sleep(pause) // a writer is moving a new log into place
			continue
		}
		file, err := readAtMost(h.path(headFile), slotCount*slotSize+1)
		missing := errors.Is(err, fs.ErrNotExist)
		if err != nil && !missing {
			return outsideHead{}, nil, err
		}
		key := h.announcedKey()
		o := parseOutside(file, key)
		if o.missing = missing; len(o.heads) > 0 {
			if o.spoilt == nil || bytes.Equal(o.spoilt, spoilt) {
				return o, key, nil
			}
			spoilt = o.spoilt // it may have been read while it was written
			continue
		}
		found, err := h.hasLog()
		switch {
		case err != nil:
			return outsideHead{}, nil, err
		case !found:
			return outsideHead{}, nil, h.errNoLog()
		case suspect:
			// The slots may be whole, and another log's.
			if other := parseOutside(file, nil); len(other.heads) > 0 {
				o = other
			}
			return o, key, nil
		}
		suspect = true // unless a writer came between those looks
	}
	return outsideHead{}, nil, errors.Join(h.errNoLog(), errors.New("a new log is only half in place; 'fwlog init' or the next hook call finishes it"))
}

func readAtMost(path string, limit int64) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, limit))
}
