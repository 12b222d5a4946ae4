package ledger

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/test/forge"
	"github.com/fwlog/fwlog/signer"
	"github.com/fwlog/fwlog/verify"
)

// calls returns routine events, in which event n holds the text "call n;".
func calls(first uint64, count int) (group []events.Draft) {
	for i := range uint64(count) {
		group = append(group, forge.Draft(events.Leaf{}, &events.Decision{Facts: events.Facts{Command: fmt.Sprintf("call %d;", first+i)}}))
	}
	return group
}

// busyLog has 604 events in commits of 10, with a gap and two seals among them. It
// returns every head.
func busyLog() (log *forge.Log, heads []verify.Anchor) {
	log = forge.New()
	for i := range 63 {
		switch i {
		case 5:
			log.Append(forge.Gap(1))
		case 20, 40:
			log.Seal()
		default:
			log.Append(calls(log.Head().Size, 10)...)
		}
		heads = append(heads, verify.Anchor{Head: log.Head(), Source: fmt.Sprint("head ", i)})
	}
	return log, heads
}

func planPrune(t *testing.T, h home, before uint64) (*Pruning, events.Draft) {
	t.Helper()
	p, err := reader(t, h).PlanPrune(t.Context(), fmt.Appendf(nil, "the state at %d", before), &events.Snapshot{Size: before, Fold: 4})
	ok(t, err)
	return p, forge.Draft(events.Leaf{Cut: p.Cut()}, &events.Prune{})
}

func prune(t *testing.T, l *Ledger, before uint64) {
	t.Helper()
	p, draft := planPrune(t, l.home, before)
	ok(t, l.Prune(t.Context(), p, draft))
}

func erasure(t *testing.T, h home, seqs ...uint64) events.Draft {
	t.Helper()
	standIns, err := reader(t, h).PlanErasure(seqs)
	ok(t, err)
	return forge.Draft(events.Leaf{Erases: seqs}, &events.Erase{Reason: "a test", StandIns: standIns})
}

func holdsText(t *testing.T, h home, text string) bool {
	t.Helper()
	for _, content := range contents(t, string(h)) {
		if strings.Contains(content, text) {
			return true
		}
	}
	return false
}

func TestAPrunedLogKeepsItsTreeAndItsAnchors(t *testing.T) {
	t.Parallel()
	log, heads := busyLog()
	h := homeOf(t, log)
	l, stale := open(t, h), reader(t, h)
	for _, at := range []int{0, 20, 26, 27, 61} { // within the first tile, at a seal, and on both sides of a tile's end
		before := heads[at].Head.Size
		prune(t, l, before)
		note(t, l, 1)
		if at == 26 {
			ok(t, l.Close())
			ok(t, os.RemoveAll(h.path(cacheDir)))
			l = open(t, h)
		}
		report, err := Verify(t.Context(), string(h), verify.Options{Key: log.Key.String(), Anchors: heads})
		if ok(t, err); report.Pruned != before || report.Withheld != 0 || len(report.Gaps) != 1 {
			t.Fatalf("after a prune at %d: %+v", before, report)
		}
		if holdsText(t, h, fmt.Sprintf("call %d;", before-2)) || !holdsText(t, h, "call 600;") {
			t.Errorf("the files do not begin at event %d", before)
		}
		_, err = stale.Refresh()
		ok(t, err)
		for _, r := range []*Reader{reader(t, h), stale} {
			for _, old := range heads {
				if root, err := r.RootAt(old.Head.Size); err != nil || root != old.Head.Root {
					t.Fatalf("the root of %d events: %v", old.Head.Size, err)
				}
			}
			wantRecords(t, r, recordsOf(log.Commits), before, log.Head().Size)
			for _, err := range r.Records(before-1, before+1) {
				if !errors.Is(err, ErrPruned) {
					t.Errorf("reading a pruned event: %v", err)
				}
			}
			if _, state, err := r.Cut(); err != nil || string(state) != fmt.Sprint("the state at ", before) {
				t.Errorf("the state is %q, %v", state, err)
			}
		}
		var bundle bytes.Buffer
		_, err = Export(t.Context(), &bundle, string(h), Options{}, ExportOptions{AnchorSizes: []uint64{heads[2].Head.Size}})
		ok(t, err)
		exported, err := verify.Bundle(t.Context(), &bundle, verify.Options{Anchors: heads[2:3]})
		if ok(t, err); exported.Selection.From != before || len(exported.Gaps) != 1 {
			t.Errorf("the export holds %+v, and the gaps %v", exported.Selection, exported.Gaps)
		}
	}
	forked := forge.New().Head()
	forked = log.Key.Sign(heads[3].Head.Size, forked.Root)
	_, err := Verify(t.Context(), string(h), verify.Options{Anchors: []verify.Anchor{{Head: forked}}})
	wantFault(t, err, "forked")
}

