package ledger

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/signer"
	"github.com/fwlog/fwlog/verify"
)

// Restore rebuilds the log in dir from a copy of all its commits, with details.
// A bad copy gives a [*verify.Fault] and changes nothing. Otherwise whatever log
// was there moves, untouched, to a folder of evidence in the home.
//
// The copy becomes the log if it holds every head that the home shows, and the
// home holds its keys. If not, carrying it on could sign a second history, so
// Restore begins a successor of the copy, as [Recover] does, and keeps the copy
// in the folder "copy" of the evidence. Only then, and after the last commit has
// been read, it calls carry, which may be nil, for the events to follow event 0.
func Restore(ctx context.Context, dir string, opts Options, commits iter.Seq2[events.Commit, error], carry func() ([]events.Draft, error)) (Recovery, error) {
	return RestorePruned(ctx, dir, opts, nil, commits, carry)
}

// RestorePruned is [Restore] for a copy of a pruned home. pruned holds that home's
// [PrunedFiles], and commits begin at its cut. With pruned nil, it is Restore.
func RestorePruned(ctx context.Context, dir string, opts Options, pruned fs.FS, commits iter.Seq2[events.Commit, error], carry func() ([]events.Draft, error)) (Recovery, error) {
	h, lock, err := takeHome(dir, true)
	if err != nil {
		return Recovery{}, err
	}
	defer unlock(lock)
	local, err := h.survey(ctx, verify.Options{}, false)
	if _, damaged := errors.AsType[*verify.Fault](err); err != nil && !damaged && !errors.Is(err, ErrNoLog) {
		return Recovery{}, err
	}
	draft, err := h.newDraft()
	if err != nil {
		return Recovery{}, err
	}
	defer os.RemoveAll(string(draft))

	copied := home(draft.path(copyDir))
	if err := copied.takePruned(pruned); err != nil {
		return Recovery{}, err
	}
	if err := copied.fill(untilDone(ctx, commits)); err != nil {
		return Recovery{}, err
	}
	unmatched := local.heads()
	report, err := copied.checkCopy(ctx, verify.Options{
		RequireDetails: true,
		Visit:          func(c events.Commit, _ []events.Leaf) { delete(unmatched, string(c.Head)) },
	})
	if err != nil {
		return Recovery{}, fmt.Errorf("the copy cannot be used: %w", err)
	}
	done := Recovery{Key: report.Key, Intact: report.Size, LastTime: report.LastTime}
	if done.Reason, err = h.whyNotCarryOn(opts, local, unmatched, report); err != nil {
		return Recovery{}, err
	}
	if done.Successor = done.Reason != ""; done.Successor {
		opts.Earlier = lineage(opts.Earlier, local.report.Predecessor, local.report.Key)
		done.Key, err = h.succeed(draft, opts, report, done.Reason, carry)
	} else {
		draft = copied
	}
	if err != nil {
		return Recovery{}, err
	}
	done.Evidence, err = h.adoptKeepingEvidence(draft)
	return done, err
}

func untilDone(ctx context.Context, commits iter.Seq2[events.Commit, error]) iter.Seq2[events.Commit, error] {
	return func(yield func(events.Commit, error) bool) {
		for commit, err := range commits {
			if err == nil {
				err = ctx.Err()
			}
			if !yield(commit, err) {
				return
			}
		}
	}
}

// checkCopy checks the commits of a home that has no keys.
func (h home) checkCopy(ctx context.Context, opts verify.Options) (verify.Report, error) {
	checker, err := verify.New(opts)
	if err != nil {
		return verify.Report{}, err
	}
	cut, err := h.checkPruned(ctx, checker)
	if err == nil {
		err = checker.AddAll(ctx, func(yield func(events.Commit, error) bool) {
			for c, err := range h.commits(cut.start) {
				if !yield(c.Commit, err) {
					return
				}
			}
		})
	}
	if err != nil {
		return verify.Report{}, err
	}
	report, err := checker.Finish()
	if fault := cut.checkVoucher(report); err == nil && fault != nil {
		return report, fault
	}
	return report, err
}

// heads returns the latest heads that the home is known to have signed, by note.
func (s survey) heads() map[string]signer.Head {
	heads := make(map[string]signer.Head)
	for _, head := range s.outside.heads {
		heads[string(head.Note)] = head
	}
	for _, left := range s.outside.left {
		heads[string(left.Head.Note)] = left.Head
	}
	if head, err := signer.ParseHead([]byte(s.report.Head)); err == nil {
		heads[s.report.Head] = head
	}
	return heads
}

// whyNotCarryOn returns "" if the home may append to the copy.
func (h home) whyNotCarryOn(opts Options, local survey, unmatched map[string]signer.Head, copied verify.Report) (string, error) {
	var latest signer.Head
	for _, head := range unmatched {
		if head.Size > latest.Size {
			latest = head
		}
	}
	switch {
	case len(local.outside.heads) == 0:
		return "the home has no outside head to show that the copy is complete", nil
	case len(unmatched) == 0:
	case latest.Origin != copied.Origin:
		return fmt.Sprintf("the home held another log, %s", latest.Origin), nil
	case latest.Size > copied.Size:
		return fmt.Sprintf("the copy has %d events, and the home had signed %d", copied.Size, latest.Size), nil
	default:
		return fmt.Sprintf("the home had signed another history of events 0-%d than the copy's", latest.Size-1), nil
	}
	_, err := h.loadKeys(opts, copied)
	if fault, lost := errors.AsType[*verify.Fault](err); lost {
		return "the home cannot sign for the copy: " + fault.Problem, nil
	}
	return "", err
}

func (h home) succeed(draft home, opts Options, old verify.Report, reason string, carry func() ([]events.Draft, error)) (key string, err error) {
	var first []events.Draft
	if carry != nil {
		if first, err = carry(); err != nil {
			return "", err
		}
	}
	if err := checkDrafts(first); err != nil {
		return "", err
	}
	return h.beginLog(draft, opts, &events.Predecessor{Keys: lineage(opts.Earlier, old.Predecessor, old.Key), Head: old.Head}, reason, first)
}
