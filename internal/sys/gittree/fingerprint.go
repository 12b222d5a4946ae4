package gittree

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"

	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/fwlog/fwlog/internal/sys/regular"
)

// Fingerprint digests the name and content of each file that git tracks or could
// add, so staging and committing leave it as it is. It leaves out submodules,
// nested repositories, and the files and untracked folders that skip accepts.
func (t *Tree) Fingerprint(ctx context.Context, skip func(name string, tracked bool) bool) (sum [sha256.Size]byte, err error) {
	t.ReadIndexOrNone() // it only saves reading
	x, err := t.index()
	if err != nil {
		return sum, err
	}
	names := map[string]bool{}
	for _, entry := range x.entries {
		if entry.Mode != filemode.Submodule && !skip(entry.Name, true) {
			names[entry.Name] = true
		}
	}
	err = t.Untracked(ctx, NewPathspec("."), func(name string, entry fs.DirEntry) bool {
		if skip(name, false) || t.Ignored(name, entry.IsDir()) {
			return false
		}
		if !entry.IsDir() {
			names[name] = true
			return false
		}
		_, noRepository := os.Lstat(path.Join(t.Root, name, ".git"))
		return noRepository != nil
	})
	if err != nil {
		return sum, err
	}
	hash := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(names)) {
		info, err := os.Lstat(path.Join(t.Root, name))
		switch {
		case ctx.Err() != nil:
			return sum, ctx.Err()
		case regular.Absent(err):
		case err != nil:
			return sum, err
		case info.Mode().IsRegular() || info.Mode()&fs.ModeSymlink != 0:
			fmt.Fprintf(hash, "%s\x00%t %s\n", name, info.Mode()&0o100 != 0, t.describe(x, name, info))
		}
	}
	return [sha256.Size]byte(hash.Sum(nil)), nil
}

// describe identifies a file's content. One that is too large or cannot be read is
// known by its size and the time of its last change.
func (t *Tree) describe(x *fileIndex, name string, info fs.FileInfo) string {
	stat := statOf(info)
	if info.Size() <= MaxObject {
		if entry := x.find(name); entry != nil && x.vouchesFor(entry, stat) {
			return entry.Hash.String()
		}
		if id := contentID(path.Join(t.Root, name), info.Mode()); !id.IsZero() {
			return id.String()
		}
	}
	return fmt.Sprint(stat.size, stat.changed.UnixNano())
}
