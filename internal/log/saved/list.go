package saved

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/sys/gittree"
	"github.com/fwlog/fwlog/internal/sys/regular"
)

// A List is the files that one call put at stake, as they were before it ran. It
// is stored with gob, which unlike JSON keeps a name that is not UTF-8.
type List []File

// A File is a regular file, a symlink or a folder.
type File struct {
	// Path is absolute, and no folder in it was a symlink.
	Path string
	Mode fs.FileMode
	Size int64
	Fate Fate

	// Copy names a regular file's content, or where a symlink leads.
	Copy events.Digest
	// Blob names it instead when it is committed in the git directory Repository.
	Blob       gittree.ID
	Repository string
	// Missed says why neither does.
	Missed string
}

// Rebuildable is why build output and dependencies are [File.Missed].
const Rebuildable = "a tool can make it again"

// A Fate is what a call does to a file.
type Fate uint8

// The fates.
const (
	Changed Fate = iota
	Deleted
	// Aside is for a file in a dropped stash, or one that the call may overwrite.
	Aside
	// AtRisk is for one that the call may delete, or leave alone.
	AtRisk
)

// Certain reports whether the call is known to touch the file at that path.
func (f Fate) Certain() bool { return f == Changed || f == Deleted }

// PutList is [Batch.Put] for a list.
func (b *Batch) PutList(list List) (events.Digest, error) {
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(list); err != nil {
		return events.Digest{}, err
	}
	return b.Put(encoded.Bytes())
}

// List returns the list of that name.
func (s *Store) List(name events.Digest) (list List, err error) {
	encoded, err := s.Get(name)
	if err == nil {
		err = gob.NewDecoder(bytes.NewReader(encoded)).Decode(&list)
	}
	return list, err
}

// ErrTooLarge is the error for a file past [MaxFile].
var ErrTooLarge = fmt.Errorf("it is larger than %d MiB", MaxFile>>20)

// Read returns what there is to save of the file or symlink at path.
func Read(path string, mode fs.FileMode) ([]byte, error) {
	if mode&fs.ModeSymlink != 0 {
		target, err := os.Readlink(path)
		return []byte(target), err
	}
	f, info, err := regular.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if info.Size() > MaxFile {
		return nil, ErrTooLarge
	}
	content := make([]byte, info.Size())
	_, err = io.ReadFull(f, content)
	return content, err
}

var errFiltered = errors.New("git holds it in another form; check it out with git")

// A Reader fetches the content of listed files, from the store or from git.
type Reader struct {
	*Store
	repositories map[string]*gittree.Objects
}

// NewReader returns a reader, which the caller closes.
func (s *Store) NewReader() *Reader { return &Reader{s, map[string]*gittree.Objects{}} }

// Content returns what a file held, or where a symlink led.
func (r *Reader) Content(file File) ([]byte, error) {
	switch {
	case file.Missed != "":
		return nil, errors.New("it was not saved: " + file.Missed)
	case file.Blob.IsZero():
		return r.Get(file.Copy)
	case r.repositories[file.Repository] == nil:
		r.repositories[file.Repository] = gittree.OpenObjects(file.Repository)
	}
	content, err := r.repositories[file.Repository].Blob(file.Blob)
	if err == nil && int64(len(content)) != file.Size { // as with LFS, or converted line endings
		return nil, errFiltered
	}
	return content, err
}

// Close releases the repositories.
func (r *Reader) Close() (err error) {
	for _, objects := range r.repositories {
		err = errors.Join(err, objects.Close())
	}
	return err
}
