package compat

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/go-json-experiment/json"
)

// A commandTree maps each command, such as "fwlog log tail", to what
// testdata/describe.go says of it, such as "has --json".
type commandTree map[string][]string

func describeCommands(source string) (tree commandTree, err error) {
	describer, err := filepath.Abs("testdata/describe.go")
	if err != nil {
		return nil, err
	}
	overlay, err := os.CreateTemp("", "overlay")
	if err != nil {
		return nil, err
	}
	defer os.Remove(overlay.Name())
	defer overlay.Close()
	err = json.MarshalWrite(overlay, struct{ Replace map[string]string }{map[string]string{"cmd/fwlog/compat_describe.go": describer}})
	if err != nil {
		return nil, err
	}
	described, err := output(source, "go", "run", "-overlay", overlay.Name(), "./cmd/fwlog", "__complete", "--describe-commands=")
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(described, &tree)
	return tree, err
}

func checkCommands(t *testing.T, c comparison) {
	describe := func(b build) facts {
		tree, err := b.commands()
		must(t, err)
		f := facts{}
		for command, statements := range tree {
			for _, statement := range statements {
				f.addf("%s %s", command, statement)
			}
		}
		return f
	}
	describe(c.released).wantKeptIn(t, describe(c.current))
}

// fwhook keeps its flags to itself. So their names come from the release's source,
// and each is tried before --version, which succeeds only if all before it parsed.
func checkHookFlags(t *testing.T, c comparison) {
	source, err := os.ReadFile(filepath.Join(c.released.source, "cmd/fwhook/main.go"))
	must(t, err)
	definitions := regexp.MustCompile(`flags\.\w+\((?:&[\w.]+, )?"([\w-]+)"`).FindAllSubmatch(source, -1)
	describe := func(b build) facts {
		u, f := newUser(t, b), facts{}
		for _, definition := range definitions {
			flag := "--" + string(definition[1])
			for _, args := range [][]string{{flag, "--version"}, {flag, "value", "--version"}} {
				f.addf("fwhook %v exits %d", args, u.Exec(u.Command("fwhook", args...), "").Code)
			}
		}
		return f
	}
	describe(c.released).wantKeptIn(t, describe(c.current))
}
