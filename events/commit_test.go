package events

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const framedCommit = "\x01\x00\x02" + "\x00\x02L0\x00\x03D00" + "\x00\x02L1\x00\x00" + "\x00\x04HEAD"

func TestCommitFraming(t *testing.T) {
	commit := Commit{[]Record{{[]byte("L0"), []byte("D00")}, {Leaf: []byte("L1")}}, []byte("HEAD")}
	data, err := commit.Encode()
	if err != nil || string(data) != framedCommit || commit.Size() != len(data) {
		t.Fatalf("Encode = %q, %v; Size = %d", data, err, commit.Size())
	}
	parsed, err := ParseCommit(data)
	if diff := cmp.Diff(commit, parsed); err != nil || diff != "" {
		t.Errorf("ParseCommit: %v\n%s", err, diff)
	}
	for n := range data {
		if _, err := ParseCommit(data[:n]); err == nil {
			t.Errorf("accepted the first %d bytes", n)
		}
	}
	if _, err := ParseCommit(append(data, 0)); err == nil {
		t.Error("accepted a byte after the head")
	}
}

func TestCommitLimits(t *testing.T) {
	part := make([]byte, MaxPart)
	for name, records := range map[string][]Record{
		"part":   {{Leaf: append(part, 0)}},
		"commit": slices.Repeat([]Record{{part, part}}, 4),
	} {
		if _, err := (Commit{records, []byte("HEAD")}).Encode(); !errors.Is(err, ErrTooLarge) {
			t.Errorf("an oversize %s gives %v", name, err)
		}
	}
}

// A commit has one encoding, so no byte of it can change unseen.
func FuzzParseCommit(f *testing.F) {
	f.Add([]byte(framedCommit))
	f.Add([]byte("\x01\xff\xff\x00\x01L\x00\x00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		commit, err := ParseCommit(data)
		if err != nil {
			return
		}
		if again, err := commit.Encode(); err != nil || !bytes.Equal(again, data) {
			t.Fatalf("%q encodes again as %q, %v", data, again, err)
		}
	})
}
