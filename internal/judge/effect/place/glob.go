package place

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
)

// maxEntries is how many names one call's patterns and uploaded folders may range over.
const maxEntries = 250_000

var errEntries = fmt.Errorf("its patterns and folders range over more than %d names", maxEntries)

// Glob returns the files that an absolute pattern matches, as a shell would. As
// in zsh, "**/" stands for any number of folders. With hidden, a name's leading dot
// need not be spelled out.
func (t *tree) Glob(pattern string, hidden bool) []string { return t.glob("/", pattern, hidden) }

// GlobIn is Glob for a pattern within a folder, whose own name is no pattern.
func (t *tree) GlobIn(dir, pattern string) []string { return t.glob(dir, pattern, false) }

func (t *tree) glob(dir, pattern string, hidden bool) []string {
	if !path.IsAbs(dir) {
		return nil
	}
	matches, parts := []string{strings.TrimSuffix(dir, "/")}, strings.Split(strings.Trim(pattern, "/"), "/")
	for i, part := range parts {
		var next []string
		for _, dir := range matches {
			switch {
			case (part == "**" || part == "***") && i < len(parts)-1:
				next = t.appendFolders(next, dir, hidden)
			case strings.ContainsAny(part, "*?["):
				next = append(next, t.matching(dir, part, hidden)...)
			case t.count(1) && t.Exists(dir+"/"+part):
				next = append(next, dir+"/"+part)
			}
		}
		matches = next
	}
	return matches
}

// appendFolders appends dir and the folders under it, but for linked ones.
func (t *tree) appendFolders(list []string, dir string, hidden bool) []string {
	list = append(list, dir)
	for _, entry := range t.readDir(dir) {
		if entry.IsDir() && (hidden || entry.Name()[0] != '.') {
			list = t.appendFolders(list, dir+"/"+entry.Name(), hidden)
		}
	}
	return list
}

func (t *tree) matching(dir, pattern string, hidden bool) (matches []string) {
	entries := t.readDir(dir)
	// A usual pattern is paid for by maxEntries.
	const usualPattern = 32
	if !t.meter.Spend(len(entries) * max(len(pattern)-usualPattern, 0)) {
		return nil
	}
	forms := readings(pattern)
	for _, entry := range entries {
		name := entry.Name()
		if MatchesAny(forms, name) && (hidden || name[0] != '.' || pattern[0] == '.') {
			file := dir + "/" + name
			if _, seen := t.nodes[file]; !seen && entry.Type()&fs.ModeSymlink == 0 {
				t.nodes[file] = node{exists: true, dir: entry.IsDir()}
			}
			matches = append(matches, file)
		}
	}
	slices.Sort(matches)
	return matches
}

var (
	brackets = lazyregexp.New(`\[[!^]?\]?(?:\[:\w+:\]|[^\]])*\]`)
	escaper  = strings.NewReplacer(`[`, `\[`, `\`, `\\`)
)

// readings returns what a shell's pattern may mean, in the syntax of [path.Match].
// Its quotes are gone by now, so brackets may also be part of a name, as in
// "app/[id]". A set that path.Match would misread stands for any character.
func readings(pattern string) []string {
	if !strings.ContainsAny(pattern, `[\`) {
		return []string{pattern}
	}
	return []string{escaper.Replace(pattern), brackets.ReplaceAllStringFunc(pattern, func(set string) string {
		set = strings.Replace(set, "[!", "[^", 1)
		if _, err := path.Match(set, "a"); err != nil || strings.Contains(set[1:], "[") {
			return "?"
		}
		return set
	})}
}

// MatchesAny reports whether a name matches one of the patterns.
func MatchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		ok, _ := path.Match(pattern, name) // a malformed reading is not the one meant
		return ok
	})
}

func (t *tree) readDir(dir string) []fs.DirEntry {
	if t.elsewhere || !t.count(1) {
		return nil
	}
	folder, err := os.OpenFile(t.view.Entry(t.Real(dir+"/")), os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if t.check(err); err != nil {
		return nil
	}
	defer folder.Close()
	t.opened = append(t.opened, dir)
	var all []fs.DirEntry
	for err == nil {
		var entries []fs.DirEntry
		if entries, err = folder.ReadDir(4096); !t.count(len(entries)) {
			return nil
		}
		all = append(all, entries...)
	}
	// With these known, a walk of the folders below costs no further look.
	for _, entry := range all {
		if file := dir + "/" + entry.Name(); entry.IsDir() && !t.nodes[file].exists {
			t.MakeDir(file)
		}
	}
	if !errors.Is(err, io.EOF) {
		t.check(err)
	}
	return all
}

// count reports whether n more names may be looked at.
func (t *tree) count(n int) bool {
	if t.entries += n; t.entries > maxEntries {
		t.meter.Miss(errEntries)
	}
	return t.entries <= maxEntries
}

// Size adds up a file, or all the files in a folder.
func (t *tree) Size(file string) (size int64) {
	info, err := os.Lstat(t.view.Entry(file))
	switch t.check(err); {
	case err != nil:
	case info.Mode().IsRegular():
		return info.Size()
	case info.IsDir():
		for _, entry := range t.readDir(file) {
			size += t.Size(file + "/" + entry.Name())
		}
	}
	return size
}
