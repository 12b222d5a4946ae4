package signer

import (
	"bytes"
	"crypto/ed25519"
	"slices"
	"strings"
	"testing"

	"github.com/transparency-dev/formats/log"
	"golang.org/x/mod/sumdb/note"

	"github.com/fwlog/fwlog/events"
)

func fixedLogKey(t testing.TB) *LogKey {
	t.Helper()
	private := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	key, err := NewLogKey(Origin(private.Public().(ed25519.PublicKey)), private)
	if err != nil {
		t.Fatal(err)
	}
	return key
}

func TestHeadIsACheckpoint(t *testing.T) {
	key := fixedLogKey(t)
	head := key.Sign(1<<63-1, events.Hash{1, 2, 3})
	verifier, err := note.NewVerifier(key.String())
	if err != nil {
		t.Fatal(err)
	}
	checkpoint, _, _, err := log.ParseCheckpoint(head.Note, key.Origin(), verifier)
	if err != nil || checkpoint.Size != head.Size || !bytes.Equal(checkpoint.Hash, head.Root[:]) {
		t.Errorf("another implementation reads %+v, %v", checkpoint, err)
	}
	if _, err := key.Open(head.Note); err != nil {
		t.Errorf("the longest head: %v", err)
	}
}

func TestHeadHasOneSpelling(t *testing.T) {
	key := fixedLogKey(t)
	signed := string(key.Sign(42, events.Hash{7}).Note)
	_, signatureLine, _ := strings.Cut(signed, "\n\n")
	others := []string{
		signed + signatureLine, signed + "\n", strings.TrimSuffix(signed, "\n"),
		strings.ReplaceAll(signed, "\n", "\r\n"), strings.Replace(signed, "\n42\n", "\n042\n", 1),
	}
	for i := range len(signed) {
		others = append(others, signed[:i]+string([]byte{signed[i] ^ 1})+signed[i+1:])
	}
	for _, other := range others {
		if _, err := key.Open([]byte(other)); err == nil {
			t.Errorf("accepted %q", other)
		}
	}
}

func FuzzParseHead(f *testing.F) {
	f.Add(fixedLogKey(f).Sign(42, events.Hash{7}).Note)
	f.Add([]byte("a\n\n\n\n\n"))
	f.Fuzz(func(t *testing.T, signed []byte) {
		head, err := ParseHead(signed)
		if err == nil && !bytes.HasPrefix(signed, appendTree(nil, head.Origin, head.Size, head.Root)) {
			t.Fatalf("%q is a second spelling of %+v", signed, head)
		}
	})
}

func TestSealBindsAllThatItSays(t *testing.T) {
	key, next := NewSealKey(), NewSealKey().Public()
	head := Head{Origin: Origin(key.Public()), Size: 5, Root: events.Hash{5}}
	if err := CheckSeal(key.Public(), head.Origin, key.Seal(head, next)); err != nil {
		t.Fatal(err)
	}
	if CheckSeal(next, head.Origin, key.Seal(head, next)) == nil || CheckSeal(key.Public(), "other", key.Seal(head, next)) == nil {
		t.Error("a seal passes under another key or origin")
	}
	for name, change := range map[string]func(*events.Seal){
		"size":      func(s *events.Seal) { s.Size++ },
		"root":      func(s *events.Seal) { s.Root[0]++ },
		"next key":  func(s *events.Seal) { s.NextKey = key.Public() },
		"short key": func(s *events.Seal) { *s = *key.Seal(head, next[:5]) },
	} {
		seal := key.Seal(head, next)
		if change(seal); CheckSeal(key.Public(), head.Origin, seal) == nil {
			t.Errorf("a seal passes with another %s", name)
		}
	}
}

func TestTreeCopiesGrowApart(t *testing.T) {
	var tree Tree
	for i := range byte(20) {
		root, subtrees, clone := tree.Root(), tree.Subtrees(), tree.Clone()
		var rebuilt Tree
		if err := rebuilt.Extend(tree.Size(), subtrees); err != nil {
			t.Fatal(err)
		}
		clone.Append(events.Hash{i})
		rebuilt.Append(events.Hash{i})
		if tree.Root() != root || !slices.Equal(tree.Subtrees(), subtrees) {
			t.Fatalf("a tree of %d leaves changed with its copy", i)
		}
		if tree.Append(events.Hash{i}); clone.Root() != tree.Root() || rebuilt.Root() != tree.Root() {
			t.Fatalf("the copies of a tree of %d leaves differ from it", i)
		}
	}
}
