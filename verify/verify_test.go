package verify_test

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/test/forge"
	"github.com/fwlog/fwlog/signer"
	"github.com/fwlog/fwlog/verify"
)

// The test vectors hold the plain cases of each kind of fault.

func noError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func faultOf(t *testing.T, err error, kind verify.Kind, intact uint64) verify.Fault {
	t.Helper()
	fault, found := errors.AsType[*verify.Fault](err)
	if !found || fault.Kind != kind || fault.Intact != intact {
		t.Fatalf("got %#v, want a fault of kind %s after %d events", err, kind, intact)
	}
	return *fault
}

// shortLog has one event in each commit, and seals at 3 and 6.
func shortLog() *forge.Log {
	log := forge.New()
	for _, text := range []string{"1", "2", "", "4", "5", "", "7"} {
		if text == "" {
			log.Seal()
		} else {
			log.Append(forge.Note(text))
		}
	}
	return log
}

func anchorAt(log *forge.Log, commits int) []verify.Anchor {
	return []verify.Anchor{{Head: log.CutBack(commits).Head(), Source: "the anchor"}}
}

// longLog spans many batches, and more heads than one signature covers.
var longLog = sync.OnceValue(func() *forge.Log {
	log, draft := forge.New(), forge.Note("again")
	for range 4200 {
		log.Append(draft)
	}
	return log
})

// Without the key, a forger can still mend every root and link after his edit.
func TestForgeryIsFoundWhereItBegins(t *testing.T) {
	t.Parallel()
	log := longLog()
	wrong, err := signer.NewLogKey(log.Key.Origin(), ed25519.PrivateKey(signer.NewSealKey()))
	noError(t, err)
	forged := log.CutBack(4100)
	forged.Key = wrong
	for range 50 {
		forged.Append(forge.Note("forged"))
	}
	report, err := verify.Log(t.Context(), forge.Each(forged.Commits), verify.Options{})
	if faultOf(t, err, verify.BadHead, 4100); report.Size != 4100 || report.Head != string(log.Commits[4099].Head) {
		t.Errorf("the report ends at %d", report.Size)
	}
}

