package ledger

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/test/forge"
	"github.com/fwlog/fwlog/verify"
)

func TestRecover(t *testing.T) {
	t.Parallel()
	log := sealedLog()
	h := homeOf(t, log)
	if _, err := Recover(t.Context(), string(h), Options{}); !errors.Is(err, ErrIntact) {
		t.Fatalf("of a sound log: %v", err)
	}
	replace(t, h.store().BlockPath(1), "private note 5", "private note X")
	damaged := contents(t, h.path(storeDir))
	digestKey, _ := ReadDigestKey(string(h))

	var proved, unproved []uint64
	for event, err := range Salvage(t.Context(), string(h)) {
		if ok(t, err); event.Proved {
			proved = append(proved, event.Seq)
		} else {
			unproved = append(unproved, event.Seq)
		}
	}
	if !slices.Equal(proved, []uint64{0, 1, 2, 3, 4}) || !slices.Equal(unproved, []uint64{6, 7, 8, 9}) {
		t.Errorf("salvaged %v, and unproved %v", proved, unproved)
	}

	carry := slices.Repeat([]events.Draft{bulky()}, 10) // more than a commit holds
	done, err := Recover(t.Context(), string(h), Options{}, carry...)
	ok(t, err)
	if !cmp.Equal(damaged, contents(t, home(done.Evidence).path(storeDir))) {
		t.Error("the evidence is not the damaged store")
	}
	_, err = Verify(t.Context(), done.Evidence, verify.Options{})
	wantFault(t, err, done.Reason)

	report := verified(t, h)
	want := &events.Predecessor{Keys: []string{log.Key.String()}, Head: string(log.Commits[4].Head)}
	if diff := cmp.Diff(want, report.Predecessor); diff != "" || report.Size != 11 || report.Key != done.Key || done.Intact != 5 {
		t.Errorf("%+v, with %d events\n%s", done, report.Size, diff)
	}
	if key, _ := ReadDigestKey(string(h)); key != digestKey {
		t.Error("the digest key changed")
	}

	// The link holds over a second loss, too.
	ok(t, os.Remove(h.path(headFile)))
	again, err := Recover(t.Context(), string(h), Options{})
	ok(t, err)
	_, err = Verify(t.Context(), string(h), verify.Options{Key: log.Key.String()})
	if fault := wantFault(t, err, again.Key); fault.Successor != again.Key || again.Evidence == done.Evidence {
		t.Errorf("%+v after %+v", fault, again)
	}
}

func TestRestore(t *testing.T) {
	t.Parallel()
	log := sealedLog()
	remove := func(names ...string) func(*testing.T) home {
		return func(t *testing.T) home {
			h := homeOf(t, log)
			for _, name := range names {
				ok(t, os.RemoveAll(h.path(name)))
			}
			return h
		}
	}
	holding := func(local *forge.Log) func(*testing.T) home {
		return func(t *testing.T) home { return homeOf(t, local) }
	}
	for name, test := range map[string]struct {
		home    func(*testing.T) home
		commits int
		reason  string // none if the origin is kept
	}{
		"wiped store":              {remove(storeDir), 10, ""},
		"rolled back since a seal": {holding(log.CutBack(9)), 10, ""},
		"copy is behind":           {remove(storeDir), 9, "the copy has 9 events, and the home had signed 10"},
		"no outside head":          {remove(storeDir, headFile), 10, "no outside head"},
		"no keys":                  {remove(storeDir, keysDir), 10, "cannot sign for the copy"},
		"nothing":                  {remove("."), 10, "no outside head"},
		"forked":                   {holding(log.CutBack(8).Append(forge.Note("fork"))), 10, "another history of events 0-8"},
		"replaced":                 {holding(forge.New()), 10, "held another log"},
		"store beyond outside head": {func(t *testing.T) home {
			h := homeOf(t, log)
			ok(t, h.writeOutside(log.Commits[8].Head))
			return h
		}, 9, "the home had signed 10"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h, copied := test.home(t), log.Commits[:test.commits]
			done, err := Restore(t.Context(), string(h), Options{}, forge.Each(copied), func() ([]events.Draft, error) { return notes(1, 1), nil })
			ok(t, err)
			if done.Successor != (test.reason != "") || !strings.Contains(done.Reason, test.reason) {
				t.Fatalf("%+v", done)
			}
			l := open(t, h)
			note(t, l, 1)
			ok(t, l.Seal(t.Context()))
			report := verified(t, h)
			if !done.Successor {
				if report.Key != log.Key.String() || report.Size != 12 {
					t.Errorf("restored %s with %d events", report.Key, report.Size)
				}
				return
			}
			last := string(copied[len(copied)-1].Head)
			if report.Size != 4 || report.Predecessor.Head != last {
				t.Errorf("the successor has %d events, after %+v", report.Size, report.Predecessor)
			}
			if kept := reader(t, home(home(done.Evidence).path(copyDir))); string(kept.Head().Note) != last {
				t.Error("the copy was not kept")
			}
		})
	}
}

func TestRestoreOfABadCopyChangesNothing(t *testing.T) {
	t.Parallel()
	log := sealedLog()
	h := homeOf(t, log.CutBack(9))
	before := contents(t, string(h))
	withheld := slices.Clone(log.Commits)
	withheld[2] = withheld[2].WithoutDetails()
	for says, commits := range map[string][]events.Commit{
		"event 5 was changed":       forge.Replace(log.Commits, `"note 5"`, `"note X"`),
		"the detail of event 2 was": withheld,
		"no commits":                nil,
	} {
		_, err := Restore(t.Context(), string(h), Options{}, forge.Each(commits), nil)
		if err == nil || !strings.Contains(err.Error(), says) || !cmp.Equal(before, contents(t, string(h))) {
			t.Errorf("got %v, want %q and no change", err, says)
		}
	}
}
