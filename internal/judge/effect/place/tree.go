package place

import (
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/internal/sys/regular"
)

const (
	// maxLinks is how many symlinks Linux follows in one path, and maxPath the
	// longest path that it takes.
	maxLinks = 40
	maxPath  = 4096
	// statWork is what a look at the disk costs, in the shell's units.
	statWork = 256
)

// dataVolume is where macOS really keeps /Users, /private and their kin. No
// symlink shows that.
const dataVolume = "/System/Volumes/Data"

// A tree is the disk with the call's own changes laid over it.
type tree struct {
	nodes map[string]node
	meter Meter
	// entries counts the names that the call's patterns have been tried on.
	entries int
	// opened are the folders whose names were read.
	opened    []string
	elsewhere bool
	view      regular.View
}

// A Meter watches over the looks at the disk.
type Meter interface {
	// Spend is told of work, and reports whether to go on.
	Spend(work int) bool
	// Miss is told of whatever could not be looked at.
	Miss(error)
}

// A node is what a path is, without following it.
type node struct {
	exists, dir bool
	link        string
}

func (t *tree) lstat(file string) node {
	n, seen := t.nodes[file]
	if seen || t.elsewhere || !t.meter.Spend(statWork+len(file)) {
		return n
	}
	info, err := os.Lstat(t.view.Entry(file))
	if err == nil {
		n = node{exists: true, dir: info.IsDir()}
		// These links would be the daemon's own, not the agent's.
		if info.Mode()&fs.ModeSymlink != 0 && !Under(file, "/proc") && path.Dir(file) != "/dev" {
			n.link, err = os.Readlink(t.view.Entry(file))
		}
	}
	t.check(err)
	t.nodes[file] = n
	return n
}

func (t *tree) check(err error) {
	if err != nil && !regular.Absent(err) {
		t.meter.Miss(err)
	}
}

// Visited returns the paths that have been looked up, and the folders that have been listed.
func (t *tree) Visited() (located, listed []string) {
	return slices.Collect(maps.Keys(t.nodes)), t.opened
}

// Link notes a symlink that the call makes.
func (t *tree) Link(file, target string) { t.nodes[file] = node{exists: true, link: target} }

// MakeDir notes a folder that the call makes.
func (t *tree) MakeDir(dir string) { t.nodes[dir] = node{exists: true, dir: true} }

// Exists reports whether there is anything at a resolved path.
func (t *tree) Exists(file string) bool { return t.lstat(file).exists }

// IsDir reports whether there is a folder at a resolved path.
func (t *tree) IsDir(file string) bool { return t.lstat(file).dir }

// Real returns an absolute path with its symlinks followed, as far as it exists.
func (t *tree) Real(file string) string {
	if file == "" {
		return ""
	}
	return t.resolve(file, true)
}

func (t *tree) resolve(file string, followLast bool) string {
	const longest = 2 * maxPath // a folder, and a name that is relative to it
	if len(file) > longest {
		// The kernel refuses it, but many programs tidy a path before they open it.
		if file = path.Clean(file); len(file) > longest {
			return file
		}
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
		if name == "root" && path.Dir(done) == "/proc" || strings.EqualFold(next, dataVolume) {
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
