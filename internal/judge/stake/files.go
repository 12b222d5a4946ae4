package stake

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect/place"
	"github.com/fwlog/fwlog/internal/log/saved"
	"github.com/fwlog/fwlog/internal/sys/gittree"
	"github.com/fwlog/fwlog/internal/sys/regular"
)

// smallFile is the size up to which copying a file that is edited costs less than
// asking git whether it has it.
const smallFile = 1 << 20

// An aim is the survey of one target.
type aim struct {
	*survey
	Target
	loss *events.Loss
	// foreign is set for a working tree in which nothing is the session's own.
	foreign bool
}

// A worth says how much it matters to keep a file.
type worth int

const (
	// work is whatever a person or an agent may have written.
	work worth = iota
	// spare files are copied while there is room, and never cause a question.
	spare
	// none is for what a tool can make again.
	none
)

// A spot is a folder whose files are looked at.
type spot struct {
	tree *gittree.Tree // nil outside any repository
	// worth is the most that an untracked file there has.
	worth worth
	// doomed is set when the repository goes too, and with it all that is committed.
	doomed bool
}

func (sp spot) relative(file string) string {
	return strings.TrimPrefix(strings.TrimPrefix(file, sp.tree.Root), "/")
}

func (a *aim) doubt(err error) {
	if errors.Is(err, context.DeadlineExceeded) {
		err = errLate
	}
	if err != nil && a.Act.destroys() {
		a.loss.Doubt = cmp.Or(a.loss.Doubt, err.Error())
	}
}

func (a *aim) look() error {
	switch {
	case a.Doubt != "":
		return errors.New(a.Doubt)
	case a.Act == Commit:
		a.commits = append(a.commits, a.Target)
		return nil
	case a.Act >= Restore:
		return a.lookAtTree()
	}
	info, err := os.Lstat(a.Path)
	switch {
	case regular.Absent(err):
		a.Absent[a.Effect] = true
		return nil
	case err != nil:
		return err
	case !info.IsDir():
		a.overwriteOrRemove(a.Path, info)
	case a.From != "" && a.Act == Delete:
		return a.prune(a.From, a.Path, a.spotOf(a.Path))
	case a.From != "":
		return a.copyOver(a.From, a.Path)
	case a.Name != "":
		sp := a.spotOf(a.Path)
		if sp.tree != nil {
			_ = sp.tree.ReadIndex()
		}
		return a.find(a.Path, sp)
	case a.Recursive && a.Act >= Move:
		return a.folder(a.Path, info, a.spotOf(path.Dir(a.Path)))
	}
	return nil
}

func (a *aim) overwriteOrRemove(file string, info fs.FileInfo) {
	if a.Act > Replace || info.Size() > smallFile || a.Act == Replace && isPrecious(file) {
		a.file(file, info, a.spotOf(path.Dir(file)))
	} else if !a.inToolFolder(file) {
		a.add(file, info, work)
	}
}

func (a *aim) inToolFolder(file string) bool {
	for name := range strings.SplitSeq(strings.TrimPrefix(path.Dir(file), a.session.Workspace), "/") {
		if IsToolFolder(name) {
			return true
		}
	}
	return false
}

// copyOver looks at the files under to that those under from would replace.
func (a *aim) copyOver(from, to string) error {
	entries, _ := os.ReadDir(from) // what cannot be read is not copied
	for _, entry := range entries {
		name := "/" + entry.Name()
		switch info, err := os.Lstat(to + name); {
		case err != nil:
		case !info.IsDir():
			a.overwriteOrRemove(to+name, info)
		case !IsToolFolder(entry.Name()) && a.ctx.Err() == nil:
			_ = a.copyOver(from+name, to+name) // its error is the context's
		}
	}
	return a.ctx.Err()
}

