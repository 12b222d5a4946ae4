package ledger

import (
	"bytes"
	"errors"
	"os"
	"reflect"
	"slices"
	"sync"
	"testing"

	"github.com/fwlog/fwlog/embeddednats"
	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/test/forge"
	"github.com/fwlog/fwlog/signer/keystore"
	"github.com/fwlog/fwlog/verify"
)

// killedHome has two blocks, a checkpoint in the second, and notes after that which its
// writer did not live to check. It returns the number of events before the checkpoint.
func killedHome(t *testing.T) (h home, checked uint64) {
	t.Helper()
	log := sealedLog()
	for range embeddednats.BlockSize/bulk + 2 {
		log.Append(bulky())
	}
	log.Append(notes(1000, tileWidth)...) // so that no reader needs the first block
	log.Append(forge.Note("in the last block"))
	h = homeOf(t, log)
	l := open(t, h)
	checked = l.Head().Size
	note(t, l, 2)
	ok(t, l.Seal(t.Context()))
	note(t, l, 1)
	l.w.failure = ErrClosed // so that it leaves the files as a kill would
	ok(t, l.Close())
	return h, checked
}

func TestOnlyWhatIsNewIsCheckedAgain(t *testing.T) {
	t.Parallel()
	h, checked := killedHome(t)
	wantTrusted := func(when string, want uint64, opts verify.Options) {
		t.Helper()
		var read uint64
		opts.Visit = func(c events.Commit, _ []events.Leaf) { read += uint64(len(c.Records)) }
		report, trusted, err := Recheck(t.Context(), string(h), opts)
		ok(t, err)
		if whole := verified(t, h); trusted.Size != want || read != whole.Size-want || !reflect.DeepEqual(forJSON(report), forJSON(whole)) {
			t.Errorf("%s: trusted %d events and read %d, want %d trusted; the reports are\n%+v\n%+v", when, trusted.Size, read, want, report, whole)
		}
	}
	wantTrusted("after a kill", checked, verify.Options{})
	early, err := reader(t, h).view.Load().key.Open(firstCommit(t, h).Head)
	ok(t, err)
	wantTrusted("with an early anchor", checked, verify.Options{Anchors: []verify.Anchor{{Head: early}}})

	l := open(t, h)
	if l.w.read.last.end().first != checked || l.w.sealed != checked+2 {
		t.Errorf("the writer began at event %d, and has its last seal at %d", l.w.read.last.end().first, l.w.sealed)
	}
	note(t, l, 1)
	l.w.finishReadBack(false)
	wantTrusted("while it runs", checked+5, verify.Options{})
	note(t, l, 1)
	ok(t, l.Close())
	wantTrusted("after a clean stop", checked+6, verify.Options{})

	replace(t, h.path(cacheDir, checkpointFile), `"gaps":[]`, `"gaps":[{"seq":1}]`)
	wantTrusted("with an edited checkpoint", 0, verify.Options{})
}

// forJSON drops the differences between reports that encoding loses.
func forJSON(r verify.Report) verify.Report {
	r.Gaps, r.BadSignatures, r.Resets, r.TornWrites = append([]verify.Gap{}, r.Gaps...), append([]verify.BadSignature{}, r.BadSignatures...),
		append([]verify.Mark{}, r.Resets...), append([]verify.Mark{}, r.TornWrites...)
	return r
}

func firstCommit(t *testing.T, h home) events.Commit {
	t.Helper()
	for c, err := range h.commits(firstPlace()) {
		ok(t, err)
		return c.Commit
	}
	return events.Commit{}
}

func TestACheckpointHidesNoChange(t *testing.T) {
	t.Parallel()
	edit := func(block uint32, before, after string) func(*testing.T, home) {
		return func(t *testing.T, h home) {
			// The time is put back, and the size and inode stay.
			path := h.store().BlockPath(block)
			was, err := os.Stat(path)
			ok(t, err)
			replace(t, path, before, after)
			ok(t, os.Chtimes(path, was.ModTime(), was.ModTime()))
		}
	}
	for name, change := range map[string]func(*testing.T, home){
		"an old block":         edit(1, "note 2", "note 7"),
		"the last block":       edit(2, "in the last", "in the LAST"),
		"after the checkpoint": edit(2, "note 40", "note 04"),
		"a block that is gone": func(t *testing.T, h home) { ok(t, os.Remove(h.store().BlockPath(1))) },
		"a head that is gone":  func(t *testing.T, h home) { ok(t, os.Remove(h.path(headFile))) },
		"a cut at the checkpoint": func(t *testing.T, h home) {
			c, err := h.loadCheckpoint()
			ok(t, err)
			ok(t, os.Truncate(h.store().BlockPath(c.End.Block), c.End.Offset))
			ok(t, h.writeOutside([]byte(c.State.Report.Head)))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h, _ := killedHome(t)
			change(t, h)
			_, whole := Verify(t.Context(), string(h), verify.Options{})
			_, trusted, again := Recheck(t.Context(), string(h), verify.Options{})
			if wantFault(t, again) != wantFault(t, whole) || trusted.Size > 0 {
				t.Errorf("it trusted %d events, and found %v in place of %v", trusted.Size, again, whole)
			}
			if _, err := Open(t.Context(), string(h), Options{}); !errors.As(err, new(*DamageError)) {
				t.Errorf("opening gave %v", err)
			}
		})
	}
}

