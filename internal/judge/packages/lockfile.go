package packages

import (
	"cmp"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/pelletier/go-toml/v2"
	"go.yaml.in/yaml/v3"
	"golang.org/x/mod/modfile"

	"github.com/fwlog/fwlog/internal/sys/jsonc"
	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
)

// readers are kept by the name of the file that each reads.
var readers = map[string]func(text string) ([]Package, error){
	"package.json": readPackageJSON, "package-lock.json": readNPMLock, "npm-shrinkwrap.json": readNPMLock,
	"yarn.lock": byLines(readYarnLock), "pnpm-lock.yaml": readPNPMLock, "bun.lock": readBunLock,
	"pyproject.toml": readPyproject, "Pipfile": readPipfile, "Pipfile.lock": readPipfileLock,
	"uv.lock": readTOMLLock(PyPI), "poetry.lock": readTOMLLock(PyPI), "pdm.lock": readTOMLLock(PyPI), "pylock.toml": readTOMLLock(PyPI),
	"Cargo.toml": readCargoManifest, "Cargo.lock": readTOMLLock(Crates),
	"go.mod":  readGoMod,
	"Gemfile": byLines(readGemfile), "Gemfile.lock": byLines(readGemfileLock),
}

// byLines adapts a reader that passes over the lines which it does not know.
func byLines(read func(text string) list) func(string) ([]Package, error) {
	return func(text string) ([]Package, error) { return read(text), nil }
}

// Read returns the packages that a manifest or a lockfile takes from a registry.
// name is the file's, without its folder. Any name that is not known stands for
// a list of pip's requirements.
func Read(name, text string) ([]Package, error) {
	if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	if strings.HasPrefix(name, "pylock.") {
		name = "pylock.toml"
	}
	read, known := readers[name]
	if !known {
		return readRequirements(text), nil
	}
	return read(text)
}

// A list gathers packages.
type list []Package

// add takes a package as [Ecosystem.Parse] does, and passes over what no registry serves.
func (l *list) add(e Ecosystem, spec string) {
	if p, ok := e.Parse(spec); ok {
		*l = append(*l, p)
	}
}

