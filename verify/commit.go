package verify

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"crypto/sha256"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/signer"
)

// parsed is a commit after the work that needs no other commit, which is most
// of the work and can be done in parallel.
type parsed struct {
	events.Commit
	// leaves and hashes stop before a leaf that does not parse, with leafErr.
	leaves  []events.Leaf
	hashes  []events.Hash
	leafErr error
	// badDetail is the first record whose detail is not its leaf's, and broken the first
	// that is not on one line, or -1.
	badDetail, broken int
	head              signer.Head
	headHash          events.Hash
	headErr           error
	// tree is the log's with these leaves in it, and root is its hash.
	tree signer.Tree
	root events.Hash
}

// grow adds the leaves to tree, and keeps a copy.
func (p *parsed) grow(tree *signer.Tree) {
	for _, hash := range p.hashes {
		tree.Append(hash)
	}
	p.tree = tree.Clone()
}

// addNext is add for a commit that was only parsed.
func (c *Checker) addNext(p *parsed) error {
	p.Head = bytes.Clone(p.Head) // it is kept, and the caller may reuse its memory
	tree := c.tree.Clone()
	p.grow(&tree)
	p.root = tree.Root()
	return c.add(p)
}

// parse fills p from commit, and reuses its memory.
func (p *parsed) parse(commit events.Commit) {
	p.Commit, p.leaves, p.hashes, p.leafErr, p.badDetail, p.broken = commit, p.leaves[:0], p.hashes[:0], nil, -1, -1
	for i, r := range commit.Records {
		leaf, err := events.ParseLeaf(r.Leaf)
		if err != nil {
			p.leafErr = err
			break
		}
		p.leaves, p.hashes = append(p.leaves, leaf), append(p.hashes, r.LeafHash())
		if p.badDetail < 0 && r.Detail != nil && sha256.Sum256(r.Detail) != leaf.DetailHash {
			p.badDetail = i
		}
		if p.broken < 0 && !r.OneLine() {
			p.broken = i
		}
	}
	p.head, p.headErr = signer.ParseHead(commit.Head)
	p.headHash = sha256.Sum256(commit.Head)
}

// add checks in an order that lets the first failure name its cause best.
func (c *Checker) add(p *parsed) error {
	if c.fault != nil {
		return c.fault
	}
	first := c.Size()
	if fault := checkShape(p, first); fault != nil {
		return c.stopAtHead(fault)
	}
	if first == 0 {
		if fault := c.begin(p); fault != nil {
			return c.stop(fault)
		}
	}
	var rootBefore events.Hash
	if p.leaves[0].Type == events.TypeSeal {
		rootBefore = c.tree.Root()
	}
	c.tree = p.tree
	if fault := c.checkHead(p, first); fault != nil {
		return c.stopAtHead(fault)
	}
	if fault := cmp.Or(c.checkLink(p, first), c.checkDetails(p, first), c.checkEvents(p, rootBefore), c.passAnchors(p.head.Root)); fault != nil {
		// The fault is as said only if the log's key signed this commit.
		if _, err := c.key.Open(p.Head); err != nil {
			return c.stopAtHead(faultf(BadHead, first, "the head over event %d was changed or forged: %v", first, err))
		}
		return c.stop(fault)
	}
	c.heads.push(p)
	for i := range p.leaves {
		c.note(&p.leaves[i], p.Records[i].Detail == nil)
	}
	if c.opts.Visit != nil {
		c.opts.Visit(p.Commit, p.leaves)
	}
	if c.heads.held >= bytesPerSignature {
		return c.settle()
	}
	return nil
}

func checkShape(p *parsed, first uint64) *Fault {
	if len(p.Records) == 0 {
		return faultf(Malformed, first, "the commit at event %d holds no event", first)
	}
	for i := range p.leaves {
		if found, seq := p.leaves[i].Seq, first+uint64(i); found != seq {
			return faultf(OutOfOrder, first, "event %d was removed, moved or changed: event %d is in its place", seq, found)
		}
	}
	if p.leafErr != nil {
		return faultf(Malformed, first, "event %d was changed and cannot be read (%v)", first+uint64(len(p.leaves)), p.leafErr)
	}
	if p.headErr != nil {
		return faultf(BadHead, first, "the head over event %d was changed: %v", first, p.headErr)
	}
	return nil
}

// begin learns the log's keys from event 0.
func (c *Checker) begin(p *parsed) *Fault {
	genesis := p.leaves[0].Genesis
	if p.leaves[0].Type != events.TypeGenesis || genesis == nil {
		return faultf(Malformed, 0, "event 0 was changed: it announces no keys")
	}
	key, err := signer.ParseVerifier(genesis.Key)
	if err != nil || key.String() != genesis.Key {
		return faultf(Malformed, 0, "event 0 was changed: its key is not a verifier key")
	}
	if len(genesis.SealKey) != ed25519.PublicKeySize || signer.Origin(genesis.SealKey) != key.Origin() {
		return faultf(BadSeal, 0, "event 0 was changed: its seal key is not the one that the origin %q derives from", key.Origin())
	}
	if _, err := key.Open(p.Head); err != nil {
		return faultf(BadHead, 0, "the head over event 0 was changed or forged: %v", err)
	}
	c.key = key
	c.report = Report{
		Origin: key.Origin(), Key: genesis.Key, SealKey: genesis.SealKey,
		Machine: genesis.Machine, Predecessor: genesis.Predecessor,
	}
	return nil
}

