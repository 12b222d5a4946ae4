package signer

import (
	"crypto/sha256"
	"slices"

	"github.com/transparency-dev/merkle/compact"

	"github.com/fwlog/fwlog/events"
)

// A Tree is the right edge of an RFC 6962 Merkle tree: enough to add leaves and
// to compute the root that a [Head] signs. The zero value is the empty tree.
type Tree struct {
	edge *compact.Range
}

var trees = compact.RangeFactory{Hash: func(left, right []byte) []byte {
	hash := HashChildren(events.Hash(left), events.Hash(right))
	return hash[:]
}}

// HashChildren returns the hash of an inner node (RFC 6962, 2.1).
func HashChildren(left, right events.Hash) events.Hash {
	node := [1 + 2*sha256.Size]byte{1}
	copy(node[1:], left[:])
	copy(node[1+sha256.Size:], right[:])
	return sha256.Sum256(node[:])
}

// Size returns the number of leaves.
func (t *Tree) Size() uint64 {
	if t.edge == nil {
		return 0
	}
	return t.edge.End()
}

// Append adds one leaf.
func (t *Tree) Append(leaf events.Hash) {
	if t.edge == nil {
		t.edge = trees.NewEmptyRange(0)
	}
	if err := t.edge.Append(leaf[:], nil); err != nil {
		panic(err) // only a malformed range fails, and Extend admits none
	}
}

// Extend grows t to size leaves, given the hashes of the fewest perfect subtrees
// that cover the new ones, from left to right.
func (t *Tree) Extend(size uint64, subtrees []events.Hash) error {
	hashes := make([][]byte, len(subtrees))
	for i, hash := range subtrees {
		hashes[i] = hash[:]
	}
	more, err := trees.NewRange(t.Size(), size, hashes)
	if err != nil {
		return err
	}
	if t.edge == nil {
		t.edge = trees.NewEmptyRange(0)
	}
	return t.edge.AppendRange(more, nil)
}

// Subtrees returns what [Tree.Extend] needs to make t from the empty tree.
func (t *Tree) Subtrees() []events.Hash {
	if t.edge == nil {
		return nil
	}
	subtrees := make([]events.Hash, len(t.edge.Hashes()))
	for i, hash := range t.edge.Hashes() {
		subtrees[i] = events.Hash(hash)
	}
	return subtrees
}

// Clone returns a tree that grows apart from t.
func (t *Tree) Clone() Tree {
	if t.edge == nil {
		return Tree{}
	}
	edge, err := trees.NewRange(0, t.Size(), slices.Clone(t.edge.Hashes()))
	if err != nil {
		panic(err) // as in Append
	}
	return Tree{edge}
}

// Root returns the tree's hash.
func (t *Tree) Root() events.Hash {
	if t.Size() == 0 {
		return sha256.Sum256(nil)
	}
	// This is compact.Range.GetRootHash without an allocation for each level,
	// which matters because a verifier computes the root of every commit.
	hashes := t.edge.Hashes()
	root := events.Hash(hashes[len(hashes)-1])
	for i := len(hashes) - 2; i >= 0; i-- {
		root = HashChildren(events.Hash(hashes[i]), root)
	}
	return root
}
