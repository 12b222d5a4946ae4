package ledger

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"
	"slices"
	"time"

	"github.com/transparency-dev/merkle/compact"
	"github.com/transparency-dev/merkle/rfc6962"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/log/bundle"
	"github.com/fwlog/fwlog/verify"
)

// alwaysExported are the types that a verifier needs, or must report, whatever
// range it is shown.
var alwaysExported = []events.Type{
	events.TypeGenesis, events.TypeSeal, events.TypeGap, events.TypePrune, events.TypeExpiry, events.TypeErase,
	events.TypeApproverEnrol, events.TypeApproverCarry, events.TypeApproverRotate, events.TypeApproverReset,
	events.TypePasskeyAdd, events.TypePasskeyRemove,
	events.TypeTeamJoin, events.TypeTeamLeave, events.TypeTeamReviewers, events.TypeTeamStop, events.TypeTeamResume, events.TypeReviewRequest,
}

var hashRanges = compact.RangeFactory{Hash: rfc6962.DefaultHasher.HashChildren}

// An exporter turns the commits that have passed a check into lines.
type exporter struct {
	lines     *bundle.Writer
	selection events.Selection
	// abort ends the check, once there is no use in going on.
	abort context.CancelFunc
	// stops are the sizes, in order, at which a skip must end.
	stops []uint64
	// pruned yields the hashes of the leaves that lie between two commits of a pruned log.
	pruned func(from, to uint64) iter.Seq[events.Hash]

	size uint64
	// skipped covers the events since the last line, if there are any.
	skipped *compact.Range
	// held is the last commit if it is not wanted, and follows skipped. It is
	// written after all if it turns out to carry the last head.
	held *events.Commit
}

// newExporter writes what comes before the events. It returns the context and
// the options for the check that is to feed it.
func newExporter(ctx context.Context, w io.Writer, opts ExportOptions, isCopy bool) (context.Context, *exporter, verify.Options) {
	e := &exporter{lines: bundle.NewWriter(w), selection: opts.Selection, stops: slices.Clone(opts.AnchorSizes)}
	ctx, e.abort = context.WithCancel(ctx)
	check := verify.Options{Key: opts.Key, Progress: opts.Progress, Visit: e.add}
	e.lines.Write(bundle.Line{Header: &bundle.Header{
		Format: bundle.Format, Exported: events.Stamp(time.Now()), Copy: isCopy, Selection: opts.Selection,
	}})
	for _, cosignature := range opts.Cosignatures[:min(len(opts.Cosignatures), bundle.MaxCosigned)] {
		e.lines.Write(bundle.Line{Cosigned: &bundle.Cosigned{Key: cosignature.Key, Note: cosignature.Note}})
		e.stops = append(e.stops, cosignature.Size)
		check.Anchors = append(check.Anchors, cosignature.Anchor())
	}
	slices.Sort(e.stops)
	return ctx, e, check
}

func (e *exporter) add(commit events.Commit, leaves []events.Leaf) {
	e.skipHeld()
	first := leaves[0].Seq
	if first > e.size {
		e.skip(e.size, e.pruned(e.size, first))
	}
	e.size = first
	e.size += uint64(len(leaves))
	wanted := e.selection.Overlaps(first, e.size)
	commit.Records = slices.Clone(commit.Records)
	for i := range leaves {
		wanted = wanted || slices.Contains(alwaysExported, leaves[i].Type)
		if !e.selection.ShowsDetail(&leaves[i]) {
			commit.Records[i].Detail = nil
		}
	}
	if wanted {
		e.write(commit)
	} else {
		e.held = &commit
	}
	if e.lines.Err() != nil {
		e.abort()
	}
}

func (e *exporter) skipHeld() {
	if e.held == nil {
		return
	}
	e.skip(e.size-uint64(len(e.held.Records)), leafHashes(*e.held))
	e.held = nil
}

// skip leaves out the events from seq on, whose leaves have hashes.
func (e *exporter) skip(seq uint64, hashes iter.Seq[events.Hash]) {
	for hash := range hashes {
		if e.skipped == nil {
			e.skipped = hashRanges.NewEmptyRange(seq)
		}
		if err := e.skipped.Append(hash[:], nil); err != nil {
			panic(err) // only a malformed range fails
		}
		seq++
		if _, stop := slices.BinarySearch(e.stops, seq); stop {
			e.writeSkip()
		}
	}
}

func leafHashes(commit events.Commit) iter.Seq[events.Hash] {
	return func(yield func(events.Hash) bool) {
		for _, record := range commit.Records {
			if !yield(record.LeafHash()) {
				return
			}
		}
	}
}

func (e *exporter) writeSkip() {
	if e.skipped == nil {
		return
	}
	skip := &bundle.Skip{Before: e.skipped.End()}
	for _, hash := range e.skipped.Hashes() {
		skip.Subtrees = append(skip.Subtrees, events.Hash(hash))
	}
	e.lines.Write(bundle.Line{Skip: skip})
	e.skipped = nil
}

func (e *exporter) write(commit events.Commit) {
	e.writeSkip()
	for i := range commit.Records {
		e.lines.Write(bundle.Line{Event: &commit.Records[i]})
	}
	e.lines.Write(bundle.Line{Head: string(commit.Head)})
}

// explain returns the cause of a check that ended in err.
func (e *exporter) explain(err error) error { return cmp.Or(e.lines.Err(), err) }

// finish ends the bundle with the line that last makes from the others' hash.
func (e *exporter) finish(last func(sum events.Hash) (bundle.Line, error)) error {
	if end := max(e.selection.From, e.selection.Before); end > e.size {
		return fmt.Errorf("the log has %d events, not %d", e.size, end)
	}
	if e.held != nil {
		e.write(*e.held)
	}
	line, err := last(e.lines.Sum())
	if err != nil {
		return err
	}
	e.lines.Write(line)
	return e.lines.Flush()
}
