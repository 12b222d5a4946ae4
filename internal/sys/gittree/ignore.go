package gittree

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/gitignore"

	"github.com/fwlog/fwlog/internal/sys/regular"
)

// maxRules bounds a file of ignore rules.
const maxRules = 1 << 20

// A rule is one line of such a file.
type rule struct {
	pattern gitignore.Pattern
	// depth is that of the folder whose file it is in.
	depth int
	// anchored is set when it is a path from there, and not a name at any depth.
	anchored, anyDepth bool
}

// Rules are patterns as .gitignore has them. Later ones override earlier ones.
type Rules []rule

// ParseRules reads the rules of a file at the root.
func ParseRules(text string) Rules { return parseRules(text, 0) }

func parseRules(text string, depth int) (rules Rules) {
	for line := range strings.Lines(text) {
		line = strings.TrimRight(line, "\r\n")
		if strings.TrimSpace(line) == "" || line[0] == '#' {
			continue
		}
		// go-git knows only Go's way to negate a class, and takes "a/**" to match a itself.
		line = strings.ReplaceAll(line, "[!", "[^")
		if strings.HasSuffix(line, "/**") {
			line += "/*"
		}
		rules = append(rules, rule{
			pattern: gitignore.ParsePattern(line, nil), depth: depth,
			anchored: strings.Contains(strings.TrimRight(line, "/ "), "/"), anyDepth: strings.Contains(line, "**"),
		})
	}
	return rules
}

// Match reports whether the last rule that names the path itself excludes it.
func (rules Rules) Match(file string, isDir bool) bool {
	parts := strings.Split(file, "/")
	for _, r := range slices.Backward(rules) {
		if result := r.match(parts[r.depth:], isDir); result != gitignore.NoMatch {
			return result == gitignore.Exclude
		}
	}
	return false
}

// match differs from go-git's, which also matches all within a folder that
// matches. In git, "!src" does not bring back src/a.log.
func (r rule) match(parts []string, isDir bool) gitignore.MatchResult {
	if !r.anchored {
		return r.pattern.Match(parts[len(parts)-1:], isDir)
	}
	result := r.pattern.Match(parts, isDir)
	if result != gitignore.NoMatch && !r.anyDepth && r.pattern.Match(parts[:len(parts)-1], true) != gitignore.NoMatch {
		return gitignore.NoMatch
	}
	return result
}

// folderRules are those in force within one folder.
type folderRules struct {
	Rules
	// ignored is set when the folder itself is, which no rule within can undo.
	ignored bool
}

// Ignored reports whether the rules ignore a path, be it tracked or not. Rules
// that cannot be read ignore nothing.
func (t *Tree) Ignored(file string, isDir bool) bool {
	in := t.rulesIn(path.Dir(file))
	return in.ignored || in.Match(file, isDir)
}

func (t *Tree) rulesIn(dir string) folderRules {
	in, known := t.rules[dir]
	switch {
	case known:
		return in
	case dir == ".":
		in.Rules = slices.Concat(readRules(t.excludesFile(), 0), readRules(t.Common+"/info/exclude", 0), readRules(t.Root+"/.gitignore", 0))
	case t.Ignored(dir, true):
		in.ignored = true
	default:
		own := readRules(path.Join(t.Root, dir, ".gitignore"), strings.Count(dir, "/")+1)
		in.Rules = append(slices.Clip(t.rulesIn(path.Dir(dir)).Rules), own...)
	}
	t.rules[dir] = in
	return in
}

func readRules(file string, depth int) Rules {
	text, _ := regular.ReadText(file, maxRules)
	return parseRules(text, depth)
}

// excludesFile returns the person's own file of rules.
func (t *Tree) excludesFile() string {
	var home, config string
	if t.run.Getenv != nil {
		home, _ = t.run.Getenv("HOME")
		config, _ = t.run.Getenv("XDG_CONFIG_HOME")
	}
	file := cmp.Or(t.Config(t.run).Get("core.excludesfile"), cmp.Or(config, "~/.config")+"/git/ignore")
	if rest, ok := strings.CutPrefix(file, "~/"); ok {
		return home + "/" + rest
	} else if !path.IsAbs(file) {
		return path.Join(t.Root, file)
	}
	return file
}

// Untracked calls visit for each file and folder that is named or may hold what
// is, and of which the index has nothing. It enters such a folder only if visit
// returns true.
func (t *Tree) Untracked(ctx context.Context, named Pathspec, visit func(path string, entry fs.DirEntry) (enter bool)) error {
	x, err := t.index()
	if err != nil {
		return err
	}
	var walk func(prefix string) error
	walk = func(prefix string) error {
		entries, err := os.ReadDir(t.Root + "/" + prefix)
		if err != nil && !regular.Absent(err) {
			return err
		}
		for _, entry := range entries {
			name := prefix + entry.Name()
			switch {
			case entry.Name() == ".git", x.find(name) != nil:
			case !entry.IsDir():
				if named.Matches(name) {
					visit(name, entry)
				}
			case named.reaches(name) && (x.hasUnder(name) || visit(name, entry)):
				if err := walk(name + "/"); err != nil {
					return err
				}
			}
		}
		return ctx.Err()
	}
	return walk("")
}
