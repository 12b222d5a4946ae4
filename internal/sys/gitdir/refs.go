package gitdir

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	// symbolic begins the value of a reference that names another.
	symbolic = "ref: "
	// maxLinks is how many such references git follows.
	maxLinks = 5
	// maxPacked is the size of the list of about 700,000 references.
	maxPacked = 64 << 20
	// scanRate is how many bytes of references are searched for one unit of work.
	scanRate = 1 << 10
)

var errStorage = errors.New("its references are stored in a way that fwlog does not know")

// Branch returns the branch that is checked out, or "" for a detached HEAD.
func (r Repo) Branch() string { return r.target("HEAD", "refs/heads/") }

// DefaultBranch returns the branch that the remote's HEAD was last seen on. It
// is "" when git did not record one, as in a repository that was not cloned.
func (r Repo) DefaultBranch(remote string) string {
	prefix := "refs/remotes/" + remote + "/"
	return r.target(prefix+"HEAD", prefix)
}

// Commit returns the id of the commit at HEAD, or "" before the first one.
func (r Repo) Commit() string {
	if _, id := r.follow("HEAD"); isID(id) {
		return id
	}
	return ""
}

// Has reports whether a full reference such as "refs/tags/v1" exists.
func (r Repo) Has(name string) bool { return r.ref(name) != "" }

// target returns what a symbolic reference leads to, if that begins with prefix.
func (r Repo) target(name, prefix string) string {
	end, _ := r.follow(name)
	if rest, ok := strings.CutPrefix(end, prefix); ok && end != name {
		return rest
	}
	return ""
}

// follow returns the reference that name leads to in the end, and its value.
func (r Repo) follow(name string) (end, value string) {
	for range maxLinks {
		value = r.ref(name)
		next, linked := strings.CutPrefix(value, symbolic)
		if !linked {
			return name, value
		}
		name = next
	}
	return "", ""
}

// ref returns what a reference holds, or "" if it does not exist.
func (r Repo) ref(name string) string {
	if !filepath.IsLocal(name) || r.Root == "" {
		return ""
	}
	dir := r.Common
	if name == "HEAD" {
		dir = r.Dir
	}
	switch r.format().Get("extensions.refstorage") {
	case "", "files":
		if value, _ := r.Reader.loose(filepath.Join(dir, name)); value != "" || name == "HEAD" {
			return value
		}
		return r.Reader.packedRef(filepath.Join(dir, "packed-refs"), name)
	case "reftable":
		return r.Reader.stackedRef(filepath.Join(dir, "reftable"), name)
	}
	r.Reader.missAt(r.Root, errStorage)
	return ""
}

// format returns the settings that say how the repository is stored. They count
// only in its own file, and not in one that is included.
func (r Repo) format() Config { return r.Reader.savedAt(r.LocalFile()) }

// loose returns the value of a reference that has a file of its own.
func (r *Reader) loose(path string) (value string, known bool) {
	if link, _ := os.Readlink(path); strings.HasPrefix(link, "refs/") { // as with core.preferSymlinkRefs
		return symbolic + link, true
	}
	text, known := r.read(path, maxFile)
	if name, linked := strings.CutPrefix(text, "ref:"); linked {
		return symbolic + strings.TrimSpace(name), known
	}
	return firstLine(text), known
}

func (r *Reader) packedRef(path, name string) string {
	text, ok := r.packed[path]
	if !ok {
		text, _ = r.read(path, maxPacked)
		r.packed[path] = text
	}
	if !r.caller.Spend(len(text) / scanRate) {
		return ""
	}
	if before, _, found := strings.Cut(text, " "+name+"\n"); found {
		return before[strings.LastIndexByte(before, '\n')+1:]
	}
	return ""
}

// stackedRef looks through a stack of reftables, in which later ones override.
func (r *Reader) stackedRef(dir, name string) string {
	list, _ := r.read(filepath.Join(dir, "tables.list"), maxFile)
	for _, file := range slices.Backward(strings.Fields(list)) {
		path := filepath.Join(dir, file)
		value, found, err := findInFile(path, name, r.caller.Spend)
		if err != nil {
			r.missAt(path, err)
		}
		if found || err != nil {
			return value
		}
	}
	return ""
}

// isID reports whether text is the SHA-1 or SHA-256 of an object.
func isID(text string) bool {
	return (len(text) == 40 || len(text) == 64) && strings.Trim(text, "0123456789abcdef") == ""
}
