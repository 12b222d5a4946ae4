package embeddednats

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
)

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func each(payloads [][]byte) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		for _, payload := range payloads {
			if !yield(payload, nil) {
				return
			}
		}
	}
}

// twoBlocks returns payloads of many sizes that do not fit one block.
func twoBlocks() [][]byte {
	payloads := [][]byte{[]byte("first")}
	for i := range 17 {
		payloads = append(payloads, bytes.Repeat([]byte{'a' + byte(i)}, MaxMessage-i*i), fmt.Append(nil, "after ", i))
	}
	return payloads
}

// The block format is internal to the server. This is what notices when an
// upgrade changes it, in what the server writes or in what it accepts.
func TestOurReaderAndWriterAgreeWithTheServer(t *testing.T) {
	t.Parallel()
	payloads := twoBlocks()
	var layouts [][]Position
	for _, imported := range []int{0, len(payloads) - 1} {
		store, end := Store(t.TempDir()), First()
		var positions []Position
		if imported > 0 {
			ok(t, store.Import(each(payloads[:imported])))
			for msg, err := range store.Messages(First()) {
				ok(t, err)
				positions, end = append(positions, msg.At), msg.At.After(len(msg.Data))
			}
		}
		srv, err := store.Start(t.Context(), end, Options{})
		ok(t, err)
		defer srv.Close()
		for _, payload := range payloads[imported:] {
			at, err := srv.Append(payload)
			ok(t, err)
			positions = append(positions, at)
		}
		if _, err := srv.Append(make([]byte, MaxMessage+1)); !errors.Is(err, errTooLarge) {
			t.Errorf("an oversize message: %v", err)
		}

		js, err := jetstream.New(srv.conn)
		ok(t, err)
		theirs, err := js.Stream(t.Context(), stream)
		ok(t, err)
		if config := theirs.CachedInfo().Config; config.PersistMode != jetstream.DefaultPersistMode || !srv.server.JetStreamConfig().SyncAlways {
			t.Error("the server acknowledges before it syncs")
		}
		i := 0
		for ours, err := range store.Messages(First()) {
			ok(t, err)
			msg, err := theirs.GetMsg(t.Context(), uint64(i+1))
			ok(t, err)
			if ours.At != positions[i] || !bytes.Equal(ours.Data, payloads[i]) || !bytes.Equal(msg.Data, payloads[i]) {
				t.Fatalf("message %d differs", i+1)
			}
			i++
		}
		if i != len(payloads) || positions[i-1].Block != 2 {
			t.Fatalf("read %d messages, the last at %+v", i, positions[i-1])
		}
		layouts = append(layouts, positions)
	}
	if !slices.Equal(layouts[0], layouts[1]) {
		t.Error("Import lays blocks out in another way than the server")
	}
}

func TestStartRefusesAStoreThatEndsElsewhere(t *testing.T) {
	t.Parallel()
	store := Store(t.TempDir())
	ok(t, store.Import(each([][]byte{[]byte("one"), []byte("two")})))
	if srv, err := store.Start(t.Context(), First().After(len("one")), Options{}); err == nil {
		srv.Close()
		t.Error("it started")
	}
}

func threeRecords(t testing.TB) []byte {
	t.Helper()
	store := Store(t.TempDir())
	ok(t, store.Import(each([][]byte{[]byte("one"), []byte("two"), []byte("three")})))
	block, err := os.ReadFile(store.BlockPath(1))
	ok(t, err)
	return block
}

func TestScavengeLosesAtMostTheRecordThatWasHit(t *testing.T) {
	t.Parallel()
	block, size := threeRecords(t), len("one")+overhead
	for i := size; i < 2*size; i++ {
		hit := slices.Clone(block)
		hit[i] ^= 0x40
		found := slices.Collect(scavenge(hit))
		if string(found[0]) != "one" || string(found[len(found)-1]) != "three" {
			t.Errorf("with byte %d changed: %q", i, found)
		}
	}
}

