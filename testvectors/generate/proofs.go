package main

import (
	"crypto/sha256"

	"github.com/transparency-dev/formats/proof"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/test/forge"
	"github.com/fwlog/fwlog/verify"
)

// proofOfTwo proves the last event of a log that [withEvent] made.
func proofOfTwo(l *forge.Log) proof.TLogProof {
	records := l.Commits[1].Records
	before := l.CutBack(1).AppendRecords(records[0]).Head().Root
	return proof.TLogProof{Index: 2, Hashes: [][sha256.Size]byte{before}, Checkpoint: l.Head().Note, ExtraData: records[1].Leaf}
}

func (s checkSet) addProofs() {
	add := func(name, description string, l *forge.Log, expect result, edits ...func(*proof.TLogProof)) *vector {
		p := proofOfTwo(l)
		for _, edit := range edits {
			edit(&p)
		}
		v := s.add(name, description, l, expect)
		v.Proof = string(p.Marshal())
		return v
	}
	under := func(note string) func(*proof.TLogProof) {
		return func(p *proof.TLogProof) { p.Checkpoint = []byte(note) }
	}
	l := withEvent(func(*events.Record) {})
	head := l.Head()
	add("sound.proof", "A proof's head is cosigned. One anchor is that head, and one is of another size.", l, result{Intact: 3},
		under(forge.NewWitness().Cosign(head, cosignedAt))).anchor(head, l.CutBack(1).Head())
	add("proof-spelling.trailing", "Text follows the head.", l, fault(verify.Malformed, 0), under(string(head.Note)+"more\n"))
	v := add("proof-spelling.index", "The index has a leading zero.", l, fault(verify.Malformed, 0))
	v.Proof = replaced(v.Proof, "index 2", "index 02")
	add("proof-origin", "The proof is of another log.", l, fault(verify.WrongKey, 0)).Key = forge.New().Key.String()
	add("proof-signature", "The head is signed by another key.", l, fault(verify.BadHead, 0), under(string(impostor(l).Sign(3, head.Root).Note)))
	add("proof-leaf.seq", "The leaf at index 2 has the seq 7.", withLeaf(`"seq":2`, `"seq":7`), fault(verify.Changed, 0))
	add("proof-leaf.version", "The leaf has the version 2.", withLeaf(`"v":1`, `"v":2`), fault(verify.Changed, 0))
	add("proof-path", "A hash of the path is changed.", l, fault(verify.Changed, 0), func(p *proof.TLogProof) { p.Hashes[0] = otherHash })
	add("proof-anchor-origin", "An anchor is of another log.", l, fault(verify.WrongKey, 0)).anchor(forge.New().Head())
	add("proof-anchor-root", "An anchor has the head's size, and another root.", l, fault(verify.Forked, 0)).anchor(l.Key.Sign(3, otherHash))
}
