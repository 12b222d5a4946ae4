package task

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect"
	"github.com/fwlog/fwlog/internal/judge/effect/place"
	"github.com/fwlog/fwlog/internal/judge/stake"
	"github.com/fwlog/fwlog/internal/sys/gitdir"
	"github.com/fwlog/fwlog/internal/sys/gittree"
	"github.com/fwlog/fwlog/internal/sys/regular"
	"github.com/fwlog/fwlog/projections"
)

// WorkspaceOf returns the workspace of a session that begins in dir, which is absolute.
func WorkspaceOf(dir string) string {
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		dir = resolved
	}
	if repo, ok := gitdir.Find(dir); ok {
		return repo.Root
	}
	return dir
}

// OpenTree returns a workspace's files, be it a repository or not. The caller closes them.
func OpenTree(workspace string) *gittree.Tree {
	repo, ok := gitdir.Find(workspace)
	if !ok || repo.Root != workspace {
		repo = gitdir.Unversioned(workspace)
	}
	// The daemon and the command line must ignore the same files, whatever their other variables say.
	return gittree.Open(repo, gitdir.Run{Getenv: func(name string) (string, bool) {
		if name != "HOME" {
			return "", false
		}
		return os.LookupEnv(name)
	}})
}

// reports are files that checks write as they run, and that none reads.
var reports = strings.Fields(`*.log *.pyc *.prof *.tsbuildinfo .coverage .eslintcache .DS_Store c.out cover*.out
	coverage.html coverage.txt coverage.xml junit*.xml lcov.info`)

// IsByproduct reports whether an untracked path within a workspace is a tool's folder,
// lies in one, or is a check's report. Were those part of the workspace, each check
// would make the evidence of the others stale.
func IsByproduct(name string) bool {
	return place.MatchesAny(reports, path.Base(name)) || slices.ContainsFunc(strings.Split(name, "/"), stake.IsToolFolder)
}

// dependencyFolders hold the installed packages and programs that a check runs with.
var dependencyFolders = strings.Fields("node_modules bower_components .pnpm-store .venv venv .tox .nox site-packages Pods")

// IsDependency reports whether a path within a workspace lies in a folder of installed packages.
// An edit there can make a check pass on this machine alone, and shows in no diff.
func IsDependency(name string) bool {
	return slices.ContainsFunc(strings.Split(path.Dir(name), "/"), func(folder string) bool { return slices.Contains(dependencyFolders, folder) })
}

// Fingerprint digests a workspace's files, other than byproducts, the contract's file and those that git ignores.
// It shows the changes that no hook sees: a formatter's, a checkout's or a person's.
func Fingerprint(ctx context.Context, workspace string) (events.Hash, error) {
	return fingerprint(ctx, workspace, func(name string, tracked bool) bool {
		return path.Base(name) == effect.ContractFile || !tracked && IsByproduct(name)
	})
}

// trackedFingerprint digests only the files that git tracks.
func trackedFingerprint(ctx context.Context, workspace string) (events.Hash, error) {
	return fingerprint(ctx, workspace, func(_ string, tracked bool) bool { return !tracked })
}

func fingerprint(ctx context.Context, workspace string, skip func(name string, tracked bool) bool) (events.Hash, error) {
	if _, err := os.Stat(workspace); err != nil {
		return events.Hash{}, fmt.Errorf("cannot read the workspace's files: %w", err)
	}
	tree := OpenTree(workspace)
	defer tree.Close()
	sum, err := tree.Fingerprint(ctx, skip)
	if err != nil {
		return events.Hash{}, fmt.Errorf("cannot read the workspace's files: %w", err)
	}
	return sum, nil
}

// Current returns how a task stands against its workspace's files as they are now.
func Current(ctx context.Context, t *projections.Task) (Status, error) {
	files, err := Fingerprint(ctx, t.Workspace)
	if err != nil {
		return Status{}, err
	}
	return StatusOf(t, files)
}

// Unfounded returns the globs of a scope whose folder the workspace does not have, as
// when one is mistyped or was written from a folder below the root.
func Unfounded(workspace string, scope []string) []string {
	return slices.DeleteFunc(slices.Clone(scope), func(glob string) bool {
		folder, _ := doublestar.SplitPattern(glob)
		_, err := os.Stat(filepath.Join(workspace, folder))
		return !filepath.IsLocal(glob) || strings.HasPrefix(glob, "~") || !regular.Absent(err)
	})
}

func hashArtifact(path string) (events.Artifact, error) {
	path, err := filepath.Abs(path)
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	if regular.Absent(err) {
		return events.Artifact{}, errors.New("there is no such file; check its name")
	} else if err != nil {
		return events.Artifact{}, err
	}
	if place.IsSecret(path) {
		return events.Artifact{}, errors.New("it holds secrets, which could be guessed from its hash; give another file")
	}
	file, _, err := regular.Open(path)
	if err != nil {
		return events.Artifact{}, err
	}
	defer file.Close()
	hash := sha256.New()
	size, err := io.Copy(hash, file)
	if err == nil && size == 0 {
		err = errors.New("it is empty, and so shows nothing")
	}
	return events.Artifact{Path: path, Size: size, SHA256: events.Hash(hash.Sum(nil))}, err
}
