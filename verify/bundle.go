package verify

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/log/bundle"
)

// A BundleReport says what the check of an export found.
type BundleReport struct {
	Report `json:"-"`
	// Exported is when the bundle was written, by its writer's clock.
	Exported time.Time `json:"exported"`
	// Selection is the part of the log that the bundle was found to hold whole.
	Selection events.Selection `json:"selection"`
	// Copy marks a bundle with no manifest. Anyone with the events can write one, and
	// a thief of the log key can cut one back behind its seals and go on from there.
	// So a copy that has no fault has still not passed if it is [BundleReport.Unvouched].
	Copy bool `json:"copy"`
	// Vouched counts the events under the latest of the options' anchors, or of the
	// heads that the options' witnesses have cosigned.
	Vouched uint64 `json:"vouched"`
	// Lacking counts the details in Selection that a copy does not hold. Its source
	// may have withheld them, or anyone since.
	Lacking uint64 `json:"lacking"`
	// Cosignatures are good, under keys that only the bundle vouches for.
	Cosignatures []Cosignature `json:"cosignatures"`
}

// Unvouched reports whether the bundle is a copy that goes beyond what is vouched for.
func (r BundleReport) Unvouched() bool { return r.Copy && r.Vouched < r.Size }

// Bundle checks an export, in constant memory. It may be compressed with gzip,
// and have a byte-order mark and CRLF line ends.
//
// Unless opts has a key or an anchor, a bundle that passes could be anyone's. For
// a copy a key is not enough: see [BundleReport.Unvouched]. An anchor among events
// that the bundle leaves out gives [ErrAnchorSkipped].
func Bundle(ctx context.Context, r io.Reader, opts Options) (BundleReport, error) {
	b := &bundleCheck{lines: bundle.NewReader(r), visit: opts.Visit}
	if err := b.readPreamble(); err != nil {
		return b.report, err
	}
	trusted := slices.Clip(opts.Anchors)
	opts.Visit, opts.Anchors = b.countLacking, trusted
	for _, cosignature := range b.report.Cosignatures {
		opts.Anchors = append(opts.Anchors, cosignature.Anchor())
		if slices.ContainsFunc(opts.Witnesses, cosignature.By) {
			trusted = append(trusted, cosignature.Anchor())
		}
	}
	var err error
	if b.checker, err = New(opts); err != nil {
		return b.report, err
	}
	if !b.report.Copy {
		b.checker.promised = b.report.Selection.ShowsDetail
	}
	err = b.check(ctx)
	b.report.Report = b.checker.report
	for _, anchor := range trusted {
		if size := anchor.Head.Size; size <= b.checker.anchored {
			b.report.Vouched = max(b.report.Vouched, size)
		}
	}
	return b.report, err
}

// ErrAnchorSkipped reports an anchor that a bundle neither bears out nor
// contradicts.
var ErrAnchorSkipped = errors.New("the bundle leaves out the events around a saved head")

type bundleCheck struct {
	lines *bundle.Reader
	// line is the first line that has not been dealt with.
	line    bundle.Line
	checker *Checker
	report  BundleReport
	visit   func(events.Commit, []events.Leaf)
}

// A flaw is a fault in a bundle's lines, which the checker has yet to place.
type flaw struct {
	kind    Kind
	problem string
}

func (f flaw) Error() string { return f.problem }

func (b *bundleCheck) advance() (err error) {
	b.line, err = b.lines.Read()
	if errors.Is(err, io.EOF) {
		return flaw{Cut, fmt.Sprintf("the bundle was cut: it has no end after line %d", b.lines.Number()-1)}
	}
	return asFlaw(err)
}

func asFlaw(err error) error {
	if bad, ok := errors.AsType[*bundle.LineError](err); ok {
		return flaw{Malformed, fmt.Sprintf("the bundle was changed or cut at %v", bad)}
	}
	return err
}

func (b *bundleCheck) misplaced() error {
	return flaw{OutOfOrder, fmt.Sprintf("line %d of the bundle is out of place, or a line before it was removed", b.lines.Number())}
}

func (b *bundleCheck) tooLarge() error {
	return flaw{Malformed, fmt.Sprintf("line %d of the bundle makes a larger commit than a log can hold", b.lines.Number())}
}

// readPreamble reads what comes before the first event.
func (b *bundleCheck) readPreamble() error {
	err := b.advance()
	if _, flawed := errors.AsType[flaw](err); err != nil && !flawed {
		return err
	}
	header := b.line.Header
	if header == nil {
		return faultf(Malformed, 0, "this is not a bundle as 'fwlog log export' writes it: its first line is missing or was changed")
	}
	if header.Format != bundle.Format {
		return faultf(Malformed, 0, "the bundle has the format %.40q, and this fwlog reads %q", header.Format, bundle.Format)
	}
	b.report = BundleReport{Exported: header.Exported, Selection: header.Selection, Copy: header.Copy}
	for err = b.advance(); err == nil && b.line.Cosigned != nil; err = b.advance() {
		if err := b.addCosignature(b.line.Cosigned); err != nil {
			return faultf(BadHead, 0, "line %d of the bundle was changed: %v", b.lines.Number(), err)
		}
	}
	if bad, flawed := errors.AsType[flaw](err); flawed {
		return &Fault{Kind: bad.kind, Problem: bad.problem}
	}
	return err
}

