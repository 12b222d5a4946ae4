package ledger

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"

	"github.com/transparency-dev/merkle/compact"

	"github.com/fwlog/fwlog/embeddednats"
	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/sys/durable"
	"github.com/fwlog/fwlog/signer"
	"github.com/fwlog/fwlog/verify"
)

// errMismatch says that the index, the store and the signed head disagree. It
// takes a new index to tell whether that is damage.
var errMismatch = errors.New("the store does not match its signed head")

// A view is a log as of one signed head. It does not change once it is made.
type view struct {
	home home
	key  *signer.Verifier
	head signer.Head
	index
	// vouched is set once the log has been seen to vouch for the cut.
	vouched bool
}

// lookAnew returns a view of the log as it is now, from the index that begin makes:
// [home.loadIndex] or [home.newIndex].
func (h home) lookAnew(begin func(cut) (index, error)) (*view, error) {
	c, err := h.readCut()
	if err != nil {
		return nil, asMismatch(err)
	}
	x, err := begin(c)
	if err != nil {
		return nil, err
	}
	return h.look(view{index: x})
}

// look returns a view of the log as it is now, reading only what follows the
// end of from. from.head and from.key may be unset.
func (h home) look(from view) (*view, error) {
	outside, key, err := h.readOutside()
	if err != nil {
		return nil, err
	}
	if key == nil || from.key != nil && from.key.String() != key.String() {
		return nil, errMismatch
	}
	if now, err := h.readCut(); err != nil || now != from.cut {
		return nil, errMismatch
	}
	v := &view{h, key, from.head, from.index, from.vouched}
	var last []byte
	for c, err := range h.commits(v.next) {
		if bad, ok := errors.AsType[*embeddednats.RecordError](err); ok && bad.Tail != nil {
			break // harmless if the outside head is reached
		}
		if err != nil {
			return nil, asMismatch(err)
		}
		v.add(c)
		last = c.Head
	}
	if last != nil {
		if v.head, err = key.Open(bytes.Clone(last)); err != nil {
			return nil, errMismatch
		}
	}
	if v.head.Size != v.size() || v.size() < outside.size() || outside.check(v.size()) != nil ||
		stampOf(h.store().BlockPath(v.next.at.Block)).Size < v.next.at.Offset {
		return nil, errMismatch
	}
	for _, head := range [...]signer.Head{v.head, outside.heads[len(outside.heads)-1]} {
		tree, err := v.tree(head.Size)
		if err != nil {
			return nil, err
		}
		if tree.Root() != head.Root || head.Origin != key.Origin() {
			return nil, errMismatch
		}
	}
	if slices.ContainsFunc(outside.left, func(left verify.Anchor) bool { return !v.holds(left.Head) }) {
		return nil, errMismatch
	}
	if !v.vouched {
		if err := v.checkVoucher(); err != nil {
			return nil, err
		}
		v.vouched = true
	}
	if last != nil && v.size() > outside.size() {
		// Nobody may see a head before it is durable, and the writer has not said
		// that this one is. On a read-only medium this fails, and need not work.
		_ = durable.SyncFile(h.store().BlockPath(v.next.at.Block))
	}
	return v, nil
}

// holds reports whether the log has passed through head.
func (v *view) holds(head signer.Head) bool {
	tree, err := v.tree(head.Size)
	return err == nil && head.Origin == v.head.Origin && tree.Root() == head.Root
}

func asMismatch(err error) error {
	if _, ok := errors.AsType[*embeddednats.RecordError](err); ok || errors.Is(err, errBadCut) {
		return errMismatch
	}
	return err
}