// prune looks at what is under to, and not under from.
func (a *aim) prune(from, to string, sp spot) error {
	if _, err := os.Lstat(from + "/.git"); err != nil {
		sp = a.enterRepository(sp, to)
	}
	return a.each(to, sp, func(file string, info fs.FileInfo) error {
		source := from + "/" + info.Name()
		switch _, err := os.Lstat(source); {
		case err != nil && info.IsDir():
			return a.folder(file, info, sp)
		case err != nil:
			a.file(file, info, sp)
		case info.IsDir():
			if within := a.enter(sp, file); within.worth != none {
				return a.prune(source, file, within)
			}
		}
		return nil
	})
}

// spotOf works out what dir is, from the top of its working tree or workspace down.
func (a *aim) spotOf(dir string) spot {
	tree := a.treeAt(dir)
	switch {
	case tree != nil && tree.Root == dir:
		return spot{tree: tree}
	case tree == nil && dir == a.session.Workspace:
		return spot{}
	case dir == "/":
		return spot{worth: spare} // other rules ask about what is outside the workspace
	}
	return a.enter(a.spotOf(path.Dir(dir)), dir)
}

// enter returns the spot of dir, given that of its parent.
func (a *aim) enter(sp spot, dir string) spot {
	name := path.Base(dir)
	if tree := a.trees[dir]; dir == a.session.Workspace || tree != nil && tree.Root == dir && sp.tree == nil {
		return spot{tree: a.treeAt(dir)}
	}
	tracked := sp.tree != nil && sp.tree.Tracks(sp.relative(dir))
	ignored := sp.tree != nil && sp.tree.Ignored(sp.relative(dir), true)
	switch {
	case tracked:
	case IsToolFolder(name), ignored && isOutputFolder(name):
		sp.worth = none
	case ignored, isOutputFolder(name), name == ".git":
		sp.worth = max(sp.worth, spare)
	}
	return sp
}

// folder looks at dir and all under it, given the spot of its parent.
func (a *aim) folder(dir string, info fs.FileInfo, sp spot) error {
	if sp = a.enter(sp, dir); sp.worth == none {
		a.skip(dir, info)
		return nil
	}
	if sp.tree != nil {
		_ = sp.tree.ReadIndex() // without it, each file is read and compared
	}
	switch {
	case !a.Tracked:
		sp = a.enterRepository(sp, dir)
		a.add(dir, info, spare)
	case sp.tree == nil || sp.tree.Root != dir && !sp.tree.Tracks(sp.relative(dir)):
		return nil
	}
	return a.each(dir, sp, func(file string, info fs.FileInfo) error {
		if info.IsDir() {
			return a.folder(file, info, sp)
		}
		a.file(file, info, sp)
		return nil
	})
}

// enterRepository follows a deletion into a repository or worktree that begins at dir.
func (a *aim) enterRepository(sp spot, dir string) spot {
	marker, err := os.Lstat(dir + "/.git")
	if err != nil {
		return sp
	}
	tree := a.treeAt(dir)
	if tree == nil || tree.Root != dir {
		return sp
	}
	_ = tree.ReadIndex()
	if !marker.IsDir() {
		// A worktree's commits stay. It is often kept in an ignored folder.
		a.foreign = dir != a.session.Workspace && (marker.ModTime().Before(a.session.Began) || a.session.OtherWorksIn(dir))
		return spot{tree: tree}
	}
	// Nothing here tells whether its commits were pushed, so an old one counts as work.
	if made, err := os.Lstat(dir + "/.git/config"); err == nil && sp.worth == work && a.Act.destroys() && made.ModTime().Before(a.session.Began) {
		a.count(dir+"/.git", true)
	}
	return spot{tree: tree, worth: sp.worth, doomed: true}
}

// each calls visit for what dir holds, until it fails or the time is up.
func (a *aim) each(dir string, sp spot, visit func(file string, info fs.FileInfo) error) error {
	entries, err := os.ReadDir(dir)
	if regular.Absent(err) {
		return nil
	}
	for _, entry := range entries {
		if err = cmp.Or(err, a.ctx.Err()); err != nil {
			break
		}
		if info, gone := entry.Info(); gone == nil {
			err = visit(dir+"/"+entry.Name(), info)
		}
	}
	if err != nil && sp.worth != work {
		a.miss(dir, "it could not be read to the end")
		return nil
	}
	return err
}

