package packages

import (
	"maps"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
)

func readPackageJSON(text string) ([]Package, error) {
	var manifest struct {
		Plain    map[string]string `json:"dependencies"`
		Dev      map[string]string `json:"devDependencies"`
		Optional map[string]string `json:"optionalDependencies"`
		Peer     map[string]string `json:"peerDependencies"`
	}
	err := unmarshal(text, &manifest)
	var found list
	for _, section := range []map[string]string{manifest.Plain, manifest.Dev, manifest.Optional, manifest.Peer} {
		for _, name := range slices.Sorted(maps.Keys(section)) {
			if strings.HasPrefix(section[name], "catalog:") {
				section[name] = "x" // the range is in another of pnpm's files
			}
			found.add(NPM, name+"@"+section[name])
		}
	}
	return found, err
}

// requirementLines returns the lines of one of pip's files, joined and without comments.
func requirementLines(text string) (lines []string) {
	for line := range strings.Lines(strings.NewReplacer("\\\r\n", " ", "\\\n", " ", "\r", "\n").Replace(text)) {
		line, _, _ = strings.Cut(line, "#")
		lines = append(lines, strings.TrimSpace(line))
	}
	return lines
}

func readRequirements(text string) (found list) {
	for _, line := range requirementLines(text) {
		found.add(PyPI, line)
	}
	return found
}

var inclusion = lazyregexp.New(`^(?:-r|--requirement[= ])\s*(\S+)`)

// Included returns the files that one of pip's lists of requirements takes in.
func Included(text string) (files []string) {
	for _, line := range requirementLines(text) {
		if match := inclusion.FindStringSubmatch(line); match != nil {
			files = append(files, match[1])
		}
	}
	return files
}

// dependencies is a TOML table as Cargo, Poetry and Pipenv have it. Each value is
// a constraint, or a table that holds one.
type dependencies map[string]any

func (l *list) addTables(e Ecosystem, tables ...dependencies) {
	for _, table := range tables {
		for _, name := range slices.Sorted(maps.Keys(table)) {
			constraint, _ := table[name].(string)
			if details, ok := table[name].(map[string]any); ok {
				if details["path"] != nil || details["git"] != nil || details["url"] != nil || details["workspace"] != nil {
					continue
				}
				constraint, _ = details["version"].(string)
				if crate, renamed := details["package"].(string); renamed {
					name = crate
				}
			}
			if e == Crates && !strings.HasPrefix(constraint, "=") {
				constraint = "^" + constraint // to Cargo, a bare version is a range
			}
			*l = append(*l, Package{Ecosystem: e, Name: name}.At(constraint))
		}
	}
}

func readPyproject(text string) ([]Package, error) {
	var file struct {
		Project struct {
			Name         string
			Dependencies []any
			Optional     map[string][]any `toml:"optional-dependencies"`
		}
		Groups map[string][]any         `toml:"dependency-groups"`
		Build  struct{ Requires []any } `toml:"build-system"`
		Tool   struct {
			UV     struct{ Sources dependencies }
			Poetry struct {
				Dependencies dependencies
				Group        map[string]struct{ Dependencies dependencies }
			}
		}
	}
	err := toml.Unmarshal([]byte(text), &file)
	specs := slices.Concat(file.Project.Dependencies, file.Build.Requires)
	for _, groups := range []map[string][]any{file.Project.Optional, file.Groups} {
		for _, name := range slices.Sorted(maps.Keys(groups)) {
			specs = append(specs, groups[name]...)
		}
	}
	var found list
	for _, spec := range specs {
		if spec, ok := spec.(string); ok { // else it names another group
			found.add(PyPI, spec)
		}
	}
	poetry := file.Tool.Poetry
	delete(poetry.Dependencies, "python")
	found.addTables(PyPI, poetry.Dependencies)
	for _, name := range slices.Sorted(maps.Keys(poetry.Group)) {
		found.addTables(PyPI, poetry.Group[name].Dependencies)
	}
	return slices.DeleteFunc(found, func(p Package) bool { return p.Name == file.Project.Name || file.Tool.UV.Sources[p.Name] != nil }), err
}

func readPipfile(text string) ([]Package, error) {
	var file struct {
		Packages dependencies
		Dev      dependencies `toml:"dev-packages"`
	}
	err := toml.Unmarshal([]byte(text), &file)
	var found list
	found.addTables(PyPI, file.Packages, file.Dev)
	return found, err
}

type cargoSections struct {
	Dependencies dependencies
	Dev          dependencies `toml:"dev-dependencies"`
	Build        dependencies `toml:"build-dependencies"`
}

func readCargoManifest(text string) ([]Package, error) {
	var file struct {
		cargoSections
		Workspace cargoSections
		Target    map[string]cargoSections
	}
	err := toml.Unmarshal([]byte(text), &file)
	all := []cargoSections{file.cargoSections, file.Workspace}
	for _, target := range slices.Sorted(maps.Keys(file.Target)) {
		all = append(all, file.Target[target])
	}
	var found list
	for _, sections := range all {
		found.addTables(Crates, sections.Dependencies, sections.Dev, sections.Build)
	}
	return found, err
}

var (
	gemLine      = lazyregexp.New(`(?m)^\s*gem[ (]\s*["']([\w.-]+)["'](?:\s*,\s*["']([^"'\n]*)["'])?([^#\n]*)`)
	otherSources = lazyregexp.New(`\b(path|git|github)(:|\s*=>)`)
)

func readGemfile(text string) (found list) {
	for _, gem := range gemLine.FindAllStringSubmatch(text, -1) {
		if !otherSources.MatchString(gem[3]) {
			found.add(RubyGems, gem[1]+":"+gem[2])
		}
	}
	return found
}
