package ledger

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/test/forge"
	"github.com/fwlog/fwlog/verify"
)

// lastPlace returns where the last commit is stored.
func lastPlace(t *testing.T, h home) place {
	t.Helper()
	var last place
	for c, err := range h.commits(firstPlace()) {
		ok(t, err)
		last = c.place
	}
	return last
}

// wantRefused checks that neither Verify nor Open accepts or changes the home.
func wantRefused(t *testing.T, h home, pieces ...string) {
	t.Helper()
	before := contents(t, string(h))
	_, err := Verify(t.Context(), string(h), verify.Options{})
	wantFault(t, err, pieces...)
	_, err = Open(t.Context(), string(h), Options{})
	wantFault(t, err, append(pieces, "fwlog log recover")...)
	if !cmp.Equal(before, contents(t, string(h))) {
		t.Error("the damaged files were changed")
	}
}

func TestDamageIsNamedLeftAloneAndRecoveredFrom(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		harm func(t *testing.T, h home, block string)
		says string
	}{
		"edited leaf": {func(t *testing.T, _ home, block string) {
			replace(t, block, `"tool":"note 5"`, `"tool":"note X"`)
		}, "event 5 was changed; events 0-4 are intact"},
		"edited detail": {func(t *testing.T, _ home, block string) {
			replace(t, block, "private note 5", "private note X")
		}, "event 5 was changed: its detail is not the one that was signed; events 0-4 are intact"},
		"edited genesis": {func(t *testing.T, _ home, block string) {
			replace(t, block, `"key":"fwlog/`, `"key":"fwlog-`)
		}, "event 0 was changed"},
		"cut in a record": {func(t *testing.T, _ home, block string) {
			ok(t, os.Truncate(block, stampOf(block).Size-10))
		}, "the log was cut at event 9"},
		"cut between records": {func(t *testing.T, h home, block string) {
			ok(t, os.Truncate(block, lastPlace(t, h).at.Offset))
		}, "event 9 is missing, and the file head covers 10 events; events 0-8 are intact"},
		"zeroed tail": {func(t *testing.T, _ home, block string) {
			data := read(t, block)
			clear(data[len(data)-40:])
			write(t, block, data)
		}, "events 0-8 are intact"},
		"deleted block": {func(t *testing.T, _ home, block string) { ok(t, os.Remove(block)) }, "1.blk is missing"},
		"emptied block": {func(t *testing.T, _ home, block string) { write(t, block, nil) }, "event 0 is missing"},
		"emptied ledger": {func(t *testing.T, h home, _ string) {
			ok(t, errors.Join(os.RemoveAll(h.path(storeDir)), os.Mkdir(h.path(storeDir), dirMode)))
		}, "the log was cut at event 0"},
		"deleted head": {func(t *testing.T, h home, _ string) { ok(t, os.Remove(h.path(headFile))) }, "head was removed"},
		"emptied head": {func(t *testing.T, h home, _ string) { write(t, h.path(headFile), nil) }, "head was changed"},
		"another log's head": {func(t *testing.T, h home, _ string) {
			ok(t, h.writeOutside(forge.New().Head().Note))
		}, "the file head is of the log"},
		"only keys left": {func(t *testing.T, h home, _ string) {
			ok(t, errors.Join(os.RemoveAll(h.path(storeDir)), os.Remove(h.path(headFile))))
		}, "the log was cut at event 0"},
		"deleted keys": {func(t *testing.T, h home, _ string) { ok(t, os.RemoveAll(h.path(keysDir))) }, "does not hold the seal key"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			log := sealedLog()
			h := homeOf(t, log)
			ok(t, open(t, h).Close())
			test.harm(t, h, h.store().BlockPath(1))
			wantRefused(t, h, test.says)

			_, err := Recover(t.Context(), string(h), Options{})
			ok(t, err)
			note(t, open(t, h), 1)
			report := verified(t, h)
			if name != "only keys left" && !slices.Equal(report.Predecessor.Keys, []string{log.Key.String()}) {
				t.Errorf("the successor names %q", report.Predecessor.Keys)
			}
		})
	}
}

func TestEveryByteIsCovered(t *testing.T) {
	t.Parallel()
	log := forge.New().Append(notes(1, 2)...).Seal()
	h := homeOf(t, log)
	for _, path := range []string{h.store().BlockPath(1), h.path(headFile)} {
		data := read(t, path)
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		ok(t, err)
		defer file.Close()
		for i := 0; i < len(data); i += stride(13) {
			_, err := file.WriteAt([]byte{data[i] ^ 1<<(i%8)}, int64(i))
			ok(t, err)
			_, err = Verify(t.Context(), string(h), verify.Options{})
			if _, isFault := errors.AsType[*verify.Fault](err); !isFault {
				t.Errorf("with byte %d of %s changed: %v", i, path, err)
			}
			_, err = file.WriteAt(data[i:i+1], int64(i))
			ok(t, err)
		}
	}
	verified(t, h)
}