// checkHead holds a commit's head against the tree, which has its leaves.
func (c *Checker) checkHead(p *parsed, first uint64) *Fault {
	size := c.Size()
	if p.head.Origin != c.key.Origin() || p.head.Size != size || p.head.Root != p.root {
		switch _, err := c.key.Open(p.Head); {
		case err != nil:
			return faultf(BadHead, first, "the head over event %d was changed or forged: %v", first, err)
		case p.head.Size != size:
			return faultf(OutOfOrder, first, "events were removed or added at event %d: the next head covers %d events, not %d", first, p.head.Size, size)
		case first > 0 && c.heads.link.IsZero():
			return faultf(Changed, first, "%s was changed, or the hashes of the events skipped before it were", oneOf(first, size))
		case p.badDetail >= 0:
			return faultf(Changed, first, "event %d was changed", first+uint64(p.badDetail))
		default:
			return faultf(Changed, first, "%s was changed", oneOf(first, size))
		}
	}
	if first == 0 {
		return c.checkIdentity()
	}
	return nil
}

func (c *Checker) checkLink(p *parsed, first uint64) *Fault {
	if link := p.leaves[0].Prev; first > 0 && (link.IsZero() || link != c.heads.link && !c.heads.link.IsZero()) {
		return faultf(Forked, first, "event %d does not link to the head before it", first)
	}
	return nil
}

func (c *Checker) checkDetails(p *parsed, first uint64) *Fault {
	for i, r := range p.Records {
		seq := first + uint64(i)
		switch {
		case i == p.badDetail:
			return faultf(BadDetail, seq, "event %d was changed: its detail is not the one that was signed", seq)
		case r.Detail == nil && (c.opts.RequireDetails || c.promised != nil && c.promised(&p.leaves[i])) && !c.awaitErasure(&p.leaves[i]):
			return detailRemoved(seq)
		case i == p.broken:
			return faultf(Malformed, seq, "event %d is not on one line", seq)
		}
	}
	return nil
}

// checkEvents checks the events that the format gives a meaning.
func (c *Checker) checkEvents(p *parsed, rootBefore events.Hash) *Fault {
	for i := range p.leaves {
		switch leaf := &p.leaves[i]; {
		case (leaf.Type == events.TypeGenesis) != (leaf.Seq == 0):
			return faultf(Malformed, leaf.Seq, "event %d begins a second log", leaf.Seq)
		case !leaf.Prev.IsZero() && (i > 0 || leaf.Seq == 0):
			return faultf(OutOfOrder, p.leaves[0].Seq, "the head before event %d was removed", leaf.Seq)
		case leaf.Type == events.TypeGap && leaf.Gap == nil:
			return faultf(Malformed, leaf.Seq, "event %d is a gap with no span of time", leaf.Seq)
		case leaf.Type == events.TypeSeal && (i > 0 || leaf.Seal == nil):
			return faultf(Malformed, leaf.Seq, "event %d is a seal that is empty, or not first in its commit", leaf.Seq)
		case leaf.Type == events.TypeSeal:
			if fault := c.checkSeal(leaf, rootBefore); fault != nil {
				return fault
			}
		}
	}
	return nil
}

func (c *Checker) checkSeal(leaf *events.Leaf, rootBefore events.Hash) *Fault {
	sealed := c.report.Sealed
	if err := signer.CheckSeal(c.report.SealKey, c.key.Origin(), leaf.Seal); err != nil {
		return faultf(BadSeal, sealed, "sealed history was rewritten: the seal at event %d is forged, as %v", leaf.Seq, err)
	}
	if leaf.Seal.Size != leaf.Seq || leaf.Seal.Root != rootBefore {
		return faultf(BadSeal, sealed, "sealed history was rewritten: %s is not as the seal at event %d signed it",
			oneOf(sealed, leaf.Seq), leaf.Seq)
	}
	return nil
}

// note adds to the report what an event that has passed means for it.
func (c *Checker) note(leaf *events.Leaf, withheld bool) {
	r := &c.report
	if withheld {
		r.Withheld++
	}
	err := c.authority.Admit(*leaf)
	switch {
	case err != nil:
		r.BadSignatures = append(r.BadSignatures, BadSignature{leaf.Seq, leaf.Type, err.Error()})
	case leaf.Type == events.TypeSeal:
		r.Sealed, r.SealedUntil, r.SealKey = leaf.Seq, r.LastTime, bytes.Clone(leaf.Seal.NextKey)
	case leaf.Type == events.TypeGap:
		r.Gaps = append(r.Gaps, Gap{leaf.Seq, *leaf.Gap})
	case leaf.Type == events.TypeApproverReset:
		r.Resets = append(r.Resets, Mark{leaf.Seq, leaf.Time})
	case leaf.Type.Prunes():
		r.Prunes = append(r.Prunes, Prune{leaf.Seq, leaf.Time, leaf.Cut, c.policy})
	case leaf.Type == events.TypePolicy:
		c.policy = leaf.Seq
	case leaf.Type == events.TypeErase:
		c.noteErasure(leaf)
	case leaf.Type == events.TypeTornWrite:
		r.TornWrites = append(r.TornWrites, Mark{leaf.Seq, leaf.Time})
	}
	r.LastTime = leaf.Time
}