func TestErrorsOfTheSourceAreNoFaults(t *testing.T) {
	t.Parallel()
	broken := errors.New("connection lost")
	var last uint64
	_, err := verify.Log(t.Context(), func(yield func(events.Commit, error) bool) {
		forge.Each(longLog().Commits)(yield)
		yield(events.Commit{}, broken)
	}, verify.Options{Progress: func(size uint64) { last = size }})
	if !errors.Is(err, broken) || last != longLog().Head().Size {
		t.Errorf("got %v after %d events", err, last)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := verify.Log(ctx, forge.Each(longLog().Commits), verify.Options{}); !errors.Is(err, context.Canceled) {
		t.Errorf("when cancelled: %v", err)
	}
}

func TestResumeAfterEachCommit(t *testing.T) {
	t.Parallel()
	log := shortLog().Append(forge.Gap(3))
	opts := verify.Options{Key: log.Key.String()}
	want, err := verify.Log(t.Context(), forge.Each(log.Commits), opts)
	noError(t, err)
	var state verify.State
	for _, commit := range log.Commits {
		c, err := verify.Resume(state, opts)
		noError(t, err)
		noError(t, c.Add(commit))
		next, err := c.State()
		noError(t, err)
		saved, err := json.Marshal(next)
		state = verify.State{}
		noError(t, errors.Join(err, json.Unmarshal(saved, &state)))
	}
	if diff := cmp.Diff(want, state.Report, cmpopts.EquateEmpty()); diff != "" {
		t.Error(diff)
	}

	_, err = verify.Resume(state, verify.Options{Key: forge.New().Key.String()})
	faultOf(t, err, verify.WrongKey, 0)
	if _, err := verify.Resume(state, verify.Options{Anchors: anchorAt(log, 2)}); err == nil {
		t.Error("an anchor that cannot be checked was passed over")
	}
	state.Subtrees[0][0]++
	if _, err := verify.Resume(state, opts); err == nil {
		t.Error("resumed with another tree")
	}
}

func TestSkip(t *testing.T) {
	t.Parallel()
	log := shortLog()
	hash := func(seq int) events.Hash { return log.Commits[seq].Records[0].LeafHash() }
	run := func(opts verify.Options, skipped events.Hash, rest []events.Commit) (verify.Report, error) {
		c, err := verify.New(opts)
		noError(t, err)
		err = errors.Join(c.Add(log.Commits[0]), c.Skip(3, []events.Hash{hash(1), skipped}))
		if err == nil {
			err = c.AddAll(t.Context(), forge.Each(rest))
		}
		if err != nil {
			return verify.Report{}, err
		}
		return c.Finish()
	}
	report, err := run(verify.Options{Anchors: anchorAt(log, 3)}, hash(2), log.Commits[3:])
	if noError(t, err); report.Size != 8 || report.Skipped != 2 || report.Sealed != 6 {
		t.Errorf("%+v", report)
	}
	_, err = run(verify.Options{}, hash(1), log.Commits[3:])
	faultOf(t, err, verify.Changed, 1)
	_, err = run(verify.Options{}, hash(2), nil)
	faultOf(t, err, verify.Cut, 1)
	if _, err = run(verify.Options{Anchors: anchorAt(log, 2)}, hash(2), log.Commits[3:]); err == nil {
		t.Error("an anchor among the skipped events was passed over")
	}
}

func TestApproverSignatures(t *testing.T) {
	t.Parallel()
	log := forge.New()
	signed := func(by *signer.Approver, leaf events.Leaf, detail events.Detail) events.Draft {
		draft, err := by.Sign(forge.Draft(leaf, detail), log.Key.Origin(), log.Head().Size-1)
		noError(t, err)
		return draft
	}
	person, stranger := signer.NewApprover(), signer.NewApprover()
	log.Append(signed(person, events.Leaf{Approver: person.Public()}, &events.ApproverEnrol{}))
	pause := signed(person, events.Leaf{}, &events.Pause{})
	log.Append(pause).Append(pause).Append(signed(stranger, events.Leaf{}, &events.Pause{}))
	log.Append(signed(stranger, events.Leaf{Approver: stranger.Public()}, &events.ApproverReset{}))

	commits := slices.Clone(log.Commits)
	for i := range commits {
		commits[i] = commits[i].WithoutDetails()
	}
	report, err := verify.Log(t.Context(), forge.Each(commits), verify.Options{})
	noError(t, err)
	bad := report.BadSignatures
	if len(bad) != 2 || bad[0].Seq != 3 || bad[1].Seq != 4 || len(report.Resets) != 1 || report.Resets[0].Seq != 5 || report.Withheld != 6 {
		t.Errorf("%+v", report)
	}
}

func TestSuccessorNeedsTheSameKey(t *testing.T) {
	t.Parallel()
	log := shortLog()
	for _, opts := range []verify.Options{{Key: log.Key.String()}, {Anchors: anchorAt(log, 2)}} {
		heir, pretender := log.Successor(log.Key.Private()), log.Successor(ed25519.PrivateKey(signer.NewSealKey()))
		_, err := verify.Log(t.Context(), forge.Each(heir.Commits), opts)
		if fault := faultOf(t, err, verify.WrongKey, 0); fault.Successor != heir.Key.String() {
			t.Errorf("the successor is not named: %v", fault)
		}
		_, err = verify.Log(t.Context(), forge.Each(pretender.Commits), opts)
		if fault := faultOf(t, err, verify.WrongKey, 0); fault.Successor != "" || !strings.Contains(fault.Problem, "claims") {
			t.Errorf("a pretender is named: %v", fault)
		}
	}
}

// No other message than the real one passes in a commit's place.
func FuzzCommit(f *testing.F) {
	log := shortLog()
	for i, commit := range log.Commits {
		data, err := commit.Encode()
		noError(f, err)
		f.Add(uint8(i), data)
		f.Add(uint8(i+1), data)
	}
	f.Fuzz(func(t *testing.T, at uint8, data []byte) {
		commit, err := events.ParseCommit(data)
		if err != nil {
			return
		}
		commits := slices.Clone(log.Commits)
		i := int(at) % len(commits)
		original, _ := commits[i].Encode()
		commits[i] = commit
		_, err = verify.Log(t.Context(), forge.Each(commits), verify.Options{Key: log.Key.String(), RequireDetails: true})
		if (err == nil) != bytes.Equal(data, original) {
			t.Fatalf("commit %d as %q: %v", i, data, err)
		}
	})
}
