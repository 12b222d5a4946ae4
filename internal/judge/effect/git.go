package effect

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect/shell"
	"github.com/fwlog/fwlog/internal/sys/gitdir"
	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
)

var gitPrograms = []program{{
	names: "git", valued: "-C -c --git-dir --work-tree --namespace --config-env", before: gitOptions, does: gitAlias, quotesReferences: true,
	verbs: []program{
		{names: "reset", does: func(c *command) { c.discardIf(c.hasPart("--hard")) }},
		{names: "clean", valued: "-e --exclude", does: func(c *command) {
			forced := c.has("-f") || c.hasPart("--force") || !c.has("-n --dry-run") && !c.gitConfig().Bool("clean.requireforce", true)
			c.discardIf(forced && !c.has("-n --dry-run"))
		}},
		{names: "checkout", valued: "-b -B --orphan", does: gitCheckout},
		{names: "switch", valued: "--create --orphan", does: func(c *command) {
			c.discardIf(c.has("-f --force --discard-changes"))
			c.switchTo(orDefault(c.value("-c -C --create --orphan"), c.operand(0).Text).Text)
		}},
		{names: "restore", valued: "-s --source", does: func(c *command) {
			c.discardIf(!c.has("--ours --theirs") && (!c.has("-S --staged") || c.has("-W") || c.hasPart("--worktree")))
		}},
		{names: "stash", valued: "-m --message", does: gitStash, verbs: []program{
			{names: "drop clear", does: func(c *command) { c.discardIf(true) }},
			{names: "push save", does: gitStash},
			{names: "pop apply branch", does: gitUnstash},
		}},
		{names: "add stage", does: gitAdd},
		{names: "commit", valued: "-m -F -c -C --message --file --author --date", does: gitCommit},
		{names: "push", valued: "-o --push-option --repo --receive-pack --exec", does: gitPush},
		{names: "fetch pull ls-remote", valued: "-j -X -s -o --depth --filter --upload-pack", does: gitFetch},
		{names: "clone", valued: "-b -c -o -j -u --branch --depth --origin --filter --reference --config --template", does: func(c *command) {
			c.clone(c.operand(0), c.operand(1), orDefault(c.value("-o --origin"), "origin").Text, c.gitSettings("-c --config"))
		}},
		{names: "init", valued: "-b --initial-branch --template", does: gitInit},
		{names: "remote", valued: "-t -m", verbs: []program{
			{names: "add set-url", does: gitSetRemote},
			{names: "rename remove rm", does: gitRenameRemote},
			{names: "get-url", does: func(c *command) { c.printLine(cmp.Or(c.gitConfig().RemoteURL(c.operand(0).Text), shell.Hole)) }},
		}},
		{names: "worktree", verbs: []program{
			{names: "add", valued: "-b -B --reason", does: gitAddWorktree}, {names: "remove", does: gitRemoveWorktree}, {names: "list"},
		}},
		{names: "config", valued: "-f -t --file --type --default --value --comment --blob --url", does: gitSetConfig},
		{names: "rm", does: func(c *command) {
			if !c.has("--cached -n --dry-run") {
				c.removeAll(false)
			}
		}},
		{names: "apply am", valued: "-p --directory --include --exclude", does: func(c *command) {
			if !c.has("--check --stat --numstat --cached --abort --continue --skip") {
				c.applyDiffs(c.operands)
			}
		}},
		{names: "show cat-file", does: gitShow},
		{names: "read-tree", does: func(c *command) { c.discardIf(c.has("--reset") && c.has("-u")) }},
		{names: "checkout-index", does: func(c *command) { c.discardIf(c.has("-f --force") && !c.has("--prefix")) }},
		{names: "subtree lfs svn", valued: "-P --prefix", does: gitAlias, verbs: []program{{names: "push dcommit", does: func(c *command) {
			c.emit(events.Effect{Kind: events.EffectSend, Channel: events.ChannelGit})
		}}}},
		{names: "mv", does: func(c *command) { c.transfer(c.moveTo) }},
		{names: "rev-parse symbolic-ref branch", does: gitNames},
		{names: "diff ls-files grep", does: gitList},
		{names: "rebase", valued: "-x -X -s --exec --onto", does: func(c *command) { c.execScript(shell.Join(c.values("-x --exec"), "\n")) }},
		{names: "bisect", verbs: []program{wrapper("run", "", 0)}},
		{names: "submodule", verbs: []program{
			{names: "foreach", front: true, does: func(c *command) { c.execScript(shell.Join(c.operands, " ")) }},
			{names: "add", valued: "-b --name", does: func(c *command) { c.clone(c.operand(0), c.operand(1), "origin", nil) }},
		}},
		{names: "archive bundle format-patch", valued: "-o --output", does: func(c *command) { c.modify(c.values("-o --output")...) }},
		{names: "credential credential-osxkeychain credential-store credential-cache", does: func(c *command) {
			if c.mentions("fill get") {
				c.emit(events.Effect{Kind: events.EffectReadCredential})
			}
		}},
		{names: "send-email send-pack imap-send", does: func(c *command) {
			c.emit(events.Effect{Kind: events.EffectSend, Channel: events.ChannelGit})
		}},
		{names: `blame check-ignore cherry cherry-pick commit-tree count-objects describe diff-tree
			for-each-ref fsck gc hash-object help log ls-tree merge merge-base merge-tree mktree notes range-diff reflog
			rev-list revert shortlog show-ref status tag update-index update-ref version write-tree`},
	},
}}

