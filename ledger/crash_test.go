package ledger

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/test/forge"
	"github.com/fwlog/fwlog/verify"
)

// unacknowledged returns a home of 3 events whose block holds a fourth that the
// outside head does not know, and the offset of that record.
func unacknowledged(t *testing.T) (home, int) {
	t.Helper()
	log := forge.New().Append(notes(1, 2)...)
	acknowledged := log.Head()
	h := homeOf(t, log.Append(notes(3, 1)...))
	ok(t, h.writeOutside(acknowledged.Note))
	return h, int(lastPlace(t, h).at.Offset)
}

func TestTornWriteAtEachByte(t *testing.T) {
	t.Parallel()
	for name, tear := range map[string]func(block []byte, at int) []byte{
		"cut":    func(block []byte, at int) []byte { return block[:at] },
		"zeroed": func(block []byte, at int) []byte { return append(block[:at:at], make([]byte, len(block)-at)...) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h, start := unacknowledged(t)
			whole := read(t, h.store().BlockPath(1))
			for at := start; at < len(whole); at++ {
				torn := tear(whole, at)
				if len(torn) == start || bytes.Equal(torn, whole) {
					continue
				}
				write(t, h.store().BlockPath(1), torn)
				if size := verified(t, h).Size; size != 3 {
					t.Fatalf("torn at byte %d: %d events", at-start, size)
				}
				if full() || slices.Contains([]int{start, start + 1, start + 5, start + 200, len(whole) - 1}, at) {
					wantTornWriteKept(t, cloneHome(t, h), torn[start:])
				}
			}
		})
	}
}

func wantTornWriteKept(t *testing.T, h home, torn []byte) {
	t.Helper()
	if size := reader(t, h).Head().Size; size != 3 {
		t.Fatalf("a reader sees %d events", size)
	}
	l := open(t, h)
	note(t, l, 1)
	ok(t, l.Close())
	all := allEvents(t, h)
	record, isTorn := all[3].Detail.(*events.TornWrite)
	if len(all) != 5 || !isTorn || len(verified(t, h).TornWrites) != 1 {
		t.Fatalf("%d events, and event 3 is a %s", len(all), all[3].Type)
	}
	if record.Bytes != len(torn) || !bytes.Equal(read(t, h.path(record.Kept)), torn) {
		t.Fatalf("%+v does not keep the %d torn bytes", record, len(torn))
	}
}

func TestBeyondTheOutsideHead(t *testing.T) {
	t.Parallel()
	t.Run("a whole record counts", func(t *testing.T) {
		h, _ := unacknowledged(t)
		if got := [...]uint64{reader(t, h).Head().Size, verified(t, h).Size, open(t, h).Head().Size}; got != [...]uint64{4, 4, 4} {
			t.Errorf("a reader, Verify and Open see %v events", got)
		}
	})
	t.Run("a slot may be torn at any byte", func(t *testing.T) {
		h, _ := unacknowledged(t)
		old, next, zeros := read(t, h.path(headFile))[:slotSize], encodeSlot(lastHead(t, h)), make([]byte, slotSize)
		for at := 0; at < slotSize; at += stride(23) {
			for _, pair := range [][2][]byte{{next, old}, {old, next}, {next, zeros}, {zeros, next}} {
				write(t, h.path(headFile), slices.Concat(pair[0][:at], pair[1][at:], old))
				verified(t, h)
			}
		}
		note(t, open(t, h), 1)
		verified(t, h)
	})
	t.Run("an edited slot is damage", func(t *testing.T) {
		h, _ := unacknowledged(t)
		old := read(t, h.path(headFile))[:slotSize]
		for at := 0; at < slotSize; at += stride(23) {
			edited := encodeSlot(lastHead(t, h))
			edited[at] = '!'
			write(t, h.path(headFile), slices.Concat(edited, old))
			wantRefused(t, h, "the file head was changed")
		}
	})
	t.Run("an edited record is damage", func(t *testing.T) {
		h, _ := unacknowledged(t)
		block := read(t, h.store().BlockPath(1))
		block[len(block)-1] |= 1 // a checksum that ends in a zero looks torn
		write(t, h.store().BlockPath(1), bytes.Replace(block, []byte("private note 3"), []byte("private note X"), 1))
		wantRefused(t, h, "event 3 was changed")
	})
	t.Run("a length that hides later records is damage", func(t *testing.T) {
		log := forge.New()
		acknowledged := log.Head()
		start := stampOf(homeOf(t, log).store().BlockPath(1)).Size
		h := homeOf(t, log.Append(notes(1, 1)...).Append(notes(2, 1)...))
		ok(t, h.writeOutside(acknowledged.Note))
		block := read(t, h.store().BlockPath(1))
		block[start+2] = 1
		block[len(block)-1] |= 1
		write(t, h.store().BlockPath(1), block)
		wantRefused(t, h, "event 1 was changed")
	})
	t.Run("a new block may be empty or torn", func(t *testing.T) {
		for want, block := range map[uint64][]byte{5: nil, 6: {0x20, 0x02}} {
			h, _ := unacknowledged(t)
			write(t, h.store().BlockPath(2), block)
			note(t, open(t, h), 1)
			if size := verified(t, h).Size; size != want {
				t.Errorf("with %q in it: %d events, want %d", block, size, want)
			}
		}
	})
	t.Run("a second crash does not hide the first", func(t *testing.T) {
		h := homeOf(t, forge.New().Append(notes(1, 2)...))
		ok(t, h.keepTornWrite(3, []byte("torn")))
		wantTornWriteKept(t, h, []byte("torn"))
	})
}

