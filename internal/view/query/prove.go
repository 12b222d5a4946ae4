package query

import (
	"crypto/sha256"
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

// Proof returns the c2sp.org/tlog-proof for event seq, which [verify.Proof] checks.
// It leads to the head that the most witnesses have cosigned, of those that cover
// the event, or else to the latest.
func Proof(log Provable, seq uint64, cosignatures []verify.Cosignature) ([]byte, error) {
	row, err := Get(log, seq)
	if err != nil {
		return nil, err
	}
	head, lines := bestHead(log, seq, cosignatures)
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

// bestHead returns the head to lead to, and the lines that cosign it.
func bestHead(log Provable, seq uint64, cosignatures []verify.Cosignature) (best signer.Head, lines []string) {
	best = log.Head()
	bySize := map[uint64][]string{}
	for _, cosignature := range cosignatures {
		head := cosignature.Anchor().Head
		if root, err := log.RootAt(head.Size); head.Size <= seq || err != nil || root != head.Root {
			continue
		}
		bySize[head.Size] = append(bySize[head.Size], cosignature.Note[len(head.Note):])
		if len(bySize[head.Size]) > len(lines) {
			best, lines = head, bySize[head.Size]
		}
	}
	return best, lines
}