func TestAPruneFreesWholeBlocks(t *testing.T) {
	t.Parallel()
	log := forge.New()
	for range 150 {
		log.Append(forge.Draft(events.Leaf{}, &events.Notice{Name: strings.Repeat("x", 60_000)}))
	}
	h := homeOf(t, log)
	l := open(t, h)
	prune(t, l, 145)
	note(t, l, 1)
	ok(t, l.Close())
	note(t, open(t, h), 1)
	if blocks, _ := h.store().Blocks(); blocks[0] != 2 || verified(t, h).Size != 155 {
		t.Errorf("the blocks are %v", blocks)
	}
}

func prunedHome(t *testing.T) home {
	t.Helper()
	log, heads := busyLog()
	h := homeOf(t, log)
	l := open(t, h)
	prune(t, l, heads[30].Head.Size)
	ok(t, l.Close())
	return h
}

func TestEveryChangeToWhatAPruneKeepsIsCaught(t *testing.T) {
	t.Parallel()
	h := prunedHome(t)
	for _, path := range []string{h.path(cutFile), h.path(hashesFile)} {
		whole := read(t, path)
		for at := 0; at < len(whole); at += stride(97) * 7 {
			changed := bytes.Clone(whole)
			changed[at] ^= 1
			write(t, path, changed)
			_, err := Verify(t.Context(), string(h), verify.Options{})
			if _, isFault := errors.AsType[*verify.Fault](err); !isFault {
				t.Fatalf("a change to byte %d of %s gives %v", at, path, err)
			}
		}
		ok(t, os.Remove(path))
		wantRefused(t, h)
		write(t, path, whole)
	}
	verified(t, h)
}

func TestACutThatNoSealedEventVouchesForIsCaught(t *testing.T) {
	t.Parallel()
	for name, vouch := range map[string]func(*forge.Log, events.Draft){
		"no event": func(log *forge.Log, _ events.Draft) { log.Append(forge.Note("")).Seal() },
		"no seal":  func(log *forge.Log, draft events.Draft) { log.Append(draft) },
		"another cut": func(log *forge.Log, draft events.Draft) {
			draft.Leaf.Cut.State = sha256.Sum256(nil)
			log.Append(draft).Seal()
		},
		"no signature": func(log *forge.Log, draft events.Draft) { log.Append(draft).Seal() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			log, heads := busyLog()
			if name == "no signature" {
				enrol(t, log)
			}
			p, draft := planPrune(t, homeOf(t, log), heads[30].Head.Size)
			p.Event = log.Head().Size
			vouch(log, draft)
			h := homeOf(t, log)
			ok(t, h.stage(p))
			ok(t, os.Rename(h.path(stagedFile), h.path(cutFile)))
			wantRefused(t, h, "are gone, and no sealed event")
		})
	}
}

func enrol(t *testing.T, log *forge.Log) {
	t.Helper()
	approver := signer.NewApprover()
	draft, err := approver.Sign(forge.Draft(events.Leaf{Approver: approver.Public()}, &events.ApproverEnrol{}), log.Key.Origin(), 0)
	ok(t, err)
	log.Append(draft)
}

func TestAnUnsignedPruneOrErasureChangesNothing(t *testing.T) {
	t.Parallel()
	log, _ := busyLog()
	enrol(t, log)
	h := homeOf(t, log)
	l := open(t, h)
	p, draft := planPrune(t, h, 11)
	for _, err := range []error{l.Prune(t.Context(), p, draft), l.Erase(t.Context(), erasure(t, h, 5))} {
		if err == nil || !strings.Contains(err.Error(), "does not count") {
			t.Errorf("got %v", err)
		}
	}
	if _, err := l.Append(t.Context(), draft); err == nil {
		t.Error("a prune event was appended by itself")
	}
	if report := verified(t, h); report.Pruned != 0 || len(report.BadSignatures) != 1 || !holdsText(t, h, "call 5;") {
		t.Errorf("%+v", report)
	}
}

