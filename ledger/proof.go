package ledger

import (
	"fmt"

	"github.com/transparency-dev/merkle/compact"
	"github.com/transparency-dev/merkle/proof"
	"github.com/transparency-dev/merkle/rfc6962"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/signer"
)

// InclusionProof proves that event seq is in the tree of the first size events
// (RFC 6962, 2.1.1).
func (r *Reader) InclusionProof(seq, size uint64) ([]events.Hash, error) {
	if err := r.checkRange(seq, size); err != nil {
		return nil, err
	}
	nodes, err := proof.Inclusion(seq, size)
	if err != nil {
		return nil, fmt.Errorf("event %d is not among the first %d", seq, size)
	}
	return r.prove(nodes)
}

// ConsistencyProof proves that the tree of the first size events grew from that
// of the first old (RFC 6962, 2.1.2).
func (r *Reader) ConsistencyProof(old, size uint64) ([]events.Hash, error) {
	if err := r.checkRange(old, size); err != nil {
		return nil, err
	}
	nodes, err := proof.Consistency(old, size)
	if err != nil {
		return nil, err
	}
	return r.prove(nodes)
}

// RootAt returns the root of the tree of the first size events.
func (r *Reader) RootAt(size uint64) (events.Hash, error) {
	subtrees, err := r.Subtrees(0, size)
	if err != nil {
		return events.Hash{}, err
	}
	var tree signer.Tree
	if err := tree.Extend(size, subtrees); err != nil {
		return events.Hash{}, err
	}
	return tree.Root(), nil
}

// Subtrees returns the hashes that stand for the events from seq from up to,
// and without, seq to, as a verify.Checker needs them to skip those events.
func (r *Reader) Subtrees(from, to uint64) ([]events.Hash, error) {
	if err := r.checkRange(from, to); err != nil {
		return nil, err
	}
	return r.nodes(compact.RangeNodes(from, to, nil))
}

func (r *Reader) checkRange(from, to uint64) error {
	switch size := r.Head().Size; {
	case to > size:
		return fmt.Errorf("the log has %d events, not %d", size, to)
	case from > to:
		return fmt.Errorf("event %d is not among the first %d", from, to)
	}
	return nil
}

func (r *Reader) nodes(ids []compact.NodeID) (hashes []events.Hash, err error) {
	err = r.with(func(v *view) error {
		hashes, err = v.nodes(ids)
		return err
	})
	return hashes, err
}

func (r *Reader) prove(nodes proof.Nodes) ([]events.Hash, error) {
	hashes, err := r.nodes(nodes.IDs)
	if err != nil {
		return nil, err
	}
	raw := make([][]byte, len(hashes))
	for i, hash := range hashes {
		raw[i] = hash[:]
	}
	if raw, err = nodes.Rehash(raw, rfc6962.DefaultHasher.HashChildren); err != nil {
		return nil, err
	}
	for i, hash := range raw {
		hashes[i] = events.Hash(hash)
	}
	return hashes[:len(raw)], nil
}
