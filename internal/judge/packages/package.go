// Package packages tells whether a package is safe to install by name: whether an
// advisory lists it as malicious, and whether its name is a near miss of a better
// known one. It reads the packages out of commands, manifests and lockfiles, and
// never asks a registry.
package packages

import (
	"strings"

	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
)

// An Ecosystem is one registry's packages, named as OSV names it.
type Ecosystem string

// The ecosystems.
const (
	NPM      Ecosystem = "npm"
	PyPI     Ecosystem = "PyPI"
	Crates   Ecosystem = "crates.io"
	Go       Ecosystem = "Go"
	RubyGems Ecosystem = "RubyGems"
)

// Ecosystems are those that are checked.
var Ecosystems = []Ecosystem{NPM, PyPI, Crates, Go, RubyGems}

// Normalize returns one spelling for all that name the same package. It ignores
// letter case in every ecosystem: few real names differ by that alone, and a
// forge serves a Go module under any.
func (e Ecosystem) Normalize(name string) string {
	name = strings.ToLower(strings.TrimSpace(name))
	switch e {
	case PyPI:
		return strings.Join(strings.FieldsFunc(name, func(r rune) bool { return r == '-' || r == '_' || r == '.' }), "-")
	case Crates:
		return strings.ReplaceAll(name, "_", "-")
	}
	return name
}

// A Package is one that would be installed. With neither a Version nor a Range
// it is the newest.
type Package struct {
	Ecosystem Ecosystem
	Name      string
	Version   string
	// Range is set when the package manager picks among several versions.
	Range bool
}

// String returns the name, and after "@" the version if that is known.
func (p Package) String() string {
	if p.Version == "" {
		return p.Name
	}
	return p.Name + "@" + p.Version
}

// Key is the same for all versions and spellings of a package.
func (p Package) Key() string { return string(p.Ecosystem) + " " + p.Ecosystem.Normalize(p.Name) }

var (
	npmSpec = lazyregexp.New(`^((?:@[\w.~-]+/)?\w[\w.~-]*)(?:@([^:/]*))?$`)
	// The version may be followed by a marker, or in a file by options.
	pythonSpec = lazyregexp.New(`^([A-Za-z0-9][\w.-]*)\s*(?:\[[^\]]*\])?\s*\(?\s*([=<>~!@][^;:/)]*?)?\s*\)?\s*(?:;.*|\s--.*)?$`)
	plainSpec  = lazyregexp.New(`^(\w[\w.-]*)(?:[@:]([^/]*))?$`)
	goSpec     = lazyregexp.New(`^([\w-]+\.[\w./~+-]+)(?:@(.*))?$`)
)

// Parse reads a package as a command or a manifest names it, such as
// "chalk@5.6.1" or "requests[socks]>=2". It returns false for a path, an address
// and whatever else no registry serves.
func (e Ecosystem) Parse(spec string) (Package, bool) {
	pattern := plainSpec
	switch e {
	case NPM:
		if alias, target, aliased := strings.Cut(spec, "npm:"); aliased && (alias == "" || strings.HasSuffix(alias, "@")) {
			spec = target
		}
		pattern = npmSpec
	case PyPI:
		pattern = pythonSpec
	case Go:
		pattern = goSpec
	}
	match := pattern.FindStringSubmatch(strings.TrimSpace(spec))
	if match == nil || e == Go && match[2] == "none" {
		return Package{}, false
	}
	return Package{Ecosystem: e, Name: strings.TrimSuffix(match[1], "/...")}.At(match[2]), true
}

// At returns p in the version, or the range of versions, that a constraint names.
func (p Package) At(constraint string) Package {
	constraint = strings.TrimLeft(strings.TrimSpace(constraint), "@= ")
	p.Version, p.Range = "", false
	switch {
	case constraint == "" || constraint == "latest" || constraint == "*":
	case p.Ecosystem.isVersion(constraint):
		p.Version = constraint
	default:
		p.Range = true
	}
	return p
}