// unmarshal is as lenient as the package managers are.
func unmarshal[T any](text string, into *T) error {
	return json.Unmarshal([]byte(text), into, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// npmDependency is an entry in version 1 of npm's lockfile.
type npmDependency struct {
	Version      string                   `json:"version"`
	Dependencies map[string]npmDependency `json:"dependencies"`
}

func readNPMLock(text string) ([]Package, error) {
	var lock struct {
		Packages map[string]struct {
			Name    string `json:"name"`
			Version string `json:"version"`
		} `json:"packages"`
		Dependencies map[string]npmDependency `json:"dependencies"`
	}
	err := unmarshal(text, &lock)
	var found list
	const folder = "node_modules/"
	for _, place := range slices.Sorted(maps.Keys(lock.Packages)) {
		// The project's own packages lie elsewhere, and the links to them have no version.
		if at, entry := strings.LastIndex(place, folder), lock.Packages[place]; at >= 0 && entry.Version != "" {
			found.add(NPM, cmp.Or(entry.Name, place[at+len(folder):])+"@"+entry.Version)
		}
	}
	if len(lock.Packages) == 0 {
		found.addNested(lock.Dependencies)
	}
	return found, err
}

func (l *list) addNested(dependencies map[string]npmDependency) {
	for _, name := range slices.Sorted(maps.Keys(dependencies)) {
		l.add(NPM, name+"@"+dependencies[name].Version)
		l.addNested(dependencies[name].Dependencies)
	}
}

// yarnVersion matches an entry's version, and not a dependency of that name, which lies deeper.
var yarnVersion = lazyregexp.New(`^\s{1,3}"?version"?:?\s+["']?([^"'\s]+)`)

// readYarnLock reads both yarn 1's own format and the YAML of later ones. In each,
// an entry begins with the ranges that it satisfies, and its version follows.
// Yarn also ends a line at a carriage return that stands alone.
func readYarnLock(text string) (found list) {
	within := false
	for line := range strings.Lines(strings.ReplaceAll(text, "\r", "\n")) {
		if line[0] > ' ' && line[0] != '#' {
			spec, _, _ := strings.Cut(strings.TrimRight(line, ": \t\r\n"), ",")
			entry := yarnPackage(strings.Trim(spec, `"'`))
			if within = entry.Name != ""; within {
				found = append(found, entry)
			}
		} else if version := yarnVersion.FindStringSubmatch(line); within && version != nil {
			found[len(found)-1] = found[len(found)-1].At(version[1])
		}
	}
	return found
}

// yarnPackage reads "name@range", where "npm:" may stand before a range as well as before an alias.
func yarnPackage(spec string) Package {
	if name, rest, ok := strings.Cut(spec, "@npm:"); ok && !strings.Contains(rest, "@") {
		spec = name + "@" + rest
	}
	if !strings.Contains(spec, "@") {
		return Package{} // "__metadata"
	}
	p, _ := NPM.Parse(spec)
	return p
}

// pnpmKey matches a key of the table "packages": "/name/1.0.0_peer" in version 5,
// "/name@1.0.0(peer)" in 6, and "name@1.0.0" in 9.
var pnpmKey = lazyregexp.New(`^/?((?:@[^/@]+/)?[^/@]+)[/@](\d[^_(]*)`)

func readPNPMLock(text string) ([]Package, error) {
	var found list
	for documents := yaml.NewDecoder(strings.NewReader(text)); ; {
		// Decoding into a map would compare each key with every other.
		var lock struct{ Packages yaml.Node }
		if err := documents.Decode(&lock); errors.Is(err, io.EOF) {
			return found, nil
		} else if err != nil {
			return found, err
		}
		for entry := range slices.Chunk(lock.Packages.Content, 2) {
			if key := pnpmKey.FindStringSubmatch(entry[0].Value); key != nil {
				found.add(NPM, key[1]+"@"+key[2])
			}
		}
	}
}

func readBunLock(text string) ([]Package, error) {
	var lock struct {
		Packages map[string][]jsontext.Value `json:"packages"`
	}
	root, err := jsonc.Parse([]byte(text))
	if err == nil {
		err = jsonc.Decode(root, &lock)
	}
	var found list
	for _, place := range slices.Sorted(maps.Keys(lock.Packages)) {
		var spec string
		if entry := lock.Packages[place]; len(entry) > 0 && json.Unmarshal(entry[0], &spec) == nil {
			found.add(NPM, spec)
		}
	}
	return found, err
}

// readTOMLLock reads Cargo's lockfile, and Python's, which took their layout from it.
func readTOMLLock(e Ecosystem) func(string) ([]Package, error) {
	return func(text string) ([]Package, error) {
		var lock struct {
			Package, Packages []lockEntry
		}
		err := toml.Unmarshal([]byte(text), &lock)
		var found list
		for _, entry := range append(lock.Package, lock.Packages...) {
			if entry.Name != "" && entry.isFromRegistry(e) {
				found = append(found, Package{Ecosystem: e, Name: entry.Name}.At(entry.Version))
			}
		}
		return found, err
	}
}

type lockEntry struct {
	Name, Version string
	// Source is a string to Cargo, and a table to uv and Poetry.
	Source any
	// These are pdm's and pylock.toml's ways to name another source.
	Path, Git      string
	Directory, VCS any
}

func (entry lockEntry) isFromRegistry(e Ecosystem) bool {
	switch source := entry.Source.(type) {
	case string:
		return !strings.HasPrefix(source, "git+")
	case map[string]any:
		return source["registry"] != nil || source["type"] == "legacy"
	}
	return e == PyPI && entry.Path == "" && entry.Git == "" && entry.Directory == nil && entry.VCS == nil
}

func readPipfileLock(text string) ([]Package, error) {
	var groups map[string]jsontext.Value
	err := unmarshal(text, &groups)
	delete(groups, "_meta")
	var found list
	for _, group := range slices.Sorted(maps.Keys(groups)) {
		var entries map[string]struct {
			Version string `json:"version"`
		}
		err = cmp.Or(err, unmarshal(string(groups[group]), &entries))
		for _, name := range slices.Sorted(maps.Keys(entries)) {
			if version := entries[name].Version; version != "" {
				found.add(PyPI, name+version)
			}
		}
	}
	return found, err
}

// readGoMod returns the modules that are built, which are the replacements of those that are replaced.
func readGoMod(text string) ([]Package, error) {
	file, err := modfile.Parse("go.mod", []byte(text), nil)
	if err != nil {
		// It may have a directive of a later Go. The lax reading loses the replacements.
		if file, err = modfile.ParseLax("go.mod", []byte(text), nil); err != nil {
			return nil, err
		}
	}
	var found list
	for _, required := range file.Require {
		module := required.Mod
		for _, replace := range file.Replace {
			if replace.Old.Path == required.Mod.Path && (replace.Old.Version == "" || replace.Old.Version == required.Mod.Version) {
				module = replace.New
			}
		}
		if module.Version != "" {
			found.add(Go, module.String())
		}
	}
	return found, nil
}

// lockedGem matches a gem, and not what that depends on. After "-" comes its platform.
var lockedGem = lazyregexp.New(`^ {4}(\S+) \(([^-)]+)`)

func readGemfileLock(text string) (found list) {
	within := false
	for line := range strings.Lines(text) {
		if line[0] > ' ' {
			within = strings.TrimSpace(line) == "GEM"
		} else if gem := lockedGem.FindStringSubmatch(line); within && gem != nil {
			found.add(RubyGems, gem[1]+":"+gem[2])
		}
	}
	return found
}
