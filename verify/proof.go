package verify

import (
	"bytes"
	"fmt"
	"io"

	tlog "github.com/transparency-dev/formats/proof"
	"github.com/transparency-dev/merkle/proof"
	"github.com/transparency-dev/merkle/rfc6962"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/log/bundle"
	"github.com/fwlog/fwlog/signer"
)

// ProofPrefix is how every proof begins.
const ProofPrefix = "c2sp.org/tlog-proof@"

const maxProof = 128 << 10

// An Inclusion is what a proof shows: that a log holds one event.
type Inclusion struct {
	Leaf events.Leaf
	Head signer.Head
	// Note is the head with whatever cosignatures came with it, for [Witness.Open].
	Note []byte
}

// Proof checks a c2sp.org/tlog-proof whose extra data is the event's leaf. It
// reads what [Bundle] reads. A proof does not hold the log's key, so with no key
// given the head's signature is not checked, and the proof could be anyone's.
//
// A proof holds no seal, so a thief of the log key can make one of any event. Only
// a cosignature, or [Inclusion.Anchored], rules that out.
func Proof(r io.Reader, key string) (Inclusion, error) {
	text, err := io.ReadAll(io.LimitReader(bundle.Text(r), maxProof+1))
	if err != nil {
		return Inclusion{}, err
	}
	text = append(bytes.TrimSpace(bytes.ReplaceAll(text, []byte("\r"), nil)), '\n')
	var p tlog.TLogProof
	if err := p.Unmarshal(text); err != nil {
		return Inclusion{}, faultf(Malformed, 0, "the proof was changed or cut: %v", err)
	}
	head, cosignatures, err := splitNote(p.Checkpoint)
	if err != nil || !bytes.Equal(p.Marshal(), text) || !onlySignatures(cosignatures) || len(text) > maxProof {
		return Inclusion{}, faultf(Malformed, 0, "the proof was changed or cut: it is not as 'fwlog log prove' writes one")
	}
	if key != "" {
		if err := checkSigned(head, key); err != nil {
			return Inclusion{}, err
		}
	}
	leaf, err := events.ParseLeaf(p.ExtraData)
	if err != nil || leaf.Seq != p.Index || !includes(head, p) {
		return Inclusion{}, faultf(Changed, 0, "the proof was changed: its event is not event %d under its head", p.Index)
	}
	return Inclusion{leaf, head, p.Checkpoint}, nil
}

// Anchored reports whether the proof's head is one of anchors. A proof holds one
// head, so those of other sizes neither bear it out nor contradict it.
func (in Inclusion) Anchored(anchors []Anchor) (found bool, err error) {
	for _, anchor := range anchors {
		switch {
		case anchor.Head.Origin != in.Head.Origin:
			return false, faultf(WrongKey, 0, "the proof is of the log %q, and %s is of the log %q", in.Head.Origin, anchor.Source, anchor.Head.Origin)
		case anchor.Head.Size != in.Head.Size:
		case anchor.Head.Root != in.Head.Root:
			return false, faultf(Forked, 0, "the log was forked or rewritten: %s signs another history of events 0-%d", anchor.Source, in.Head.Size-1)
		default:
			found = true
		}
	}
	return found, nil
}

func checkSigned(head signer.Head, key string) error {
	verifier, err := signer.ParseVerifier(key)
	if err != nil {
		return fmt.Errorf("the key: %w", err)
	}
	if head.Origin != verifier.Origin() {
		return faultf(WrongKey, 0, "the proof is of the log %q, and the given key is of %s", head.Origin, verifier.Origin())
	}
	if _, err := verifier.Open(head.Note); err != nil {
		return faultf(BadHead, 0, "the proof's head was changed or forged: %v", err)
	}
	return nil
}

func includes(head signer.Head, p tlog.TLogProof) bool {
	path := make([][]byte, len(p.Hashes))
	for i := range p.Hashes {
		path[i] = p.Hashes[i][:]
	}
	hasher := rfc6962.DefaultHasher
	return proof.VerifyInclusion(hasher, p.Index, head.Size, hasher.HashLeaf(p.ExtraData), path, head.Root[:]) == nil
}

func onlySignatures(lines []byte) bool {
	for line := range bytes.Lines(lines) {
		if !bytes.HasPrefix(line, []byte(signatureMark)) {
			return false
		}
	}
	return true
}
