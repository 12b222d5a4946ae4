// Package gitdir answers questions about a git repository from its files. It
// runs no program, so a repository's configuration cannot make it execute
// anything.
package gitdir

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/internal/sys/regular"
)

// maxFile bounds each file of text but the list of packed references.
const maxFile = 8 << 20

// A Caller is told what reading costs, and what it leaves out.
type Caller interface {
	// Spend counts work, and reports whether to go on.
	Spend(work int) bool
	// Miss is given each reason why an answer may not be the one that git would give.
	Miss(error)
	// Real returns where a path leads once symlinks are followed. It is asked
	// before each file of settings is read.
	Real(path string) string
}

// A Reader reads repositories for one caller, who sees each file of settings as
// it was when first read, with the caller's own edits.
type Reader struct {
	caller        Caller
	saved, edited map[string]Config
	packed        map[string]string
}

// NewReader returns a reader that reports to caller.
func NewReader(caller Caller) *Reader {
	return &Reader{caller: caller, saved: map[string]Config{}, edited: map[string]Config{}, packed: map[string]string{}}
}

// describer is the caller that only describes a repository, and judges nothing by it.
type describer struct{ spent int }

// maxDescribing is the work that a description may cost.
const maxDescribing = 16 << 20

func (d *describer) Spend(work int) bool {
	d.spent += work
	return d.spent <= maxDescribing
}

func (*describer) Miss(error) {}

func (*describer) Real(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}

// A Repo is one working tree of a repository.
type Repo struct {
	// Root is the top of the working tree, or else the bare repository.
	Root string
	// Dir holds this working tree's HEAD, and Common the configuration and the
	// references. They differ only in a linked worktree.
	Dir, Common string

	Reader *Reader
}

// Find returns the repository whose working tree holds dir, which is absolute.
// What cannot be read of it is left out in silence.
func Find(dir string) (Repo, bool) {
	if !filepath.IsAbs(dir) {
		return Repo{}, false
	}
	r := NewReader(new(describer))
	for dir = filepath.Clean(dir); ; dir = filepath.Dir(dir) {
		if repo, ok := r.Open(dir); ok {
			return repo, true
		}
		if dir == "/" {
			return Repo{}, false
		}
	}
}

// Unversioned stands for a folder that is no repository, as if it were one with nothing in it yet.
func Unversioned(root string) Repo { return NewReader(new(describer)).Blank(root) }

// Open returns the repository whose working tree begins exactly at root.
func (r *Reader) Open(root string) (Repo, bool) {
	repo, ok := r.OpenDir(filepath.Join(root, ".git"))
	repo.Root = root
	return repo, ok
}

// OpenDir returns the repository that dir is, or that a file there points to.
// Like git, it asks for a HEAD, objects and references. One that cannot be looked
// at is taken to have them.
func (r *Reader) OpenDir(dir string) (Repo, bool) {
	info, err := os.Stat(dir)
	if r.absent(err) {
		return Repo{}, false
	}
	if err == nil && !info.IsDir() {
		text, ok := r.read(dir, maxFile)
		link, linked := strings.CutPrefix(strings.TrimRight(text, "\r\n"), "gitdir: ")
		if ok && !linked {
			return Repo{}, false
		} else if ok {
			dir = relativeTo(filepath.Dir(dir), link)
		}
	}
	head, ok := r.loose(filepath.Join(dir, "HEAD"))
	if ok && !strings.HasPrefix(head, symbolic+"refs/") && !isID(strings.ToLower(head[:min(len(head), 40)])) {
		return Repo{}, false
	}
	repo := Repo{Root: dir, Dir: dir, Common: relativeTo(dir, r.line(filepath.Join(dir, "commondir"))), Reader: r}
	for _, name := range []string{"objects", "refs"} {
		if _, err := os.Stat(filepath.Join(repo.Common, name)); ok && r.absent(err) {
			return Repo{}, false
		}
	}
	return repo, true
}

// Blank returns the repository that "git init" would make at root. With no root,
// it stands for one that may be anywhere.
func (r *Reader) Blank(root string) Repo {
	dir := filepath.Join(root, ".git")
	return Repo{Root: root, Dir: dir, Common: dir, Reader: r}
}

// RemoteURL returns the address that the repository's own settings give a
// remote, or "" if there is none.
func (r Repo) RemoteURL(name string) string {
	return r.Config(Run{}).RemoteURL(name)
}

// MovedTree returns the working tree that core.worktree names in place of Root, or "".
func (r Repo) MovedTree() string {
	var own Config
	if r.Dir == r.Common || r.WorktreeFile() != r.LocalFile() {
		own = slices.Concat(r.Reader.at(r.Reader.real(r.LocalFile())), r.Reader.at(r.Reader.real(r.WorktreeFile())))
	}
	if tree := own.Get("core.worktree"); tree != "" {
		return relativeTo(r.Dir, tree)
	}
	return ""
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
	entries, err := os.ReadDir(linked)
	if r.Reader.absent(err) {
		return roots
	}
	for _, entry := range entries {
		dir := filepath.Join(linked, entry.Name())
		if link := r.Reader.line(filepath.Join(dir, "gitdir")); filepath.Base(link) == ".git" {
			roots = append(roots, filepath.Dir(relativeTo(dir, link)))
		}
	}
	return roots
}

func relativeTo(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// absent reports whether err says that nothing is there. Any other is a miss.
func (r *Reader) absent(err error) bool {
	if err != nil && !regular.Absent(err) {
		r.caller.Miss(err)
		return false
	}
	return err != nil
}

func (r *Reader) missAt(path string, err error) {
	r.caller.Miss(&fs.PathError{Op: "read", Path: path, Err: err})
}

func (r *Reader) line(path string) string {
	text, _ := r.read(path, maxFile)
	return firstLine(text)
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return strings.TrimSpace(line)
}

var errPipe = errors.New("it is a pipe, which only git can read")

// read returns the text of a file, which is empty if it is absent, and whether
// that is known. A path that is not absolute is in no repository on disk.
func (r *Reader) read(path string, limit int) (text string, known bool) {
	if !filepath.IsAbs(path) {
		return "", true
	}
	text, err := regular.ReadText(path, limit)
	if err != nil {
		r.caller.Miss(err)
		return "", false
	}
	if text == "" {
		if info, err := os.Stat(path); err == nil && info.Mode()&fs.ModeNamedPipe != 0 {
			r.missAt(path, errPipe)
			return "", false
		}
	}
	return text, true
}