// scan calls visit, until it returns false, with each commit from the one that
// holds event from. A commit's leaves have been checked against the head by
// then, and its own head against the next commit's link.
func (v *view) scan(from uint64, visit func(stored) bool) error {
	if from >= v.size() {
		return nil
	}
	var (
		tile    = from / tileWidth
		leaves  = v.prunedLeaves(tile)
		waiting []stored
	)
	if v.start(tile).first > tile*tileWidth+uint64(len(leaves)) {
		return errMismatch
	}
	for c, err := range v.home.commits(v.start(tile)) {
		if err != nil {
			return asMismatch(err)
		}
		if c.first < tile*tileWidth && c.first <= from && from < c.next.first && len(waiting) == 0 {
			return v.scan(c.first, visit) // it begins in an earlier tile
		}
		for i, r := range c.Records {
			if c.first+uint64(i) != tile*tileWidth+uint64(len(leaves)) || tile > v.tiles() {
				continue
			}
			if leaves = append(leaves, r.LeafHash()); v.isWhole(tile, leaves) {
				if !v.matches(tile, leaves) {
					return errMismatch
				}
				tile, leaves = tile+1, leaves[:0]
			}
		}
		if c.next.first > from {
			waiting = append(waiting, c)
		}
		for ; len(waiting) > 1 && waiting[0].next.first < tile*tileWidth && waiting[1].first < v.size(); waiting = waiting[1:] {
			if !holdsHash(waiting[1].Records[0].Leaf, "prev", waiting[0].Head) {
				return errMismatch
			}
			if !visit(waiting[0]) {
				return nil
			}
		}
		if c.next.first >= v.size() {
			if len(waiting) != 1 || tile*tileWidth < v.size() || c.next.first != v.size() || !bytes.Equal(c.Head, v.head.Note) {
				return errMismatch
			}
			visit(c)
			return nil
		}
	}
	return errMismatch
}

func (v *view) isWhole(tile uint64, leaves []events.Hash) bool {
	return len(leaves) == tileWidth || tile == v.tiles() && len(leaves) == len(v.open)
}

func (v *view) matches(tile uint64, leaves []events.Hash) bool {
	if tile < v.tiles() {
		return subtreeHash(leaves) == v.levels[0][tile]
	}
	return slices.Equal(leaves, v.open)
}

// holdsHash reports whether a member of a signed leaf is the hash of data.
func holdsHash(leaf []byte, member string, data []byte) bool {
	hash := sha256.Sum256(data)
	var stack [80]byte
	if bytes.Contains(leaf, hex.AppendEncode(append(append(stack[:0], member...), `":"`...), hash[:])) {
		return true
	}
	// Another writer may spell its JSON in another way.
	parsed, err := events.ParseLeaf(leaf)
	return err == nil && (member == "prev" && parsed.Prev == hash || member == "detail" && parsed.DetailHash == hash)
}

// prunedLeaves returns the hashes of those of a tile's leaves that lie before the cut.
func (v *view) prunedLeaves(tile uint64) []events.Hash {
	pruned := v.home.prunedHashes(tile*tileWidth, min((tile+1)*tileWidth, v.cut.Before))
	return slices.AppendSeq(make([]events.Hash, 0, tileWidth), pruned)
}

// leaves returns the hashes of one tile's leaves.
func (v *view) leaves(tile uint64) ([]events.Hash, error) {
	if tile == v.tiles() {
		return v.open, nil
	}
	leaves := v.prunedLeaves(tile)
	for c, err := range v.home.commits(v.start(tile)) {
		if err != nil {
			return nil, asMismatch(err)
		}
		for i, r := range c.Records {
			if c.first+uint64(i) == tile*tileWidth+uint64(len(leaves)) && len(leaves) < tileWidth {
				leaves = append(leaves, r.LeafHash())
			}
		}
		if c.next.first >= (tile+1)*tileWidth {
			break
		}
	}
	if len(leaves) != tileWidth || !v.matches(tile, leaves) {
		return nil, errMismatch
	}
	return leaves, nil
}

// nodes returns the hashes of perfect subtrees.
func (v *view) nodes(ids []compact.NodeID) ([]events.Hash, error) {
	hashes := make([]events.Hash, len(ids))
	read := make(map[uint64][]events.Hash)
	for i, id := range ids {
		begin, end := id.Coverage()
		if end > v.size() {
			return nil, fmt.Errorf("the log has only %d events", v.size())
		}
		if id.Level >= tileHeight {
			hashes[i] = v.levels[id.Level-tileHeight][id.Index]
			continue
		}
		tile := begin / tileWidth
		if read[tile] == nil {
			var err error
			if read[tile], err = v.leaves(tile); err != nil {
				return nil, err
			}
		}
		hashes[i] = subtreeHash(read[tile][begin%tileWidth:][:end-begin])
	}
	return hashes, nil
}

// tree returns the tree of the first size events.
func (v *view) tree(size uint64) (signer.Tree, error) {
	var tree signer.Tree
	subtrees, err := v.nodes(compact.RangeNodes(0, size, nil))
	if err == nil {
		err = tree.Extend(size, subtrees)
	}
	return tree, err
}
