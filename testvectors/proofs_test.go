package testvectors

import (
	"encoding/hex"
	"fmt"
	"testing"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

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
