package ledger

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/test/forge"
)

// tiledLog has commits that end on, just before and just after the edge of a
// tile, and one that spans three tiles.
var tiledLog = sync.OnceValue(func() *forge.Log {
	log := forge.New()
	for _, count := range []int{2, 1, 252, 1, 254, 2, 100, 600, 1, 2, 63, 1, 30, 1} {
		log.Append(notes(log.Head().Size, count)...)
	}
	return log
})

func recordsOf(commits []events.Commit) (records []events.Record) {
	for _, commit := range commits {
		records = append(records, commit.Records...)
	}
	return records
}

func wantRecords(t *testing.T, r *Reader, all []events.Record, from, to uint64) {
	t.Helper()
	want := all[min(from, uint64(len(all))):min(to, uint64(len(all)))]
	for record, err := range r.Records(from, to) {
		ok(t, err)
		if len(want) == 0 || !bytes.Equal(record.Leaf, want[0].Leaf) || !bytes.Equal(record.Detail, want[0].Detail) {
			t.Fatalf("Records(%d, %d) gives %s", from, to, record.Leaf)
		}
		want = want[1:]
	}
	if len(want) > 0 {
		t.Fatalf("Records(%d, %d) ends %d early", from, to, len(want))
	}
}

func TestReadAnyRange(t *testing.T) {
	t.Parallel()
	// Each prefix ends the log at another place in a tile.
	for _, n := range []int{1, 4, 5, 7, 9, 12, len(tiledLog().Commits)} {
		log := tiledLog().CutBack(n)
		h := homeOf(t, log)
		r, all := reader(t, h), recordsOf(log.Commits)
		h.saveIndex(&r.view.Load().index, 0)
		r = reader(t, h)
		first := r.view.Load()
		size := uint64(len(all))
		for _, from := range []uint64{0, 1, 255, 256, 257, 511, 512, 513, 800, 1024, 1213, 1280, size - 1, size} {
			for _, count := range []uint64{0, 1, 300, size} {
				wantRecords(t, r, all, from, from+count)
			}
			var got []events.Commit
			for commit, err := range r.Commits(from) {
				ok(t, err)
				got = append(got, commit)
			}
			want := log.Commits
			for passed := uint64(0); len(want) > 0 && passed+uint64(len(want[0].Records)) <= from; want = want[1:] {
				passed += uint64(len(want[0].Records))
			}
			if !slices.EqualFunc(got, want, func(a, b events.Commit) bool { return a.Size() == b.Size() && bytes.Equal(a.Head, b.Head) }) {
				t.Fatalf("Commits(%d) of %d events gives %d commits, want %d", from, size, len(got), len(want))
			}
		}
		if r.view.Load() != first {
			t.Errorf("a sound index of %d events was rebuilt", size)
		}
	}
}

// x/mod's tlog shares no code with the tree that the ledger uses.
func TestProofsAgainstAnotherImplementation(t *testing.T) {
	t.Parallel()
	all := recordsOf(tiledLog().Commits)
	var stored []tlog.Hash
	storage := tlog.HashReaderFunc(func(indexes []int64) (hashes []tlog.Hash, _ error) {
		for _, i := range indexes {
			hashes = append(hashes, stored[i])
		}
		return hashes, nil
	})
	for i, record := range all {
		hashes, err := tlog.StoredHashes(int64(i), record.Leaf, storage)
		ok(t, err)
		stored = append(stored, hashes...)
	}
	same := func(ours []events.Hash, theirs []tlog.Hash) bool {
		return slices.EqualFunc(ours, theirs, func(a events.Hash, b tlog.Hash) bool { return a == events.Hash(b) })
	}
	r := reader(t, homeOf(t, tiledLog()))
	random := rand.New(rand.NewPCG(1, 2))
	for _, size := range []int64{1, 2, 255, 256, 257, 512, 777, 1024, 1280, int64(len(all))} {
		root, err1 := r.RootAt(uint64(size))
		want, err2 := tlog.TreeHash(size, storage)
		if ok(t, errors.Join(err1, err2)); root != events.Hash(want) {
			t.Errorf("the root of %d events differs", size)
		}
		for _, seq := range []int64{0, size - 1, random.Int64N(size), random.Int64N(size)} {
			included, err1 := r.InclusionProof(uint64(seq), uint64(size))
			wantIncluded, err2 := tlog.ProveRecord(size, seq, storage)
			grown, err3 := r.ConsistencyProof(uint64(seq+1), uint64(size))
			wantGrown, err4 := tlog.ProveTree(size, seq+1, storage)
			if ok(t, errors.Join(err1, err2, err3, err4)); !same(included, wantIncluded) || !same(grown, wantGrown) {
				t.Errorf("a proof of event %d among %d differs", seq, size)
			}
		}
	}
	size := r.Head().Size
	for _, outside := range [][2]uint64{{size, size}, {0, size + 1}} {
		if _, err := r.InclusionProof(outside[0], outside[1]); err == nil {
			t.Errorf("proved event %d among %d", outside[0], outside[1])
		}
	}
}

