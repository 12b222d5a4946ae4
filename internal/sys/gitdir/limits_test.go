package gitdir

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
)

func (m *machine) makeRepository() {
	for name, content := range map[string]string{"HEAD": "ref: refs/heads/main\n", "objects/x": "", "refs/x": ""} {
		m.write("app/.git/"+name, content)
	}
}

func TestALimitIsReportedOnlyOncePassed(t *testing.T) {
	const alias = "[alias]\np = push\n"
	for name, c := range map[string]struct {
		limit int
		fill  func(m *machine, n int)
	}{
		"bytes":    {maxFile, func(m *machine, n int) { m.write(".gitconfig", strings.Repeat("#", n-len(alias)-1)+"\n"+alias) }},
		"section":  {maxSection, func(m *machine, n int) { m.write(".gitconfig", "["+strings.Repeat("a", n-2)+"]\n"+alias) }},
		"settings": {maxSettings, func(m *machine, n int) { m.write(".gitconfig", "[a]\n"+strings.Repeat("b\n", n-1)+alias) }},
		"settings of all files": {maxSettings, func(m *machine, n int) {
			m.write("system", "[a]\n"+strings.Repeat("b\n", n-1))
			m.write(".gitconfig", alias)
		}},
		"includes": {maxIncludes, func(m *machine, n int) {
			m.write(".gitconfig", "[include]\n"+strings.Repeat("path = none\n", n-1)+"path = last\n")
			m.write("last", alias)
		}},
		"depth": {maxDepth, func(m *machine, n int) {
			m.write(".gitconfig", "[include]\npath = 1\n")
			for i := 1; i < n; i++ {
				m.write(fmt.Sprint(i), fmt.Sprintf("[include]\npath = %d\n", i+1))
			}
			m.write(fmt.Sprint(n), alias)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			m.makeRepository()
			c.fill(m, c.limit)
			if got := m.config(m.open("app"), "app").Alias("p"); got != "push" || m.missed != nil {
				t.Errorf("at the limit, got %q, missing %v", got, m.missed)
			}
			c.fill(m, c.limit+1)
			if m.config(m.open("app"), "app"); m.missed == nil {
				t.Error("past the limit, nothing was missed")
			}
		})
	}
}

func TestWhatCannotBeReadIsReported(t *testing.T) {
	const reftable = "[extensions]\nrefStorage = reftable\n"
	for name, spoil := range map[string]func(m *machine){
		"a pipe": func(m *machine) { m.must(syscall.Mkfifo(m.home+"/.gitconfig", 0o600)) },
		"a circle": func(m *machine) {
			m.write(".gitconfig", "[include]\npath = .gitconfig\npath = .gitconfig\npath = .gitconfig\n")
		},
		"a NUL":          func(m *machine) { m.write(".gitconfig", "[alias]\np = push -f\x00 --dry-run\n") },
		"a condition":    func(m *machine) { m.write(".gitconfig", "[includeIf \"moon:full\"]\npath = x\n") },
		"a class":        func(m *machine) { m.write(".gitconfig", "[includeIf \"onbranch:[[:alpha:]]*\"]\npath = x\n") },
		"another's home": func(m *machine) { m.write(".gitconfig", "[include]\npath = ~root/x\n") },
		"a count":        func(m *machine) { m.env["GIT_CONFIG_COUNT"] = "999999999999" },
		"parameters":     func(m *machine) { m.env["GIT_CONFIG_PARAMETERS"] = "'a.b" },
		"a storage":      func(m *machine) { m.write("app/.git/config", "[extensions]\nrefStorage = other\n") },
		"a lost table": func(m *machine) {
			m.write("app/.git/config", reftable)
			m.write("app/.git/reftable/tables.list", "a.ref\n")
		},
		"a cut table": func(m *machine) {
			m.write("app/.git/config", reftable)
			m.write("app/.git/reftable/tables.list", "a.ref\n")
			m.write("app/.git/reftable/a.ref", string(firstTable[:40]))
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			m.makeRepository()
			spoil(m)
			repo := m.open("app")
			repo.Branch()
			if m.config(repo, "app"); m.missed == nil {
				t.Error("nothing was missed")
			}
		})
	}
}

// firstTable is what "git init --ref-format=reftable -b main" writes.
var firstTable, _ = hex.DecodeString("52454654010010000000000000000001000000000000000172000038002348454144000f726566732f68656164732f6d61696e00001c0001" +
	"52454654010010000000000000000001000000000000000100000000000000000000000000000000000000000000000000000000000000000000000000000000b6bff78a")

func FuzzTable(f *testing.F) {
	spend := func(int) bool { return true }
	if value, _, err := findInTable(bytes.NewReader(firstTable), "HEAD", spend); value != "ref: refs/heads/main" {
		f.Fatalf("HEAD is %q, %v", value, err)
	}
	f.Add(firstTable, "HEAD")
	f.Add(firstTable, "refs/heads/main")
	f.Fuzz(func(t *testing.T, table []byte, name string) {
		value, found, err := findInTable(bytes.NewReader(table), name, spend)
		if found && err != nil || value != "" && (!found || !isID(value) && !strings.HasPrefix(value, symbolic)) {
			t.Errorf("got %q, %v, %v", value, found, err)
		}
	})
}

// Whatever a file says can also be said in GIT_CONFIG_PARAMETERS.
func FuzzConfig(f *testing.F) {
	for _, text := range configTexts {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = parseParameters(text) // it only has to return
		config, _ := parseConfig(text)
		if again, err := parseParameters(config.Parameters()); err != nil || !slices.Equal(again, config) {
			t.Errorf("%q came back as %q, %v", config, again, err)
		}
	})
}
