package effect

import (
	"path"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/packages"
	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
)

// An ecosystem is a family of packages, and the files in which a project lists them.
type ecosystem struct {
	manifests string
	// registry is set if its packages are checked for malware and near misses.
	registry packages.Ecosystem
	// isLocal tells the names that are not packages of a registry.
	isLocal func(name string) bool
}

var (
	node   = ecosystem{registry: packages.NPM, manifests: "package.json"}
	python = ecosystem{
		registry:  packages.PyPI,
		manifests: "pyproject.toml requirements.txt requirements-dev.txt dev-requirements.txt requirements-test.txt Pipfile",
		isLocal: func(name string) bool {
			return listed("pip setuptools wheel", name) || strings.HasPrefix(name, "dist/")
		},
	}
	// conda has packages of its own, under names like Python's.
	conda  = ecosystem{manifests: python.manifests, isLocal: python.isLocal}
	golang = ecosystem{registry: packages.Go, manifests: "go.mod", isLocal: func(name string) bool {
		name, _, _ = strings.Cut(name, "@")
		first, _, _ := strings.Cut(name, "/")
		return !strings.Contains(first, ".")
	}}
	rust  = ecosystem{registry: packages.Crates, manifests: "Cargo.toml"}
	ruby  = ecosystem{registry: packages.RubyGems, manifests: "Gemfile"}
	php   = ecosystem{manifests: "composer.json"}
	tools = ecosystem{manifests: "mise.toml .mise.toml .tool-versions"}
	// unlisted are the packages that no project lists, such as the system's.
	unlisted = ecosystem{}
)

// projectDirs returns the command's folder and those above it in the workspace.
func (c *command) projectDirs() (dirs []string) {
	for p := c.places().Locate("/", c.dir); p.Zone == events.ZoneWorkspace && !p.Unresolved; p = c.places().Locate("/", path.Dir(p.Path)) {
		dirs = append(dirs, p.Path)
	}
	return dirs
}

// lists reports whether the project names a package, or the Go module it is in.
func (c *command) lists(system ecosystem, name string) bool {
	name = plainName(name)
	for _, dir := range c.projectDirs() {
		for manifest := range strings.FieldsSeq(system.manifests) {
			if slices.ContainsFunc(c.packagesIn(dir+"/"+manifest), func(listed string) bool {
				return name == strings.TrimPrefix(listed, ownPackage) || manifest == "go.mod" && strings.HasPrefix(name, listed+"/")
			}) {
				return true
			}
		}
	}
	return false
}

// ownPackage begins the name of a package that is part of the project.
const ownPackage = "workspace:"

func plainName(name string) string { return strings.ReplaceAll(strings.ToLower(name), "_", "-") }

func (a *analysis) packagesIn(manifest string) []string {
	names, seen := a.manifests[manifest]
	if !seen {
		for _, name := range parseManifest(path.Base(manifest), a.textOf(manifest)) {
			if name != "" {
				names = append(names, plainName(name))
			}
		}
		if a.manifests == nil {
			a.manifests = make(map[string][]string)
		}
		a.manifests[manifest] = names
	}
	a.shell.Spend(len(names))
	return names
}

var (
	goModule    = lazyregexp.New(`(?m)^\s*(?:module |require |tool )?\s*([\w-]+\.[\w.-]+/[^\s]+)`)
	gemLine     = lazyregexp.New(`(?m)^\s*gem\s+["']([\w.-]+)`)
	requirement = lazyregexp.New(`(?m)^\s*(\w[\w.-]*)`)
	quotedName  = lazyregexp.New(`[\[,]\s*["']([A-Za-z][\w.-]*)|^\s*["']([A-Za-z][\w.-]*)`)
)

func parseManifest(name, text string) (names []string) {
	pattern := requirement
	switch {
	case strings.HasSuffix(name, ".json"):
		var sections map[string]jsontext.Value
		_ = unmarshal([]byte(text), &sections) // a broken manifest lists nothing
		for title, section := range sections {
			var sources map[string]string
			if (strings.HasSuffix(title, "ependencies") || strings.HasPrefix(title, "require")) && unmarshal(section, &sources) == nil {
				for name, source := range sources {
					switch {
					case hasAnyPrefix(source, "npm: git http") || strings.Contains(source, "/") && !hasAnyPrefix(source, "file: link: . workspace:"):
						names = append(names, name, source) // the name says nothing of what is installed
					case !strings.HasPrefix(source, "workspace:"):
						names = append(names, name)
					default:
						names = append(names, ownPackage+name)
					}
				}
			}
		}
		slices.Sort(names)
		return names
	case strings.HasSuffix(name, ".toml") || name == "Pipfile":
		return packagesInTOML(text)
	case name == "go.mod":
		pattern = goModule
	case name == "Gemfile":
		pattern = gemLine
	}
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		names = append(names, match[1])
	}
	return names
}

// packagesInTOML finds dependencies both as the keys of a table, as Cargo and
// Poetry have them, and as the strings of a list.
func packagesInTOML(text string) (names []string) {
	var table, key string
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if strings.HasPrefix(line, "[") {
			table, key = strings.Trim(line, "[] "), ""
			if _, name, ok := strings.Cut(table, "dependencies."); ok {
				names, table = append(names, name), ""
			}
			continue
		}
		keyed := strings.HasSuffix(table, "dependencies") && !strings.HasPrefix(table, "project.") || strings.HasSuffix(table, "packages") || table == "tools"
		if name, _, ok := strings.Cut(line, "="); ok && requirement.MatchString(name) {
			if key = strings.TrimSpace(name); keyed {
				names = append(names, strings.TrimSuffix(key, ".workspace"))
			}
		}
		if !keyed && strings.Contains(table+key, "dependenc") {
			for _, match := range quotedName.FindAllStringSubmatch(line, -1) {
				names = append(names, match[1]+match[2])
			}
		}
	}
	return names
}
