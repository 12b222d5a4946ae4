package testvectors

// This file is a second verifier, written to docs/format.md. It uses none of
// fwlog's code, and x/mod's tlog and note in place of fwlog's tree and heads. It
// leaves out the approver's signatures.

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

func TestAStrangerAgrees(t *testing.T) {
	eachVector(t, func(t *testing.T, v vector) {
		if err := strangerVerify(v); (err == nil) != (v.Expect.Fault == "") {
			t.Errorf("%s\ngot %v", v.Description, err)
		}
	})
}

func TestProofs(t *testing.T) {
	set := load[struct {
		Key       string `json:"key"`
		Head      string `json:"head"`
		Inclusion []struct {
			Seq   int64    `json:"seq"`
			Leaf  string   `json:"leaf"`
			Proof []string `json:"proof"`
		} `json:"inclusion"`
		Consistency []struct {
			OldHead string   `json:"old_head"`
			Proof   []string `json:"proof"`
		} `json:"consistency"`
	}](t, "proofs.json")
	hashes := func(proof []string) (hashes []tlog.Hash) {
		for _, text := range proof {
			hash, err := hex.DecodeString(text)
			ok(t, err)
			hashes = append(hashes, tlog.Hash(hash))
		}
		return hashes
	}
	head, err := openHead(set.Key, []byte(set.Head))
	if ok(t, err); int64(len(set.Inclusion)) != head.N || len(set.Consistency) == 0 {
		t.Fatal("proofs are missing")
	}
	for _, p := range set.Inclusion {
		ok(t, tlog.CheckRecord(hashes(p.Proof), head.N, head.Hash, p.Seq, tlog.RecordHash([]byte(p.Leaf))))
	}
	for _, p := range set.Consistency {
		old, err := openHead(set.Key, []byte(p.OldHead))
		ok(t, err)
		ok(t, tlog.CheckTree(hashes(p.Proof), head.N, head.Hash, old.N, old.Hash))
	}
}

func openHead(key string, signed []byte) (tree tlog.Tree, err error) {
	verifier, err := note.NewVerifier(key)
	if err != nil {
		return tree, err
	}
	opened, err := note.Open(signed, note.VerifierList(verifier))
	if err != nil {
		return tree, err
	}
	var root string
	if _, err := fmt.Sscanf(opened.Text, verifier.Name()+"\n%d\n%s\n", &tree.N, &root); err != nil {
		return tree, err
	}
	tree.Hash, err = tlog.ParseHash(root)
	return tree, err
}

type strangerLeaf struct {
	V       int    `json:"v"`
	Seq     int64  `json:"seq"`
	Type    string `json:"type"`
	Detail  string `json:"detail"`
	Prev    string `json:"prev"`
	Genesis struct {
		Key     string `json:"key"`
		SealKey []byte `json:"seal_key"`
	} `json:"genesis"`
	Seal struct {
		NextKey   []byte `json:"next_key"`
		Signature []byte `json:"signature"`
	} `json:"seal"`
}

type stranger struct {
	key, origin string
	sealKey     []byte
	stored      []tlog.Hash
	size        int64
}

func (s *stranger) ReadHashes(indexes []int64) (hashes []tlog.Hash, _ error) {
	for _, i := range indexes {
		hashes = append(hashes, s.stored[i])
	}
	return hashes, nil
}

func strangerVerify(v vector) error {
	s := &stranger{key: v.Key}
	s.origin, _, _ = strings.Cut(v.Key, "+")
	link := ""
	for _, data := range v.Commits {
		count, rest := binary.BigEndian.Uint16(data[1:]), data[3:]
		part := func() []byte {
			n := binary.BigEndian.Uint16(rest)
			part := rest[2 : 2+n]
			rest = rest[2+n:]
			return part
		}
		for range count {
			if err := s.add(part(), part(), link); err != nil {
				return err
			}
			link = ""
		}
		head := part()
		if size, err := s.holds(head); err != nil || size != s.size {
			return fmt.Errorf("the head after %d events covers %d: %w", s.size, size, err)
		}
		link = fmt.Sprintf("%x", sha256.Sum256(head))
	}
	for _, anchor := range v.Anchors {
		if _, err := s.holds([]byte(anchor)); err != nil {
			return err
		}
	}
	return nil
}

func (s *stranger) add(stored, detail []byte, link string) error {
	var leaf strangerLeaf
	if err := json.Unmarshal(stored, &leaf); err != nil {
		return err
	}
	if leaf.V != 1 || leaf.Seq != s.size || leaf.Prev != link || len(detail) > 0 && leaf.Detail != fmt.Sprintf("%x", sha256.Sum256(detail)) {
		return fmt.Errorf("bad event %d", s.size)
	}
	switch {
	case s.size == 0:
		s.sealKey = leaf.Genesis.SealKey
		if sum := sha256.Sum256(s.sealKey); leaf.Genesis.Key != s.key || s.origin != fmt.Sprintf("fwlog/%x", sum[:16]) {
			return errors.New("another log")
		}
	case leaf.Type == "seal":
		root, err := tlog.TreeHash(s.size, s)
		text := fmt.Appendf(nil, "fwlog seal v1\n%s\n%d\n%s\n%s\n", s.origin, s.size, root, base64.StdEncoding.EncodeToString(leaf.Seal.NextKey))
		if err != nil || !ed25519.Verify(s.sealKey, text, leaf.Seal.Signature) {
			return fmt.Errorf("bad seal %d", s.size)
		}
		s.sealKey = leaf.Seal.NextKey
	}
	hashes, err := tlog.StoredHashes(s.size, stored, s)
	s.stored, s.size = append(s.stored, hashes...), s.size+1
	return err
}

// holds returns the size of a head of this log.
func (s *stranger) holds(signed []byte) (int64, error) {
	head, err := openHead(s.key, signed)
	if err != nil {
		return 0, err
	}
	if head.N > s.size {
		return 0, errors.New("the log ends before the head")
	}
	if root, err := tlog.TreeHash(head.N, s); err != nil || root != head.Hash {
		return 0, errors.New("the head has another root")
	}
	return head.N, nil
}
