package place

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
)

const (
	// maxLinks is how many symlinks Linux follows in one path, and maxPath the
	// longest path that it takes.
	maxLinks = 40
	maxPath  = 4096
	// statWork is what a look at the disk costs, in the shell's units.
	statWork = 256
	// maxEntries bounds how much of one folder a pattern is matched against.
	maxEntries = 4096
)

// A tree is the disk with the call's own changes laid over it.
type tree struct {
	nodes map[string]node
	spend func(work int) bool
}

// A node is what a path is, without following it.
type node struct {
	exists, dir bool
	link        string
}

func newTree(spend func(int) bool) tree { return tree{make(map[string]node), spend} }

func (t tree) lstat(file string) node {
	n, seen := t.nodes[file]
	if seen || !t.spend(statWork+len(file)) {
		return n
	}
	if info, err := os.Lstat(file); err == nil {
		n = node{exists: true, dir: info.IsDir()}
		// These links would be the daemon's own, not the agent's.
		if info.Mode()&fs.ModeSymlink != 0 && !Under(file, "/proc") && path.Dir(file) != "/dev" {
			n.link, _ = os.Readlink(file)
		}
	}
	t.nodes[file] = n
	return n
}

// Link notes a symlink that the call makes.
func (t tree) Link(file, target string) { t.nodes[file] = node{exists: true, link: target} }

// MakeDir notes a folder that the call makes.
func (t tree) MakeDir(dir string) { t.nodes[dir] = node{exists: true, dir: true} }

// Exists reports whether there is anything at a resolved path.
func (t tree) Exists(file string) bool { return t.lstat(file).exists }

// IsDir reports whether there is a folder at a resolved path.
func (t tree) IsDir(file string) bool { return t.lstat(file).dir }

// Real returns an absolute path with its symlinks followed, as far as it exists.
func (t tree) Real(file string) string {
	if file == "" {
		return ""
	}
	return t.resolve(file, true)
}

func (t tree) resolve(file string, followLast bool) string {
	if len(file) > maxPath {
		return path.Clean(file)
	}
	done, links := "", 0
	for file != "" {
		name, rest, more := strings.Cut(file, "/")
		file = rest
		switch name {
		case "", ".":
			continue
		case "..":
			done = done[:max(strings.LastIndexByte(done, '/'), 0)]
			continue
		}
		next := done + "/" + name
		if name == "root" && path.Dir(done) == "/proc" {
			done = ""
		} else if target := t.lstat(next).link; target == "" || !more && !followLast || links == maxLinks {
			done = next
		} else if links, file = links+1, target+"/"+rest; path.IsAbs(target) {
			done = ""
		}
	}
	if done == "" {
		return "/"
	}
	return done
}

// Glob returns the files that an absolute pattern matches, as a shell would.
func (t tree) Glob(pattern string) []string {
	matches := []string{""}
	for part := range strings.SplitSeq(strings.Trim(pattern, "/"), "/") {
		var next []string
		for _, dir := range matches {
			if strings.ContainsAny(part, "*?[") {
				next = append(next, t.matching(dir, part)...)
			} else {
				next = append(next, dir+"/"+part)
			}
			if len(next) >= maxEntries || !t.spend(len(dir)) {
				break
			}
		}
		matches = next
	}
	return slices.DeleteFunc(matches, func(file string) bool { return !t.Exists(file) })
}

func (t tree) matching(dir, pattern string) (matches []string) {
	folder, err := os.OpenFile(t.Real(dir+"/"), os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil || !t.spend(statWork) {
		return nil
	}
	defer folder.Close()
	entries, _ := folder.ReadDir(maxEntries) // the shell too makes do with what it can read
	t.spend(len(entries) * len(pattern))
	pattern = strings.ReplaceAll(pattern, "[!", "[^")
	for _, entry := range entries {
		name := entry.Name()
		if ok, _ := path.Match(pattern, name); ok && (name[0] != '.' || pattern[0] == '.') {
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
