// Package gittree tells which files of a working tree git holds, which it does
// not, and which it ignores. It runs no program: go-git reads the index, the
// ignore rules and the objects.
//
// Paths are relative to the root of the tree. Nothing here is safe for
// concurrent use.
package gittree

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"strconv"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/fwlog/fwlog/internal/sys/gitdir"
	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
	"github.com/fwlog/fwlog/internal/sys/regular"
)

// ErrNoCommit is the error for a repository before its first commit.
var ErrNoCommit = errors.New("the repository has no commit yet")

var (
	errSHA256   = errors.New("fwlog does not read SHA-256 repositories")
	errRevision = errors.New("the commit is not known")
)

// A Tree is one working tree. It reads what it needs once.
type Tree struct {
	gitdir.Repo
	*Objects
	// Head returns the commit that is checked out.
	Head func() (Commit, error)

	index   func() (*fileIndex, error)
	indexed *fileIndex // set once the index has been read
	run     gitdir.Run
	rules   map[string]folderRules
}

// Open returns the tree of repo as the git of run sees it. The caller closes it.
func Open(repo gitdir.Repo, run gitdir.Run) *Tree {
	t := &Tree{Repo: repo, Objects: OpenObjects(repo.Common), run: run, rules: map[string]folderRules{}}
	t.Head = sync.OnceValues(func() (Commit, error) {
		if id := repo.Commit(); id != "" {
			return t.commitNamed(id)
		}
		return Commit{}, ErrNoCommit
	})
	t.index = sync.OnceValues(func() (_ *fileIndex, err error) {
		t.indexed, err = readIndex(repo.Dir + "/index")
		return t.indexed, err
	})
	return t
}

func (t *Tree) commitNamed(id string) (Commit, error) {
	if !plumbing.IsHash(id) {
		return Commit{}, errSHA256
	}
	return t.commit(plumbing.NewHash(id))
}

var revision = lazyregexp.New(`^([^~^]+)(?:~(\d{0,3})|\^)?$`)

// Resolve returns the commit that a branch or a whole id names, or an ancestor
// of one such as "main~2". It does not know git's other ways to name a commit.
func (t *Tree) Resolve(rev string) (Commit, error) {
	parts := revision.FindStringSubmatch(rev)
	if parts == nil {
		return Commit{}, errRevision
	}
	name, back := parts[1], 0
	if name != rev {
		back, _ = strconv.Atoi(cmp.Or(parts[2], "1"))
	}
	id := cmp.Or(t.Named(name), name)
	if !plumbing.IsHash(id) {
		return Commit{}, errRevision
	}
	c, err := t.commitNamed(id)
	for ; back > 0 && err == nil; back-- {
		if len(c.parents) == 0 {
			return Commit{}, errRevision
		}
		c, err = t.commit(c.parents[0])
	}
	return c, err
}

// Committed returns what the commit that is checked out has at a path.
func (t *Tree) Committed(file string) (Object, error) {
	head, err := t.Head()
	if err != nil {
		return Object{}, err
	}
	// With nothing staged the index is that commit, and no tree need be read.
	if x := t.indexed; x != nil && x.tree == head.tree {
		if entry := x.find(file); entry != nil {
			return Object{entry.Hash, entry.Mode}, nil
		}
	}
	return t.Find(head, file)
}

// Tracks reports whether the index or the commit has a file at path, or any under it.
func (t *Tree) Tracks(path string) bool {
	if x := t.indexed; x != nil && (x.find(path) != nil || x.hasUnder(path)) {
		return true
	}
	committed, _ := t.Committed(path) // what cannot be read holds nothing
	return committed != Object{}
}

// ReadIndex makes [Tree.Tracks] know what is staged, and [Tree.Holds] fast. It
// costs more than it saves for a few files.
func (t *Tree) ReadIndex() error {
	_, err := t.index()
	return err
}

// ReadIndexOrNone is [Tree.ReadIndex], but takes an index that cannot be read for
// an empty one. [Tree.Untracked] then visits every file, and so misses none.
func (t *Tree) ReadIndexOrNone() {
	if t.ReadIndex() != nil {
		t.index = func() (*fileIndex, error) { return new(fileIndex), nil }
	}
}

// Holds reports whether the file that info describes has the content of object.
// One that cannot be read does not.
func (t *Tree) Holds(file string, info fs.FileInfo, object Object) bool {
	if object.ID.IsZero() || object.mode == filemode.Dir {
		return false
	}
	if x := t.indexed; x != nil {
		if entry := x.find(file); entry != nil && x.vouchesFor(entry, statOf(info)) {
			return entry.Hash == object.ID
		}
	}
	return contentID(path.Join(t.Root, file), info.Mode()) == object.ID
}

// contentID returns the id that git would give a file, or zero.
func contentID(file string, mode fs.FileMode) ID {
	if mode&fs.ModeSymlink != 0 {
		target, _ := os.Readlink(file)
		return BlobID([]byte(target))
	}
	f, info, err := regular.Open(file)
	if err != nil {
		return ID{}
	}
	defer f.Close()
	if info.Size() > MaxObject {
		return ID{}
	}
	hasher := plumbing.NewHasher(plumbing.BlobObject, info.Size())
	if _, err := f.WriteTo(hasher); err != nil {
		return ID{}
	}
	return hasher.Sum()
}