func TestCrashAtEachStepOfASeal(t *testing.T) {
	t.Parallel()
	log := forge.New().Append(notes(1, 2)...)
	oldKey := sealKeyName(log.SealKey.Public())
	h := homeOf(t, log)
	sealed := homeOf(t, log.Seal())
	block := read(t, sealed.store().BlockPath(1))
	for _, step := range []struct {
		name string
		do   func()
	}{
		{"next key written", func() { ok(t, h.putSealKey(log.SealKey)) }},
		{"seal half written", func() { write(t, h.store().BlockPath(1), block[:len(block)-100]) }},
		{"seal written", func() { write(t, h.store().BlockPath(1), block) }},
		{"outside head written", func() { ok(t, h.writeOutside(log.Head().Note)) }},
		{"old key overwritten", func() { write(t, h.keys().Path(oldKey), make([]byte, 63)) }},
		{"old key removed", func() { ok(t, os.Remove(h.keys().Path(oldKey))) }},
	} {
		step.do()
		t.Run(step.name, func(t *testing.T) {
			crashed := cloneHome(t, h)
			verified(t, crashed)
			l := open(t, crashed)
			if keys, _ := crashed.keys().List(sealKeyPrefix); len(keys) != 1 {
				t.Errorf("the home holds the seal keys %v", keys)
			}
			note(t, l, 1)
			ok(t, l.Seal(t.Context()))
			if report := verified(t, crashed); report.Sealed != report.Size-1 || report.Key != log.Key.String() {
				t.Errorf("afterwards: %+v", report)
			}
		})
	}
}

func TestCrashAtEachStepOfANewLog(t *testing.T) {
	t.Parallel()
	for name, aside := range map[string]string{"first": "", "successor": "then"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := home(t.TempDir())
			if aside != "" {
				h = homeOf(t, sealedLog())
			}
			old := contents(t, string(h))
			delete(old, "keys/log.key")
			delete(old, "keys/digest.key")
			draft, err := h.newDraft()
			ok(t, err)
			key, err := h.beginLog(draft, Options{}, nil, "", nil)
			ok(t, err)

			undecided := cloneHome(t, h)
			if _, err := Verify(t.Context(), string(undecided), verify.Options{}); errors.Is(err, ErrNoLog) != (aside == "") {
				t.Errorf("with a draft beside it: %v", err)
			}
			if open(t, undecided).Key() == key {
				t.Error("a draft became the log")
			}

			write(t, draft.path(asideFile), []byte(aside))
			ok(t, os.Rename(string(draft), h.path(nextDir)))
			moves, err := h.movesFrom(home(h.path(nextDir)))
			ok(t, err)
			for done := 0; ; done++ {
				crashed := cloneHome(t, h)
				if got := open(t, crashed).Key(); got != key || verified(t, crashed).Size != 1 {
					t.Errorf("after %d moves the key is %s", done, got)
				}
				if aside != "" && fmt.Sprint(contents(t, crashed.path(evidenceDir, aside))) != fmt.Sprint(old) {
					t.Errorf("after %d moves the evidence is not the old log", done)
				}
				if done == len(moves) {
					break
				}
				ok(t, os.MkdirAll(filepath.Dir(moves[done].to), dirMode))
				ok(t, os.Rename(moves[done].from, moves[done].to))
			}
		})
	}
}

func TestRetryAfterALostAcknowledgement(t *testing.T) {
	t.Parallel()
	h := home(t.TempDir())
	l := open(t, h)
	l.w.outside.Close() // the store will take the commit, and the outside head not
	group := notes(1, 2)
	for range 2 {
		if _, err := l.Append(t.Context(), group...); !errors.Is(err, ErrUnwritable) || l.Head().Size != 1 {
			t.Fatalf("Append: %v, with %d events", err, l.Head().Size)
		}
	}
	ok(t, l.Reopen(t.Context()))
	first, err := l.Append(t.Context(), group...)
	if size := verified(t, h).Size; err != nil || first != 1 || size != 3 {
		t.Errorf("the retry gives %d, %v, and the log has %d events", first, err, size)
	}
}
