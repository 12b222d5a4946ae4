package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/internal/judge/effect/place"
	"github.com/fwlog/fwlog/internal/sys/gitdir"
)

// repository returns the workspace's, provided that it knows the workspace. A file
// named .git can point to any repository, and an earlier run may have left one.
func (p *Plan) repository() (gitdir.Repo, bool) {
	repo, ok := gitdir.Find(p.Workspace)
	if !ok || repo.Root != p.Workspace {
		return repo, false
	}
	if place.Under(resolve(repo.Common), p.Workspace) || resolve(repo.MovedTree()) == p.Workspace {
		return repo, true
	}
	return repo, repo.Dir != repo.Common && slices.ContainsFunc(repo.Worktrees(), func(tree string) bool { return resolve(tree) == p.Workspace })
}

// repositoryFolders returns the workspace, its other worktrees, and the history that they share.
func (p *Plan) repositoryFolders() []string {
	repo, ok := p.repository()
	if !ok {
		return []string{p.Workspace}
	}
	_ = os.Mkdir(filepath.Join(repo.Common, "hooks"), 0o777) // only what exists can be protected; mostly it does
	return append(p.places.Trees(), repo.Common)
}

// gitSettings returns the files and folders through which git can be made to run a
// program, or to take another's settings for the repository's. They need not exist.
func (p *Plan) gitSettings() (paths []string) {
	repo, ok := p.repository()
	if !ok {
		return nil
	}
	run := gitdir.Run{Getenv: p.env.Getenv}
	paths = repo.ConfigFiles(run)
	hooks := repo.Config(run).Get("core.hookspath")
	if rest, inHome := strings.CutPrefix(hooks, "~/"); inHome {
		hooks = filepath.Join(p.env.Home, rest)
	}
	for _, tree := range p.places.Trees() {
		if pointer := filepath.Join(tree, ".git"); !isDir(pointer) {
			paths = append(paths, pointer)
		}
		if filepath.IsAbs(hooks) {
			paths = append(paths, hooks)
		} else if hooks != "" {
			paths = append(paths, filepath.Join(tree, hooks))
		}
	}
	return append(paths, gitFolderSettings(repo.Common)...)
}

// gitFolderSettings returns the settings in one git folder, and in those of its
// worktrees and submodules.
func gitFolderSettings(dir string) (paths []string) {
	for _, name := range []string{"hooks", "config", "config.worktree", "commondir"} {
		paths = append(paths, filepath.Join(dir, name))
	}
	for _, nest := range []string{"worktrees", "modules"} {
		// A submodule's name may hold slashes. Most repositories have neither folder.
		_ = filepath.WalkDir(filepath.Join(dir, nest), func(path string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.IsDir() || !exists(filepath.Join(path, "HEAD")) {
				return err
			}
			paths = append(paths, gitFolderSettings(path)...)
			return fs.SkipDir
		})
	}
	return paths
}
