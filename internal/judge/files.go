package judge

import (
	"crypto/sha256"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fwlog/fwlog/events"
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
func (j *Judge) fileBlob(path string) (events.Blob, error) {
	f, info, err := regular.Open(path)
	if err != nil {
		return events.Blob{}, err
	}
	defer f.Close()
	if info.Size() > maxHashed {
		return events.Blob{}, nil
	}
	hash := sha256.New()
	size, err := io.Copy(hash, io.LimitReader(f, maxHashed))
	if err != nil {
		return events.Blob{}, err
	}
	return j.blob(size, [sha256.Size]byte(hash.Sum(nil))), nil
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
