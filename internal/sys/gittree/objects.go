package gittree

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"strings"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/storage/filesystem"
	"github.com/go-git/go-git/v5/storage/filesystem/dotgit"
)

// MaxObject is the largest object that is read.
const MaxObject = 64 << 20

// An ID names one of git's objects.
type ID = plumbing.Hash

// BlobID returns the name that git gives a file's content.
func BlobID(content []byte) ID { return plumbing.ComputeHash(plumbing.BlobObject, content) }

// An Object is what a commit or the index has at a path. It is zero for nothing.
type Object struct {
	ID   ID
	mode filemode.FileMode
}

// Mode returns the type and the permissions that git would check it out with.
func (o Object) Mode() fs.FileMode {
	mode, _ := o.mode.ToOSFileMode() // a malformed one is a file that nobody may read
	return mode
}

// Objects reads a repository's commits and their files.
type Objects struct {
	storage *filesystem.ObjectStorage
	folders map[ID]map[string]Object
}

// OpenObjects reads the objects of the git directory common. The caller closes them.
func OpenObjects(common string) *Objects {
	dir := dotgit.NewWithOptions(osfs.New(common), dotgit.Options{AlternatesFS: osfs.New("/")})
	options := filesystem.Options{MaxOpenDescriptors: 16, LargeObjectThreshold: MaxObject}
	return &Objects{
		storage: filesystem.NewObjectStorageWithOptions(dir, cache.NewObjectLRU(32*cache.MiByte), options),
		folders: map[ID]map[string]Object{{}: nil},
	}
}

// Close releases the pack files.
func (o *Objects) Close() error { return o.storage.Close() }

// Blob returns a file's content as git stores it, which is before any filter.
func (o *Objects) Blob(id ID) ([]byte, error) { return o.read(plumbing.BlobObject, id) }

func (o *Objects) read(kind plumbing.ObjectType, id ID) ([]byte, error) {
	object, err := o.storage.EncodedObject(kind, id)
	if err != nil {
		return nil, fmt.Errorf("git's %s %.12s: %w", kind, id, err)
	}
	if object.Size() > MaxObject {
		return nil, fmt.Errorf("git's %s %.12s is larger than %d MiB", kind, id, MaxObject>>20)
	}
	r, err := object.Reader()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(r)
}

// A Commit is a set of files. The zero value has none.
type Commit struct {
	tree    ID
	parents []ID
	// made is when it was committed, in Unix time.
	made    int64
	subject string
}

func (o *Objects) commit(id ID) (c Commit, err error) {
	text, err := o.read(plumbing.CommitObject, id)
	header, message, _ := strings.Cut(string(text), "\n\n")
	c.subject, _, _ = strings.Cut(message, "\n")
	for line := range strings.SplitSeq(header, "\n") {
		switch name, value, _ := strings.Cut(line, " "); name {
		case "tree":
			c.tree = plumbing.NewHash(value)
		case "parent":
			c.parents = append(c.parents, plumbing.NewHash(value))
		case "committer":
			_, _ = fmt.Sscan(value[strings.LastIndexByte(value, '>')+1:], &c.made) // it only orders a list
		}
	}
	return c, err
}

// Find returns what a commit has at a path within it.
func (o *Objects) Find(c Commit, path string) (Object, error) {
	found := Object{c.tree, filemode.Dir}
	for name := range strings.SplitSeq(path, "/") {
		entries, err := o.folder(found)
		if err != nil {
			return Object{}, err
		}
		found = entries[name]
	}
	return found, nil
}

// folder returns the entries of dir, and none if it is no folder.
func (o *Objects) folder(dir Object) (map[string]Object, error) {
	if dir.mode != filemode.Dir {
		return nil, nil
	}
	if entries, known := o.folders[dir.ID]; known {
		return entries, nil
	}
	data, err := o.read(plumbing.TreeObject, dir.ID)
	if err != nil {
		return nil, err
	}
	entries, err := parseTree(data)
	if err == nil {
		o.folders[dir.ID] = entries
	}
	return entries, err
}

var errTree = errors.New("a tree in the repository is malformed")

// parseTree reads entries of the form "MODE NAME\x00ID". go-git's own parser is in
// a package that brings OpenPGP with it.
func parseTree(data []byte) (map[string]Object, error) {
	entries := map[string]Object{}
	for len(data) > 0 {
		head, rest, _ := bytes.Cut(data, []byte{0})
		octal, name, _ := strings.Cut(string(head), " ")
		mode, err := strconv.ParseUint(octal, 8, 32)
		if err != nil || len(rest) < len(ID{}) || !isPlainName(name) {
			return nil, errTree
		}
		entries[name], data = Object{ID(rest), filemode.FileMode(mode)}, rest[len(ID{}):]
	}
	return entries, nil
}

// isPlainName reports whether a name stays within its folder, and out of git's own.
func isPlainName(name string) bool {
	return name != "" && name != "." && name != ".." && !strings.EqualFold(name, ".git") && !strings.Contains(name, "/")
}

// added puts into files each file under now that is not the same under before.
func (o *Objects) added(files map[string]Object, prefix string, before, now Object) error {
	old, err := o.folder(before)
	if err != nil {
		return err
	}
	entries, err := o.folder(now)
	for name, entry := range entries {
		switch {
		case entry == old[name], entry.mode == filemode.Submodule:
		case entry.mode != filemode.Dir:
			files[prefix+name] = entry
		default:
			err = errors.Join(err, o.added(files, prefix+name+"/", old[name], entry))
		}
	}
	return err
}
