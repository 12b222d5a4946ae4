package retention_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/internal/log/book"
	"github.com/fwlog/fwlog/internal/log/retention"
	"github.com/fwlog/fwlog/internal/log/sequencer"
	"github.com/fwlog/fwlog/internal/log/store"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/test/fwtest"
	"github.com/fwlog/fwlog/internal/view/audit"
	"github.com/fwlog/fwlog/ledger"
	"github.com/fwlog/fwlog/projections"
	"github.com/fwlog/fwlog/signer"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openSequencer(dir home.Dir) *sequencer.Sequencer {
	return must(sequencer.Open(context.Background(), sequencer.Options{Home: dir, Now: time.Now, Log: slog.New(slog.DiscardHandler)}))
}

// A machine is a home with its writer.
type machine struct {
	*sequencer.Sequencer
	t        *testing.T
	archives string
	approver *signer.Approver
	now      time.Time
}

func newMachine(t *testing.T) *machine {
	t.Helper()
	m := &machine{openSequencer(home.Dir(t.TempDir())), t, t.TempDir(), signer.NewApprover(), time.Now()}
	t.Cleanup(func() { m.Close() })
	return m
}

func (m *machine) open() retention.Home { return must(retention.Open(m.t.Context(), m.Home)) }

// draft signs the event where that is needed.
func (m *machine) draft(leaf events.Leaf, detail events.Detail) events.Draft {
	leaf.Time = m.now
	draft := must(events.NewDraft(leaf, detail))
	m.Read(func(s *projections.State) {
		if s.Authority.Needs(draft.Leaf.Type) {
			draft = must(m.approver.Sign(draft, s.Authority.Origin, s.Size-1))
		}
	})
	return draft
}

func (m *machine) submit(draft events.Draft) error {
	return m.Do(func(page *book.Page) error { _, err := page.AddDraft(draft); return err })
}

func (m *machine) add(leaf events.Leaf, detail events.Detail) {
	m.t.Helper()
	ok(m.t, m.submit(m.draft(leaf, detail)))
}

func (m *machine) call(session, command string, c events.Consequences) {
	m.t.Helper()
	m.add(events.Leaf{Session: session, Verdict: events.Allow, Enforced: true},
		&events.Decision{Facts: events.Facts{Command: command}, Outcome: events.Outcome{IfRun: c}})
}

func (m *machine) work(random *rand.Rand, steps int) {
	for range steps {
		session, path := fmt.Sprint("s", random.IntN(5)), fmt.Sprint("/tmp/", random.IntN(9))
		switch random.IntN(8) {
		case 0:
			m.call(session, "curl", events.Consequences{Taint: events.Taint{Untrusted: path}, Marks: []events.Mark{{Path: path, Downloaded: true}}})
		case 1:
			m.call(session, "cat", events.Consequences{Taint: events.Taint{Sensitive: path}})
		case 2:
			m.add(events.Leaf{Session: session}, &events.SessionEnd{})
		case 3:
			m.add(events.Leaf{}, &events.VaultAllow{Name: path, Host: "example.com"})
		case 4:
			ok(m.t, m.Seal())
		default:
			m.call(session, "ls", events.Consequences{Temp: []string{path}})
		}
	}
}

func (m *machine) prune(wanted uint64) error {
	h, ctx := m.open(), m.t.Context()
	cut, err := h.CutAt(wanted, m.now)
	if err != nil {
		return err
	}
	where := must(h.Secure(ctx, cut.Before, filepath.Join(m.archives, fmt.Sprint(cut.Before, ".jsonl.gz"))))
	plan := must(retention.Plan(ctx, h.Log, cut.Before))
	return m.Prune(ctx, plan, m.draft(events.Leaf{Cut: plan.Cut()}, &where))
}

func (m *machine) verify(archives string) (*audit.Result, error) {
	r := must(audit.Home(m.t.Context(), m.Home, audit.Demands{}))
	return r, r.CheckArchives(m.t.Context(), m.Home, []string{archives})
}

func encoded(state *projections.State) string {
	data, _, err := state.Snapshot()
	return string(must(data, err))
}

// lasting is what no prune may change.
func lasting(s *projections.State) string {
	text := fmt.Appendln(nil, s.Marks, s.Vault.Bindings, string(s.Authority.Key), s.Policy)
	for _, id := range s.SessionIDs() {
		session := s.Session(id)
		text = fmt.Appendln(text, id, session.Untrusted, session.Sensitive, session.SecretSources)
	}
	return string(text)
}

