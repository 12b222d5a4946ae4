package ledger

import (
	"context"
	"crypto/ed25519"
	"fmt"
	"io"
	"iter"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/log/bundle"
	"github.com/fwlog/fwlog/internal/sys/durable"
	"github.com/fwlog/fwlog/signer"
	"github.com/fwlog/fwlog/verify"
)

// ExportOptions say what goes into a bundle. The zero value exports everything.
type ExportOptions struct {
	Selection events.Selection
	// Cosignatures are carried along. The log must have passed through their heads.
	Cosignatures []verify.Cosignature
	// AnchorSizes are the sizes of heads that are kept elsewhere. The bundle can be
	// held against those even where it leaves events out.
	AnchorSizes []uint64
	// Key, if set, is the verifier key that the log must have.
	Key string
	// Progress, if set, is told now and then how many events have been read.
	Progress func(size uint64)
}

// Export writes the log in dir to w as a bundle, which [verify.Bundle] checks
// anywhere. It needs constant memory, changes nothing, and a [Ledger] may be
// appending. Of open it uses the place of the log key. In a pruned log the
// selection begins at the cut, if not later.
//
// It checks the log as [Verify] does, and signs no bad one: that gives a
// [*DamageError]. After any error, what was written does not verify.
func Export(ctx context.Context, w io.Writer, dir string, open Options, opts ExportOptions) (verify.Report, error) {
	h := home(dir)
	cut, _ := h.readCut() // the survey says what is wrong with it
	if before := opts.Selection.Before; before != 0 && before <= cut.Before {
		return verify.Report{}, cut.errPruned(before - 1)
	}
	opts.Selection.From = max(opts.Selection.From, cut.Before)
	ctx, e, check := newExporter(ctx, w, opts, false)
	defer e.abort()
	e.pruned = h.prunedHashes

	// A writer may seal at any moment, so each key is taken as it is announced.
	var sealKey signer.SealKey
	check.Visit = func(commit events.Commit, leaves []events.Leaf) {
		if announced := announcedSealKey(&leaves[0]); announced != nil {
			sealKey, _ = h.sealKey(announced) // the survey misses the last one too
		}
		e.add(commit, leaves)
	}
	s, err := h.survey(ctx, check, false)
	if err != nil {
		return s.report, e.explain(asDamage(err))
	}
	if s.cut.Before != cut.Before {
		return s.report, errRewritten
	}
	logKey, err := h.logKey(open, s.report)
	if err != nil {
		return s.report, err
	}
	if sealKey == nil {
		return s.report, fmt.Errorf("the seal key that event %d announced could not be read", s.report.Sealed)
	}
	// No head may leave before it is durable. A read-only medium refuses this.
	_ = durable.SyncFile(h.store().BlockPath(s.end.at.Block))
	return s.report, e.finish(func(sum events.Hash) (bundle.Line, error) {
		manifest, err := bundle.Claims{Origin: s.report.Origin, Size: s.report.Size, SHA256: sum}.Sign(logKey, sealKey)
		return bundle.Line{Manifest: manifest}, err
	})
}

// ExportCopy is [Export] for a log's commits, from the first, without its keys.
// The bundle has no manifest, and so passes only where an anchor or a cosignature
// vouches for its last head, which is in the report. A bad log gives a
// [*verify.Fault].
func ExportCopy(ctx context.Context, w io.Writer, commits iter.Seq2[events.Commit, error], opts ExportOptions) (verify.Report, error) {
	ctx, e, check := newExporter(ctx, w, opts, true)
	defer e.abort()
	report, err := verify.Log(ctx, commits, check)
	if err != nil {
		return report, e.explain(err)
	}
	return report, e.finish(func(sum events.Hash) (bundle.Line, error) { return bundle.Line{Checksum: sum}, nil })
}

func announcedSealKey(leaf *events.Leaf) ed25519.PublicKey {
	switch leaf.Type {
	case events.TypeGenesis:
		return leaf.Genesis.SealKey
	case events.TypeSeal:
		return leaf.Seal.NextKey
	}
	return nil
}

// logKey returns the key that signs the heads of the log that report describes.
func (h home) logKey(opts Options, report verify.Report) (*signer.LogKey, error) {
	seed, err := getSeed(opts.logKeyStore(h), logKeyName)
	if err != nil {
		return nil, err
	}
	key, err := signer.NewLogKey(report.Origin, ed25519.NewKeyFromSeed(seed[:]))
	if err == nil && key.String() != report.Key {
		return nil, fmt.Errorf("the %s key %w", logKeyName, errLostKey)
	}
	return key, err
}