// Whatever a block holds, the reader accounts for every byte of it.
func FuzzBlock(f *testing.F) {
	block := threeRecords(f)
	f.Add(block)
	f.Add(block[:len(block)-3])
	f.Add(append(block[:50:50], make([]byte, 60)...))
	f.Add([]byte("\xff\xff\xff\xff"))
	store := Store(f.TempDir())
	ok(f, os.MkdirAll(store.blockDir(), 0o700))
	f.Fuzz(func(t *testing.T, data []byte) {
		for payload := range scavenge(data) {
			if !bytes.Contains(data, payload) {
				t.Errorf("it made up %q", payload)
			}
		}
		ok(t, os.WriteFile(store.BlockPath(1), data, 0o600))
		end := First()
		for msg, err := range store.Messages(First()) {
			if bad, isBad := errors.AsType[*RecordError](err); isBad {
				if bad.At != end || bad.Tail != nil && !bytes.Equal(bad.Tail, data[end.Offset:]) {
					t.Fatalf("%+v after %+v", bad, end)
				}
				return
			}
			if ok(t, err); msg.At != end || !bytes.HasPrefix(data[end.Offset+int64(payloadAt):], msg.Data) {
				t.Fatalf("%+v after %+v", msg, end)
			}
			end = end.After(len(msg.Data))
		}
		if end.Offset != int64(len(data)) {
			t.Fatalf("read %d of %d bytes, and saw nothing wrong", end.Offset, len(data))
		}
	})
}

// The index file is internal to the server too. One that it did not accept would have it
// read the first block, and cut that short at the decay.
func TestTheServerTakesOurIndexInPlaceOfTheBlocks(t *testing.T) {
	t.Parallel()
	store, end := Store(t.TempDir()), First()
	ok(t, store.Import(each(twoBlocks())))
	for msg, err := range store.Messages(First()) {
		ok(t, err)
		end = msg.At.After(len(msg.Data))
	}
	decayed, err := os.ReadFile(store.BlockPath(1))
	ok(t, err)
	decayed[len(decayed)/2] ^= 1
	ok(t, os.WriteFile(store.BlockPath(1), decayed, 0o600))

	srv, err := store.Start(t.Context(), end, Options{})
	ok(t, err)
	_, err = srv.Append([]byte("more"))
	srv.Close()
	ok(t, err)
	if now, err := os.ReadFile(store.BlockPath(1)); err != nil || !bytes.Equal(now, decayed) {
		t.Errorf("the first block has %d of its %d bytes (%v)", len(now), len(decayed), err)
	}

	theirs, err := os.ReadFile(filepath.Join(store.blockDir(), indexFile))
	ok(t, err)
	blocks, err := store.summarize(nil)
	if ok(t, err); !maps.Equal(decodeIndex(theirs), map[uint32]blockSummary{1: blocks[0]}) {
		t.Errorf("the index that it left has the complete blocks %+v, of %+v", decodeIndex(theirs), blocks)
	}
}

func TestNoServerStartsOnAFirstRecordThatHasDecayed(t *testing.T) {
	t.Parallel()
	store := Store(t.TempDir())
	ok(t, store.Import(each([][]byte{[]byte("one")})))
	block, err := os.ReadFile(store.BlockPath(1))
	ok(t, err)
	block[seqAt+5] ^= 1
	ok(t, os.WriteFile(store.BlockPath(1), block, 0o600))
	if _, err := store.Start(t.Context(), First().After(len("one")), Options{}); !errors.As(err, new(*RecordError)) {
		t.Errorf("starting gave %v", err)
	}
}

func FuzzIndex(f *testing.F) {
	index := encodeIndex([]blockSummary{{3, 900, 7, 1e18}, {4, 800, 9, 2e18}, {5, 50, 12, 3e18}}, 12, [checksumSize]byte{})
	if known := decodeIndex(index); len(known) != 2 || known[4] != (blockSummary{4, 800, 9, 2e18}) {
		f.Fatalf("it reads back %+v", known)
	}
	f.Add(index[:len(index)-checksumSize])
	f.Fuzz(func(t *testing.T, body []byte) {
		if known := decodeIndex(le.AppendUint64(slices.Clone(body), indexChecksum(body))); len(known) > len(body) {
			t.Errorf("%d bytes hold %d blocks", len(body), len(known))
		}
	})
}
