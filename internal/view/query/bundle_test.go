package query_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/test/fwtest"
	"github.com/fwlog/fwlog/internal/view/query"
	"github.com/fwlog/fwlog/ledger"
	"github.com/fwlog/fwlog/verify"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A fixture is a real home, with commits of one to three events and some seals.
type fixture struct {
	*ledger.Reader
	dir string
}

func newFixture(t testing.TB, commits int) fixture {
	dir := t.TempDir()
	log, err := ledger.Open(t.Context(), dir, ledger.Options{})
	must(t, err)
	for i := range commits {
		group := make([]events.Draft, 1+i%3)
		for j := range group {
			group[j], err = events.NewDraft(events.Leaf{Session: fmt.Sprint("s", i%2)}, &events.Prompt{})
			must(t, err)
		}
		_, err = log.Append(t.Context(), group...)
		if must(t, err); i%70 == 1 {
			must(t, log.Seal(t.Context()))
		}
	}
	must(t, log.Close())
	reader, err := ledger.OpenReader(dir)
	must(t, err)
	return fixture{reader, dir}
}

func (f fixture) export(t testing.TB, selection events.Selection) []byte {
	var text bytes.Buffer
	_, err := ledger.Export(t.Context(), &text, f.dir, ledger.Options{}, ledger.ExportOptions{Selection: selection})
	must(t, err)
	return text.Bytes()
}

func TestAnyRangeReadsAndProvesAsTheHomeDoes(t *testing.T) {
	home := newFixture(t, 150)
	size := home.Head().Size
	selections := rapid.Custom(func(r *rapid.T) events.Selection {
		from := rapid.Uint64Range(0, size-1).Draw(r, "from")
		return events.Selection{From: from, Before: rapid.Uint64Range(from+1, size).Draw(r, "before")}
	})
	for seed := range 30 {
		selection := selections.Example(seed)
		log, err := query.OpenBundle(t.Context(), bytes.NewReader(home.export(t, selection)), verify.Options{Key: home.Key()})
		if must(t, err); log.Fault != nil {
			t.Fatalf("%+v: %v", selection, log.Fault)
		}
		if got, want := collect(t, log, selection), collect(t, home, selection); !slices.Equal(got, want) {
			t.Errorf("%+v holds %d events, want %d", selection, len(got), len(want))
		}
		for _, seq := range []uint64{0, selection.From, selection.Before - 1, size - 1} {
			proof, err := query.Proof(log, seq, nil)
			must(t, err)
			if proved, err := verify.Proof(bytes.NewReader(proof), home.Key()); err != nil || proved.Leaf.Seq != seq {
				t.Errorf("%+v proves event %d as %d: %v", selection, seq, proved.Leaf.Seq, err)
			}
		}
		must(t, log.Close())
	}
}

func collect(t testing.TB, log query.Provable, selection events.Selection) (all []string) {
	for record, err := range log.Records(selection.From, selection.Before) {
		must(t, err)
		all = append(all, string(record.Leaf)+string(record.Detail))
	}
	return all
}

// checkEdited requires that text shows nothing but what the home holds, and
// reports whether it passes as a whole.
func (f fixture) checkEdited(t *testing.T, text []byte) (passes bool) {
	log, err := query.OpenBundle(t.Context(), bytes.NewReader(text), verify.Options{Key: f.Key()})
	if _, isFault := errors.AsType[*verify.Fault](err); isFault {
		return false
	}
	must(t, err)
	defer log.Close()
	everything := events.Selection{Before: f.Head().Size}
	genuine := strings.Join(collect(t, f, everything), "\n")
	for _, shown := range collect(t, log, everything) {
		if !strings.Contains(genuine, shown) {
			t.Fatalf("an edited bundle shows %s", shown)
		}
	}
	return log.Fault == nil
}

func TestNoByteOfABundleOrAProofCanChange(t *testing.T) {
	home := newFixture(t, 5)
	text := home.export(t, events.Selection{From: 7, Before: 9})
	proof, err := query.Proof(home, 7, nil)
	if must(t, err); !home.checkEdited(t, text) {
		t.Fatal("the bundle fails as it is")
	}
	flipped := func(text []byte, at int) []byte {
		edited := bytes.Clone(text)
		edited[at] ^= 1 << (at % 7)
		return edited
	}
	stride := 5
	if fwtest.Full() {
		stride = 1
	}
	for at := 0; at < len(text)-1; at += stride {
		if home.checkEdited(t, flipped(text, at)) || at%16 == 0 && home.checkEdited(t, text[:at]) {
			t.Fatalf("a change or a cut at byte %d passes, in %q", at, text[max(0, at-40):at+1])
		}
	}
	for at := range len(proof) - 1 {
		if _, err := verify.Proof(bytes.NewReader(flipped(proof, at)), home.Key()); err == nil {
			t.Fatalf("a change of byte %d of the proof passes", at)
		}
	}
}

func FuzzBundle(f *testing.F) {
	home := newFixture(f, 4)
	bundles := [][]byte{home.export(f, events.Selection{}), home.export(f, events.Selection{From: 6, Session: "s1"})}
	// Each run has its own keys, so a seed is an edit and not a whole bundle.
	f.Add(false, uint(0), uint(0), []byte("\ufeff"))
	f.Add(true, uint(100), uint(900), []byte("\n{\"skip\":{\"before\":9,\"subtrees\":[]}}\n"))
	f.Add(false, uint(0), uint(1<<20), []byte("\x1f\x8b"))
	f.Fuzz(func(t *testing.T, partial bool, at, cut uint, inserted []byte) {
		text := bundles[map[bool]int{true: 1}[partial]]
		at %= uint(len(text))
		edited := slices.Concat(text[:at], inserted, text[at+min(cut, uint(len(text))-at):])
		lines := strings.NewReplacer("\r", "", "\n", "", "\ufeff", "")
		if home.checkEdited(t, edited) && lines.Replace(string(edited)) != lines.Replace(string(text)) {
			t.Errorf("it passes with %q in place of %d bytes at %d", inserted, cut, at)
		}
	})
}

func FuzzProofAndAnchors(f *testing.F) {
	home := newFixture(f, 2)
	proof, err := query.Proof(home, 1, nil)
	must(f, err)
	f.Add(proof)
	f.Add(slices.Concat([]byte("# heads\n"), home.Head().Note, home.Head().Note))
	f.Fuzz(func(t *testing.T, text []byte) {
		if proved, err := verify.Proof(bytes.NewReader(text), home.Key()); err == nil && proved.Head.Root != home.Head().Root {
			t.Errorf("a proof leads to %s", proved.Head.Note)
		}
		anchors, _ := verify.ReadAnchors(bytes.NewReader(text), "fuzz")
		for _, anchor := range anchors {
			again, err := verify.ReadAnchors(bytes.NewReader(anchor.Head.Note), "again")
			if err != nil || len(again) != 1 || !bytes.Equal(again[0].Head.Note, anchor.Head.Note) {
				t.Errorf("%q reads back as %v, %v", anchor.Head.Note, again, err)
			}
		}
	})
}
