package startup

import (
	"cmp"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect"
	"github.com/fwlog/fwlog/internal/judge/packages"
	"github.com/fwlog/fwlog/internal/sys/regular"
)

// A Cache scans a folder again only when something that the last scan looked at has
// changed. The zero value is ready, and it is safe for concurrent use.
type Cache struct {
	mu      sync.Mutex
	folders map[cacheKey]cached
}

type cacheKey struct {
	dir, workspace, home string
	view                 regular.View
	index                events.Hash
}

type cached struct {
	files  []*File
	stamps []pathStamp
}

const (
	maxCached = 64
	// coarsestClock is the step of the coarsest file system's times. A file that changed
	// within it could change again, and keep its stamp.
	coarsestClock = time.Second
)

// Folder returns the start-up files of dir, which lies in env's workspace. The caller
// must not change them. index is the digest of the index behind env.Advisories.
func (c *Cache) Folder(dir string, env effect.Env, index events.Hash) []*File {
	key := cacheKey{dir, env.Workspace, env.Home, env.View, index}
	c.mu.Lock()
	earlier, found := c.folders[key]
	c.mu.Unlock()
	if found && unchanged(env.View, earlier.stamps) {
		return earlier.files
	}

	settled := time.Now().Add(-coarsestClock)
	var indexErr error
	if lookUp := env.Advisories; lookUp != nil {
		env.Advisories = func(all []packages.Package) ([]packages.Finding, error) {
			findings, err := lookUp(all)
			indexErr = cmp.Or(indexErr, err)
			return findings, err
		}
	}
	files, basis := scanFolder(dir, env)
	if indexErr != nil {
		return files // the index may be mended under the same digest
	}
	stamps := make([]pathStamp, 0, len(basis))
	for path, content := range basis {
		stamp := stampOf(env.View.Path(path), content)
		if stamp.changed > settled.UnixNano() {
			return files
		}
		stamps = append(stamps, pathStamp{path, content, stamp})
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.folders == nil || len(c.folders) >= maxCached {
		c.folders = map[cacheKey]cached{}
	}
	c.folders[key] = cached{files, stamps}
	return files
}

// A basis holds the paths that a scan looked at, present or not, and says of each
// whether its content counted, or only where it leads.
type basis map[string]bool

func (b basis) restsOnContent(paths ...string) {
	for _, path := range paths {
		b[path] = true
	}
}

func (b basis) restsOnLocation(paths ...string) {
	for _, path := range paths {
		if _, known := b[path]; !known {
			b[path] = false
		}
	}
}

// A stamp tells one state of a path from another. It has the time of the last change,
// which unlike the time of modification cannot be set back.
type stamp struct {
	err           unix.Errno
	inode         uint64
	size, changed int64
}

type pathStamp struct {
	path    string
	content bool
	stamp
}

func stampOf(path string, content bool) stamp {
	var stat unix.Stat_t
	if errno, failed := unix.Stat(path, &stat).(unix.Errno); failed { //nolint:errorlint // Stat wraps nothing
		return stamp{err: errno}
	}
	if !content {
		return stamp{inode: stat.Ino}
	}
	return stamp{inode: stat.Ino, size: stat.Size, changed: stat.Ctim.Nano()}
}

func unchanged(view regular.View, stamps []pathStamp) bool {
	for _, s := range stamps {
		if stampOf(view.Path(s.path), s.content) != s.stamp {
			return false
		}
	}
	return true
}