func TestAWriterDoesNotVouchForWhatWasChangedUnderIt(t *testing.T) {
	t.Parallel()
	h, _ := killedHome(t)
	l := open(t, h)
	replace(t, h.store().BlockPath(1), "note 2", "note 7")
	note(t, l, 1)
	l.w.finishReadBack(true)
	if _, err := h.loadCheckpoint(); !errors.Is(err, errNoCheckpoint) {
		t.Errorf("loading the checkpoint gave %v", err)
	}
}

func TestAnEarlyAnchorOfAnotherHistoryFailsARecheck(t *testing.T) {
	t.Parallel()
	log := sealedLog()
	h := homeOf(t, log)
	ok(t, open(t, h).Close())
	_, _, err := Recheck(t.Context(), string(h), verify.Options{Anchors: []verify.Anchor{{Head: log.Key.Sign(3, events.Hash{1}), Source: "the anchor"}}})
	wantFault(t, err, "the anchor signs another history")
}

// decay changes a byte of the first block as a failing disk would, which leaves its stamp alone.
func decay(t *testing.T, h home, offset int) []byte {
	t.Helper()
	c, err := h.loadCheckpoint()
	ok(t, err)
	block := read(t, h.store().BlockPath(1))
	block[offset] ^= 1
	write(t, h.store().BlockPath(1), block)
	key, err := ReadDigestKey(string(h))
	ok(t, err)
	c.Files, err = h.fingerprint(c.End, key)
	ok(t, errors.Join(err, h.saveCheckpoint(c, key)))
	return block
}

func TestDecayBeforeTheCheckpointIsLeftAsItIs(t *testing.T) {
	t.Parallel()
	h, _ := killedHome(t)
	decayed := decay(t, h, 1<<20)
	l := open(t, h)
	note(t, l, 1)
	// A check of everything finds it, and no later start forgets that.
	ok(t, os.Chmod(h.path(headFile), 0o700))
	if err := errors.Join(l.Ready(t.Context()), l.Reopen(t.Context()), l.Close()); !errors.As(err, new(*DamageError)) {
		t.Errorf("reopening gave %v", err)
	}
	if _, err := Open(t.Context(), string(h), Options{}); !errors.As(err, new(*DamageError)) {
		t.Errorf("the next start gave %v", err)
	}
	if !bytes.Equal(read(t, h.store().BlockPath(1)), decayed) {
		t.Error("the block was changed")
	}
}

// editingKeys changes the log at the moment between its check and its start.
type editingKeys struct {
	keystore.Store
	edit func()
}

func (k editingKeys) Get(name string) ([]byte, error) {
	k.edit()
	return k.Store.Get(name)
}

func TestTheFirstCheckpointIsOfWhatWasChecked(t *testing.T) {
	t.Parallel()
	h := homeOf(t, sealedLog())
	edit := sync.OnceFunc(func() { replace(t, h.store().BlockPath(1), "note 2", "note 7") })
	if l, err := Open(t.Context(), string(h), Options{Keys: editingKeys{h.keys(), edit}}); err == nil {
		ok(t, l.Close())
	}
	if _, err := h.loadCheckpoint(); err == nil {
		t.Error("a checkpoint holds for the changed file")
	}
}

func TestAStartMendsTheIndex(t *testing.T) {
	t.Parallel()
	h := homeOf(t, sealedLog())
	l := open(t, h)
	note(t, l, 300)
	note(t, l, 300)
	ok(t, l.Close())
	sound := read(t, h.path(cacheDir, tilesFile))
	write(t, h.path(cacheDir, tilesFile), slices.Concat(sound[:39], []byte{sound[39] ^ 1}, sound[40:]))
	if open(t, h); !bytes.Equal(read(t, h.path(cacheDir, tilesFile)), sound) {
		t.Error("the place of the first tile is still wrong")
	}
}