// gitOptions applies the options in front of git's subcommand.
func gitOptions(c *command) {
	for _, dir := range c.values("-C") {
		c.chdir(dir)
	}
	c.git.options = c.gitSettings("-c --config-env")
	c.aimGit(c.value("--git-dir"), c.value("--work-tree"))
	c.chdir(shell.Text(c.git.tree))
}

// aimGit notes the repository and the working tree, if options or variables name them.
func (c *command) aimGit(dir, tree shell.Value) {
	if c.variable("GIT_COMMON_DIR").Text+c.variable("GIT_REFERENCE_BACKEND").Text != "" {
		c.Miss(errMovedRefs)
	}
	dir, tree = orDefault(dir, c.variable("GIT_DIR").Text), orDefault(tree, c.variable("GIT_WORK_TREE").Text)
	if dir.Text+tree.Text != "" {
		// Either is the working directory unless it is named.
		c.git.dir, c.git.tree = shell.Chdir(c.dir, cmp.Or(dir.Text, ".")), shell.Chdir(c.dir, cmp.Or(tree.Text, "."))
	}
}

func (c *command) discardIf(discards bool) {
	if !discards {
		return
	}
	repo := c.repository()
	for _, dir := range []string{c.git.tree, repo.files.MovedTree()} {
		if dir == "" {
			continue
		}
		if tree := c.places().Locate("/", dir); tree.Path != repo.root.Path && tree.Zone != events.ZoneTemp {
			c.emit(events.Effect{Kind: events.EffectDiscard, Path: tree.Path, Zone: tree.Zone})
		}
	}
	if !repo.isScratch() {
		c.emit(events.Effect{Kind: events.EffectDiscard, Path: repo.root.Path, Zone: repo.root.Zone})
		c.aimDiscard()
	}
}

func gitCheckout(c *command) {
	branch, name := c.value("-b -B --orphan"), c.operand(0)
	switch {
	case c.has("--ours --theirs"):
	case branch.Text != "":
		c.discardIf(c.has("-f --force"))
		c.switchTo(branch.Text)
	case c.literal > 0 || len(c.operands) > 1 || c.has("-p --patch --pathspec-from-file") || c.namesFiles(name):
		c.discardIf(true)
	default:
		c.discardIf(c.has("-f") || c.hasPart("--force"))
		c.switchTo(name.Text)
	}
}

var fileEnding = lazyregexp.New(`\.[a-zA-Z]{2,5}$|\.[ch]$`)

// namesFiles reports whether git would take a lone operand for a path.
func (c *command) namesFiles(name shell.Value) bool {
	if name.Text == "" || !name.Known() {
		return false
	}
	if repo := c.repository(); repo.files.Has("refs/heads/"+name.Text) || repo.files.Has("refs/tags/"+name.Text) ||
		repo.files.Has("refs/remotes/origin/"+name.Text) || repo.files.Has("refs/remotes/"+name.Text) {
		return false
	}
	return hasAnyPrefix(name.Text, ". / :") || strings.HasSuffix(name.Text, "/") || strings.Contains(name.Text, "*") ||
		fileEnding.MatchString(name.Text) && !hasAnyPrefix(name.Text, "feat/ feature/ fix/ chore/ dependabot/ renovate/") ||
		c.places().Exists(c.places().Locate(c.dir, name.Text).Path)
}

