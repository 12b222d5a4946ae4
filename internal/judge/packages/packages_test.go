package packages

import (
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fwlog/fwlog/events"
)

func spell(all ...Package) string {
	var words []string
	for _, p := range all {
		if words = append(words, p.String()); p.Range {
			words[len(words)-1] += "@range"
		}
	}
	return strings.Join(words, " ")
}

func TestParse(t *testing.T) {
	for e, cases := range map[Ecosystem]map[string]string{
		NPM: {
			"chalk": "chalk", "chalk@latest": "chalk", "chalk@5.6.1": "chalk@5.6.1", "chalk@=5.6.1": "chalk@5.6.1", "chalk@5.6": "chalk@range",
			"@a/b@^1.0.0": "@a/b@range", "chalk@next": "chalk@range", "x@npm:@a/b@1.0.0-rc.1": "@a/b@1.0.0-rc.1", "npm:chalk": "chalk",
			"user/repo": "", "a@github:user/repo": "", "a@workspace:*": "", "./a": "",
		},
		PyPI: {
			"a_b": "a_b", "a[x, y] == 1.0": "a@1.0", "a===1.0rc1": "a@1.0rc1", "a==1.*": "a@range", "a>=1,<2": "a@range", "a@1.2": "a@1.2", "a (==1.0)": "a@1.0",
			`a==1.0 ; python_version < "3.9" --hash=sha256:00`: "a@1.0", "a==1.0  --hash=sha256:00": "a@1.0", "a @ https://files.example/a.whl": "", "-e .": "",
		},
		Go:       {"a.example/b/...@v1.2.3": "a.example/b@v1.2.3", "a.example/b@main": "a.example/b@range", "a.example/b@none": "", "./...": ""},
		Crates:   {"a@1.2.3": "a@1.2.3", "a@1": "a@range"},
		RubyGems: {"a:1.2": "a@1.2", "a:~> 1.2": "a@range"},
	} {
		for spec, want := range cases {
			if p, _ := e.Parse(spec); spell(p) != want {
				t.Errorf("%s %q is %q, want %q", e, spec, spell(p), want)
			}
		}
	}
}

func TestVersionsAreOrderedAsTheirEcosystemDoes(t *testing.T) {
	// Each is in rising order, with "=" between equals.
	for e, order := range map[Ecosystem]string{
		NPM:      "1.0.0-2 1.0.0-10 1.0.0-rc.1 1.0.0=v1.0.0=1.0.0+build 1.9.0 1.10.0",
		PyPI:     "1.0.dev1 1.0a1.dev1 1.0a1=1.0-ALPHA.1 1.0a1.post1 1.0b2 1.0rc1=1.0c1 1=1.0.0=1.0+cpu 1.0.post1.dev1 1.0.post1=1.0-1 1.10 99999999999999999999 1!0.1",
		RubyGems: "1.a=1.0.a 1.0.b2 1.0.b10 1.0-1 1=1.0.0 1.0.0.1 1.10",
	} {
		for i, as := range strings.Fields(order) {
			for j, bs := range strings.Fields(order) {
				for a := range strings.SplitSeq(as, "=") {
					for b := range strings.SplitSeq(bs, "=") {
						if got := e.compare(a, b); got != max(min(i-j, 1), -1) {
							t.Errorf("%s: %s against %s gives %d", e, a, b, got)
						}
					}
				}
			}
		}
	}
}

var now = time.Date(2026, 6, 1, 0, 0, 0, 0, time.UTC)

