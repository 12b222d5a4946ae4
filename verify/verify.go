// Package verify checks a fwlog log, whatever its commits come from: a home, an
// export or a remote copy. docs/format.md lists the checks.
//
// [Log] checks a whole log. A [Checker] does the same step by step, can leave
// out ranges, and can be saved and resumed. A bad log gives a [*Fault]; any
// other error means that the check could not be made.
package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/signer"
)

// Options say what a log is held against.
type Options struct {
	// Key is the verifier key that the log must have. Without one, a check shows
	// only that the log agrees with the key in its own event 0.
	Key string
	// Anchors are heads that the log must have passed through.
	Anchors []Anchor
	// Witnesses are those whose cosignatures may vouch for a copy; see
	// [BundleReport.Vouched].
	Witnesses []*Witness
	// RequireDetails makes a withheld detail a fault, unless an event has erased it.
	RequireDetails bool
	// Visit, if set, sees each commit and its leaves once they have passed. They
	// are proved only when the whole check has, up to Fault.Intact if it fails.
	// It must not keep leaves.
	Visit func(commit events.Commit, leaves []events.Leaf)
	// Progress, if set, is told now and then how many events have passed.
	Progress func(size uint64)
}

// State is all that a [Checker] knows, in a form that JSON can hold. Whoever can
// change a saved State can make a resumed check pass.
type State struct {
	Report    Report           `json:"report"`
	Subtrees  []events.Hash    `json:"subtrees"`
	Authority signer.Authority `json:"authority"`
	// Missing are the events whose details are a fault unless a later one erases them.
	Missing []uint64 `json:"missing,omitempty"`
	// Policy is the seq of the last policy event that counts.
	Policy uint64 `json:"policy,omitzero"`
}

// A Checker checks one log's commits, in order. It holds no goroutine between
// calls. After a [Fault] every method returns that Fault.
type Checker struct {
	opts      Options
	pinned    *signer.Verifier // nil without opts.Key
	key       *signer.Verifier // nil before event 0
	anchors   []Anchor         // those still ahead, the nearest first
	anchored  uint64           // the size at the last anchor that matched
	report    Report
	tree      signer.Tree
	authority signer.Authority
	heads     headChain
	missing   []uint64
	policy    uint64
	fault     *Fault
	// promised, if set, picks the events whose details may not be withheld.
	promised func(*events.Leaf) bool
}

// Log checks all of a log's commits, from the first.
func Log(ctx context.Context, commits iter.Seq2[events.Commit, error], opts Options) (Report, error) {
	c, err := New(opts)
	if err != nil {
		return Report{}, err
	}
	if err := c.AddAll(ctx, commits); err != nil && c.fault == nil {
		return c.report, err
	}
	return c.Finish()
}

// New returns a checker that waits for a log's first commit.
func New(opts Options) (*Checker, error) {
	c := &Checker{opts: opts, anchors: slices.Clone(opts.Anchors)}
	slices.SortStableFunc(c.anchors, func(a, b Anchor) int { return cmp.Compare(a.Head.Size, b.Head.Size) })
	var err error
	if opts.Key != "" {
		c.pinned, err = signer.ParseVerifier(opts.Key)
	}
	return c, err
}

// Resume returns a checker that carries on where another was saved. It cannot
// check anchors from before that point. The zero State is that of a new one.
func Resume(state State, opts Options) (*Checker, error) {
	c, err := New(opts)
	if err != nil || state.Report.Key == "" {
		return c, err
	}
	state = state.clone()
	c.report, c.authority, c.missing, c.policy = state.Report, state.Authority, state.Missing, state.Policy
	if c.key, err = signer.ParseVerifier(c.report.Key); err != nil {
		return nil, fmt.Errorf("resume: %w", err)
	}
	head, err := c.key.Open([]byte(c.report.Head))
	if err != nil {
		return nil, fmt.Errorf("resume: %w", err)
	}
	if err := c.tree.Extend(head.Size, state.Subtrees); err != nil || c.tree.Root() != head.Root {
		return nil, errors.New("resume: the saved tree does not match the saved head")
	}
	if err := c.refuseAnchorsBefore(head.Size); err != nil {
		return nil, err
	}
	c.heads = headChain{signed: head, link: head.Hash()}
	if fault := cmp.Or(c.checkIdentity(), c.passAnchors(head.Root)); fault != nil {
		return nil, fault
	}
	return c, nil
}