// find looks at what has the target's name, at any depth under dir.
func (a *aim) find(dir string, sp spot) error {
	return a.each(dir, sp, func(file string, info fs.FileInfo) error {
		switch named, _ := path.Match(a.Name, info.Name()); {
		case info.Name() == ".git":
		case named && !info.IsDir():
			a.file(file, info, sp)
		case named && a.Recursive:
			return a.folder(file, info, sp)
		case info.IsDir() && !a.Shallow:
			if within := a.enter(sp, file); within.worth != none {
				return a.find(file, within)
			}
		}
		return nil
	})
}

// file looks at one file or symlink in the light of what git has of it.
func (a *aim) file(file string, info fs.FileInfo, sp spot) {
	w, tracked := sp.worth, false
	var committed gittree.Object
	if tree := sp.tree; tree != nil && w != none {
		name := sp.relative(file)
		committed, _ = tree.Committed(name) // what cannot be read is not known to be safe
		switch tracked = tree.Tracks(name); {
		case a.Tracked && !tracked:
			return
		case tree.Holds(name, info, committed):
			if a.Act == Risk {
				return
			}
			if it := a.add(file, info, spare); it != nil && !sp.doomed {
				it.Blob, it.Repository = committed.ID, tree.Common
			}
			return
		case !tracked && tree.Ignored(name, false):
			w = max(w, spare)
		}
	}
	// What git restores is judged by its age alone, or a reset would ask about every edit of a tracked .env.
	restored := tracked && a.Act == Restore
	precious := w != none && info.Mode().IsRegular() && info.Size() > 0 && isPrecious(file) && !restored && !sp.hasTwin(file)
	switch {
	case precious:
		w = work
	case w == none, !tracked && isProgram(file, info):
		a.skip(file, info)
		return
	case !info.Mode().IsRegular(), info.Size() == 0, info.Name() == ".git", place.MatchesAny(leftovers, info.Name()):
		w = spare
	}
	if a.Act == Risk {
		w = spare
	}
	if it := a.add(file, info, w); it != nil && w == work && (precious || !a.commitsFirst(file, sp, tracked)) {
		it.precious, it.committed = precious, committed
		a.lose(it)
	}
}

// commitsFirst reports whether the call has by now put a file into git. The file is
// copied all the same, since a commit can fail.
func (a *aim) commitsFirst(file string, sp spot, tracked bool) bool {
	return sp.tree != nil && !sp.doomed && slices.ContainsFunc(a.commits, func(commit Target) bool {
		return commit.Path == sp.tree.Root && (tracked || commit.Untracked) && gittree.NewPathspec(commit.Paths...).Matches(sp.relative(file))
	})
}

// hasTwin reports whether a file of a linked worktree is a copy of the main one's.
func (sp spot) hasTwin(file string) bool {
	if sp.tree == nil || sp.tree.Dir == sp.tree.Common {
		return false
	}
	own, err := saved.Read(file, 0)
	twin, missing := saved.Read(path.Join(path.Dir(sp.tree.Common), sp.relative(file)), 0)
	return err == nil && missing == nil && string(own) == string(twin)
}

// lose counts a piece of work against the target, if that destroys it.
func (a *aim) lose(it *item) {
	switch {
	case a.Act == Stash:
		a.stashed[it] = true
		return
	case a.Act == Move:
		it.movedTo = a.To
		return
	case a.stashed[it], it.movedTo != "" && !place.Under(it.movedTo, a.Path):
		return
	case it.precious && (a.Act == Replace || a.Act.destroys()):
		a.loss.Precious = cmp.Or(a.loss.Precious, it.Path)
	case !a.Act.destroys():
		return
	}
	it.losses = append(it.losses, a.loss)
	a.count(it.Path, it.old || a.foreign || a.heldTheirs(it.Path, it.committed))
}

func (a *aim) count(file string, theirs bool) {
	if a.loss.Files++; theirs {
		a.loss.Theirs++
		a.loss.First = cmp.Or(a.loss.First, file)
	}
}