func TestWhatAListingMeans(t *testing.T) {
	ranged := func(events ...Event) Listing { return Listing{Ranges: []Range{events}} }
	hijacked := func(age time.Duration) Listing { return Listing{Versions: []string{"5.6.1"}, Published: now.Add(-age)} }
	for name, c := range map[string]struct {
		Listing
		malicious, possible, unaffected string
	}{
		"all":             {Listing{All: true}, "a a@1.0.0 a@^1", "", ""},
		"no versions":     {Listing{}, "", "a a@1.0.0", ""},
		"a new hijack":    {hijacked(time.Hour), "chalk@5.6.1 chalk@v5.6.1", "chalk chalk@^5", "chalk@5.6.2"},
		"an old hijack":   {hijacked(2 * takedownTime), "chalk@5.6.1", "little-known", "chalk chalk@^5"},
		"open":            {ranged(Event{Introduced: "2.0.0"}), "a a@2.0.0 a@10.0.0", "a@^1", "a@2.0.0-rc.1"},
		"last affected":   {ranged(Event{Introduced: "0"}, Event{LastAffected: "1.2.0"}), "a@0.0.0-0 a@1.2.0", "a", "a@1.2.1"},
		"limited":         {ranged(Event{Introduced: "0"}, Event{Limit: "2.0.0"}), "a@1.0.0", "a", "a@2.0.0"},
		"unlimited":       {ranged(Event{Introduced: "1.0.0"}, Event{Limit: "*"}), "a a@3.0.0", "", "a@0.1.0"},
		"a strange bound": {ranged(Event{Introduced: "first"}), "", "a a@1.0.0", ""},
		"unsorted": {
			ranged(Event{Fixed: "3.1.0"}, Event{Introduced: "3.0.0"}, Event{Fixed: "1.10.0"}, Event{Introduced: "1.2.0"}),
			"a@1.2.0 a@1.9.0 a@3.0.5", "a", "a@1.1.0 a@1.10.0 a@2.0.0 a@3.1.0",
		},
	} {
		for want, specs := range map[Verdict]string{Malicious: c.malicious, Possible: c.possible, Unaffected: c.unaffected} {
			for spec := range strings.FieldsSeq(specs) {
				if p, _ := NPM.Parse(spec); c.verdict(p, now) != want {
					t.Errorf("%s: %s gets verdict %d, want %d", name, spec, c.verdict(p, now), want)
				}
			}
		}
	}
}

func TestNoDamageToAnIndexIsAPass(t *testing.T) {
	evil := Package{Ecosystem: PyPI, Name: "Evil_.Thing"}
	file, digest, err := Encode(map[string][]Listing{"PyPI evil-thing": {{Advisory: "MAL-1", All: true}}})
	if err != nil {
		t.Fatal(err)
	}
	emptied, _, _ := Encode(nil)
	check := func(store *Store, digest events.Hash) (bool, error) {
		findings, err := store.Check(digest, []Package{evil}, now)
		return slices.Equal(findings, []Finding{{evil, "MAL-1", Malicious}}), err
	}
	for name, damaged := range map[string][]byte{
		"missing": nil, "empty": {}, "cut": file[:len(file)-1], "another": emptied,
		"renamed": []byte(strings.Replace(string(file), "evil", "good", 1)),
	} {
		running := &Store{Dir: t.TempDir()}
		if err := os.WriteFile(running.Path(digest), file, 0o600); err != nil {
			t.Fatal(err)
		}
		if found, err := check(running, digest); !found || errors.Join(err, running.Verify(digest)) != nil {
			t.Fatalf("the whole index: found is %t, %v", found, err)
		}
		want := ErrChanged
		if err = os.WriteFile(running.Path(digest), damaged, 0o600); damaged == nil {
			want, err = ErrMissing, os.Remove(running.Path(digest))
		}
		if err != nil {
			t.Fatal(err)
		}
		for _, store := range []*Store{running, {Dir: running.Dir}} {
			if _, err := check(store, digest); !errors.Is(err, want) || !errors.Is(store.Verify(digest), want) {
				t.Errorf("%s: got %v, want %v", name, err, want)
			}
		}
	}
}

