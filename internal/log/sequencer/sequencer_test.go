package sequencer

import (
	"errors"
	"log/slog"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/log/book"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/ledger"
	"github.com/fwlog/fwlog/projections"
)

func open(t *testing.T) *Sequencer {
	t.Helper()
	s, err := Open(t.Context(), Options{Home: home.Dir(t.TempDir()), Now: time.Now, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Abandon() })
	return s
}

type work = func(*book.Page) error

// note records one event in a session of its own, so that both the log and the
// state show whether it counted.
func note(session string) work {
	return func(page *book.Page) error {
		_, err := page.Add(events.Leaf{Session: session}, &events.Notice{Name: session})
		return err
	}
}

func then(first, second work) work {
	return func(page *book.Page) error { return errors.Join(first(page), second(page)) }
}

func panics(*book.Page) error { panic("a rule has a bug") }

// inOneBatch holds the turn until all of batch waits for it, in order, so that
// one commit takes them all. It returns what each caller was told.
func inOneBatch(s *Sequencer, batch ...work) []error {
	errs := make([]error, len(batch))
	var callers sync.WaitGroup
	s.withTurn(func() {
		for i, enter := range batch {
			errs[i] = errors.New("the caller's goroutine ended")
			callers.Go(func() { errs[i] = s.Do(enter) })
			for waiting := 0; waiting <= i; runtime.Gosched() {
				s.mu.Lock()
				waiting = len(s.waiting)
				s.mu.Unlock()
			}
		}
	})
	callers.Wait()
	return errs
}

// wantStored checks that the log holds the notes of just these sessions, and that
// the state is the one which the log gives.
func wantStored(t *testing.T, s *Sequencer, want ...string) {
	t.Helper()
	reader, err := ledger.OpenReader(string(s.Home))
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	var got []string
	var rebuilt projections.State
	for ev, err := range reader.Events(0, reader.Head().Size) {
		if err != nil {
			t.Fatal(err)
		}
		if rebuilt.Apply(ev); ev.Type == events.TypeNotice {
			got = append(got, ev.Session)
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("the log holds %q, want %q", got, want)
	}
	s.book.Read(func(state *projections.State) {
		if diff := cmp.Diff(encoded(t, &rebuilt), encoded(t, state)); diff != "" {
			t.Errorf("the state is not the log's (-log +state):\n%s", diff)
		}
	})
}

func encoded(t *testing.T, state *projections.State) string {
	t.Helper()
	data, _, err := state.Snapshot()
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// failures are the ways in which a job can end badly, with what its caller is told.
var failures = map[string]struct {
	enter work
	want  string
}{
	"a panic":                {panics, "a bug in fwlog stopped this request"},
	"a panic after an event": {then(note("failed"), panics), "a bug in fwlog stopped this request"},
	"an error after an event": {
		then(note("failed"), func(*book.Page) error { return errors.New("changed my mind") }),
		"changed my mind",
	},
	"a group whose last event is refused": {
		then(note("failed"), func(page *book.Page) error {
			_, err := page.Add(events.Leaf{}, &events.Pause{Until: time.Now().Add(time.Hour)})
			return err
		}),
		"refused a pause event",
	},
	"a group too large for a commit": {
		func(page *book.Page) error { return fill(page, "failed", 2*events.MaxCommit) },
		"do not fit one commit",
	},
}

// fill adds events of about so many bytes in all.
func fill(page *book.Page, session string, size int) error {
	text := strings.Repeat("x", 60_000)
	for range size/len(text) + 1 {
		if _, err := page.Add(events.Leaf{Session: session}, &events.Malformed{Reason: text}); err != nil {
			return err
		}
	}
	return nil
}

func wantOnlyTheSecondFailed(t *testing.T, errs []error, want string) {
	t.Helper()
	if errs[0] != nil || errs[2] != nil || errs[1] == nil || !strings.Contains(errs[1].Error(), want) {
		t.Errorf("the callers were told %q, want the second alone to hear %q", errs, want)
	}
}

func TestAJobFailsAlone(t *testing.T) {
	t.Parallel()
	for name, failure := range failures {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := open(t)
			wantOnlyTheSecondFailed(t, inOneBatch(s, note("before"), failure.enter, note("after")), failure.want)
			wantStored(t, s, "before", "after")
			if s.Outage() != nil {
				t.Errorf("it was taken for an outage: %v", s.Outage().Cause)
			}
		})
	}
}

