package gitdir

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

var errCondition = errors.New("git's settings have an includeIf that fwlog cannot decide")

// holds decides the condition of an includeIf in file.
func (l *loader) holds(condition, file string) bool {
	if pattern, ok := strings.CutPrefix(condition, "hasconfig:remote.*.url:"); ok {
		return l.gathering || l.hasRemote(pattern)
	}
	kind, pattern, _ := strings.Cut(condition, ":")
	kind, anyCase := strings.CutSuffix(kind, "/i")
	switch {
	case kind != "gitdir" && kind != "worktree" && (kind != "onbranch" || anyCase):
		l.Reader.caller.Miss(errCondition) // a later git may know it
		return false
	case l.Root == "":
		return true // it may be any repository
	case kind == "onbranch":
		branch := l.branch()
		return branch != "" && l.matches(withContent(pattern), branch)
	}

	dir := l.Dir
	if kind == "worktree" {
		dir = l.Root
	}
	paths := []string{l.Reader.real(dir)}
	// At the top of the working tree, git also tries the path that led there.
	if rest, ok := strings.CutPrefix(dir, l.Root); ok && kind == "gitdir" && l.Reader.real(l.run.Dir) == l.Root {
		paths = append(paths, l.run.Dir+rest)
	}
	pattern = l.pathPattern(pattern, file)
	return slices.ContainsFunc(paths, func(path string) bool {
		if anyCase {
			return l.matches(strings.ToLower(pattern), strings.ToLower(path))
		}
		return l.matches(pattern, path)
	})
}

func (l *loader) branch() string {
	if l.run.Branch == nil {
		return l.Branch()
	}
	name, known := l.run.Branch()
	if !known {
		l.Reader.caller.Miss(errCondition)
	}
	return name
}

func (l *loader) hasRemote(pattern string) bool {
	if l.remotes == nil {
		all := loader{Repo: l.Repo, run: l.run, gathering: true}
		all.load()
		l.remotes = all.config
	}
	return l.Reader.caller.Spend(len(l.remotes)) && slices.ContainsFunc(l.remotes, func(s Setting) bool {
		_, isURL := subsection(s.Key, "remote", "url")
		return isURL && l.matches(pattern, s.Value)
	})
}

var literally = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`)

// pathPattern returns the pattern for whole paths that a condition in file means.
func (l *loader) pathPattern(pattern, file string) string {
	if rest, ok := strings.CutPrefix(pattern, "./"); ok {
		pattern = literally.Replace(filepath.Dir(l.Reader.real(file))) + "/" + rest
	} else if rest, ok := strings.CutPrefix(pattern, "~/"); ok {
		pattern = l.Reader.real(l.run.variable("HOME")) + "/" + rest
	} else if pattern = l.expand(pattern); !filepath.IsAbs(pattern) {
		pattern = "**/" + pattern
	}
	return withContent(pattern)
}

// withContent lets a pattern that ends in a slash match all that lies below.
func withContent(pattern string) string {
	if strings.HasSuffix(pattern, "/") {
		return pattern + "**"
	}
	return pattern
}

var withoutBraces = strings.NewReplacer(`\\`, `\\`, `\{`, `\{`, `\}`, `\}`, `{`, `\{`, `}`, `\}`)

// matches is git's wildmatch. Unlike doublestar, that has classes such as
// [[:alpha:]], has no braces, and does not take "a" for one of "a/**".
func (l *loader) matches(pattern, text string) bool {
	if !l.Reader.caller.Spend(len(pattern) + len(text)) {
		return false
	}
	if strings.HasSuffix(pattern, "/**") {
		pattern += "/*"
	}
	matched, err := doublestar.Match(withoutBraces.Replace(pattern), text)
	if err != nil || strings.Contains(pattern, "[:") {
		l.Reader.caller.Miss(errCondition)
	}
	return matched
}
