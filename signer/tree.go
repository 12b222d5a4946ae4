package signer

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/transparency-dev/merkle/compact"

	"github.com/fwlog/fwlog/events"
)

// A Tree is the right edge of an RFC 6962 Merkle tree: enough to add leaves and
// to compute the root that a [Head] signs. The zero value is the empty tree.
type Tree struct {
	size uint64
	// edge holds the hashes of the fewest perfect subtrees that cover the leaves, from
	// left to right: one for each bit that is set in size. A compact.Range does the same
	// with an allocation for each hash, and a verifier makes a dozen for every commit.
	edge []events.Hash
}

// HashChildren returns the hash of an inner node (RFC 6962, 2.1).
func HashChildren(left, right events.Hash) events.Hash {
	node := [1 + 2*sha256.Size]byte{1}
	copy(node[1:], left[:])
	copy(node[1+sha256.Size:], right[:])
	return sha256.Sum256(node[:])
}

// Size returns the number of leaves.
func (t *Tree) Size() uint64 { return t.size }

// Append adds one leaf.
func (t *Tree) Append(leaf events.Hash) { t.push(leaf, 0) }

// push adds a perfect subtree, and joins it to each neighbour of its own height.
func (t *Tree) push(hash events.Hash, height uint) {
	for carry := t.size >> height; carry&1 == 1; carry >>= 1 {
		last := len(t.edge) - 1
		hash, t.edge = HashChildren(t.edge[last], hash), t.edge[:last]
	}
	t.edge, t.size = append(t.edge, hash), t.size+1<<height
}

// Extend grows t to size leaves, given the hashes of the fewest perfect subtrees
// that cover the new ones, from left to right.
func (t *Tree) Extend(size uint64, subtrees []events.Hash) error {
	if size < t.size {
		return fmt.Errorf("a tree of %d leaves cannot grow to %d", t.size, size)
	}
	nodes := compact.RangeNodes(t.size, size, nil)
	if len(subtrees) != len(nodes) {
		return fmt.Errorf("invalid hashes: got %d values, want %d", len(subtrees), len(nodes))
	}
	for i, node := range nodes {
		t.push(subtrees[i], node.Level)
	}
	return nil
}

// Subtrees returns what [Tree.Extend] needs to make t from the empty tree.
func (t *Tree) Subtrees() []events.Hash { return slices.Clone(t.edge) }

// Clone returns a tree that grows apart from t.
func (t *Tree) Clone() Tree { return Tree{t.size, t.Subtrees()} }

// Root returns the tree's hash.
func (t *Tree) Root() events.Hash {
	if t.size == 0 {
		return sha256.Sum256(nil)
	}
	root := t.edge[len(t.edge)-1]
	for _, left := range slices.Backward(t.edge[:len(t.edge)-1]) {
		root = HashChildren(left, root)
	}
	return root
}
