package verify

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/signer"
)

// bytesPerSignature trades the cost of checking signatures against the memory,
// and the time after a failure, that it takes to find the first bad one.
const bytesPerSignature = 2 << 20

// A headChain holds the heads whose signatures are not checked yet. Each commit
// links to the head before it, so a good signature on the last covers them all.
type headChain struct {
	signed  signer.Head // the last head with a checked signature
	link    events.Hash // what the next commit must link to; zero if not known
	pending [][]byte    // the heads after signed
	// held is the size of their commits, which they keep in memory.
	held int
}

func (h *headChain) push(p *parsed) {
	h.pending, h.held, h.link = append(h.pending, p.Head), h.held+p.Size(), p.headHash
}

func (h *headChain) settle(key *signer.Verifier) *Fault {
	pending := h.pending
	if len(pending) == 0 {
		return nil
	}
	h.pending, h.held = make([][]byte, 0, len(pending)), 0
	if head, err := key.Open(bytes.Clone(pending[len(pending)-1])); err == nil {
		h.signed = head
		return nil
	}
	for i := 0; ; i++ { // ends at the last head, if not before
		head, err := key.Open(bytes.Clone(pending[i]))
		if err != nil {
			return faultf(BadHead, h.signed.Size, "the head over event %d was changed or forged: %v", h.signed.Size, err)
		}
		h.signed = head
	}
}

// checkIdentity holds the key in event 0 against the caller's key and anchors.
func (c *Checker) checkIdentity() *Fault {
	if c.pinned != nil && c.pinned.String() != c.key.String() {
		return c.otherLog(c.pinned.Origin(), "the given key")
	}
	for _, anchor := range c.anchors {
		if anchor.Head.Origin != c.key.Origin() {
			return c.otherLog(anchor.Head.Origin, anchor.Source)
		}
		if _, err := c.key.Open(anchor.Head.Note); err != nil {
			return faultf(BadHead, 0, "%s was changed, or the log's key was: %v", anchor.Source, err)
		}
	}
	return nil
}

// otherLog explains that source is about the log named origin, and this is not it.
func (c *Checker) otherLog(origin, source string) *Fault {
	if origin == c.key.Origin() {
		return faultf(WrongKey, 0, "the log %s is signed by another key than %s", origin, source)
	}
	if before := c.report.Predecessor; before != nil {
		for _, text := range slices.Backward(before.Keys) {
			old, err := signer.ParseVerifier(text)
			if err != nil || old.Origin() != origin {
				continue
			}
			if !old.Public().Equal(c.key.Public()) || c.pinned != nil && !c.pinned.Public().Equal(c.key.Public()) {
				return faultf(WrongKey, 0, "this log, %s, claims to be the successor of %s, and is not signed by its key", c.key.Origin(), origin)
			}
			fault := faultf(WrongKey, 0, "the log %s was damaged or lost, and this is its successor, with the key %s", origin, c.key)
			fault.Successor = c.key.String()
			return fault
		}
	}
	return faultf(WrongKey, 0, "this is the log %s, and %s is of the log %q", c.key.Origin(), source, origin)
}

// passAnchors checks the anchors up to the tree's size, at which it has root.
func (c *Checker) passAnchors(root events.Hash) *Fault {
	for ; len(c.anchors) > 0 && c.anchors[0].Head.Size <= c.Size(); c.anchors = c.anchors[1:] {
		anchor := c.anchors[0]
		if anchor.Head.Size != c.Size() || anchor.Head.Root != root {
			return faultf(Forked, c.anchored, "the log was forked or rewritten: %s signs another history of events 0-%d",
				anchor.Source, anchor.Head.Size-1)
		}
		c.anchored = c.Size()
	}
	return nil
}

func (c *Checker) refuseAnchorsBefore(size uint64) error {
	if len(c.anchors) > 0 && c.anchors[0].Head.Size < size {
		anchor := c.anchors[0]
		return fmt.Errorf("cannot check %s: it covers %d events, and event %d is not at hand",
			anchor.Source, anchor.Head.Size, anchor.Head.Size-1)
	}
	return nil
}