func TestEditedCacheOnlyCostsARebuild(t *testing.T) {
	t.Parallel()
	h, all := homeOf(t, tiledLog()), recordsOf(tiledLog().Commits)
	ok(t, open(t, h).Close())
	path := h.path(cacheDir, tilesFile)
	good := read(t, path)
	edits := [][]byte{nil, good[:100], slices.Concat(good, good), slices.Concat(good[tileEntrySize:], good[:tileEntrySize])}
	for _, entry := range []int{1, len(good)/tileEntrySize - 1} {
		for _, field := range []int{0, 35, 36, 39, 47, 48, 54, 55} { // the hash, then each number's ends
			edit := slices.Clone(good)
			edit[entry*tileEntrySize+field] ^= 0x81
			edits = append(edits, edit)
		}
	}
	for _, edit := range edits {
		write(t, path, edit)
		wantRecords(t, reader(t, h), all, 520, uint64(len(all)))
		root, err := reader(t, h).RootAt(613)
		if ok(t, err); root != tiledLog().CutBack(8).Head().Root {
			t.Fatal("another root")
		}
	}
	ok(t, os.RemoveAll(h.path(cacheDir)))
	wantRecords(t, reader(t, h), all, 0, uint64(len(all)))
	ok(t, open(t, h).Close())
	if !bytes.Equal(read(t, path), good) {
		t.Error("the writer did not rebuild the cache")
	}
}

// The forger also mends the records' checksums, and leaves the cache alone.
func TestReaderRefusesWhatTheHeadDoesNotCover(t *testing.T) {
	t.Parallel()
	log := tiledLog()
	for name, edit := range map[string][2]string{
		"old leaf":     {`"tool":"note 300"`, `"tool":"note 3XX"`},
		"new leaf":     {`"tool":"note 1300"`, `"tool":"note 13XX"`},
		"detail":       {`private note 300"`, `private note 3XX"`},
		"earlier head": {"\n513\n", "\n514\n"},
	} {
		t.Run(name, func(t *testing.T) {
			h := homeOf(t, log)
			h.saveIndex(&reader(t, h).view.Load().index, 0)
			ok(t, os.RemoveAll(h.path(storeDir)))
			ok(t, h.fill(forge.Each(forge.Replace(log.Commits, edit[0], edit[1]))))
			r, err := OpenReader(string(h))
			if err == nil {
				for record, readErr := range r.Records(0, r.Head().Size) {
					if err = readErr; bytes.Contains(slices.Concat(record.Leaf, record.Detail), []byte(edit[1])) {
						t.Errorf("read %s", record.Leaf)
					}
				}
			}
			fault := wantFault(t, err, "the log is damaged")

			intact, err := OpenIntact(t.Context(), string(h))
			ok(t, err)
			if size := intact.Head().Size; size < 257 || size > fault.Intact {
				t.Errorf("the intact part has %d events, and the fault is at %d", size, fault.Intact)
			}
			wantRecords(t, intact, recordsOf(log.Commits)[:intact.Head().Size], 0, log.Head().Size)
		})
	}
}

func TestRefresh(t *testing.T) {
	t.Parallel()
	h := homeOf(t, sealedLog())
	old, r := contents(t, string(h)), reader(t, h)
	refresh := func() bool {
		changed, err := r.Refresh()
		ok(t, err)
		return changed
	}
	l := open(t, h)
	note(t, l, 300)
	if size := r.Head().Size; size != 10 || !refresh() || refresh() || !cmp.Equal(r.Head(), l.Head()) {
		t.Errorf("the reader had %d events, and has %d", size, r.Head().Size)
	}
	ok(t, l.Close())

	for path, data := range old {
		write(t, h.path(path), []byte(data))
	}
	_, err := r.Refresh()
	wantFault(t, err, "rolled back")

	ok(t, os.Remove(h.path(headFile)))
	done, err := Recover(t.Context(), string(h), Options{})
	if ok(t, err); !refresh() || r.Key() != done.Key {
		t.Errorf("the reader has the key %s, and the successor %s", r.Key(), done.Key)
	}
}
