package testvectors

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// A format is what the tables of docs/format.md say.
type format struct {
	checks map[string]outcome
	// signed holds "always" or "once enrolled" for the types that need a signature.
	signed map[string]string
}

// An outcome is what follows when a check fails. It is empty for one that gives no fault.
type outcome struct{ kind, intact string }

func readFormat(t *testing.T) format {
	t.Helper()
	doc, err := os.ReadFile("../docs/format.md")
	ok(t, err)
	f, table := format{map[string]outcome{}, map[string]string{}}, ""
	for line := range strings.Lines(string(doc)) {
		cells := strings.Split(line, "|")[1:]
		for i := range cells {
			cells[i] = strings.Trim(cells[i], " `")
		}
		switch cells = append(cells, "", "", "", ""); {
		case line[0] != '|':
			table = ""
		case table == "":
			table = cells[0]
		case cells[0] == "---":
		case table == "Check":
			f.checks[cells[0]] = outcome{strings.TrimSpace(cells[2]), cells[3]}
		case table == "Type":
			f.signed[cells[0]] = cells[3]
		}
	}
	return f
}

func TestAStrangerAgrees(t *testing.T) {
	f := readFormat(t)
	for _, dir := range []string{"logs", "checks"} {
		eachVector(t, dir, func(t *testing.T, _ string, v vector) {
			s := strangerVerify(f, v)
			if diff := cmp.Diff(v.Expect, s.result()); diff != "" {
				t.Errorf("%s\nit breaks %q\n%s", v.Description, s.broken, diff)
			}
		})
	}
}

// A vector that breaks two checks would let a verifier leave either of them out.
func TestAVectorBreaksItsOwnCheckAlone(t *testing.T) {
	f := readFormat(t)
	eachVector(t, "checks", func(t *testing.T, name string, v vector) {
		var want []string
		if check, _, _ := strings.Cut(name, "."); check != "sound" {
			want = []string{check}
		}
		if got := strangerVerify(f, v).broken; !slices.Equal(got, want) {
			t.Errorf("it breaks %q", got)
		}
	})
}

func TestEveryCheckHasAVector(t *testing.T) {
	entries, err := os.ReadDir("checks")
	ok(t, err)
	var named []string
	for _, entry := range entries {
		if check, _, _ := strings.Cut(entry.Name(), "."); check != "sound" {
			named = append(named, check)
		}
	}
	slices.Sort(named)
	if diff := cmp.Diff(slices.Sorted(maps.Keys(readFormat(t).checks)), slices.Compact(named)); diff != "" {
		t.Errorf("the checks in docs/format.md (-) are not those in checks/ (+):\n%s", diff)
	}
}