func TestNearMisses(t *testing.T) {
	used := []string{"quillmark", "@corp/billing", "tablet2", "github.com/corp/widgets"}
	for e, c := range map[Ecosystem]struct{ misses, ordinary string }{
		NPM: {
			"lodahs=lodash expres=express Axois=axios crossenv=cross-env types-react=@types/react @typse/node=@types/node quilmark=quillmark @crop/billing=@corp/billing",
			"react preact mssql colord rambda less sass quillmark quillmark-cli @corp/billings tablet3 ab",
		},
		PyPI:     {"reqeusts=requests colourama=colorama dateutil-python=python-dateutil numpyy=numpy", "Python_DateUtil scapy fastai boto psycopg"},
		Crates:   {"rustdecimal=rust-decimal tokoi=tokio", "serde_json sha3 serde_json5"},
		RubyGems: {"nokogiry=nokogiri rest_client=rest-client", "rails ffaker haml"},
		Go: {
			"github.com/siruspen/logrus/hooks=github.com/sirupsen/logrus github.com/shopsprint/decimal=github.com/shopspring/decimal github.com/crop/widgets=github.com/corp/widgets",
			"github.com/Sirupsen/logrus github.com/corp/widget golang.org/x/texts github.com/gofrs/uuid",
		},
	} {
		for pair := range strings.FieldsSeq(c.misses + " " + c.ordinary) {
			name, want, _ := strings.Cut(pair, "=")
			if got, _ := Meant(Package{Ecosystem: e, Name: name}, used); got != want {
				t.Errorf("%s %s is taken to mean %q, want %q", e, name, got, want)
			}
		}
	}
}

func TestTheListsHoldNormalisedNames(t *testing.T) {
	for e, list := range nameLists() {
		for name := range list.known {
			if p, _ := e.Parse(name); p.Name != name || e.Normalize(name) != name {
				t.Errorf("%s has %q", e, name)
			}
		}
	}
}

