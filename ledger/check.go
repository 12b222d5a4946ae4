package ledger

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/fwlog/fwlog/embeddednats"
	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/signer"
	"github.com/fwlog/fwlog/verify"
)

// Verify checks the log in dir: every record and commit, the outside head, any
// head that a writer left when the log was changed under it, and that the home
// holds the seal key announced last. It changes nothing, and a [Ledger] may be
// appending. A bad log gives a [*verify.Fault].
func Verify(ctx context.Context, dir string, opts verify.Options) (verify.Report, error) {
	for {
		if s, err := home(dir).survey(ctx, opts, false); !errors.Is(err, errRewritten) {
			return s.report, err
		}
	}
}

// A place is where a commit is stored, and the seq of its first event.
type place struct {
	at    embeddednats.Position
	first uint64
}

func firstPlace() place { return place{at: embeddednats.First()} }

// stored is a commit in the store.
type stored struct {
	events.Commit
	place
	next place
}

// commits reads the store from a place to its end. What is not a commit gives
// an [embeddednats.RecordError].
func (h home) commits(from place) iter.Seq2[stored, error] {
	return func(yield func(stored, error) bool) {
		first := from.first
		for msg, err := range h.store().Messages(from.at) {
			if err != nil {
				yield(stored{}, err)
				return
			}
			commit, err := events.ParseCommit(msg.Data)
			if err != nil {
				yield(stored{}, &embeddednats.RecordError{At: msg.At, Problem: "its " + err.Error()})
				return
			}
			next := place{msg.At.After(len(msg.Data)), first + uint64(len(commit.Records))}
			if !yield(stored{commit, place{msg.At, first}, next}, nil) {
				return
			}
			first = next.first
		}
	}
}

// genesis returns event 0, unchecked, or nil if it cannot be read.
func (h home) genesis() *events.Genesis {
	var first events.Commit
	if h.has(cutFile) {
		first = h.firstKept()
	} else {
		for c := range h.commits(firstPlace()) {
			first = c.Commit
			break
		}
	}
	if first.Records == nil {
		return nil
	}
	leaf, _ := events.ParseLeaf(first.Records[0].Leaf)
	return leaf.Genesis
}

// announcedKey returns the key in event 0, unchecked, or nil.
func (h home) announcedKey() *signer.Verifier {
	if genesis := h.genesis(); genesis != nil {
		if key, err := signer.ParseVerifier(genesis.Key); err == nil {
			return key
		}
	}
	return nil
}

// A survey is what a check of a home found.
type survey struct {
	// from is where the check began, or zero if it took in the whole log.
	from    checkpoint
	report  verify.Report
	state   verify.State
	index   index // only if it was asked for
	outside outsideHead
	splice  splice
	unmet   []verify.Anchor // those of outside.left that no commit has had
	cut     cut
	end     place
	torn    []byte // an unacknowledged write that follows end
}

func (s *survey) resumed() bool { return !s.from.isZero() }

// errRewritten reports a check that a prune or an erasure has overtaken.
var errRewritten = errors.New("the log was pruned or erased from while it was read; try again")

// survey checks the whole home.
func (h home) survey(ctx context.Context, opts verify.Options, withIndex bool) (survey, error) {
	before := h.layout()
	s, err := h.surveyOnce(ctx, opts, withIndex)
	if _, isFault := errors.AsType[*verify.Fault](err); isFault && !before.isStartOf(h.layout()) {
		err = errRewritten
	}
	return s, err
}

// beginSurvey reads the outside head, and adds what a home must meet to opts.
func (h home) beginSurvey(opts verify.Options) (survey, verify.Options, error) {
	outside, _, err := h.readOutside()
	opts.RequireDetails, opts.Anchors = true, slices.Clone(opts.Anchors)
	for _, head := range outside.heads {
		opts.Anchors = append(opts.Anchors, verify.Anchor{Head: head, Source: "the file head"})
	}
	return survey{outside: outside, splice: newSplice(outside.spoilt), unmet: slices.Clone(outside.left)}, opts, err
}

func (h home) surveyOnce(ctx context.Context, opts verify.Options, withIndex bool) (survey, error) {
	s, opts, err := h.beginSurvey(opts)
	if err != nil {
		return s, err
	}
	checker, err := verify.New(opts)
	if err != nil {
		return s, err
	}
	if s.cut, err = h.checkPruned(ctx, checker); err != nil {
		return s, err
	}
	var idx *index
	if s.end = s.cut.start; withIndex {
		if s.index, err = h.newIndex(s.cut); err != nil {
			return s, err
		}
		idx = &s.index
	}
	err = s.finish(ctx, h, checker, idx)
	return s, err
}

// finish checks the commits from s.end on, and that the home may end where they do.
// It adds them to idx, if that is given.
func (s *survey) finish(ctx context.Context, h home, checker *verify.Checker, idx *index) (err error) {
	for {
		before := s.end
		if err := s.checkToEnd(ctx, h, checker, idx); err != nil {
			if _, isFault := errors.AsType[*verify.Fault](err); !isFault {
				return err
			}
		}
		if s.report, err = checker.Finish(); err != nil {
			return err
		}
		if s.state, err = checker.State(); err != nil {
			return err
		}
		if fault := cmp.Or(s.cut.checkVoucher(s.report), s.outside.check(s.report.Size)); fault != nil {
			return fault
		}
		if !s.splice.explained() {
			return outsideChanged(s.report.Size)
		}
		if len(s.unmet) > 0 {
			return rolledBack(s.unmet[0], s.report.Size)
		}
		if _, err := h.sealKey(s.report.SealKey); !errors.Is(err, errLostKey) {
			return err
		}
		// A writer may have sealed, and erased the key, since we saw the end.
		if s.end == before {
			return &verify.Fault{Kind: verify.BadSeal, Intact: s.report.Sealed, Problem: fmt.Sprintf(
				"the home does not hold the seal key that event %d announced: the log was cut back behind a later seal, or the key was removed",
				s.report.Sealed)}
		}
	}
}

func (s *survey) checkToEnd(ctx context.Context, h home, checker *verify.Checker, idx *index) error {
	s.torn = nil
	err := checker.AddAll(ctx, func(yield func(events.Commit, error) bool) {
		for c, err := range h.commits(s.end) {
			if err == nil {
				s.splice.consider(c.Head)
				s.unmet = slices.DeleteFunc(s.unmet, func(left verify.Anchor) bool { return bytes.Equal(left.Head.Note, c.Head) })
				if s.end = c.next; idx != nil {
					idx.add(c)
				}
			}
			if !yield(c.Commit, err) {
				return
			}
		}
	})
	bad, ok := errors.AsType[*embeddednats.RecordError](err)
	if !ok {
		return err
	}
	seq := checker.Size()
	switch {
	case bad.Tail != nil && seq >= s.outside.size() && seq > 0:
		s.torn = bad.Tail
		return nil
	case bad.Data == nil && (bad.Tail != nil || bad.At.Offset == 0):
		return checker.Fail(verify.Cut, fmt.Sprintf("the log was cut at event %d: %s", seq, bad.Problem))
	}
	// What is in the record may tell more than its checksum does.
	if commit, err := events.ParseCommit(bad.Data); err == nil {
		if err := checker.Add(commit); err != nil {
			return err
		}
		if _, err := checker.State(); err != nil {
			return err
		}
		return checker.Fail(verify.Malformed, fmt.Sprintf("the store was changed around event %d: %s", seq, bad.Problem))
	}
	return checker.Fail(verify.Malformed, fmt.Sprintf("event %d was changed and cannot be read: %s", seq, bad.Problem))
}
