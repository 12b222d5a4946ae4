// Package gitdir answers questions about a git repository from its files. It
// runs no program, so a repository's configuration cannot make it execute
// anything.
package gitdir

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/fwlog/fwlog/internal/sys/regular"
	"github.com/fwlog/fwlog/internal/sys/textfile"
)

// maxFile bounds how much of any one file is read.
const maxFile = 8 << 20

// A Repo is one working tree of a repository.
type Repo struct {
	// Root is the top of the working tree.
	Root string
	// Dir holds this working tree's HEAD, and Common the configuration and the
	// references. They differ only in a linked worktree.
	Dir, Common string
}

// Find returns the repository whose working tree holds dir, which is absolute.
func Find(dir string) (Repo, bool) {
	if !filepath.IsAbs(dir) {
		return Repo{}, false
	}
	for dir = filepath.Clean(dir); ; dir = filepath.Dir(dir) {
		if repo, ok := Open(dir); ok {
			return repo, true
		}
		if dir == "/" {
			return Repo{}, false
		}
	}
}

// Open returns the repository whose working tree begins exactly at root.
func Open(root string) (Repo, bool) {
	dir := filepath.Join(root, ".git")
	info, err := os.Stat(dir)
	if err != nil {
		return Repo{}, false
	}
	if info.IsDir() {
		return Repo{Root: root, Dir: dir, Common: dir}, true
	}
	link, ok := strings.CutPrefix(readLine(dir), "gitdir: ")
	if !ok {
		return Repo{}, false
	}
	dir = relativeTo(root, link)
	return Repo{Root: root, Dir: dir, Common: relativeTo(dir, readLine(filepath.Join(dir, "commondir")))}, true
}

// Branch returns the branch that is checked out, or "" for a detached HEAD.
func (r Repo) Branch() string {
	return symbolicRef(filepath.Join(r.Dir, "HEAD"), "refs/heads/")
}

// Commit returns the id of the commit at HEAD, or "" before the first one.
func (r Repo) Commit() string {
	head := readLine(filepath.Join(r.Dir, "HEAD"))
	if name, ok := strings.CutPrefix(head, "ref: "); ok {
		head = r.Ref(name)
	}
	if strings.Trim(head, "0123456789abcdef") != "" {
		return ""
	}
	return head
}

// Ref returns what a full reference such as "refs/tags/v1" holds, or "" if it
// does not exist.
func (r Repo) Ref(name string) string {
	if !filepath.IsLocal(name) {
		return ""
	}
	if value := readLine(filepath.Join(r.Common, name)); value != "" {
		return value
	}
	for line := range strings.Lines(read(filepath.Join(r.Common, "packed-refs"))) {
		if id, ref, _ := strings.Cut(strings.TrimSpace(line), " "); ref == name {
			return id
		}
	}
	return ""
}

// RemoteURL returns the address of the named remote, or "" if there is none.
func (r Repo) RemoteURL(name string) string {
	return r.Config().RemoteURL(name)
}

// DefaultBranch returns the branch that the remote's HEAD was last seen on. It
// is "" when git did not record one, as in a repository that was not cloned.
func (r Repo) DefaultBranch(remote string) string {
	prefix := "refs/remotes/" + remote + "/"
	if !filepath.IsLocal(prefix) {
		return ""
	}
	return symbolicRef(filepath.Join(r.Common, prefix, "HEAD"), prefix)
}

// Worktrees returns the root of each of the repository's working trees, the
// main one first.
func (r Repo) Worktrees() []string {
	var roots []string
	if filepath.Base(r.Common) == ".git" {
		roots = append(roots, filepath.Dir(r.Common))
	} else if r.Common == r.Dir {
		roots = append(roots, r.Root) // a submodule, or a separate git directory
	}
	linked := filepath.Join(r.Common, "worktrees")
	entries, _ := os.ReadDir(linked) // absent until a worktree is added
	for _, entry := range entries {
		dir := filepath.Join(linked, entry.Name())
		if link := readLine(filepath.Join(dir, "gitdir")); filepath.Base(link) == ".git" {
			roots = append(roots, filepath.Dir(relativeTo(dir, link)))
		}
	}
	return roots
}

func symbolicRef(path, prefix string) string {
	if name, ok := strings.CutPrefix(readLine(path), "ref: "+prefix); ok {
		return name
	}
	return ""
}

func relativeTo(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

func readLine(path string) string {
	line, _, _ := strings.Cut(read(path), "\n")
	return strings.TrimSpace(line)
}

// read returns the text of a regular file, and "" for anything else: a FIFO in
// the place of HEAD must not hang the caller.
func read(path string) string {
	f, _, err := regular.Open(path)
	if err != nil {
		return ""
	}
	defer f.Close()
	text, _ := textfile.Read(f, maxFile) // the beginning of a longer file is all that is used
	return text
}