// files hold what each format can say, and then the packages that a registry serves for it.
var files = map[string][2]string{
	"package.json": {`{"dependencies":{"a":"^1","b":"npm:c@2.0.0","own":"workspace:*"},"devDependencies":{"d":"file:../d","e":"catalog:"}}`, "a@range c@2.0.0 e@range"},
	"package-lock.json": {`{"packages":{"":{"name":"me","version":"1.0.0"},"node_modules/@s/a":{"version":"1.0.0"},"node_modules/own":{"link":true},
		"node_modules/x/node_modules/alias":{"name":"b","version":"2.0.0"},"packages/own":{"version":"1.0.0"}}}`, "@s/a@1.0.0 b@2.0.0"},
	"npm-shrinkwrap.json": {`{"dependencies":{"a":{"version":"1.0.0","dependencies":{"alias":{"version":"npm:b@2.0.0"}}}}}`, "a@1.0.0 b@2.0.0"},
	"yarn.lock": {`# yarn lockfile v1

"@s/a@^1.0.0", "@s/a@>= 1":
  version "1.0.0"
  dependencies:
    version "^9.0.0"
"alias@npm:@s/b@^2":
  "version" "2.0.0"
__metadata:
  version: 8
"c@npm:^3.0.0, c@npm:3":
  version: 3.0.0
"me@workspace:.":
  version: 0.0.0-use.local
`, "@s/a@1.0.0 @s/b@2.0.0 c@3.0.0"},
	"pnpm-lock.yaml": {`importers:
  x/1.0.0:
packages:

  /@s/a/1.0.0_peer@2.0.0:
    dev: false
  /b@2.0.0(peer@2.0.0):
  '@s/c@3.0.0-rc.1':
snapshots:
  d@4.0.0: {}
`, "@s/a@1.0.0 b@2.0.0 @s/c@3.0.0-rc.1"},
	"bun.lock":         {`{"packages":{"alias":["a@1.0.0","",{},"sha512-x"],"own":["own@workspace:own"],},}`, "a@1.0.0"},
	"requirements.txt": {"# pins\r-r base.txt\rA_b==1.0 \\\n  --hash=sha256:00\nc>=2  # why\n-e .\n", "A_b@1.0 c@range"},
	"pyproject.toml": {`project = { name = "me", dependencies = ["a==1.0", "own"], optional-dependencies.all = ["me[x]", "b"] }
dependency-groups.dev = ["c>1", { include-group = "x" }]
tool.uv.sources.own.workspace = true
tool.poetry.dependencies = { python = "^3", d = "2.0", e = { path = "e" } }
`, "a@1.0 b c@range d@2.0"},
	"uv.lock":         {`package = [{ name = "a", version = "1.0", source.registry = "https://index.example" }, { name = "me", version = "1", source.editable = "." }]`, "a@1.0"},
	"poetry.lock":     {"[[package]]\nname = \"a\"\nversion = \"1.0\"\n[[package]]\nname = \"b\"\nversion = \"1\"\n[package.source]\ntype = \"git\"\n", "a@1.0"},
	"pylock.dev.toml": {"[[packages]]\nname = \"a\"\nversion = \"1.0\"\n[[packages]]\nname = \"me\"\ndirectory.path = \".\"\n", "a@1.0"},
	"Pipfile":         {"[packages]\na = \"*\"\n[dev-packages]\nb = { version = \"==1.0\" }\n", "a b@1.0"},
	"Pipfile.lock":    {`{"_meta":{"pipfile-spec":6},"default":{"a":{"version":"==1.0"}},"develop":{"me":{"path":"."}}}`, "a@1.0"},
	"Cargo.toml": {`dependencies = { a = "1.0.0", alias = { package = "b", version = "=2.0.0" }, own = { path = "own" } }
target.'cfg(unix)'.build-dependencies.c = "3"
`, "a@range b@2.0.0 c@range"},
	"Cargo.lock": {`package = [{ name = "a", version = "1.0.0", source = "registry+https://index.example" }, { name = "me", version = "0.1.0" }]`, "a@1.0.0"},
	"go.mod": {
		"module m\nrequire (\n\ta.example/a v1.0.0 // indirect\n\tb.example/b v1.0.0\n\tc.example/c v1.0.0\n)\nreplace b.example/b => d.example/d v1.2.0\nreplace c.example/c => ../c\n",
		"a.example/a@v1.0.0 d.example/d@v1.2.0",
	},
	"Gemfile":      {"gem 'a', '~> 1'\n  gem \"b\", \"2.0\", require: false\ngem 'own', path: 'own'\n# gem 'c'\n", "a@range b@2.0"},
	"Gemfile.lock": {"PATH\n  specs:\n    own (1.0)\n\nGEM\n  specs:\n    a (1.0.0-x86_64-linux)\n      b (~> 2)\n", "a@1.0.0"},
}

func TestRead(t *testing.T) {
	for name, file := range files {
		for _, text := range []string{file[0], strings.ReplaceAll(file[0], "\n", "\r\n")} {
			if got, err := Read(name, text); spell(got...) != file[1] || err != nil {
				t.Errorf("%s: got %q, %v; want %q", name, spell(got...), err, file[1])
			}
		}
	}
}

func TestYarnEndsALineAtALoneCarriageReturn(t *testing.T) {
	text, want := files["yarn.lock"][0], files["yarn.lock"][1]
	if got, err := Read("yarn.lock", strings.ReplaceAll(text, "\n", "\r")); spell(got...) != want || err != nil {
		t.Errorf("got %q, %v; want %q", spell(got...), err, want)
	}
}

func FuzzRead(f *testing.F) {
	for _, name := range slices.Sorted(maps.Keys(files)) {
		f.Add(name, files[name][0])
	}
	f.Fuzz(func(t *testing.T, name, text string) {
		all, _ := Read(name, text)
		for _, p := range all {
			listing := Listing{Ranges: []Range{{{Introduced: p.Version}, {LastAffected: p.Version}}}}
			if _, _ = Meant(p, []string{name}); p.Version != "" && listing.verdict(p, now) != Malicious {
				t.Errorf("%v is outside a range of itself", p)
			}
		}
	})
}
