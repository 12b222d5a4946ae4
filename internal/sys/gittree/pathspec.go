package gittree

import (
	"regexp"
	"slices"
	"strings"
)

// A Pathspec is the files that a git command names. The zero value names all.
type Pathspec struct{ parts []specPart }

type specPart struct {
	// text is a path, or a pattern that could also be one.
	text    string
	pattern *regexp.Regexp
}

// NewPathspec takes clean paths from the root, in which "." is the root itself.
func NewPathspec(paths ...string) (spec Pathspec) {
	if slices.Contains(paths, ".") {
		return spec
	}
	for _, text := range paths {
		part := specPart{text: text}
		if strings.ContainsAny(text, "*?[") {
			part.pattern, _ = regexp.Compile("^(?s:" + wildcards.Replace(regexp.QuoteMeta(text)) + ")(/|$)")
		}
		spec.parts = append(spec.parts, part)
	}
	return spec
}

// wildcards turns a quoted pattern into an expression. In a pathspec "*" matches
// a slash too. The shell's "**/" may also stand for no folder.
var wildcards = strings.NewReplacer(`\*\*/`, `(.*/)?`, `\*`, `.*`, `\?`, `.`, `\[!`, `[^`, `\[\^`, `[^`, `\[`, `[`, `\]`, `]`)

// Matches reports whether a path is named, or lies in a folder that is.
func (s Pathspec) Matches(path string) bool {
	return s.parts == nil || slices.ContainsFunc(s.parts, func(p specPart) bool {
		return within(path, p.text) || p.pattern != nil && p.pattern.MatchString(path)
	})
}

// reaches reports whether anything in a folder may be named.
func (s Pathspec) reaches(dir string) bool {
	return s.parts == nil || slices.ContainsFunc(s.parts, func(p specPart) bool {
		return p.pattern != nil || within(dir, p.text) || within(p.text, dir)
	})
}

func within(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && (rest == "" || rest[0] == '/')
}
