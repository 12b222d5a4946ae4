package query

import (
	"fmt"
	"maps"

	"github.com/transparency-dev/merkle/compact"
	"github.com/transparency-dev/merkle/proof"
	"github.com/transparency-dev/merkle/rfc6962"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/log/bundle"
	"github.com/fwlog/fwlog/signer"
)

// keptLevel is the lowest level of the tree that is kept whole. Lower nodes are
// hashed again from their events when a proof needs them.
const keptLevel = 6

var ranges = compact.RangeFactory{Hash: rfc6962.DefaultHasher.HashChildren}

// nodes are the hashes of the upper tree, and those that stand for skipped events.
type nodes map[compact.NodeID]events.Hash

// A builder fills nodes from a bundle's lines.
type builder struct {
	nodes nodes
	tree  *compact.Range
}

func (n nodes) builder() builder { return builder{n, ranges.NewEmptyRange(0)} }

func (b builder) keep(id compact.NodeID, hash []byte) {
	if id.Level >= keptLevel {
		b.nodes[id] = events.Hash(hash)
	}
}

func (b builder) add(record *events.Record) error {
	hash := record.LeafHash()
	return b.tree.Append(hash[:], b.keep)
}

func (b builder) skip(skip *bundle.Skip) error {
	skipped, err := ranges.NewRange(b.tree.End(), skip.Before, raw(skip.Subtrees))
	if err != nil {
		return err
	}
	for i, id := range compact.RangeNodes(b.tree.End(), skip.Before, nil) {
		b.nodes[id] = skip.Subtrees[i]
	}
	return b.tree.AppendRange(skipped, b.keep)
}

func raw(hashes []events.Hash) [][]byte {
	all := make([][]byte, len(hashes))
	for i := range hashes {
		all[i] = hashes[i][:]
	}
	return all
}

// A Tree is the upper part of a log's tree. The zero value is ready for event 0.
type Tree struct{ builder builder }

// Add takes in the next event.
func (t *Tree) Add(record events.Record) error {
	if t.builder.nodes == nil {
		t.builder = nodes{}.builder()
	}
	return t.builder.add(&record)
}

// Over returns a prover of the events so far, which src holds. The tree may grow meanwhile.
func (t *Tree) Over(src Source) Provable { return prover{src, maps.Clone(t.builder.nodes)} }

// A prover proves the events of a source from its upper tree.
type prover struct {
	Source
	nodes nodes
}

// RootAt returns the root of the tree of the first size events.
func (b *Bundle) RootAt(size uint64) (events.Hash, error) { return prover{b, b.nodes}.RootAt(size) }

// InclusionProof proves that event seq is in the tree of the first size events.
func (b *Bundle) InclusionProof(seq, size uint64) ([]events.Hash, error) {
	return prover{b, b.nodes}.InclusionProof(seq, size)
}

func (p prover) RootAt(size uint64) (events.Hash, error) {
	subtrees, err := p.hashes(compact.RangeNodes(0, size, nil))
	if err != nil {
		return events.Hash{}, err
	}
	var tree signer.Tree
	err = tree.Extend(size, subtrees)
	return tree.Root(), err
}

func (p prover) InclusionProof(seq, size uint64) ([]events.Hash, error) {
	path, err := proof.Inclusion(seq, size)
	if err != nil {
		return nil, err
	}
	hashes, err := p.hashes(path.IDs)
	if err != nil {
		return nil, err
	}
	rehashed, err := path.Rehash(raw(hashes), ranges.Hash)
	proved := make([]events.Hash, len(rehashed))
	for i, hash := range rehashed {
		proved[i] = events.Hash(hash)
	}
	return proved, err
}

func (p prover) hashes(ids []compact.NodeID) (hashes []events.Hash, err error) {
	hashes = make([]events.Hash, len(ids))
	for i, id := range ids {
		if hashes[i], err = p.hash(id); err != nil {
			return nil, err
		}
	}
	return hashes, nil
}

func (p prover) hash(id compact.NodeID) (events.Hash, error) {
	if hash, ok := p.nodes[id]; ok {
		return hash, nil
	}
	if id.Level == 0 {
		for record, err := range p.Records(id.Index, id.Index+1) {
			return record.LeafHash(), err
		}
		return events.Hash{}, fmt.Errorf("the copy does not hold event %d", id.Index)
	}
	children, err := p.hashes([]compact.NodeID{{Level: id.Level - 1, Index: 2 * id.Index}, {Level: id.Level - 1, Index: 2*id.Index + 1}})
	if err != nil {
		return events.Hash{}, err
	}
	return signer.HashChildren(children[0], children[1]), nil
}