func TestTheStateIsTheSameAfterAPruneAtAnyPoint(t *testing.T) {
	t.Parallel()
	seeds := uint64(1)
	if fwtest.Full() {
		seeds = 12
	}
	for seed := range seeds {
		m, random := newMachine(t), rand.New(rand.NewPCG(seed, 23))
		m.add(events.Leaf{Approver: m.approver.Public()}, &events.ApproverEnrol{})
		used := m.draft(events.Leaf{}, &events.Pause{})
		ok(t, m.submit(used))
		whole := new(projections.State) // the fold of every event, as if none was pruned
		for range 3 {
			m.work(random, 15)
			before := m.open()
			ok(t, store.CatchUp(t.Context(), whole, before.Log))
			snapshot, voucher, err := before.State.Snapshot()
			m.add(events.Leaf{}, must(voucher, err))
			ok(t, store.SaveSnapshot(m.Home, snapshot, voucher))
			first := before.Log.Pruned()
			ok(t, m.prune(first+1+random.Uint64N(before.State.Size-first)))

			after := m.open()
			ok(t, store.CatchUp(t.Context(), whole, after.Log))
			ok(t, os.RemoveAll(m.Home.Cache()))
			states := map[string]string{"with the cache": encoded(after.State), "without": encoded(m.open().State)}
			m.Read(func(live *projections.State) { states["in the daemon"] = encoded(live) })
			for how, state := range states {
				if diff := cmp.Diff(encoded(whole), state) + cmp.Diff(lasting(before.State), lasting(after.State)); diff != "" {
					t.Fatalf("seed %d, cut at %d, %s:\n%s", seed, after.Log.Pruned(), how, diff)
				}
			}
			if err := m.submit(used); err == nil || !strings.Contains(err.Error(), "already used") {
				t.Fatalf("a used signature gives %v", err)
			}
		}
		if r, err := m.verify(m.archives); err != nil || !r.OK || !r.Retention.StateChecked {
			t.Fatalf("seed %d: %v, %+v", seed, err, r)
		}
	}
}

func TestArchivesShowWhatAPruneMadeUp(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.call("s", "curl", events.Consequences{Taint: events.Taint{Untrusted: "a page"}})
	m.call("s", "ls", events.Consequences{})
	h, archive := m.open(), filepath.Join(m.archives, "a.jsonl")
	where := must(h.Secure(t.Context(), 2, archive))
	clean := &projections.State{Size: 2, Keys: h.State.Keys, Authority: h.State.Authority}
	snapshot, voucher, err := clean.Snapshot()
	plan := must(h.Log.PlanPrune(t.Context(), snapshot, must(voucher, err)))
	ok(t, m.Prune(t.Context(), plan, m.draft(events.Leaf{Cut: plan.Cut()}, (*events.Expiry)(&where))))

	r, err := m.verify(archive)
	ok(t, err)
	fwtest.Contains(t, strings.Join(r.Problems, "\n"), "has no [retention]", "is not the one that the pruned events give")
	if _, err := m.verify(t.TempDir()); err == nil || !strings.Contains(err.Error(), "none of the archives holds the pruned event 0") {
		t.Errorf("with no archive: %v", err)
	}
}

func TestNothingIsPrunedWithoutACopy(t *testing.T) {
	t.Parallel()
	m, other := newMachine(t), newMachine(t)
	for range 4 {
		m.call("s", "ls", events.Consequences{})
		other.call("s", "ls", events.Consequences{})
	}
	h, short, foreign := m.open(), filepath.Join(m.archives, "short"), filepath.Join(m.archives, "foreign")
	must(h.Secure(t.Context(), 2, short))
	must(other.open().Secure(t.Context(), 4, foreign))
	for archive, says := range map[string]string{
		"": "only behind a copy", short: "lacks event 2", foreign: "not a sound archive of this log",
		m.Home.Path("a"): "lost with the home", filepath.Join(m.archives, "unmounted", "a"): "cannot be used",
	} {
		if _, err := h.Secure(t.Context(), 4, archive); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%q: %v", archive, err)
		}
	}
}

func TestAPruneStopsAtAHeldCall(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.call("s", "ls", events.Consequences{})
	m.add(events.Leaf{Session: "s", Verdict: events.Hold, Enforced: true}, &events.Decision{Facts: events.Facts{Action: events.Digest{1}}})
	m.call("s", "ls", events.Consequences{})
	if cut := must(m.open().CutAt(99, m.now)); cut.Before != 2 || !strings.Contains(cut.Why, "waits in the queue") {
		t.Errorf("%+v", cut)
	}
	if cut := must(m.open().CutAt(99, m.now.Add(2*projections.HoldLife))); cut != (retention.Cut{Before: 3}) {
		t.Errorf("once it has expired: %+v", cut)
	}
}