// Size returns the number of events that have passed.
func (c *Checker) Size() uint64 { return c.tree.Size() }

// Add checks the next commit. Signatures are checked in batches, so a log has
// not passed until [Checker.Finish] or [Checker.State] says so.
func (c *Checker) Add(commit events.Commit) error {
	var p parsed
	p.parse(commit)
	return c.addNext(&p)
}

// Skip passes over the events from [Checker.Size] up to size, given the hashes
// of the perfect subtrees that cover them (compact.RangeNodes lists those).
// The commits with event 0 and with seals cannot be skipped, and a commit must
// follow. If the approver's events are skipped, later ones are reported as bad.
func (c *Checker) Skip(size uint64, subtrees []events.Hash) error {
	if err := c.settle(); err != nil {
		return err
	}
	from := c.Size()
	if from == 0 || size <= from || size >= 1<<63 {
		return c.Fail(Malformed, fmt.Sprintf("cannot skip from event %d to event %d", from, size))
	}
	if err := c.refuseAnchorsBefore(size); err != nil {
		return err
	}
	if err := c.tree.Extend(size, subtrees); err != nil {
		return c.Fail(Malformed, fmt.Sprintf("the hashes for events %d-%d do not fit: %v", from, size-1, err))
	}
	c.report.Skipped += size - from
	c.heads.link = events.Hash{}
	if fault := c.passAnchors(c.tree.Root()); fault != nil {
		return c.stop(fault)
	}
	return nil
}

// Fail ends the check at a fault that the source of the commits has found after
// the last one added. It returns that [Fault], or an earlier one.
func (c *Checker) Fail(kind Kind, problem string) error {
	return c.stopAtHead(&Fault{Kind: kind, Problem: problem})
}

// Finish checks that the log may end here, and reports on it. More commits may
// be added afterwards.
func (c *Checker) Finish() (Report, error) {
	err := c.settle()
	switch size := c.Size(); {
	case err != nil:
	case size > c.heads.signed.Size:
		err = c.Fail(Cut, "no head covers the skipped events")
	case len(c.anchors) > 0:
		last := c.anchors[len(c.anchors)-1]
		err = c.Fail(Cut, fmt.Sprintf("the log was cut: event %d is missing, and %s covers %d events", size, last.Source, last.Head.Size))
	case size == 0:
		err = c.Fail(Cut, "the log is empty: event 0 is missing")
	case len(c.missing) > 0:
		err = c.stop(nil)
	}
	return c.report, err
}

// State checks all that was added, and returns what [Resume] needs.
func (c *Checker) State() (State, error) {
	if err := c.settle(); err != nil {
		return State{}, err
	}
	return State{c.report, c.tree.Subtrees(), c.authority, c.missing, c.policy}.clone(), nil
}

func (s State) clone() State {
	r := &s.Report
	r.Gaps, r.BadSignatures = slices.Clip(r.Gaps), slices.Clip(r.BadSignatures)
	r.Resets, r.TornWrites = slices.Clip(r.Resets), slices.Clip(r.TornWrites)
	r.Prunes, r.Erasures, s.Missing = slices.Clip(r.Prunes), slices.Clip(r.Erasures), slices.Clone(s.Missing)
	s.Authority.Nonces = maps.Clone(s.Authority.Nonces)
	return s
}

// settle checks the signatures that are outstanding.
func (c *Checker) settle() error {
	if c.fault == nil {
		if c.fault = c.heads.settle(c.key); c.fault != nil {
			c.fault = c.firstOf(c.fault)
		}
		c.report.Head, c.report.Size = string(c.heads.signed.Note), c.heads.signed.Size
	}
	if c.fault != nil {
		return c.fault
	}
	return nil
}

// stopAtHead is stop for a fault that leaves only the last head to go by. Events
// that were skipped after that head are not yet known to be intact.
func (c *Checker) stopAtHead(fault *Fault) error {
	if err := c.settle(); err != nil {
		return err
	}
	fault.Intact = c.heads.signed.Size
	return c.stop(fault)
}

// stop ends the check at fault, unless a bad signature or a missing detail comes before it.
func (c *Checker) stop(fault *Fault) error {
	if err := c.settle(); err != nil {
		return err
	}
	c.fault = c.firstOf(fault)
	return c.fault
}
