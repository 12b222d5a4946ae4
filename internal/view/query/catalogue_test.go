package query

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/ledger"
)

// cataloguedHome has four cards and a few more events. In each run but the first, event 5
// is a call that nothing else is like, and the third run tells the fate of the second's.
func cataloguedHome(t *testing.T) Catalogued {
	t.Helper()
	dir := home.Dir(t.TempDir())
	log, err := ledger.Open(t.Context(), string(dir), ledger.Options{NoSync: true, Now: func() time.Time { return noon }})
	noError(t, err)
	var group []events.Draft
	for seq := uint64(1); seq < 4*CardEvents+64; seq++ {
		leaf, detail := events.Leaf{Session: "usual"}, events.Detail(&events.Notice{})
		switch run := seq / CardEvents; {
		case seq == 2*CardEvents+9:
			detail = &events.Result{Decision: CardEvents + 5, Status: events.Failed}
		case seq%CardEvents == 5 && run > 0:
			name := fmt.Sprint("rare", run)
			leaf, detail = call(name, events.Allow), doing("",
				events.Effect{Kind: events.EffectDelete, Path: "/w/" + name, Traits: []events.Trait{events.TraitRecursive}},
				events.Effect{Kind: events.EffectFetch, Host: "www." + name + ".example"})
		}
		leaf.Time = noon.Add(time.Duration(seq) * time.Second)
		draft, err := events.NewDraft(leaf, detail)
		noError(t, err)
		if group = append(group, draft); seq%64 == 63 {
			_, err = log.Append(t.Context(), group...)
			noError(t, err)
			group = nil
		}
	}
	noError(t, log.Close())
	noError(t, UpdateCatalogue(t.Context(), dir, new(sync.Mutex)))
	catalogued, err := OpenHome(dir)
	noError(t, err)
	return catalogued
}

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// runsRead returns the numbers of the runs that a search of the whole log reads.
func runsRead(t *testing.T, log Catalogued, filter *Filter) (runs []uint64) {
	t.Helper()
	seq := uint64(0)
	for record, err := range newSieve(log, filter).records(Span{To: log.Head().Size}) {
		noError(t, err)
		if seq++; seq%CardEvents == 1 {
			leaf, err := events.ParseLeaf(record.Leaf)
			noError(t, err)
			runs = append(runs, leaf.Seq/CardEvents)
		}
	}
	return runs
}

func TestASearchReadsOnlyTheRunsThatItNeeds(t *testing.T) {
	t.Parallel()
	log := cataloguedHome(t)
	third := noon.Add((3*CardEvents + 5) * time.Second).Format(time.RFC3339)
	for _, c := range []struct {
		terms Terms
		runs  []uint64
		found string
	}{
		{Terms{Session: "RARE3"}, []uint64{3, 4}, "[12293 unknown]"},
		{Terms{Path: "rare1"}, []uint64{1, 2, 4}, "[4101 failed]"},
		{Terms{Path: "/w/rare3/inside"}, []uint64{3, 4}, "[12293 unknown]"},
		{Terms{Path: "r*[34]"}, []uint64{3, 4}, "[12293 unknown 16389 unknown]"},
		{Terms{Host: "rare2.example"}, []uint64{2, 4}, "[8197 unknown]"},
		{Terms{Host: "rare2.example", Session: "rare3"}, []uint64{4}, "[]"},
		{Terms{Since: third, Until: third}, []uint64{3, 4}, "[12293 unknown]"},
	} {
		filter, err := c.terms.Filter(noon)
		noError(t, err)
		if runs := runsRead(t, log, filter); !slices.Equal(runs, c.runs) {
			t.Errorf("%+v reads the runs %v, want %v", c.terms, runs, c.runs)
		}
		page, err := Before(t.Context(), log, filter, log.Head().Size, 20)
		noError(t, err)
		found := []string{}
		for _, row := range page.Rows {
			found = append(found, fmt.Sprint(row.Seq, " ", row.Fate))
		}
		if fmt.Sprint(found) != c.found {
			t.Errorf("%+v finds %v, want %v", c.terms, found, c.found)
		}
	}

	// Another run's card, and one that was changed, hide nothing.
	key, err := ledger.ReadDigestKey(string(log.Home))
	noError(t, err)
	file := func(run uint64) string {
		name, err := log.cardName(key, log.run(run))
		noError(t, err)
		return filepath.Join(catalogueDir(log.Home), name)
	}
	changed, err := os.ReadFile(file(1))
	noError(t, err)
	changed[slices.Index(changed[len(events.Digest{}):], 'v')+len(events.Digest{})] = 'V'
	noError(t, os.WriteFile(file(1), changed, 0o600))
	noError(t, os.Rename(file(0), file(3)))
	if runs := runsRead(t, log, OfSession("nobody")); !slices.Equal(runs, []uint64{0, 1, 2, 3, 4}) {
		t.Errorf("with bad cards it reads the runs %v", runs)
	}
	noError(t, UpdateCatalogue(t.Context(), log.Home, new(sync.Mutex)))
	if runs := runsRead(t, log, OfSession("nobody")); !slices.Equal(runs, []uint64{4}) {
		t.Errorf("after an update it reads the runs %v", runs)
	}
}
