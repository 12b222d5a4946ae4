package stake

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"

	"github.com/fwlog/fwlog/internal/log/saved"
	"github.com/fwlog/fwlog/internal/sys/gittree"
)

var errNoRepository = errors.New("the repository is not known")

// lookAtTree looks at the target of one of git's own acts.
func (a *aim) lookAtTree() error {
	tree := a.treeAt(a.Path)
	if tree == nil || tree.Root != a.Path {
		return errNoRepository
	}
	// Even so, what can be saved is.
	_, err := tree.Head()
	a.doubt(err)
	named := gittree.NewPathspec(a.Paths...)
	switch a.Act {
	case Restore:
		return cmp.Or(a.changed(tree, named), a.untracked(tree, named), a.inTheWay(tree, named))
	case Clean:
		return a.untracked(tree, named)
	case Stash:
		return cmp.Or(a.changed(tree, named), a.untracked(tree, named))
	case Unstash:
		a.unstashed = len(a.stashed) == 0
		clear(a.stashed)
		return nil
	}
	return a.dropStashes(tree)
}

// at looks at whatever is at a path of the tree.
func (a *aim) at(tree *gittree.Tree, name string) error {
	file := path.Join(tree.Root, name)
	switch info, err := os.Lstat(file); {
	case err != nil:
	case info.IsDir():
		return a.folder(file, info, a.spotOf(path.Dir(file)))
	default:
		a.file(file, info, a.spotOf(path.Dir(file)))
	}
	return a.ctx.Err()
}

func (a *aim) changed(tree *gittree.Tree, named gittree.Pathspec) error {
	files, err := tree.Changed(a.ctx, named, !a.Unstaged)
	for _, name := range files {
		if err := a.at(tree, name); err != nil {
			return err
		}
	}
	return err
}

// inTheWay looks at the untracked files that restoring a commit overwrites.
func (a *aim) inTheWay(tree *gittree.Tree, named gittree.Pathspec) error {
	commit, unknown := tree.Head()
	if a.Revision != "" {
		commit, unknown = tree.Resolve(a.Revision)
	}
	if a.Unstaged || unknown == nil && tree.IndexIs(commit) {
		return nil
	}
	var failed error
	err := tree.Untracked(a.ctx, named, func(name string, entry fs.DirEntry) (enter bool) {
		if unknown != nil {
			return a.keepInCase(tree, name, entry)
		}
		found, err := tree.Find(commit, name)
		if enter = entry.IsDir() && found.Mode().IsDir(); !enter && !found.ID.IsZero() {
			err = a.at(tree, name)
		}
		failed = cmp.Or(failed, err)
		return enter
	})
	return cmp.Or(err, failed)
}

// keepInCase copies an untracked file that a commit which is not known may overwrite.
func (a *aim) keepInCase(tree *gittree.Tree, name string, entry fs.DirEntry) (enter bool) {
	if tree.Ignored(name, entry.IsDir()) || IsToolFolder(entry.Name()) {
		return false
	}
	file := path.Join(tree.Root, name)
	if info, err := entry.Info(); err == nil && !info.IsDir() && a.byPath[file] == nil {
		if it := a.add(file, info, spare); it != nil {
			it.Fate = saved.Aside
		}
	}
	return true
}

// untracked looks at what "git clean" deletes, or a stash takes along.
func (a *aim) untracked(tree *gittree.Tree, named gittree.Pathspec) error {
	if !a.Untracked && !a.Ignored {
		return nil
	}
	except := gittree.ParseRules(a.Except)
	var failed error
	err := tree.Untracked(a.ctx, named, func(name string, entry fs.DirEntry) (enter bool) {
		ignored, file := tree.Ignored(name, entry.IsDir()), path.Join(tree.Root, name)
		taken := named.Matches(name) && (ignored && a.Ignored || !ignored && a.Untracked)
		if except.Match(name, entry.IsDir()) || ignored && !a.Ignored {
			return false
		}
		if entry.IsDir() {
			_, absent := os.Lstat(file + "/.git")
			switch nested := absent == nil; {
			case nested && !a.Nested, !a.Folders && named.Matches(path.Dir(name)) && (a.Untracked || ignored):
				return false
			case !nested && a.spotOf(file).worth != none:
				if info, err := entry.Info(); err == nil && taken {
					a.add(file, info, spare)
				}
				return true
			}
		}
		if taken {
			failed = cmp.Or(failed, a.at(tree, name))
		}
		return false
	})
	return cmp.Or(err, failed)
}

func (a *aim) dropStashes(tree *gittree.Tree) error {
	// The newest stash may be one that this very call makes.
	if len(a.stashed) > 0 && a.Entry == 0 {
		stashed := a.stashed
		a.stashed = map[*item]bool{}
		for _, it := range a.items {
			if stashed[it] {
				a.lose(it)
			}
		}
		if a.Act == DropStash {
			return nil
		}
	} else if len(a.stashed) > 0 {
		a.Entry--
	}
	stashes, err := tree.Stashes()
	for i, stash := range stashes {
		if a.Act == ClearStashes || i == a.Entry {
			err = cmp.Or(err, a.dropStash(tree, stash, a.unstashed && i == 0))
		}
	}
	return err
}

func (a *aim) dropStash(tree *gittree.Tree, stash gittree.Stash, applied bool) error {
	files, err := tree.Stashed(stash)
	old := stash.Made.Before(a.session.Began)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		object, file := files[name], path.Join(tree.Root, name)
		committed, _ := tree.Committed(name)
		if info, err := os.Lstat(file); committed.ID == object.ID || err == nil && tree.Holds(name, info, object) {
			continue
		}
		it := &item{
			File: saved.File{Path: file, Mode: object.Mode(), Fate: saved.Aside}, old: old, committed: committed,
			read: func() ([]byte, error) { return tree.Blob(object.ID) },
		}
		if a.items = append(a.items, it); !applied {
			a.lose(it)
		}
	}
	return err
}