func TestThePolicyPrunesByAgeAndBySize(t *testing.T) {
	t.Parallel()
	const day = 24 * time.Hour
	m := newMachine(t)
	start := m.now
	for i := range 20 {
		m.now = start.Add(time.Duration(i) * day)
		m.call("s", strings.Repeat("x", 10_000), events.Consequences{})
	}
	if usage := must(m.open().Usage(m.now)); usage.BytesPerDay < 10_000 || usage.BytesPerDay > 11_000 || usage.Bytes < 200_000 {
		t.Errorf("%+v", usage)
	}
	for _, step := range []struct {
		limit  string
		before uint64
	}{{"days = 30", 0}, {`max_size = "1 MiB"`, 0}, {"days = 10", 10}, {"days = 9", 0}, {`max_size = "60 KiB"`, 16}} {
		limits := must(policy.Parse(fmt.Sprintf("[retention]\n%s\narchive = %q", step.limit, m.archives))).Retention()
		plan, draft, err := m.open().Expire(t.Context(), limits, m.now.Add(-time.Minute))
		if step.before == 0 && errors.Is(err, retention.ErrNothing) {
			continue
		}
		if ok(t, err); plan.Cut().Before != step.before {
			t.Fatalf("%s cuts at %d", step.limit, plan.Cut().Before)
		}
		ok(t, m.Prune(t.Context(), plan, draft))
	}
}

func holds(dir home.Dir, text string) (found bool) {
	files := os.DirFS(string(dir))
	_ = fs.WalkDir(files, ".", func(path string, _ fs.DirEntry, _ error) error {
		data, _ := fs.ReadFile(files, path)
		found = found || bytes.Contains(data, []byte(text))
		return nil
	})
	return found
}

func erase(log *sequencer.Sequencer, seq uint64) error {
	ctx := context.Background()
	erasure := must(must(retention.Open(ctx, log.Home)).PlanErasure([]uint64{seq}, "a test"))
	key := must(ledger.ReadDigestKey(string(log.Home)))
	return log.Erase(ctx, erasure.Draft, func(r *ledger.Reader) error { return retention.RemoveFiles(log.Home, key, r, []uint64{seq}) })
}

func TestAnOldSnapshotDoesNotBringAnErasedDetailBack(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.call("s", "curl hunter2", events.Consequences{Taint: events.Taint{Untrusted: "hunter2"}})
	snapshot, voucher, err := m.open().State.Snapshot()
	m.add(events.Leaf{}, must(voucher, err))
	ok(t, store.SaveSnapshot(m.Home, snapshot, voucher))
	must(m.open().Secure(t.Context(), 2, filepath.Join(m.archives, "2.jsonl.gz"))) // as by a prune that was broken off

	ok(t, erase(m.Sequencer, 1))
	if holds(m.Home, "hunter2") {
		t.Error("the home holds the text")
	}
	ok(t, store.SaveSnapshot(m.Home, snapshot, voucher))
	if state := m.open().State; strings.Contains(encoded(state), "hunter2") || !state.Session("s").Untrusted.Active() {
		t.Errorf("the state is %s", encoded(state))
	}
	ok(t, m.prune(2))
	if r, err := m.verify(m.archives); err != nil || !r.OK || !r.Retention.StateChecked {
		t.Errorf("%v, %+v", err, r)
	}
}

func TestAPlanThatTheLogHasOvertakenIsRefused(t *testing.T) {
	t.Parallel()
	for name, overtake := range map[string]func(*machine){
		"a remote": func(m *machine) { m.add(events.Leaf{}, &events.RemoteAdd{Name: "new"}) },
		"an erasure": func(m *machine) {
			erase := &events.Erase{StandIns: must(m.open().Log.PlanErasure([]uint64{1}))}
			ok(t, m.Erase(t.Context(), m.draft(events.Leaf{Erases: []uint64{1}}, erase), func(*ledger.Reader) error { return nil }))
		},
	} {
		m := newMachine(t)
		for range 3 {
			m.call("s", "ls", events.Consequences{})
		}
		plan := must(retention.Plan(t.Context(), m.open().Log, 3))
		overtake(m)
		if err := m.Prune(t.Context(), plan, m.draft(events.Leaf{Cut: plan.Cut()}, &events.Prune{})); err == nil || m.open().Log.Pruned() > 0 {
			t.Errorf("after %s, the prune gave %v", name, err)
		}
		if err := m.open().Confirm(3, m.now); (err != nil) != (name == "a remote") {
			t.Errorf("after %s, the cut is confirmed with %v", name, err)
		}
	}
}

func TestNamingAnotherFoldDoesNotHideAMadeUpState(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	for range 3 {
		m.call("s", "curl", events.Consequences{Taint: events.Taint{Untrusted: "a page"}})
	}
	h := m.open()
	where := must(h.Secure(t.Context(), 3, filepath.Join(m.archives, "a.jsonl")))
	clean, voucher, err := (&projections.State{Size: 3}).Snapshot()
	ok(t, err)
	voucher.Fold = 3
	plan := must(h.Log.PlanPrune(t.Context(), clean, voucher))
	ok(t, m.Prune(t.Context(), plan, m.draft(events.Leaf{Cut: plan.Cut()}, &where)))
	result := must(audit.Home(t.Context(), m.Home, audit.Demands{}))
	if ok(t, result.CheckArchives(t.Context(), m.Home, []string{m.archives})); result.OK {
		t.Error("the archives pass a state that they do not give")
	}
}
