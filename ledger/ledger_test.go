package ledger

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/test/forge"
	"github.com/fwlog/fwlog/signer/keystore"
	"github.com/fwlog/fwlog/verify"
)

func TestNewHome(t *testing.T) {
	t.Parallel()
	h := home(filepath.Join(t.TempDir(), strings.Repeat("long ", 40), "home"))
	for _, try := range []func() error{
		func() error { _, err := Open(t.Context(), string(h), Options{MustExist: true}); return err },
		func() error { _, err := OpenReader(string(h)); return err },
		func() error { _, err := Verify(t.Context(), string(h), verify.Options{}); return err },
		func() error { _, err := ReadDigestKey(string(h)); return err },
		func() error { _, err := Recover(t.Context(), string(h), Options{}); return err },
	} {
		if err := try(); !errors.Is(err, ErrNoLog) {
			t.Errorf("with no home: %v", err)
		}
	}

	ok(t, os.MkdirAll(string(h), 0o755))
	l := open(t, h)
	if info, _ := os.Stat(string(h)); info.Mode().Perm() != 0o700 {
		t.Errorf("the home has mode %v", info.Mode())
	}
	if _, err := Open(t.Context(), string(h), Options{}); !errors.Is(err, ErrLocked) {
		t.Errorf("a second Open: %v", err)
	}
	if key, err := ReadDigestKey(string(h)); err != nil || key != l.DigestKey() {
		t.Errorf("ReadDigestKey gives another key, or %v", err)
	}
	ok(t, l.Close())
	if _, err := l.Append(t.Context(), forge.Note("late")); !errors.Is(err, ErrClosed) {
		t.Errorf("Append after Close: %v", err)
	}
	if again := open(t, h); again.Key() != l.Key() || again.Head().Size != 1 {
		t.Errorf("opened again: key %s, %d events", again.Key(), again.Head().Size)
	}
}

func TestLogKeyInAnotherStore(t *testing.T) {
	t.Parallel()
	h, opts := home(t.TempDir()), Options{Keys: keystore.Dir(t.TempDir())}
	l, err := Open(t.Context(), string(h), opts)
	ok(t, err)
	ok(t, l.Close())
	ok(t, Check(t.Context(), string(h), opts))
	verified(t, h)
	_, err = Open(t.Context(), string(h), Options{})
	wantFault(t, err, "the log key is missing")
}

func TestOwnEventsFollowTheGivenClock(t *testing.T) {
	t.Parallel()
	h, then := home(t.TempDir()), time.Date(2020, 1, 2, 3, 4, 5, 0, time.UTC)
	l, err := Open(t.Context(), string(h), Options{Now: func() time.Time { return then }})
	ok(t, err)
	ok(t, errors.Join(l.Seal(t.Context()), l.Close()))
	if all := allEvents(t, h); !all[0].Time.Equal(then) || !all[1].Time.Equal(then) {
		t.Errorf("event 0 is of %v, and the seal of %v", all[0].Time, all[1].Time)
	}
}