// beginOutage makes the log unwritable until the returned function is called.
func beginOutage(s *Sequencer) (end func()) {
	s.withTurn(func() {
		s.beginOutage(errors.New("the disk is away"))
		s.outage.lastTry = time.Now().Add(time.Hour)
	})
	return func() {
		s.withTurn(func() {
			s.outage.lastTry = time.Time{}
			s.tryToEndOutage()
		})
	}
}

func TestAJobFailsAloneDuringAnOutage(t *testing.T) {
	t.Parallel()
	for name, failure := range failures {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := open(t)
			end := beginOutage(s)
			wantOnlyTheSecondFailed(t, inOneBatch(s, note("before"), failure.enter, note("after")), failure.want)
			s.book.Read(func(state *projections.State) {
				if got := state.SessionIDs(); !slices.Equal(got, []string{"after", "before"}) {
					t.Errorf("the state knows the sessions %q", got)
				}
			})
			end()
			wantStored(t, s, "before", "after")
		})
	}
}

func TestAFailureForgetsNoTaintThatAnOutageDropped(t *testing.T) {
	t.Parallel()
	s := open(t)
	beginOutage(s)
	s.withTurn(func() { s.outage.keptBytes = maxKept })
	taint := func(page *book.Page) error {
		_, err := page.Add(events.Leaf{Session: "reader"}, &events.Result{Taint: events.Taint{Untrusted: "a web page"}})
		return err
	}
	wantOnlyTheSecondFailed(t, inOneBatch(s, taint, panics, note("after")), "a bug in fwlog")
	s.book.Read(func(state *projections.State) {
		if session := state.Session("reader"); session == nil || !session.Untrusted.Active() {
			t.Errorf("the session is %+v, want it untrusted", session)
		}
	})
}

func TestNoReaderSeesTheEventsOfAFailedJob(t *testing.T) {
	t.Parallel()
	s := open(t)
	var reader sync.WaitGroup
	err := s.Do(then(note("failed"), func(page *book.Page) error {
		reader.Go(func() {
			s.book.Read(func(state *projections.State) {
				if state.Session("failed") != nil {
					t.Error("a reader that waited for the job saw its event")
				}
			})
		})
		return panics(page)
	}))
	reader.Wait()
	if err == nil {
		t.Error("the job did not fail")
	}
}

func TestABatchThatIsCutShortFailsEveryJobNotStored(t *testing.T) {
	t.Parallel()
	s := open(t)
	exits := func(*book.Page) error {
		runtime.Goexit()
		return nil
	}
	for i, err := range inOneBatch(s, note("before"), exits, note("after")) {
		if err == nil {
			t.Errorf("job %d was answered as stored", i)
		}
	}
	if err := s.Do(note("later")); err == nil {
		t.Error("work went on from a state that is ahead of the log")
	}
}

func TestAPanicAfterACommitStopsTheLogAndLosesNothing(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.OnCommit(func(state *projections.State) {
		if state.Session("first") != nil {
			panic("a service has a bug")
		}
	})
	if errs := inOneBatch(s, note("first"), note("second")); errors.Join(errs...) != nil {
		t.Errorf("stored jobs were told %q", errs)
	}
	if s.Do(note("later")) == nil || s.Tend() == nil {
		t.Error("the log went on, so the daemon would not be replaced")
	}
	wantStored(t, s, "first", "second")
}

func TestABatchLargerThanACommitIsStoredInOrder(t *testing.T) {
	t.Parallel()
	s := open(t)
	large := func(session string) work {
		return then(note(session), func(page *book.Page) error { return fill(page, session, events.MaxCommit/2) })
	}
	if errs := inOneBatch(s, large("a"), large("b"), large("c")); errors.Join(errs...) != nil {
		t.Errorf("the callers were told %q", errs)
	}
	wantStored(t, s, "a", "b", "c")
}

func TestWorkAfterCloseFails(t *testing.T) {
	t.Parallel()
	s := open(t)
	if err := s.Close(); err != nil {
		t.Fatal(err)
	}
	if err := s.Do(note("late")); !errors.Is(err, ErrClosed) {
		t.Errorf("got %v, want %v", err, ErrClosed)
	}
}
