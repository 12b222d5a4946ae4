package gittree

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/format/index"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/fwlog/fwlog/internal/sys/regular"
)

// maxIndex is the size of an index of about two million files.
const maxIndex = 256 << 20

var errIndexKind = errors.New("fwlog does not read a split or sparse index")

// A fileIndex is git's index.
type fileIndex struct {
	entries []*index.Entry // sorted by name
	// tree is what they would be committed as, if git has worked that out.
	tree    ID
	written time.Time
}

func readIndex(path string) (*fileIndex, error) {
	f, info, err := regular.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return new(fileIndex), nil
	} else if err != nil {
		return nil, err
	}
	defer f.Close()
	if info.Size() > maxIndex {
		return nil, fmt.Errorf("git's index is larger than %d MiB", maxIndex>>20)
	}
	data := make([]byte, info.Size())
	if _, err := io.ReadFull(f, data); err != nil {
		return nil, err
	}
	var decoded index.Index
	switch err := index.NewDecoder(bytes.NewReader(data)).Decode(&decoded); {
	case errors.Is(err, index.ErrUnknownExtension):
		return nil, errIndexKind
	case errors.Is(err, index.ErrInvalidChecksum) && bytes.HasSuffix(data, new(ID)[:]):
		// With index.skipHash, git writes zeros in place of the sum.
	case err != nil:
		return nil, fmt.Errorf("git's index cannot be read: %w", err)
	}
	x := &fileIndex{entries: decoded.Entries, written: info.ModTime()}
	if cache := decoded.Cache; cache != nil && len(cache.Entries) > 0 && cache.Entries[0].Path == "" {
		x.tree = cache.Entries[0].Hash
	}
	return x, nil
}

// from returns the entries from name on.
func (x *fileIndex) from(name string) []*index.Entry {
	at, _ := slices.BinarySearchFunc(x.entries, name, func(e *index.Entry, name string) int { return strings.Compare(e.Name, name) })
	return x.entries[at:]
}

func (x *fileIndex) find(name string) *index.Entry {
	if rest := x.from(name); len(rest) > 0 && rest[0].Name == name {
		return rest[0]
	}
	return nil
}

func (x *fileIndex) hasUnder(dir string) bool {
	rest := x.from(dir + "/")
	return len(rest) > 0 && strings.HasPrefix(rest[0].Name, dir+"/")
}

// A stat is what the index remembers of a file, so that it need not be read.
type stat struct {
	size              int64
	modified, changed time.Time
}

// vouchesFor reports whether a file is still what entry says. As in git, one
// that is no older than the index could have changed within one tick of the clock.
func (x *fileIndex) vouchesFor(entry *index.Entry, s stat) bool {
	return entry.Stage == 0 && !entry.IntentToAdd && entry.Size == uint32(s.size) &&
		entry.ModifiedAt.Equal(s.modified) && entry.CreatedAt.Equal(s.changed) && s.modified.Before(x.written)
}

// Changed returns the tracked files among those named that are there, and differ
// from the index in content or mode. With staged it also returns those that
// differ from the commit.
func (t *Tree) Changed(ctx context.Context, named Pathspec, staged bool) ([]string, error) {
	x, err := t.index()
	if err != nil {
		return nil, err
	}
	root, err := unix.Open(t.Root, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: t.Root, Err: err}
	}
	defer unix.Close(root)

	const chunk = 512
	differs := make([]bool, len(x.entries))
	var workers errgroup.Group
	workers.SetLimit(2 * runtime.GOMAXPROCS(0))
	for start := 0; start < len(x.entries); start += chunk {
		workers.Go(func() error {
			for i := start; i < min(start+chunk, len(x.entries)) && ctx.Err() == nil; i++ {
				differs[i] = named.Matches(x.entries[i].Name) && t.differs(root, x.entries[i])
			}
			return ctx.Err()
		})
	}
	if err := workers.Wait(); err != nil {
		return nil, err
	}
	var files []string
	for i, entry := range x.entries {
		if differs[i] {
			files = append(files, entry.Name)
		}
	}
	if staged {
		more, err := t.Staged(named)
		if err != nil {
			return nil, err
		}
		files = append(files, more...)
		slices.Sort(files)
	}
	return slices.Compact(files), nil
}

// differs only reads t, so that many may call it at once.
func (t *Tree) differs(root int, entry *index.Entry) bool {
	if entry.SkipWorktree || entry.Mode == filemode.Submodule {
		return false
	}
	var st unix.Stat_t
	if err := unix.Fstatat(root, entry.Name, &st, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return !regular.Absent(err)
	}
	var mode fs.FileMode
	switch {
	case st.Mode&unix.S_IFMT == unix.S_IFLNK:
		mode = fs.ModeSymlink
	case (st.Mode&unix.S_IXUSR != 0) != (entry.Mode == filemode.Executable):
		return true
	}
	if t.indexed.vouchesFor(entry, stat{st.Size, time.Unix(st.Mtim.Unix()), time.Unix(st.Ctim.Unix())}) {
		return false
	}
	return entry.Stage != 0 || entry.IntentToAdd || contentID(t.Root+"/"+entry.Name, mode) != entry.Hash
}

// Staged returns the files among those named that the index has, and the commit
// has not or has otherwise. Before the first commit that is all of them.
func (t *Tree) Staged(named Pathspec) (files []string, err error) {
	x, err := t.index()
	if err != nil || len(x.entries) == 0 {
		return nil, err
	}
	head, err := t.Head()
	if err != nil && !errors.Is(err, ErrNoCommit) || err == nil && head.tree == x.tree {
		return nil, err
	}
	for _, entry := range x.entries {
		if entry.Mode == filemode.Submodule || !named.Matches(entry.Name) {
			continue
		}
		committed, err := t.Find(head, entry.Name)
		if err != nil {
			return nil, err
		}
		if committed != (Object{entry.Hash, entry.Mode}) {
			files = append(files, entry.Name)
		}
	}
	return files, nil
}

// IndexIs reports whether the index is known to list just the files of a commit.
func (t *Tree) IndexIs(c Commit) bool { return t.indexed != nil && t.indexed.tree == c.tree }