func TestWritersReadersAndSealsAtOnce(t *testing.T) {
	t.Parallel()
	const writers, each = 16, 20
	h := home(t.TempDir())
	l := open(t, h)
	var (
		work   sync.WaitGroup
		firsts [writers][each]uint64
	)
	for w := range writers {
		work.Go(func() {
			for i := range each {
				name := fmt.Sprint(w, "/", i)
				first, err := l.Append(t.Context(), forge.Note(name), forge.Note(name))
				if firsts[w][i] = first; err == nil && w == 0 {
					err = l.Seal(t.Context())
				}
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	done := make(chan struct{})
	go func() { work.Wait(); close(done) }()
	for r, running := reader(t, h), true; running; {
		select {
		case <-done:
			running = false
		default:
		}
		acknowledged := l.Head().Size
		_, err := r.Refresh()
		ok(t, err)
		if size := verified(t, h).Size; size < acknowledged || r.Head().Size < acknowledged {
			t.Fatalf("%d events were acknowledged; Verify sees %d and the reader %d", acknowledged, size, r.Head().Size)
		}
	}
	all := allEvents(t, h)
	if want := 1 + 2*writers*each + each; len(all) != want {
		t.Fatalf("%d events, want %d", len(all), want)
	}
	for w := range writers {
		for i, first := range firsts[w] {
			if name := fmt.Sprint(w, "/", i); all[first].Tool != name || all[first+1].Tool != name {
				t.Errorf("group %s is not at %d", name, first)
			}
		}
	}
}

// queueBehindWrite starts an Append of each group while the turn is taken.
func queueBehindWrite(ctx context.Context, l *Ledger, groups ...[]events.Draft) (release func() []error) {
	l.turn <- struct{}{}
	errs := make([]error, len(groups))
	var appends sync.WaitGroup
	for i, group := range groups {
		appends.Go(func() { _, errs[i] = l.Append(ctx, group...) })
		for queued := 0; queued <= i; runtime.Gosched() {
			l.queueMu.Lock()
			queued = len(l.queue)
			l.queueMu.Unlock()
		}
	}
	return func() []error {
		if ctx.Err() != nil {
			appends.Wait()
		}
		<-l.turn
		appends.Wait()
		return errs
	}
}

func TestWaitingGroupsShareCommits(t *testing.T) {
	t.Parallel()
	h := home(t.TempDir())
	l := open(t, h)
	large := slices.Repeat([]events.Draft{bulky()}, 5)
	tooLarge := slices.Concat(large, large)
	if !Fits(large) || Fits(tooLarge) {
		t.Errorf("Fits = %v and %v", Fits(large), Fits(tooLarge))
	}
	errs := queueBehindWrite(t.Context(), l, notes(1, 1), tooLarge, large, large, notes(12, 2))()
	if !errors.Is(errs[1], events.ErrTooLarge) || errors.Join(slices.Delete(slices.Clone(errs), 1, 2)...) != nil {
		t.Fatalf("errors: %v", errs)
	}
	var sizes []int
	for commit, err := range reader(t, h).Commits(0) {
		ok(t, err)
		sizes = append(sizes, len(commit.Records))
	}
	if want := []int{1, 6, 7}; !slices.Equal(sizes, want) {
		t.Errorf("commits of %v events, want %v", sizes, want)
	}

	ctx, cancel := context.WithCancel(t.Context())
	release := queueBehindWrite(ctx, l, notes(14, 1))
	cancel()
	if errs := release(); !errors.Is(errs[0], context.Canceled) {
		t.Errorf("a cancelled wait gives %v", errs[0])
	}
	note(t, l, 1)
	if size := verified(t, h).Size; size != 15 {
		t.Errorf("%d events, want 15", size)
	}
}

func TestAppendRefusesWhatWouldNotVerify(t *testing.T) {
	t.Parallel()
	l := open(t, home(t.TempDir()))
	swapped := forge.Note("a")
	swapped.Detail = forge.Note("b").Detail
	untyped := forge.Note("a")
	untyped.Leaf.Type = ""
	unreadable := forge.Draft(events.Leaf{}, &events.Custom{Type: "example.note", JSON: []byte(`{"command":7}`)})
	unreadable.Leaf.Type = events.TypeDecision
	for name, draft := range map[string]events.Draft{
		"seal":           forge.Draft(events.Leaf{}, &events.SealDetail{}),
		"genesis":        forge.Draft(events.Leaf{}, &events.GenesisDetail{}),
		"gap of no span": forge.Draft(events.Leaf{}, &events.GapDetail{}),
		"swapped detail": swapped,
		"no type":        untyped,
		"borrowed type":  unreadable,
		"zero":           {},
		"long leaf":      forge.Draft(events.Leaf{Tool: strings.Repeat("x", events.MaxPart)}, &events.TurnEnd{}),
	} {
		if _, err := l.Append(t.Context(), forge.Note("good"), draft); err == nil || l.Head().Size != 1 {
			t.Errorf("%s: error %v, %d events", name, err, l.Head().Size)
		}
	}
}

func TestSealErasesItsKey(t *testing.T) {
	t.Parallel()
	h := home(t.TempDir())
	l := open(t, h)
	before, _ := h.keys().List(sealKeyPrefix)
	note(t, l, 2)
	ok(t, l.Seal(t.Context()))
	ok(t, l.Seal(t.Context()))
	after, _ := h.keys().List(sealKeyPrefix)
	if len(after) != 1 || after[0] == before[0] {
		t.Errorf("seal keys were %v, and are %v", before, after)
	}
	if report := verified(t, h); report.Size != 4 || report.Sealed != 3 {
		t.Errorf("%d events, %d sealed", report.Size, report.Sealed)
	}
	ok(t, l.Close())
	if l = open(t, h); l.Unsealed() {
		t.Error("unsealed after a restart")
	}
	if note(t, l, 1); !l.Unsealed() {
		t.Error("sealed after an append")
	}
}