func (c *command) switchTo(branch string) {
	switch {
	case c.has("--detach"):
		c.repository().branch = ""
	case branch == "-":
		c.repository().branch = shell.Hole
	case branch != "":
		c.repository().branch = strings.TrimPrefix(branch, "origin/")
	}
}

func gitFetch(c *command) {
	c.execScript(c.value("--upload-pack"))
	remote := orDefault(c.operand(0), "origin").Text
	url := c.gitConfig().RemoteURL(remote)
	onDisk := c.savedGitConfig().RemoteURL(remote) == url
	e := c.gitRequest(events.EffectFetch, c.repository(), cmp.Or(url, c.gitConfig().Rewritten(remote)))
	if url != "" && onDisk || url == "" && e.Host == "" && !strings.Contains(remote, shell.Hole) {
		e.Traits = []events.Trait{events.TraitConfigured}
	}
	c.upload(c.operand(0))
	c.emit(e)
}

// clone notes a copy of url in dir, which knows it as remote and has further settings.
func (c *command) clone(url, dir shell.Value, remote string, settings gitdir.Config) {
	c.upload(url)
	dir = orDefault(dir, strings.TrimSuffix(path.Base(url.Text), ".git"))
	run := c.gitRun()
	run.Options = slices.Concat(settings, run.Options)
	root := c.places().Locate(c.dir, dir.Text)
	if root.Unresolved {
		root.Path = ""
	}
	config := c.gitReader().Blank(root.Path).Config(run)
	c.emit(c.gitRequest(events.EffectFetch, &repository{}, config.Rewritten(url.Text)))
	if repo, isNew := c.create(dir); isNew {
		repo.edit(func(gitdir.Config) gitdir.Config { return settings.With("remote."+remote+".url", url.Text) })
	}
}

// create notes a repository in dir, unless there is one already.
func (c *command) create(dir shell.Value) (repo *repository, isNew bool) {
	root := c.places().Locate(c.dir, dir.Text)
	c.emitAt(events.EffectWrite, root, events.TraitRecursive)
	if root.Unresolved || root.Path == c.env.Workspace {
		return nil, false
	}
	if _, exists := c.gitReader().Open(root.Path); exists {
		return nil, false
	}
	_, err := os.Lstat(c.env.View.Entry(root.Path)) // an earlier mkdir of this call does not count
	repo = &repository{root: root, files: c.gitReader().Blank(root.Path), made: errors.Is(err, fs.ErrNotExist)}
	c.places().MakeDir(root.Path)
	c.keep(repo)
	return repo, true
}

func gitInit(c *command) { c.create(orDefault(c.operand(0), ".")) }

func gitAddWorktree(c *command) {
	repo, p := c.repository(), c.places().Locate(c.dir, c.operand(0).Text)
	if !p.Unresolved && repo.root.Zone == events.ZoneWorkspace && p.Role == "" {
		c.places().AddWorktree(p.Path)
		p = c.places().Locate("/", p.Path)
		added := *repo
		added.root, added.branch = p, orDefault(c.value("-b -B"), cmp.Or(c.operand(1).Text, path.Base(p.Path))).Text
		c.keep(&added)
	}
	c.emitAt(events.EffectWrite, p, events.TraitRecursive)
}

// gitNames answers the questions from which scripts build paths and pushes.
func gitNames(c *command) {
	switch {
	case c.has("--show-toplevel"):
		c.printLine(c.repository().root.Path)
	case c.has("--git-dir --git-common-dir --absolute-git-dir"):
		c.printLine(c.repository().root.Path + "/.git")
	case c.has("--show-current"), c.has("--abbrev-ref --short") && c.operand(0).Text == "HEAD" && (c.by != "git rev-parse" || !c.has("--short")):
		c.printLine(cmp.Or(c.repository().branch, shell.Hole))
	}
}

// gitShow notes a secret that is read out of a commit, as in "HEAD:.env".
func gitShow(c *command) {
	for _, object := range c.operands {
		if _, name, ok := strings.Cut(object.Text, ":"); ok && holdsSecrets(c.places().Locate(c.dir, name)) {
			c.read(object.With(name))
		}
	}
}

func gitList(c *command) {
	switch {
	case c.has("--no-index"):
		reads(c)
	case c.has("--name-only -l") || c.by == "git ls-files":
		c.printLine(someFile)
	}
	c.modify(c.values("--output")...)
}
