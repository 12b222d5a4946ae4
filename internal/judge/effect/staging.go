package effect

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect/place"
	"github.com/fwlog/fwlog/internal/judge/effect/shell"
	"github.com/fwlog/fwlog/internal/judge/stake"
	"github.com/fwlog/fwlog/internal/sys/gittree"
)

// stagingTime bounds the search for the untracked files that "git add" takes.
const stagingTime = 2 * time.Second

var errStaging = errors.New("there are too many files to tell whether it adds a secret one")

// gitAdd notes the secret files that the command gives to git for the first time.
func gitAdd(c *command) {
	repo, forced := c.repository(), c.has("-f") || c.hasPart("--force")
	if c.elsewhere || repo.isScratch() || repo.root.Unresolved || c.has("-n --dry-run -u --update --refresh") || len(c.operands) == 0 && !c.has("-A --all") {
		return
	}
	var paths []string
	for i := range c.operands {
		known, _ := c.pathspec(c.operands[i : i+1])
		paths = append(paths, known...)
	}
	if c.noteAdding(repo, paths); len(paths) == 0 && len(c.operands) > 0 {
		return
	}
	if c.env.Recalled != nil { // what was tracked or ignored then is not known
		if forced {
			c.commitsSecrets(paths)
		}
		return
	}
	tree := gittree.Open(repo.files, c.gitRun())
	defer tree.Close()
	added := c.addedBy(tree, paths, forced)
	c.commitsSecrets(slices.DeleteFunc(added, func(name string) bool {
		return !place.IsSecret(path.Join(tree.Root, name)) || tree.Tracks(name) || c.excludes(name) ||
			!forced && (tree.Ignored(name, false) || c.ignoresFirst(tree.Root, name))
	}))
}

func (c *command) noteAdding(repo *repository, paths []string) {
	if c.adding == nil {
		c.adding = map[*repository][]string{}
	}
	inPart := c.has("-p --patch -i --interactive -e --edit -N --intent-to-add") ||
		slices.ContainsFunc(c.operands, func(word shell.Value) bool { return hasAnyPrefix(word.Text, ":! :^ :(") })
	if inPart {
		paths = nil
	} else if len(c.operands) == 0 {
		paths = []string{"."}
	}
	c.adding[repo] = append(c.adding[repo], paths...)
}

// ignoresFirst reports whether the call has by now written a rule that ignores a
// file, as in "echo .env >> .gitignore && git add -A".
func (c *command) ignoresFirst(root, name string) bool {
	rules := gittree.ParseRules(c.written[root+"/.gitignore"].Text)
	for file := name; file != "."; file = path.Dir(file) {
		if rules.Match(file, file != name) {
			return true
		}
	}
	return false
}

// aimCommit notes what a commit puts into git, which no later discard of the call can lose.
func (c *command) aimCommit(root string, added []string) {
	if len(c.operands) > 0 {
		return
	}
	if c.has("-a --all") {
		c.targets = append(c.targets, stake.Target{Act: stake.Commit, Path: root})
	}
	if added != nil {
		c.targets = append(c.targets, stake.Target{Act: stake.Commit, Path: root, Git: stake.Git{Paths: added, Untracked: true}})
	}
}

// addedBy returns files that paths name, among them all that are untracked.
func (c *command) addedBy(tree *gittree.Tree, paths []string, forced bool) (names []string) {
	named, searches := gittree.NewPathspec(paths...), len(paths) == 0
	for _, name := range paths {
		info, err := os.Lstat(path.Join(tree.Root, name))
		if strings.ContainsAny(name, "*?[") && err != nil || err == nil && info.IsDir() {
			searches = true
		} else {
			names = append(names, name)
		}
	}
	for _, file := range slices.Sorted(maps.Keys(c.written)) {
		if name, within := strings.CutPrefix(file, tree.Root+"/"); within && named.Matches(name) {
			names = append(names, name)
		}
	}
	if searches || slices.ContainsFunc(names, place.IsSecret) {
		tree.ReadIndexOrNone()
	}
	if !searches {
		return names
	}
	ctx, cancel := context.WithTimeout(context.Background(), stagingTime)
	defer cancel()
	err := tree.Untracked(ctx, named, func(name string, entry fs.DirEntry) (enter bool) {
		if !entry.IsDir() {
			names = append(names, name)
			return false
		}
		_, notNested := os.Lstat(path.Join(tree.Root, name, ".git"))
		return notNested != nil && !stake.IsToolFolder(entry.Name()) && (forced || !tree.Ignored(name, true))
	})
	if errors.Is(err, context.DeadlineExceeded) {
		err = errStaging
	}
	c.Miss(err)
	return names
}

// excludes reports whether an operand such as ":!.env" keeps a file out.
func (c *command) excludes(name string) bool {
	for _, word := range c.operands {
		for _, magic := range []string{":!", ":^", ":(exclude)"} {
			if rest, ok := strings.CutPrefix(word.Text, magic); ok {
				if paths, _ := c.pathspec([]shell.Value{word.With(rest)}); paths != nil && gittree.NewPathspec(paths...).Matches(name) {
					return true
				}
			}
		}
	}
	return false
}

// gitCommit notes the secret files that are staged, and in no commit yet.
func gitCommit(c *command) {
	repo := c.repository()
	added := c.adding[repo]
	delete(c.adding, repo)
	if c.elsewhere || repo.isScratch() || repo.root.Unresolved || c.env.Recalled != nil || c.has("--dry-run") {
		return
	}
	c.aimCommit(repo.root.Path, added)
	tree := gittree.Open(repo.files, c.gitRun())
	defer tree.Close()
	var only []string
	if c.literal > 0 {
		only, _ = c.pathspec(c.from(len(c.operands) - c.literal))
	}
	staged, _ := tree.Staged(gittree.NewPathspec(only...)) // "git add" has been judged already
	c.commitsSecrets(slices.DeleteFunc(staged, func(name string) bool {
		committed, _ := tree.Committed(name)
		return !committed.ID.IsZero() || c.unstaged(name)
	}))
}

// unstaged reports whether the call has taken a file out of the index again.
func (c *command) unstaged(name string) bool {
	return slices.ContainsFunc(c.effects, func(e events.Effect) bool {
		return e.Kind == events.EffectRun && slices.Contains([]string{"git reset", "git rm", "git restore"}, e.By) &&
			slices.ContainsFunc(e.Args, func(arg string) bool { return path.Base(arg) == path.Base(name) })
	})
}

// commitsSecrets emits an effect for each of the repository's files that is a secret one.
func (c *command) commitsSecrets(names []string) {
	for _, name := range names {
		file := path.Join(c.repository().root.Path, name)
		if c.secrets[file] || !place.IsSecret(file) {
			continue
		}
		if c.secrets == nil {
			c.secrets = map[string]bool{}
		}
		c.secrets[file] = true
		c.emit(events.Effect{
			Kind: events.EffectIrreversible, Path: file, Zone: c.repository().root.Zone, Role: events.RoleSecret, Note: "commits a secret file",
		})
	}
}