func TestAnErasureLeavesTheLeavesAndIsToldFromALoss(t *testing.T) {
	t.Parallel()
	log, heads := busyLog()
	h := homeOf(t, log)
	l, stale := open(t, h), reader(t, h)
	ok(t, l.Erase(t.Context(), erasure(t, h, 5, 300, 600)))
	note(t, l, 1)
	report, err := Verify(t.Context(), string(h), verify.Options{Anchors: heads})
	if ok(t, err); len(report.Erasures) != 1 || report.Withheld != 3 || report.Sealed <= report.Erasures[0].Seq {
		t.Errorf("%+v", report)
	}
	for _, r := range []*Reader{reader(t, h), stale} {
		for ev, err := range r.Events(0, 601) {
			erased := slices.Contains(report.Erasures[0].Events, ev.Seq)
			if ok(t, err); ev.Erased != erased || ev.Detail == nil || erased && holdsText(t, h, fmt.Sprintf("call %d;", ev.Seq)) {
				t.Fatalf("event %d is %+v", ev.Seq, ev)
			}
		}
	}
	for _, seq := range []uint64{0, 5, 51, 9999} { // event 0, one that is erased, a gap, and none
		if _, err := reader(t, h).PlanErasure([]uint64{seq}); err == nil {
			t.Errorf("event %d can be erased", seq)
		}
	}
	loose := erasure(t, h, 6)
	loose = forge.Draft(loose.Leaf, &events.Erase{StandIns: []events.StandIn{{Seq: 6}}})
	if err := l.Erase(t.Context(), loose); err == nil {
		t.Error("an erasure chose its own stand-in")
	}
	ok(t, l.Close())

	damaged := cloneHome(t, h)
	replace(t, damaged.store().BlockPath(1), "call 200;", "call 002;")
	wantRefused(t, damaged, "event 200 was changed")

	ok(t, h.store().Rewrite(1, without([]uint64{7})))
	wantRefused(t, h, "the detail of event 7 was removed")
}

func TestReadersOutliveAPruneAndAnErasure(t *testing.T) {
	t.Parallel()
	log, heads := busyLog()
	h := homeOf(t, log)
	l, done := open(t, h), make(chan struct{})
	var readers sync.WaitGroup
	for _, look := range []func() error{
		func() error { _, err := Verify(t.Context(), string(h), verify.Options{}); return err },
		func() error {
			r, err := OpenReader(string(h))
			if err != nil {
				return err
			}
			for _, err = range r.Events(500, 601) { //nolint:revive // only the last error counts
			}
			return err
		},
	} {
		readers.Go(func() {
			for err := error(nil); err == nil; {
				select {
				case <-done:
					return
				default:
					if err = look(); err != nil {
						t.Error(err)
					}
				}
			}
		})
	}
	for i := range 20 / stride(10) {
		prune(t, l, heads[2*i].Head.Size)
		ok(t, l.Erase(t.Context(), erasure(t, h, uint64(550+i))))
	}
	close(done)
	readers.Wait()
}

func TestADamagedPrunedLogIsRecovered(t *testing.T) {
	t.Parallel()
	h := prunedHome(t)
	key := verified(t, h).Key
	replace(t, h.store().BlockPath(1), "call 500;", "call 5OO;")
	intact, err := OpenIntact(t.Context(), string(h))
	if ok(t, err); intact.Head().Size != 494 {
		t.Errorf("%d events are intact", intact.Head().Size)
	}
	done, err := Recover(t.Context(), string(h), Options{})
	ok(t, err)
	if before := verified(t, h).Predecessor; before.Keys[0] != key || before.Head != string(intact.Head().Note) || !home(done.Evidence).has(cutFile) {
		t.Errorf("the successor follows %+v", before)
	}
}

func FuzzCutFile(f *testing.F) {
	commit, err := forge.New().Commits[0].Encode()
	ok(f, err)
	kept := append(be.AppendUint32(nil, uint32(len(commit))), commit...)
	f.Add(append(cutHeader{Cut: events.Cut{Before: 1}, Message: 2, KeptBytes: int64(len(kept))}.line(), kept...))
	f.Fuzz(func(t *testing.T, file []byte) {
		header, rest, err := parseCutHeader(file)
		if err != nil {
			return
		}
		again := header.line()
		commits, err := remains{kept: rest}.commits()
		for _, commit := range commits {
			data, _ := commit.Encode()
			again = append(be.AppendUint32(again, uint32(len(data))), data...)
		}
		if err == nil && !bytes.Equal(again, file) {
			t.Errorf("%q is read as %q", file, again)
		}
	})
}
