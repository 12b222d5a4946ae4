package signer

import (
	"crypto/sha256"
	"encoding"
	"encoding/binary"
	"fmt"
	"hash"
	"slices"
	"sync"

	"github.com/transparency-dev/merkle/compact"

	"github.com/fwlog/fwlog/events"
)

// A Tree is the right edge of an RFC 6962 Merkle tree: enough to add leaves and
// to compute the root that a [Head] signs. The zero value is the empty tree.
type Tree struct {
	edge *edge // nil while it is empty
}

// An edge holds the hashes of the fewest perfect subtrees that cover the leaves, from
// left to right: one for each bit that is set in size. A compact.Range does the same
// with an allocation for each hash, and a verifier makes a dozen for every commit.
type edge struct {
	size   uint64
	hashes []events.Hash
}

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
	return t.edge.size
}

// Append adds one leaf.
func (t *Tree) Append(leaf events.Hash) { t.push(leaf, 0) }

// push adds a perfect subtree, and joins it to each neighbour of its own height.
func (t *Tree) push(subtree events.Hash, height uint) {
	if t.edge == nil {
		t.edge = new(edge)
	}
	e := t.edge
	for carry := e.size >> height; carry&1 == 1; carry >>= 1 {
		last := len(e.hashes) - 1
		subtree, e.hashes = HashChildren(e.hashes[last], subtree), e.hashes[:last]
	}
	e.hashes, e.size = append(e.hashes, subtree), e.size+1<<height
}

// Extend grows t to size leaves, given the hashes of the fewest perfect subtrees
// that cover the new ones, from left to right.
func (t *Tree) Extend(size uint64, subtrees []events.Hash) error {
	if size < t.Size() {
		return fmt.Errorf("a tree of %d leaves cannot grow to %d", t.Size(), size)
	}
	nodes := compact.RangeNodes(t.Size(), size, nil)
	if len(subtrees) != len(nodes) {
		return fmt.Errorf("invalid hashes: got %d values, want %d", len(subtrees), len(nodes))
	}
	for i, node := range nodes {
		t.push(subtrees[i], node.Level)
	}
	return nil
}

// Subtrees returns what [Tree.Extend] needs to make t from the empty tree.
func (t *Tree) Subtrees() []events.Hash {
	if t.edge == nil {
		return nil
	}
	return slices.Clone(t.edge.hashes)
}

// Clone returns a tree that grows apart from t.
func (t *Tree) Clone() Tree {
	if t.edge == nil {
		return Tree{}
	}
	return Tree{&edge{t.edge.size, t.Subtrees()}}
}

// Root returns the tree's hash.
func (t *Tree) Root() events.Hash {
	if t.Size() == 0 {
		return sha256.Sum256(nil)
	}
	nodes := nodeHashers.Get().(*nodeHasher)
	defer nodeHashers.Put(nodes)
	last := len(t.edge.hashes) - 1
	root := t.edge.hashes[last]
	for _, left := range slices.Backward(t.edge.hashes[:last]) {
		root = nodes.hash(left, root)
	}
	return root
}

// A nodeHasher is [HashChildren] in three quarters of the time, which matters because a
// verifier hashes ten nodes for the root of each commit. All nodes have one length, so
// it pads them as SHA-256 would (FIPS 180-4, 5.1.1), and reads the hash from the state.
type nodeHasher struct {
	sha    hash.Hash
	padded [2 * sha256.BlockSize]byte
	state  []byte
}

var nodeHashers = sync.Pool{New: func() any {
	const size = 1 + 2*sha256.Size
	n := &nodeHasher{sha: sha256.New()}
	n.padded[0], n.padded[size] = 1, 0x80
	binary.BigEndian.PutUint64(n.padded[len(n.padded)-8:], 8*size)
	return n
}}

func (n *nodeHasher) hash(left, right events.Hash) events.Hash {
	const magic = len("sha\x03") // which comes before the state
	copy(n.padded[1:], left[:])
	copy(n.padded[1+sha256.Size:], right[:])
	n.sha.Reset()
	n.sha.Write(n.padded[:])
	n.state, _ = n.sha.(encoding.BinaryAppender).AppendBinary(n.state[:0])
	return events.Hash(n.state[magic:])
}