func TestDamageToAnEarlierBlock(t *testing.T) {
	t.Parallel()
	h := home(t.TempDir())
	l := open(t, h)
	note(t, l, 1)
	group := slices.Repeat([]events.Draft{bulky()}, 8)
	for l.w.index.next.at.Block < 2 {
		_, err := l.Append(t.Context(), group...)
		ok(t, err)
	}
	note(t, l, 300)
	ok(t, l.Close())
	l = open(t, h)
	note(t, l, 1)
	ok(t, l.Close())
	if all := allEvents(t, h); uint64(len(all)) != verified(t, h).Size {
		t.Fatalf("read %d events", len(all))
	}

	// The change keeps the file's size and its time of modification.
	block := h.store().BlockPath(1)
	modified := time.Unix(0, stampOf(block).Modified)
	replace(t, block, `"tool":"note 1"`, `"tool":"note X"`)
	ok(t, os.Chtimes(block, modified, modified))
	_, err := Open(t.Context(), string(h), Options{})
	wantFault(t, err, "event 1 was changed; event 0 is intact")

	ok(t, os.Remove(block))
	wantRefused(t, h, "1.blk is missing")
}

func TestDamageUnderARunningWriter(t *testing.T) {
	t.Parallel()
	h := homeOf(t, sealedLog())
	l := open(t, h)
	block := h.store().BlockPath(1)
	ok(t, os.Truncate(block, lastPlace(t, h).at.Offset))
	ok(t, h.writeOutside(lastHead(t, h)))
	blockBefore, headBefore := read(t, block), read(t, h.path(headFile))

	if _, err := l.Append(t.Context(), forge.Note("more")); !errors.Is(err, ErrUnwritable) {
		t.Errorf("Append: %v", err)
	}
	// The files agree with each other, and only the writer knows better.
	wantFault(t, l.Reopen(t.Context()), "the last head that was acknowledged covers 10 events")
	_, err := l.Append(t.Context(), forge.Note("more"))
	wantFault(t, err)
	ok(t, l.Close())
	if !bytes.Equal(read(t, block), blockBefore) || !bytes.Equal(read(t, h.path(headFile)), headBefore) {
		t.Error("the damaged files were changed")
	}
}

func lastHead(t *testing.T, h home) (note []byte) {
	t.Helper()
	for commit, err := range h.commits(firstPlace()) {
		ok(t, err)
		note = commit.Head
	}
	return note
}

func TestStoredLimitsAreIgnored(t *testing.T) {
	t.Parallel()
	h := homeOf(t, sealedLog())
	ok(t, open(t, h).Close())
	meta := filepath.Join(filepath.Dir(h.store().BlockPath(1)), "..", "meta.inf")
	replace(t, meta, `"max_msgs":-1`, `"max_msgs": 1`)
	note(t, open(t, h), 1)
	if size := verified(t, h).Size; size != 11 {
		t.Errorf("%d events, want 11", size)
	}
}

// The thief has read every file in a real home, and writes the home anew.
func TestThiefWithEveryKey(t *testing.T) {
	t.Parallel()
	h := home(t.TempDir())
	l := open(t, h)
	for range 2 {
		note(t, l, 1)
		note(t, l, 1)
		ok(t, l.Seal(t.Context()))
	}
	note(t, l, 1) // events 3 and 6 are seals
	pinned := verify.Options{Key: l.Key()}
	ok(t, l.Close())

	keys, err := h.loadKeys(Options{}, verified(t, h))
	ok(t, err)
	if seals, _ := h.keys().List(sealKeyPrefix); len(seals) != 1 {
		t.Fatalf("the home holds the seal keys %v", seals)
	}
	stolen := &forge.Log{Key: keys.log, SealKey: keys.seal}
	for commit, err := range h.commits(firstPlace()) {
		ok(t, err)
		stolen.AppendRecords(commit.Records...)
	}
	lie := forge.Note("nothing happened")
	ownGenesis := forge.Draft(events.Leaf{Genesis: &events.Genesis{Key: l.Key(), SealKey: keys.seal.Public()}}, &events.GenesisDetail{})
	for name, test := range map[string]struct {
		log  *forge.Log
		says string
	}{
		"rewrites and keeps the seals":    {stolen.Rewrite(4, lie, false), "event 3, 4 or 5 is not as the seal at event 6 signed it; events 0-2 are intact"},
		"rewrites and seals anew":         {stolen.Rewrite(4, lie, true), "the seal at event 6 is forged"},
		"rewrites the seal":               {stolen.Rewrite(6, lie, true), "does not hold the seal key that event 3 announced"},
		"announces his own seal key":      {stolen.Rewrite(0, ownGenesis, true), "its seal key is not the one that the origin"},
		"cuts back and carries on":        {stolen.CutBack(5).Append(lie), "cut back behind a later seal"},
		"cuts back, carries on and seals": {stolen.CutBack(5).Append(lie).Seal(), "the seal at event 6 is forged"},
		"cuts back behind every seal":     {stolen.CutBack(2), "cut back behind a later seal"},
		"begins a successor":              {stolen.Successor(keys.log.Private()), "this is its successor"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := Verify(t.Context(), string(homeOf(t, test.log)), pinned)
			wantFault(t, err, test.says)
		})
	}
	// What follows the last seal is his to change, as docs/format.md says.
	_, err = Verify(t.Context(), string(homeOf(t, stolen.Rewrite(7, lie, false))), pinned)
	ok(t, err)
}
