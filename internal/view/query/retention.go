package query

import (
	"cmp"
	"fmt"
	"iter"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/log/store"
	"github.com/fwlog/fwlog/projections"
)

// homeOf returns src as a home's log, which may be pruned, or nil for a bundle.
func homeOf(src Source) store.Prunable {
	switch src := src.(type) {
	case interface{ Unwrap() Source }:
		return homeOf(src.Unwrap())
	case store.Prunable:
		return src
	}
	return nil
}

// Unwrap returns the whole of the source.
func (w within) Unwrap() Source { return w.Source }

// Pruned returns the first event that src has not pruned. Searches begin there.
func Pruned(src Source) uint64 {
	if home := homeOf(src); home != nil {
		return home.Pruned()
	}
	return 0
}

// FirstState returns the state before the first event that src has not pruned.
func FirstState(src Source) (*projections.State, error) {
	home := homeOf(src)
	if home == nil {
		return new(projections.State), nil
	}
	state, err := store.StateAtCut(home)
	if err == nil && withholds(src) {
		state = &projections.State{Size: state.Size, Keys: state.Keys, Authority: state.Authority, Sealed: state.Sealed}
	}
	return state, err
}

// withholds reports whether src takes the details out of a log that has them. Then
// nothing that follows from the details of pruned events may be shown either.
func withholds(src Source) bool {
	switch src := src.(type) {
	case interface{ Withholds() bool }:
		return src.Withholds()
	case within:
		return withholds(src.Source)
	}
	return false
}

// held yields the records in span that src has not pruned.
func held(src Source, span Span) iter.Seq2[events.Record, error] {
	return src.Records(max(span.From, Pruned(src)), span.To)
}

// DescribeCopy names the copy that holds the events of a prune.
func DescribeCopy(p events.Prune) string {
	if p.Remote != "" {
		return "the remote " + p.Remote
	}
	return "the archive " + p.Archive
}

// DescribeSeqs names some events.
func DescribeSeqs(seqs []uint64) string {
	list := strings.ReplaceAll(strings.Trim(fmt.Sprint(seqs), "[]"), " ", ", ")
	if len(seqs) == 1 {
		return "event " + list
	}
	return "events " + list
}

func describeRetention(e events.Event) string {
	switch d := e.Detail.(type) {
	case *events.Prune:
		return fmt.Sprintf("pruned events %d-%d, which %s holds", d.From, e.Cut.Before-1, DescribeCopy(*d))
	case *events.Expiry:
		return fmt.Sprintf("the policy pruned events %d-%d, which %s holds", d.From, e.Cut.Before-1, DescribeCopy(events.Prune(*d)))
	case *events.Erase:
		return "erased the details of " + DescribeSeqs(e.Erases) + after(": ", d.Reason)
	}
	return ""
}

// isErased rests on a home's reader, which refuses any other record without a detail.
func isErased(src Source, record events.Record) bool {
	return record.Detail == nil && homeOf(src) != nil && !withholds(src)
}

// Genesis returns event 0, which a prune keeps.
func Genesis(src Source) (events.Leaf, error) {
	if Pruned(src) == 0 {
		row, err := Get(src, 0)
		return row.Leaf, err
	}
	kept, err := homeOf(src).Kept()
	if err != nil || len(kept) == 0 {
		return events.Leaf{}, cmp.Or(err, ErrNoEvent)
	}
	return events.ParseLeaf(kept[0].Records[0].Leaf)
}

// PrunedCaveat says what a search of src cannot see, if anything.
func PrunedCaveat(src Source) string {
	if first := Pruned(src); first > 0 {
		return fmt.Sprintf("events 0-%d were pruned, and are left out; 'fwlog verify' says where they went", first-1)
	}
	return ""
}

// NewIndex returns an index that is ready for the first event that src has not pruned.
func NewIndex(src Source) (x Index, err error) {
	if Pruned(src) == 0 {
		return x, nil
	}
	state, err := FirstState(src)
	if err != nil {
		return x, err
	}
	x.State = *state
	x.Genesis, err = Genesis(src)
	return x, err
}
