package effect

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect/place"
	"github.com/fwlog/fwlog/internal/judge/effect/shell"
	"github.com/fwlog/fwlog/internal/judge/stake"
	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
)

const unknownPath = "which files it means is not known"

// aimDiscard notes which files the command's discard is aimed at.
func (c *command) aimDiscard() {
	t := stake.Target{Act: stake.Restore}
	paths := c.operands
	switch strings.TrimPrefix(c.by, "git ") {
	case "reset", "read-tree", "switch":
		t.Revision, paths = c.operand(0).Text, nil
	case "checkout":
		t.Revision, paths = c.checkedOut()
		t.Unstaged = t.Revision == "" && len(paths) > 0
	case "restore":
		t.Revision = c.value("-s --source").Text
		t.Unstaged = t.Revision == "" && !c.has("-S --staged")
	case "checkout-index":
		t.Unstaged = true
	case "clean":
		t.Act, t.Untracked, t.Ignored = stake.Clean, !c.has("-X"), c.has("-x -X")
		t.Folders, t.Nested = c.has("-d") || len(paths) > 0, c.forcedTwice()
		t.Except = shell.Join(c.values("-e --exclude"), "\n").Text
		if len(paths) == 0 {
			paths = []shell.Value{shell.Text(".")}
		}
	case "stash clear":
		t.Act, paths = stake.ClearStashes, nil
	case "stash drop":
		t.Act, paths = stake.DropStash, nil
		if number := stashName.FindStringSubmatch(orDefault(c.operand(0), "0").Text); number != nil {
			t.Entry, _ = strconv.Atoi(number[1] + number[2])
		} else {
			t.Doubt = "which stash it means is not known"
		}
	}
	if c.has("--recurse-submodules") || t.Act == stake.Restore && c.gitConfig().Bool("submodule.recurse", false) && c.places().Exists(c.repository().root.Path+"/.gitmodules") {
		t.Doubt = "it reaches into submodules"
	}
	c.aimAtTree(events.EffectDiscard, t, paths)
}

var stashName = lazyregexp.New(`^(?:(\d{1,6})|stash@\{(\d{1,6})\})$`)

// checkedOut splits the operands of "git checkout" into a commit and paths.
func (c *command) checkedOut() (revision string, paths []shell.Value) {
	switch first := c.operand(0); {
	case c.literal == len(c.operands):
		return "", c.operands
	case c.literal == 0 && (c.namesFiles(first) && !strings.ContainsAny(first.Text, "~^") || !first.Known()):
		return "", c.operands
	case c.literal == 0 && len(c.operands) > 1 && c.repository().files.Named(first.Text) == "" && !looksLikeCommit.MatchString(first.Text):
		return "", c.operands
	default:
		return first.Text, c.from(1)
	}
}

var looksLikeCommit = lazyregexp.New(`^[0-9a-f]{6,}$|[~^@]`)

func (c *command) forcedTwice() bool {
	forces := 0
	for _, word := range c.words {
		if word.Text == "--force" {
			forces++
		} else if strings.HasPrefix(word.Text, "-") && !strings.HasPrefix(word.Text, "--") {
			forces += strings.Count(word.Text, "f")
		}
	}
	return forces > 1
}

// aimAtTree notes a target of git's in the command's repository.
func (c *command) aimAtTree(kind events.EffectKind, t stake.Target, paths []shell.Value) {
	repo := c.repository()
	if repo.isScratch() || repo.root.Unresolved {
		return
	}
	var known bool
	if t.Paths, known = c.pathspec(paths); !known || c.variable("GIT_INDEX_FILE").Text != "" {
		t.Doubt = unknownPath
	}
	if _, adding := c.adding[repo]; adding && !t.Unstaged && (t.Act == stake.Restore || t.Act == stake.Stash) {
		t.Untracked, t.Folders = true, true
	}
	t.Path, t.Effect = repo.root.Path, stake.Key{Kind: kind, By: shown(c.by), Path: repo.root.Path}
	c.targets = append(c.targets, t)
}

// pathspec returns the paths that words name, from the root of the repository. An
// exclusion is left out, so that they may name more than git would take.
func (c *command) pathspec(words []shell.Value) (paths []string, known bool) {
	root := c.repository().root.Path
	for _, word := range words {
		dir, text := c.dir, word.Text
		switch {
		case hasAnyPrefix(text, ":! :^ :(exclude"):
			continue
		case strings.HasPrefix(text, ":/"):
			dir, text = root, "./"+text[2:]
		case strings.HasPrefix(text, ":"), strings.Contains(text, someFile), word.Flow.Has(labelFound):
			return nil, false
		}
		p := c.places().LocateLink(dir, text)
		if p.Unresolved || !place.Under(p.Path, root) {
			return nil, false
		}
		paths = append(paths, path.Clean("."+strings.TrimPrefix(p.Path, root)))
	}
	return paths, !c.has("--pathspec-from-file --stdin")
}

// gitStash notes what a stash sets aside, which no later discard of the call can lose.
func gitStash(c *command) {
	if c.has("-p --patch -S --staged -k --keep-index") || c.by == "git stash" && len(c.operands) > c.literal {
		return
	}
	t := stake.Target{Act: stake.Stash}
	t.Ignored = c.given("-a --all")
	t.Untracked = t.Ignored || c.given("-u --include-untracked")
	t.Folders = t.Untracked
	if c.by == "git stash save" { // its operands are the message
		c.operands = nil
	}
	c.aimAtTree(events.EffectRun, t, c.operands)
}

func gitUnstash(c *command) { c.aimAtTree(events.EffectRun, stake.Target{Act: stake.Unstash}, nil) }

func gitRemoveWorktree(c *command) {
	repo, p := c.repository(), c.places().Locate(c.dir, c.operand(0).Text)
	if c.env.Recalled != nil || repo.isScratch() {
		return
	}
	// The end of a worktree's path will do as its name.
	roots := repo.files.Worktrees()
	if at := slices.IndexFunc(roots, func(root string) bool { return strings.HasSuffix(root, "/"+c.operand(0).Text) }); at >= 0 && !c.places().Exists(p.Path+"/.git") {
		p = c.places().Locate("/", roots[at])
	}
	t := stake.Target{Act: stake.Delete, Path: p.Path, Recursive: true}
	switch {
	case c.has("-f") || c.hasPart("--force"):
		c.emit(events.Effect{Kind: events.EffectDiscard, Path: p.Path, Zone: p.Zone})
		if c.places().Exists(p.Path) && !c.places().Exists(p.Path+"/.git") && c.repos[p.Path] == nil {
			t.Doubt = "the worktree is not known"
		}
		if t.Effect = (stake.Key{Kind: events.EffectDiscard, By: c.by, Path: p.Path}); !p.Unresolved {
			c.targets = append(c.targets, t)
		}
	case p.Zone == events.ZoneWorkspace && !p.Unresolved && p.Path != repo.root.Path && c.places().Exists(p.Path+"/.git"):
		// Unforced, git removes only a clean one, but with all that it ignores.
		c.emitAt(events.EffectDelete, p, events.TraitRecursive)
		c.aimAt(events.EffectDelete, p, stake.Target{Act: stake.Clean, Git: stake.Git{Ignored: true, Folders: true}})
	}
}
