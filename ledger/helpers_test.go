package ledger

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/test/forge"
	"github.com/fwlog/fwlog/signer"
	"github.com/fwlog/fwlog/verify"
)

func full() bool { return os.Getenv("FWLOG_TEST_FULL") == "1" }

// stride is the step of a walk over bytes: quick, or in a full run 1.
func stride(quick int) int {
	if full() {
		return 1
	}
	return quick
}

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, h home) *Ledger {
	t.Helper()
	l, err := Open(t.Context(), string(h), Options{})
	ok(t, err)
	t.Cleanup(func() { l.Close() })
	return l
}

func reader(t testing.TB, h home) *Reader {
	t.Helper()
	r, err := OpenReader(string(h))
	ok(t, err)
	return r
}

// note appends one commit, in which event n holds the text "note n".
func note(t testing.TB, l *Ledger, count int) {
	t.Helper()
	_, err := l.Append(t.Context(), notes(l.Head().Size, count)...)
	ok(t, err)
}

func notes(first uint64, count int) []events.Draft {
	group := make([]events.Draft, count)
	for i := range group {
		group[i] = forge.Note(fmt.Sprintf("note %d", first+uint64(i)))
	}
	return group
}

// sealedLog has notes 1-3, a seal, notes 5-6, a seal, and notes 8-9, each in a
// commit of its own.
func sealedLog() *forge.Log {
	log := forge.New()
	for seq := uint64(1); seq < 10; seq++ {
		if seq == 4 || seq == 7 {
			log.Seal()
		} else {
			log.Append(notes(seq, 1)...)
		}
	}
	return log
}

// homeOf writes log, with its keys, as a home that was not stopped cleanly.
func homeOf(t testing.TB, log *forge.Log) home {
	t.Helper()
	h := home(t.TempDir())
	ok(t, h.fill(forge.Each(log.Commits)))
	ok(t, h.putSealKey(log.SealKey))
	ok(t, h.keys().Put(logKeyName, log.Key.Private().Seed()))
	ok(t, h.keys().Put(digestKeyName, bytes.Repeat([]byte{1}, len(signer.DigestKey{}))))
	return h
}

func cloneHome(t testing.TB, h home) home {
	t.Helper()
	clone := t.TempDir()
	ok(t, os.CopyFS(clone, os.DirFS(string(h))))
	return home(clone)
}

// contents returns every file under dir, by relative path.
func contents(t testing.TB, dir string) map[string]string {
	t.Helper()
	files := make(map[string]string)
	ok(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[path] = string(read(t, filepath.Join(dir, path)))
		}
		return err
	}))
	return files
}

func read(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	ok(t, err)
	return data
}

func write(t testing.TB, path string, data []byte) {
	t.Helper()
	ok(t, os.WriteFile(path, data, fileMode))
}

func replace(t testing.TB, path, before, after string) {
	t.Helper()
	data := read(t, path)
	if !bytes.Contains(data, []byte(before)) {
		t.Fatalf("%s does not hold %q", path, before)
	}
	write(t, path, bytes.Replace(data, []byte(before), []byte(after), 1))
}

func verified(t testing.TB, h home) verify.Report {
	t.Helper()
	report, err := Verify(t.Context(), string(h), verify.Options{})
	ok(t, err)
	return report
}

func wantFault(t testing.TB, err error, pieces ...string) verify.Fault {
	t.Helper()
	fault, found := errors.AsType[*verify.Fault](err)
	if !found {
		t.Fatalf("got %v, want a fault", err)
	}
	for _, piece := range pieces {
		if !strings.Contains(err.Error(), piece) {
			t.Errorf("%q does not say %q", err, piece)
		}
	}
	return *fault
}

func allEvents(t testing.TB, h home) []events.Event {
	t.Helper()
	r := reader(t, h)
	var all []events.Event
	for event, err := range r.Events(0, r.Head().Size) {
		ok(t, err)
		all = append(all, event)
	}
	return all
}

const bulk = 60_000

func bulky() events.Draft {
	return forge.Draft(events.Leaf{}, &events.Custom{Type: "example.bulk", JSON: []byte(`{"x":"` + strings.Repeat("x", bulk) + `"}`)})
}
