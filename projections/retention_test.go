package projections_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/test/fwtest"
	"github.com/fwlog/fwlog/projections"
)

// eachGeneratedLog calls check with logs of every type of event.
func eachGeneratedLog(t *testing.T, check func(g generator)) {
	t.Helper()
	seeds := uint64(1)
	if fwtest.Full() {
		seeds = 12
	}
	for seed := range seeds {
		g := generator{newHistory(t, nil), rand.New(rand.NewPCG(seed, 23))}
		for range 300 {
			g.event()
		}
		check(g)
	}
}

// granted are the fields of a session that a prune may drop: each only ever spares a
// question, or matters for minutes.
var granted = []string{"Added", "NamedHosts", "Yeses", "Requests", "Links", "Temp", "Reached", "Unheard", "Open", "Runs"}

func TestAPruneAtAnyPointKeepsTheState(t *testing.T) {
	t.Parallel()
	eachGeneratedLog(t, func(g generator) {
		for at := 1; at < len(g.records); at += 1 + g.IntN(100) {
			data, voucher := snapshotOf(t, catchUp(new(projections.State), g.records[:at]))
			cut := events.Cut{Before: voucher.Size, State: voucher.Hash, Fold: voucher.Fold}
			pruned := catchUp(must(projections.RestoreCut(data, cut)), g.records)
			wantSame(t, "the state from the cut", &g.live, pruned)

			pruned.Apply(events.Event{Leaf: events.Leaf{Seq: pruned.Size, Time: g.now, Type: events.TypeExpiry, Cut: cut}, Detail: &events.Expiry{}})
			pruned.Size--
			options := cmp.Options{
				cmpopts.EquateEmpty(), cmpopts.IgnoreUnexported(projections.State{}),
				cmpopts.IgnoreFields(projections.Session{}, granted...), cmpopts.IgnoreFields(projections.Usage{}, "Times"),
			}
			if diff := cmp.Diff(&g.live, pruned, options) + cmp.Diff(g.live.Sessions(), pruned.Sessions(), options); diff != "" {
				t.Fatalf("a prune at %d changes the state:\n%s", at, diff)
			}
		}
	})
}

func TestAPruneShrinksOnlySessionsThatAreOver(t *testing.T) {
	t.Parallel()
	h := newHistory(t, nil)
	h.ran(h.allow(events.Consequences{Taint: events.Taint{Untrusted: "a page"}, Temp: []string{"/tmp/a"}}), 0)
	prune := func() { h.add(events.Leaf{Cut: events.Cut{Before: h.live.Size}}, &events.Prune{}) }
	prune()
	expect(h, "the files of a session that may be running", len(h.session().Temp), 1)
	h.wait(2 * projections.HoldLife)
	prune()
	expect(h, "the files and results of an old one", len(h.session().Temp)+len(h.session().Runs), 0)
	expect(h, "its taint", h.session().Untrusted.Cause.What, "a page")
}

func TestTheStateAtACutOpensInLaterFoldsOnly(t *testing.T) {
	t.Parallel()
	data, voucher := snapshotOf(t, &newHistory(t, nil).live)
	for fold, opens := range map[int]bool{voucher.Fold - 1: true, voucher.Fold + 1: false} {
		if _, err := projections.RestoreCut(data, events.Cut{State: voucher.Hash, Fold: fold}); (err == nil) != opens {
			t.Errorf("fold %d: %v", fold, err)
		}
	}
}

// What is not listed here must come out the same, so a new field of the state that a
// stand-in leaves out fails this test until someone has weighed it.
func TestAnErasureNeverLoosens(t *testing.T) {
	t.Parallel()
	eachGeneratedLog(t, func(g generator) {
		erased := new(projections.State)
		for _, record := range g.records {
			ev := must(record.Decode())
			if ev.Erasable() && g.IntN(3) == 0 {
				ev = must(must(events.NewStandIn(ev)).For(ev.Leaf))
			}
			erased.Apply(ev)
		}
		options := cmp.Options{
			cmpopts.EquateEmpty(), cmpopts.IgnoreUnexported(projections.State{}),
			// These are words, which an erasure is there to remove.
			cmpopts.IgnoreFields(projections.Cause{}, "What"), cmpopts.IgnoreFields(projections.Hold{}, "What"),
			// These are compared below.
			cmpopts.IgnoreFields(projections.Session{}, append(granted, "SecretSources", "UntrustedBytes", "ExcusedBytes")...),
			cmpopts.IgnoreFields(projections.Traffic{}, "Clean", "Untrusted", "ExcusedClean", "ExcusedUntrusted"),
			cmpopts.IgnoreFields(events.Approval{}, "Grants"),
			cmpopts.IgnoreFields(projections.Approval{}, "Opens"), cmpopts.IgnoreFields(projections.Hold{}, "Opens"),
		}
		if diff := cmp.Diff(&g.live, erased, options) + cmp.Diff(g.live.Sessions(), erased.Sessions(), options); diff != "" {
			t.Fatalf("erasing changes the state:\n%s", diff)
		}
		for id, approval := range erased.Queue.Approvals {
			wantAmong(t, approval.Grants, g.live.Queue.Approvals[id].Grants)
			wantAmong(t, approval.Opens, g.live.Queue.Approvals[id].Opens)
		}
		for id, hold := range erased.Queue.Holds {
			wantAmong(t, hold.Opens, g.live.Queue.Holds[id].Opens)
		}
		for _, was := range g.live.Sessions() {
			is := erased.Session(was.ID)
			wantAmong(t, is.Yeses, was.Yeses)
			wantAmong(t, is.Requests, was.Requests)
			wantAmong(t, is.NamedHosts, was.NamedHosts)
			wantAmong(t, is.Links, was.Links)
			wantAmong(t, is.Temp, was.Temp)
			wantAmong(t, was.Runs, is.Runs)
			if is.UntrustedBytes < was.UntrustedBytes || is.UntrustedBytes+is.ExcusedBytes < was.UntrustedBytes+was.ExcusedBytes ||
				len(is.SecretSources) < len(was.SecretSources) || len(is.Open) != len(was.Open) {
				t.Fatalf("%+v became %+v", was, is)
			}
			for to := range was.Traffic {
				less := func(a, b projections.Usage) bool { return a.Bytes < b.Bytes || a.Requests(g.now) < b.Requests(g.now) }
				if less(is.Usage(to), was.Usage(to)) || less(is.TeamUsage(to, g.now), was.TeamUsage(to, g.now)) {
					t.Fatalf("erasing frees some of the budget for %q", to)
				}
			}
		}
	})
}

func wantAmong[T any](t *testing.T, some, all []T) {
	t.Helper()
	for _, item := range some {
		if !slices.ContainsFunc(all, func(other T) bool { return cmp.Equal(item, other) }) {
			t.Fatalf("erasing changes %v: it is not among %v", item, all)
		}
	}
}