func (b *bundleCheck) addCosignature(line *bundle.Cosigned) error {
	if len(b.report.Cosignatures) == bundle.MaxCosigned {
		return fmt.Errorf("a bundle holds at most %d cosignatures", bundle.MaxCosigned)
	}
	witness, err := ParseWitness(line.Key)
	if err != nil {
		return err
	}
	cosignature, err := witness.Open([]byte(line.Note))
	if err == nil {
		b.report.Cosignatures = append(b.report.Cosignatures, cosignature)
	}
	return err
}

func (b *bundleCheck) check(ctx context.Context) error {
	err := b.checkBody(ctx)
	if bad, flawed := errors.AsType[flaw](err); flawed {
		err = b.checker.Fail(bad.kind, bad.problem)
	}
	if err != nil {
		return err
	}
	if _, err := b.checker.Finish(); err != nil {
		return err
	}
	if fault := b.checkEnd(); fault != nil {
		return fault
	}
	err = b.lines.End()
	if bad, flawed := errors.AsType[flaw](asFlaw(err)); flawed {
		return b.checker.Fail(bad.kind, bad.problem)
	}
	return err
}

// checkBody checks commits and skips, up to the line that ends the bundle.
func (b *bundleCheck) checkBody(ctx context.Context) error {
	for {
		var err error
		switch {
		case b.line.Event != nil:
			err = b.checker.AddAll(ctx, b.commits)
		case b.line.Skip != nil:
			err = b.skip(b.line.Skip)
		case b.line.Manifest != nil || !b.line.Checksum.IsZero():
			return nil
		default:
			err = b.misplaced()
		}
		if err != nil {
			return err
		}
	}
}

// commits yields commits until a line that begins none.
func (b *bundleCheck) commits(yield func(events.Commit, error) bool) {
	for b.line.Event != nil {
		commit, err := b.readCommit()
		if err == nil {
			if !yield(commit, nil) {
				return
			}
			err = b.advance()
		}
		if err != nil {
			yield(events.Commit{}, err)
			return
		}
	}
}

func (b *bundleCheck) readCommit() (commit events.Commit, err error) {
	size := commit.Size() // of the framing alone
	for b.line.Event != nil {
		record := *b.line.Event
		if size += record.Size(); size > events.MaxCommit || max(len(record.Leaf), len(record.Detail)) > events.MaxPart {
			return commit, b.tooLarge()
		}
		commit.Records = append(commit.Records, record)
		if err := b.advance(); err != nil {
			return commit, err
		}
	}
	if commit.Head = []byte(b.line.Head); len(commit.Head) == 0 {
		return commit, b.misplaced()
	}
	if size+len(commit.Head) > events.MaxCommit {
		return commit, b.tooLarge()
	}
	return commit, nil
}

func (b *bundleCheck) skip(skip *bundle.Skip) error {
	from := b.checker.Size()
	if b.report.Selection.Overlaps(from, skip.Before) {
		return flaw{OutOfOrder, fmt.Sprintf("line %d leaves out events %d-%d, and the bundle claims to hold some of them",
			b.lines.Number(), from, skip.Before-1)}
	}
	err := b.checker.Skip(skip.Before, skip.Subtrees)
	if _, isFault := errors.AsType[*Fault](err); err != nil && !isFault {
		if slices.ContainsFunc(b.report.Cosignatures, func(c Cosignature) bool { return from < c.Size && c.Size < skip.Before }) {
			return b.misplaced() // a writer ends a skip at each head that it carries
		}
		return fmt.Errorf("%w: %w", ErrAnchorSkipped, err)
	}
	if err != nil {
		return err
	}
	return b.advance()
}

func (b *bundleCheck) countLacking(commit events.Commit, leaves []events.Leaf) {
	for i := range leaves {
		if commit.Records[i].Detail == nil && b.report.Selection.ShowsDetail(&leaves[i]) {
			b.report.Lacking++
		}
	}
	if b.visit != nil {
		b.visit(commit, leaves)
	}
}

// checkEnd checks the last line, which vouches for all the others.
func (b *bundleCheck) checkEnd() *Fault {
	log, manifest := &b.checker.report, b.line.Manifest
	want := bundle.Claims{Origin: log.Origin, Size: log.Size, SHA256: b.lines.Sum()}
	switch selection := b.report.Selection; {
	case max(selection.From, selection.Before) > log.Size:
		return faultf(Cut, log.Size, "the bundle was cut: it claims events that come after its last head")
	case b.report.Copy && b.line.Checksum == want.SHA256:
		return nil
	case b.report.Copy:
		return faultf(Changed, log.Size, "the bundle was changed or cut: it does not match its checksum")
	case manifest == nil:
		return faultf(Changed, log.Size, "the bundle's manifest was removed")
	}
	switch claims, err := bundle.OpenClaims(b.checker.key.Public(), manifest.Log); {
	case err != nil:
		return faultf(BadHead, log.Size, "the bundle's manifest was changed or forged: %v", err)
	case claims.Size > want.Size:
		return faultf(Cut, log.Size, "the bundle was cut: event %d is missing, and its manifest covers %d events", want.Size, claims.Size)
	case claims != want:
		return faultf(Changed, log.Size, "the bundle was changed after it was exported: it does not match its manifest")
	}
	if claims, err := bundle.OpenClaims(log.SealKey, manifest.Seal); err != nil || claims != want {
		return faultf(BadSeal, log.Sealed,
			"the manifest is not signed by the seal key that event %d announced: the log was cut back behind a later seal, or the manifest was changed", log.Sealed)
	}
	return nil
}
