package ledger

import (
	"context"
	"errors"
	"os"
	"slices"

	"github.com/fwlog/fwlog/verify"
)

// An opening is the check that a writer begins with.
type opening struct {
	survey
	// checked is the checkpoint at the end of a check of everything. It is zero if a
	// file changed during that check.
	checked checkpoint
}

// surveyToOpen checks what has been stored since the checkpoint. It checks everything
// after a failure, in any doubt, and before it finishes a prune or an erasure.
func (h home) surveyToOpen(ctx context.Context, failed *writer) (opening, error) {
	var checks verify.Options
	if failed != nil {
		checks.Anchors = []verify.Anchor{{Head: failed.head, Source: "the last head that was acknowledged"}}
	} else if s, err := h.resurvey(ctx, checks); err == nil && s.index.next == s.end && rewrites(s.report) == rewrites(s.from.State.Report) {
		return opening{survey: s}, nil
	}

	before := h.storeStamps()
	s, err := h.survey(ctx, checks, true)
	if _, damaged := errors.AsType[*verify.Fault](err); damaged {
		_ = h.forgetCheckpoint(ctx) // the fault matters more
	}
	if err != nil {
		return opening{}, err
	}
	found := opening{survey: s}
	key, keyErr := getSeed(h.keys(), digestKeyName)
	if files, err := h.fingerprint(s.end.at, key); keyErr == nil && err == nil && slices.Equal(before, h.storeStamps()) {
		found.checked = checkpoint{State: s.state, End: s.end.at, Files: files, Tiles: s.index.checksum(s.end.first)}
	}
	return found, nil
}

func rewrites(report verify.Report) int { return len(report.Prunes) + len(report.Erasures) }

func (h home) storeStamps() []stamp {
	pruned := h.prunedStamps()
	return append(pruned[:], h.presentBlockStamps()...)
}

// forgetCheckpoint removes a checkpoint from which a damaged log would pass. Any other
// stays, as all files of such a home do.
func (h home) forgetCheckpoint(ctx context.Context) error {
	if _, err := h.resurvey(ctx, verify.Options{}); err != nil {
		return err
	}
	return os.Remove(h.path(cacheDir, checkpointFile))
}
