package judge

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/internal/sys/regular"
)

// maxHashed is the largest file whose content a mark follows. A larger one is
// known by its path alone, so that hashing never uses up the hook's time.
const maxHashed = 64 << 20

func regularSize(path string) (int64, bool) {
	info, err := os.Stat(path)
	if err != nil {
		return 0, false
	}
	return info.Size(), info.Mode().IsRegular()
}

// fileBlob describes a file's content, and is zero when that cannot be had.
func (j *Judge) fileBlob(path string) events.Blob {
	f, info, err := regular.Open(path)
	if err != nil {
		return events.Blob{}
	}
	defer f.Close()
	if info.Size() > maxHashed {
		return events.Blob{}
	}
	hash := sha256.New()
	size, err := io.Copy(hash, io.LimitReader(f, maxHashed))
	if err != nil {
		return events.Blob{}
	}
	return j.blob(size, [sha256.Size]byte(hash.Sum(nil)))
}

// ReadPolicy returns the text of a policy file, which is empty if there is none.
func ReadPolicy(path string) (string, error) {
	f, _, err := regular.Open(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, events.MaxPart+1))
	if len(text) > events.MaxPart {
		return "", fmt.Errorf("the file is longer than %d bytes", events.MaxPart)
	}
	return string(text), err
}

// A repoFile is a workspace's own policy file as it was read.
type repoFile struct {
	path, text string
	err        error
}

func readRepoFile(workspace string) repoFile {
	if workspace == "" {
		return repoFile{}
	}
	file := repoFile{path: filepath.Join(workspace, policy.RepoFile)}
	file.text, file.err = ReadPolicy(file.path)
	return file
}

// changeTime returns when a file was last written or renamed, which unlike its
// time of modification cannot be set back.
func changeTime(path string) time.Time {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil {
		return time.Now()
	}
	return time.Unix(stat.Ctim.Unix())
}
