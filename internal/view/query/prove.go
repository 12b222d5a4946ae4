package query

import (
	"crypto/sha256"
	"errors"
	"slices"
	"strings"

	"github.com/transparency-dev/formats/proof"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/signer"
	"github.com/fwlog/fwlog/verify"
)

// A Provable source is a home's log, or a bundle.
type Provable interface {
	Source
	RootAt(size uint64) (events.Hash, error)
	InclusionProof(seq, size uint64) ([]events.Hash, error)
}

var (
	// ErrUnvouched refuses to turn a copy that does not pass into a proof that does.
	ErrUnvouched = errors.New("nothing vouches for the end of this copy, and a proof would hide that; pass --anchor or --witness")
	// ErrNotAnchored says that a proof cannot lead to a saved head.
	ErrNotAnchored = errors.New("no saved head covers that event in this log; save one with 'fwlog log anchor'")
)

// Proof returns the c2sp.org/tlog-proof for event seq, which [verify.Proof] checks.
// It leads to the head that the most witnesses have cosigned, of those that cover
// the event, or else to the latest. Given anchors, it leads to one of them.
func Proof(log Provable, seq uint64, cosignatures []verify.Cosignature, anchors ...verify.Anchor) ([]byte, error) {
	if bundle, ok := log.(interface{ Unvouched() bool }); ok && bundle.Unvouched() {
		return nil, ErrUnvouched
	}
	row, err := Get(log, seq)
	if err != nil {
		return nil, err
	}
	head := log.Head()
	if len(anchors) > 0 {
		if head, err = latestSaved(log, seq, anchors); err != nil {
			return nil, err
		}
		cosignatures = slices.DeleteFunc(slices.Clone(cosignatures), func(c verify.Cosignature) bool { return c.Size != head.Size })
	}
	head, lines := mostCosigned(log, seq, cosignatures, head)
	path, err := log.InclusionProof(seq, head.Size)
	if err != nil {
		return nil, err
	}
	p := proof.TLogProof{Index: seq, ExtraData: row.Record.Leaf, Checkpoint: []byte(string(head.Note) + strings.Join(lines, ""))}
	for _, hash := range path {
		p.Hashes = append(p.Hashes, [sha256.Size]byte(hash))
	}
	return p.Marshal(), nil
}

// covers reports whether head is one of log's, from after event seq.
func covers(log Provable, head signer.Head, seq uint64) bool {
	if head.Size <= seq || head.Size > log.Head().Size {
		return false
	}
	root, err := log.RootAt(head.Size)
	return err == nil && root == head.Root
}

func latestSaved(log Provable, seq uint64, anchors []verify.Anchor) (signer.Head, error) {
	for _, anchor := range slices.Backward(anchors) {
		if covers(log, anchor.Head, seq) {
			return anchor.Head, nil
		}
	}
	return signer.Head{}, ErrNotAnchored
}

// mostCosigned returns the head to lead to, and the lines that cosign it.
func mostCosigned(log Provable, seq uint64, cosignatures []verify.Cosignature, otherwise signer.Head) (best signer.Head, lines []string) {
	best = otherwise
	bySize := map[uint64][]string{}
	for _, cosignature := range cosignatures {
		head := cosignature.Anchor().Head
		if !covers(log, head, seq) {
			continue
		}
		bySize[head.Size] = append(bySize[head.Size], cosignature.Note[len(head.Note):])
		if len(bySize[head.Size]) > len(lines) {
			best, lines = head, bySize[head.Size]
		}
	}
	return best, lines
}
