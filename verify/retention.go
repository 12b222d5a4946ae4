package verify

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/transparency-dev/merkle/compact"
	"github.com/transparency-dev/merkle/rfc6962"

	"github.com/fwlog/fwlog/events"
)

// A Prune is an event that let a home give up its events before Before.
type Prune struct {
	Seq  uint64    `json:"seq"`
	Time time.Time `json:"time"`
	events.Cut
	// Policy is the seq of the last policy event before it that counts, or 0.
	Policy uint64 `json:"policy,omitzero"`
}

// An Erasure is an event that erased the details of earlier Events.
type Erasure struct {
	Seq    uint64    `json:"seq"`
	Time   time.Time `json:"time"`
	Events []uint64  `json:"events"`
}

// AddPruned checks what a home keeps of its first events, and must come before
// all else. kept are the commits with the events that are not routine, and the last
// one. hashes yields the hash of each leaf, from event 0 to the end of that commit.
// Unlike after [Checker.Skip], every anchor among those events is checked.
func (c *Checker) AddPruned(ctx context.Context, kept []events.Commit, hashes iter.Seq[events.Hash]) error {
	next, stop := iter.Pull(hashes)
	defer stop()
	required := c.opts.RequireDetails
	c.opts.RequireDetails = false
	defer func() { c.opts.RequireDetails = required }()
	for _, commit := range kept {
		if err := ctx.Err(); err != nil {
			return err
		}
		var p parsed
		p.parse(commit)
		if len(p.leaves) > 0 {
			if err := c.skipTo(p.leaves[0].Seq, next); err != nil {
				return err
			}
		}
		for i, want := range p.hashes {
			if hash, _ := next(); hash != want {
				return c.Fail(Changed, fmt.Sprintf("the pruned event %d was changed, or its hash was", p.leaves[i].Seq))
			}
			if leaf := &p.leaves[i]; required && !leaf.Routine() && commit.Records[i].Detail == nil {
				return c.Fail(BadDetail, detailRemoved(leaf.Seq).Problem)
			}
		}
		if err := c.addNext(&p); err != nil {
			return err
		}
	}
	c.report.Pruned, c.report.Skipped, c.report.Withheld = c.Size(), c.Size(), 0
	return nil
}

// skipTo passes over the leaves before size, and stops at each anchor on the way.
func (c *Checker) skipTo(size uint64, next func() (events.Hash, bool)) error {
	ranges := compact.RangeFactory{Hash: rfc6962.DefaultHasher.HashChildren}
	for c.Size() < size {
		end, skipped := size, ranges.NewEmptyRange(c.Size())
		if len(c.anchors) > 0 && c.anchors[0].Head.Size > c.Size() {
			end = min(end, c.anchors[0].Head.Size)
		}
		for skipped.End() < end {
			hash, found := next()
			if !found {
				return c.Fail(Changed, fmt.Sprintf("the hash of the pruned event %d is missing", skipped.End()))
			}
			if err := skipped.Append(hash[:], nil); err != nil {
				return err
			}
		}
		var subtrees []events.Hash
		for _, hash := range skipped.Hashes() {
			subtrees = append(subtrees, events.Hash(hash))
		}
		if err := c.Skip(end, subtrees); err != nil {
			return err
		}
	}
	return nil
}

// awaitErasure reports whether a missing detail may yet prove to have been erased.
func (c *Checker) awaitErasure(leaf *events.Leaf) bool {
	if !leaf.Erasable() {
		return false
	}
	c.missing = append(c.missing, leaf.Seq)
	return true
}

func (c *Checker) noteErasure(leaf *events.Leaf) {
	c.report.Erasures = append(c.report.Erasures, Erasure{leaf.Seq, leaf.Time, leaf.Erases})
	erased := slices.Sorted(slices.Values(leaf.Erases))
	c.missing = slices.DeleteFunc(c.missing, func(seq uint64) bool {
		_, named := slices.BinarySearch(erased, seq)
		return named && seq < leaf.Seq
	})
}

// firstOf returns fault, which may be nil, unless a detail is missing before it
// that no event has accounted for.
func (c *Checker) firstOf(fault *Fault) *Fault {
	if len(c.missing) == 0 || fault != nil && fault.Intact <= c.missing[0] {
		return fault
	}
	removed := detailRemoved(c.missing[0])
	if fault != nil {
		removed.Problem += ", unless it was erased after the next fault: " + fault.Problem
	}
	return removed
}

func detailRemoved(seq uint64) *Fault {
	return faultf(BadDetail, seq, "the detail of event %d was removed", seq)
}
