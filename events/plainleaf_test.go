package events

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func decisionLeaf(t testing.TB) []byte {
	t.Helper()
	draft, err := NewDraft(Leaf{
		Session: "0b5e7f0c-3b0a-4a43-9d3e-6f1f6a2d8c11", Agent: "claude", Critical: true,
		Tool: "Bash", Call: "toolu_01A09q90qw90lq917835lq9", Verdict: Ask, Enforced: true,
		Rules: []string{"one", "two"}, Policy: Hash{7},
	}, &Decision{})
	if err != nil {
		t.Fatal(err)
	}
	record, err := draft.Record(1234, Hash{9})
	if err != nil {
		t.Fatal(err)
	}
	return record.Leaf
}

func TestOurOwnLeavesArePlain(t *testing.T) {
	if !new(Leaf).parsePlain(decisionLeaf(t)) {
		t.Error("the fast path no longer reads what Draft.Record writes")
	}
}

func agreeOnLeaf(t *testing.T, stored []byte) {
	t.Helper()
	var fast Leaf
	if !fast.parsePlain(stored) {
		return
	}
	general, err := parseAnyLeaf(stored)
	if err != nil {
		t.Fatalf("only the fast path accepts %q: %v", stored, err)
	}
	if !cmp.Equal(general, fast) {
		t.Fatalf("%q:\n%s", stored, cmp.Diff(general, fast))
	}
}

func TestLeafParsersAgreeAfterAnyOneEdit(t *testing.T) {
	t.Parallel()
	leaf := string(decisionLeaf(t))
	for i := range leaf {
		agreeOnLeaf(t, []byte(leaf[:i]+leaf[i+1:]))
		for _, b := range []byte("0,\"\\\n\xff+ ") {
			agreeOnLeaf(t, []byte(leaf[:i]+string([]byte{b})+leaf[i+1:]))
		}
	}
}

func TestParseLeafIsStrict(t *testing.T) {
	leaf := string(decisionLeaf(t))
	for name, stored := range map[string]string{
		"duplicate name": strings.Replace(leaf, `"tool":"Bash"`, `"tool":"Bash","tool":"Read"`, 1),
		"later version":  strings.Replace(leaf, `"v":1`, `"v":2`, 1),
		"leading zero":   strings.Replace(leaf, `"seq":1234`, `"seq":01234`, 1),
		"second object":  leaf + "{}",
	} {
		if _, err := ParseLeaf([]byte(stored)); err == nil {
			t.Errorf("%s: accepted", name)
		}
	}
	got, err := ParseLeaf([]byte(strings.Replace(leaf, `"tool":"Bash"`, `"Tool":"Read","tool":"B\u0061sh"`, 1)))
	if err != nil || got.Tool != "Bash" {
		t.Errorf("with an unknown member and an escape: tool %q, error %v", got.Tool, err)
	}
}

func FuzzParseLeaf(f *testing.F) {
	f.Add(decisionLeaf(f))
	f.Add([]byte(`{"v":1,"seq":0,"id":"01ARZ3NDEKTSV4RRFFQ69G5FAV","time":"2026-01-02T03:04:05Z","type":"x","detail":"` + Hash{}.String() + `"}`))
	f.Fuzz(agreeOnLeaf)
}

func BenchmarkParseLeaf(b *testing.B) {
	leaf := decisionLeaf(b)
	for name, parse := range map[string]func([]byte) (Leaf, error){"plain": ParseLeaf, "general": parseAnyLeaf} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if _, err := parse(leaf); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
