package feed

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/test/fwtest"
	"github.com/fwlog/fwlog/internal/view/query"
	"github.com/fwlog/fwlog/ledger"
)

type fataler interface {
	Helper()
	Fatal(...any)
}

func must(t fataler, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, pieces ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("want an error with %q", pieces)
	}
	fwtest.Contains(t, err.Error(), pieces...)
}

// notes collects what a feed tells the person.
type notes struct{ strings.Builder }

func (n *notes) retry() Retry {
	return Retry{Reporter: Reporter{Notef: func(format string, args ...any) { fmt.Fprintf(n, format+"\n", args...) }}, first: time.Millisecond}
}

// record appends count events to the log in dir, whose clock runs backwards.
func record(t *testing.T, dir string, count int) {
	t.Helper()
	log, err := ledger.Open(t.Context(), dir, ledger.Options{Machine: "ana", NoSync: true})
	must(t, err)
	for i := range count {
		draft, err := events.NewDraft(events.Leaf{Time: time.Now().Add(-time.Duration(i) * time.Hour)}, &events.Notice{Name: "hello"})
		must(t, err)
		_, err = log.Append(t.Context(), draft)
		must(t, err)
	}
	must(t, log.Close())
}

var errDown = errors.New("down")

// A fickleSink takes room events, and fails at the next.
type fickleSink struct {
	batch, room int
	got         []uint64
}

func (s *fickleSink) Batch() int { return s.batch }

func (s *fickleSink) Deliver(_ context.Context, rows []query.Row) error {
	for _, row := range rows {
		if s.room--; s.room < 0 {
			return errDown
		}
		s.got = append(s.got, row.Seq)
	}
	return nil
}

func openFeed(t fataler, dir, path string, sink Sink) *Feed {
	t.Helper()
	file, cursor, err := OpenCursor(path)
	must(t, err)
	source, err := OpenHome(home.Dir(dir), cursor, false, new(query.Filter), new(notes).retry().Reporter)
	must(t, err)
	return &Feed{Source: source, Sink: sink, File: file}
}

func TestNoFailureLosesOrReordersAnEvent(t *testing.T) {
	t.Parallel()
	const size = 8
	dir, path := t.TempDir(), filepath.Join(t.TempDir(), "cursor")
	record(t, dir, size-1)
	property := rapid.Custom(func(rt *rapid.T) bool {
		os.Remove(path)
		sink := &fickleSink{batch: rapid.IntRange(1, 4).Draw(rt, "batch")}
		feed := openFeed(t, dir, path, sink)
		for _, room := range append(rapid.SliceOfN(rapid.IntRange(0, 5), 0, 4).Draw(rt, "rooms"), 2*size) {
			sink.room = room
			if err := feed.Drain(t.Context()); !errors.Is(err, errDown) {
				must(t, err)
			}
			if rapid.Bool().Draw(rt, "restart") {
				must(t, feed.File.Close())
				feed = openFeed(t, dir, path, sink)
			}
		}
		must(t, feed.File.Close())
		var next uint64
		for _, seq := range sink.got {
			if seq > next || next-seq > uint64(sink.batch) {
				t.Fatalf("in batches of %d, got %v", sink.batch, sink.got)
			}
			next = seq + 1
		}
		return next == size
	})
	for seed := range 20 {
		if !property.Example(seed) {
			t.Errorf("seed %d: the last events were not delivered", seed)
		}
	}
}

func TestACursorIsNotCarriedIntoAnotherHistory(t *testing.T) {
	t.Parallel()
	dir, rolledBack, path := t.TempDir(), t.TempDir(), filepath.Join(t.TempDir(), "cursor")
	record(t, dir, 1)
	must(t, os.CopyFS(rolledBack, os.DirFS(dir)))
	record(t, dir, 2)
	sink := &fickleSink{batch: 10, room: 100}
	drain := func(dir string) error {
		feed := openFeed(t, dir, path, sink)
		defer feed.File.Close()
		return feed.Drain(t.Context())
	}
	must(t, drain(dir))
	wantError(t, drain(rolledBack), "rolled back")
	record(t, rolledBack, 5)
	wantError(t, drain(rolledBack), "rolled back")
	other := t.TempDir()
	record(t, other, 5)
	wantError(t, drain(other), "belongs to the log")

	record(t, dir, 1)
	must(t, drain(dir))
	if want := []uint64{0, 1, 2, 3, 4}; !slices.Equal(sink.got, want) {
		t.Errorf("want %v, got %v", want, sink.got)
	}
}

func TestCursorFiles(t *testing.T) {
	t.Parallel()
	const good = `{"format":"fwlog-cursor/1","log":{"origin":"fwlog/0f","next":3}}`
	path := filepath.Join(t.TempDir(), "cursor")
	for text, next := range map[string]uint64{"": 0, "\r\n": 0, good: 3, "\ufeff" + good + "\r\n": 3} {
		must(t, os.WriteFile(path, []byte(text), 0o600))
		file, cursor, err := OpenCursor(path)
		must(t, err)
		if (cursor.Log == nil) != (next == 0) || next > 0 && cursor.Log.Next != next {
			t.Errorf("%q gave %+v", text, cursor.Log)
		}
		_, _, err = OpenCursor(path)
		wantError(t, err, "another feed")
		must(t, file.Close())
	}
	for _, text := range []string{"my notes", "{}", "17", good[:30], `{"format":"fwlog-cursor/1"}`, strings.Replace(good, "/1", "/2", 1)} {
		must(t, os.WriteFile(path, []byte(text), 0o600))
		_, _, err := OpenCursor(path)
		wantError(t, err, "is not a cursor")
	}
	_, _, err := OpenCursor(t.TempDir())
	wantError(t, err, "not a regular file")
}

func FuzzCursor(f *testing.F) {
	f.Add(`{"format":"fwlog-cursor/1","fleet":{"next":{"ana fwlog/0f":3},"after":9}}`)
	f.Fuzz(func(t *testing.T, text string) {
		if cursor, err := parseCursor(text); err == nil && (cursor == Cursor{}) != (strings.TrimSpace(text) == "") {
			t.Errorf("%q gave %+v", text, cursor)
		}
	})
}
