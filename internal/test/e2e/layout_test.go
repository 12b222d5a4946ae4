package e2e

import (
	"io/fs"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/bmatcuk/doublestar/v4"
)

const module = "github.com/fwlog/fwlog/"

// imports returns what each of our packages imports, directly or in all, with
// our own named from the module's root.
func imports(t *testing.T, field string) map[string][]string {
	t.Helper()
	out, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .`+field+` " "}}`, module+"...").Output()
	if err != nil {
		t.Fatal(err)
	}
	all := make(map[string][]string)
	for line := range strings.Lines(strings.ReplaceAll(string(out), module, "./")) {
		fields := strings.Fields(line)
		all[fields[0]] = fields[1:]
	}
	return all
}

func TestImportDirections(t *testing.T) {
	t.Parallel()
	const durable = "./internal/sys/durable" // fsync and rename, which belong to no layer
	const textfile = "./internal/sys/textfile"
	mayImport := map[string][]string{
		"./events":                nil,
		"./signer":                {"./events"},
		"./signer/keystore":       {"./events", "./signer", durable},
		"./embeddednats":          {durable},
		"./verify":                {"./events", "./signer", "./internal/log/bundle", textfile},
		"./ledger":                {"./events", "./signer", "./signer/keystore", "./embeddednats", "./verify", "./internal/log/bundle", durable},
		"./internal/log/bundle":   {"./events", "./signer", textfile},
		"./projections":           {"./events", "./signer"},
		"./vault":                 {"./events", "./signer", durable},
		"./guard":                 {"./events", "./internal/agent", "./internal/daemon", "./internal/daemon/client", "./internal/daemon/wire", "./internal/sys/home"},
		"./testvectors":           nil,
		durable:                   nil,
		"./cmd/fwhook":            {"./internal/sys/home", "./internal/sys/version", "./internal/daemon/wire"},
		"./internal/agent":        {"./events", "./internal/judge", "./internal/judge/effect", "./internal/judge/task", "./internal/sys/jsonc", "./internal/sys/lazyregexp", "./internal/sys/regular", textfile},
		"./internal/judge/redact": nil,
		"./internal/sys/gitdir":   {"./internal/sys/regular", textfile},
		textfile:                  nil,
		"./internal/sys/term":     nil,
		"./internal/sys/version":  nil,
	}
	all := imports(t, "Imports")
	for pkg := range mayImport {
		if _, exists := all[pkg]; !exists {
			t.Errorf("there is no package %s", pkg)
		}
	}
	for pkg, imported := range all {
		allowed, listed := mayImport[pkg]
		if !listed && !strings.HasPrefix(pkg, "./internal/") && !strings.HasPrefix(pkg, "./cmd/") && !strings.HasPrefix(pkg, "./testvectors/") {
			t.Errorf("%s is public, so it must be listed here and in docs/architecture.md", pkg)
		}
		for _, other := range imported {
			if listed && strings.HasPrefix(other, "./") && !slices.Contains(allowed, other) {
				t.Errorf("%s may not import %s", pkg, other)
			}
			if other == "./internal/daemon" && pkg != "./cmd/fwlog" && pkg != "./internal/view/demo" && pkg != "./guard" {
				t.Errorf("%s may not import the daemon; ask it through internal/daemon/client", pkg)
			}
		}
	}
	for _, pure := range []string{"./events", "./signer", "./verify", "./projections", "./internal/judge/policy"} {
		for _, other := range []string{"os", "os/exec", "net", "net/http", "syscall"} {
			if pure == "./internal/judge/policy" && other == "net" {
				continue // for SplitHostPort, which only parses
			}
			if slices.Contains(all[pure], other) {
				t.Errorf("%s does no I/O, so it may not import %s", pure, other)
			}
		}
	}
}

func TestWhatIsNeverLinked(t *testing.T) {
	t.Parallel()
	all := imports(t, "Deps")
	for pkg, unwanted := range map[string][]string{
		"./cmd/fwhook":             {"net", "runtime/cgo", "crypto", "github.com/nats-io"},
		"./cmd/fwlog":              {"testing", "go.opentelemetry.io", "github.com/prometheus", "github.com/ocsf", "./internal/test/forge", "github.com/chromedp"},
		"./verify":                 {"github.com/nats-io", "github.com/keybase"},
		"./projections":            {"github.com/nats-io", "github.com/keybase"},
		"./internal/judge":         {"./ledger", "./internal/agent", "./internal/daemon", "./internal/run"},
		"./internal/log/sequencer": {"./internal/judge", "mvdan.cc/sh"},
		"./internal/judge/policy":  {"./ledger", "./internal/agent"},
		"./internal/judge/effect":  {"./projections", "./internal/judge/policy", "os/exec"},
	} {
		if len(all[pkg]) == 0 {
			t.Errorf("there is no package %s", pkg)
		}
		for _, other := range all[pkg] {
			if slices.ContainsFunc(unwanted, func(root string) bool { return strings.HasPrefix(other+"/", root+"/") }) {
				t.Errorf("%s links %s", pkg, other)
			}
		}
	}
}

func TestOnlyOnePackageKnowsAByteOrderMark(t *testing.T) {
	t.Parallel()
	// These meet the character in a hook's payload, which is no file.
	inPayloads := []string{"internal/daemon/wire/payload.go", "internal/agent/payload.go", "internal/agent/gemini.go", "internal/judge/scan/invisible.go"}
	mark := regexp.MustCompile(`(?i)\\ufeff|\\xef\\xbb|\\xff\\xfe|x/text/encoding`)
	root := os.DirFS("../../..")
	sources, err := doublestar.Glob(root, "**/*.go")
	if err != nil || len(sources) == 0 {
		t.Fatalf("found the sources %v, %v", sources, err)
	}
	for _, path := range sources {
		if strings.HasSuffix(path, "_test.go") || strings.HasPrefix(path, "internal/test/") || slices.Contains(inPayloads, path) {
			continue
		}
		if source, err := fs.ReadFile(root, path); err != nil || mark.Match(source) != (path == "internal/sys/textfile/textfile.go") {
			t.Errorf("%s must leave byte-order marks to textfile (%v)", path, err)
		}
	}
}
