package effect

import (
	"cmp"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect/shell"
	"github.com/fwlog/fwlog/internal/sys/gitdir"
)

var gitPrograms = []program{{
	names: "git", valued: "-C -c --git-dir --work-tree --namespace --config-env", before: gitOptions, does: gitAlias, quotesReferences: true,
	verbs: []program{
		{names: "reset", does: func(c *command) { c.discardIf(c.hasPart("--hard")) }},
		{names: "clean", valued: "-e --exclude", does: func(c *command) {
			forced := c.has("-f") || c.hasPart("--force") || c.gitConfig("clean.requireforce") == "false"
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
		{names: "stash", valued: "-m", verbs: []program{{names: "drop clear", does: func(c *command) { c.discardIf(true) }}}},
		{names: "push", valued: "-o --push-option --repo --receive-pack --exec", does: gitPush},
		{names: "fetch pull ls-remote", valued: "-j -X -s -o --depth --filter --upload-pack", does: gitFetch},
		{names: "clone", valued: "-b -o -j -u --branch --depth --origin --filter --reference --config --template", does: func(c *command) {
			c.clone(c.operand(0), c.operand(1))
		}},
		{names: "init", valued: "-b --initial-branch --template", does: gitInit},
		{names: "remote", valued: "-t -m", verbs: []program{{names: "add set-url", does: gitSetRemote}, {names: "get-url", does: func(c *command) {
			c.printLine(cmp.Or(c.repository().config.RemoteURL(c.operand(0).Text), shell.Hole))
		}}}},
		{names: "worktree", verbs: []program{{names: "add", valued: "-b -B --reason", does: gitAddWorktree}, {names: "list"}}},
		{names: "config", valued: "-f --file --type --default", does: gitSetConfig},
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
		{names: "subtree lfs svn", valued: "-P --prefix", does: opaque, verbs: []program{{names: "push dcommit", does: func(c *command) {
			c.emit(events.Effect{Kind: events.EffectSend, Channel: events.ChannelGit})
		}}}},
		{names: "mv", does: func(c *command) { c.transfer(c.moveTo) }},
		{names: "rev-parse symbolic-ref branch", does: gitNames},
		{names: "diff ls-files grep", does: gitList},
		{names: "rebase", valued: "-x -X -s --exec --onto", does: func(c *command) { c.execScript(shell.Join(c.values("-x --exec"), "\n")) }},
		{names: "bisect", verbs: []program{wrapper("run", "", 0)}},
		{names: "submodule", verbs: []program{
			{names: "foreach", front: true, does: func(c *command) { c.execScript(shell.Join(c.operands, " ")) }},
			{names: "add", valued: "-b --name", does: func(c *command) { c.clone(c.operand(0), c.operand(1)) }},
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
		{names: `add blame check-ignore cherry cherry-pick commit commit-tree count-objects describe diff-tree
			for-each-ref fsck gc hash-object help log ls-tree merge merge-base merge-tree mktree notes range-diff reflog
			rev-list revert shortlog show-ref status tag update-index update-ref version write-tree`},
	},
}}

// runsProgram matches the settings whose values git runs, or takes hooks and
// further settings from.
var runsProgram = regexp.MustCompile(`(?i)^(core\.(hookspath|fsmonitor|sshcommand|editor|pager|askpass|gitproxy)|alias\..*|` +
	`credential\..*helper|filter\..*|include.*\.path|diff\.(external|.*\.(command|textconv))|merge\..*\.driver|sequence\.editor|` +
	`gpg\..*program|init\.templatedir|url\..*insteadof|hook\..*)$`)

// gitOptions applies the options in front of git's subcommand.
func gitOptions(c *command) {
	for _, dir := range c.values("-C") {
		c.chdir(dir)
	}
	if tree := orDefault(c.value("--work-tree"), c.variable("GIT_WORK_TREE").Text); tree.Text != "" {
		c.chdir(tree)
	} else if dir := orDefault(c.value("--git-dir"), c.variable("GIT_DIR").Text); dir.Text != "" {
		c.chdir(dir.With(strings.TrimSuffix(strings.TrimSuffix(dir.Text, "/"), ".git") + "."))
	}
	for _, setting := range c.values("-c") {
		if key, script, _ := strings.Cut(setting.Text, "="); runsProgram.MatchString(key) && !strings.HasPrefix(key, "alias.") {
			c.guess(setting.With(strings.TrimPrefix(script, "!")))
			c.out = nil
		}
	}
}

func (c *command) repository() *repository { return c.repositoryAt(c.dir) }

// configured returns the repository with the settings of this command's -c.
func (c *command) configured() *repository {
	repo := *c.repository()
	repo.config = slices.Clip(repo.config)
	for _, setting := range c.outer.values("-c") {
		key, value, _ := strings.Cut(setting.Text, "=")
		repo.config = repo.config.With(key, value)
	}
	return &repo
}

func (c *command) gitConfig(key string) string { return c.configured().config.Get(key) }

// gitAlias follows a subcommand that is not git's own.
func gitAlias(c *command) {
	front := parseArgs(c.words, programs["git"].valued, true)
	c.outer, c.opaque = front, len(front.operands) > 0
	verb := front.operand(0).Text
	alias := c.gitConfig("alias." + strings.ToLower(verb))
	if script, isScript := strings.CutPrefix(alias, "!"); isScript {
		c.execScript(shell.Text(script+` "$@"`), front.operands...)
	} else if name, _, _ := strings.Cut(alias, " "); alias != "" && name != verb {
		c.execScript(shell.Text("git "+alias+` "$@"`), front.operands...)
	}
}

func (c *command) discardIf(discards bool) {
	if !discards {
		return
	}
	if repo := c.repository(); !repo.isScratch() {
		c.emit(events.Effect{Kind: events.EffectDiscard, Path: repo.root.Path, Zone: repo.root.Zone})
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

var fileEnding = regexp.MustCompile(`\.[a-zA-Z]{2,5}$|\.[ch]$`)

// namesFiles reports whether git would take a lone operand for a path.
func (c *command) namesFiles(name shell.Value) bool {
	if name.Text == "" || !name.Known() {
		return false
	}
	if repo := c.repository(); repo.hasRef("refs/heads/"+name.Text) || repo.hasRef("refs/tags/"+name.Text) ||
		repo.hasRef("refs/remotes/origin/"+name.Text) || repo.hasRef("refs/remotes/"+name.Text) {
		return false
	}
	return hasAnyPrefix(name.Text, ". / :") || strings.HasSuffix(name.Text, "/") || strings.Contains(name.Text, "*") ||
		fileEnding.MatchString(name.Text) && !hasAnyPrefix(name.Text, "feat/ feature/ fix/ chore/ dependabot/ renovate/") ||
		c.places().Exists(c.places().Locate(c.dir, name.Text).Path)
}

func (c *command) switchTo(branch string) {
	if branch == "-" || c.has("--detach") {
		c.repository().branch = ""
	} else if branch != "" {
		c.repository().branch = strings.TrimPrefix(branch, "origin/")
	}
}

func gitFetch(c *command) {
	c.execScript(c.value("--upload-pack"))
	repo, remote := c.configured(), orDefault(c.operand(0), "origin").Text
	url := repo.config.RemoteURL(remote)
	onDisk := repo.files.Common != "" && repo.files.RemoteURL(remote) == url
	e := c.gitRequest(events.EffectFetch, repo, cmp.Or(url, remote))
	if url != "" && onDisk || url == "" && e.Host == "" && !strings.Contains(remote, shell.Hole) {
		e.Traits = []events.Trait{events.TraitConfigured}
	}
	c.upload(c.operand(0))
	c.emit(e)
}

func (c *command) clone(url, dir shell.Value) {
	c.upload(url)
	c.emit(c.gitRequest(events.EffectFetch, &repository{}, url.Text))
	dir = orDefault(dir, strings.TrimSuffix(path.Base(url.Text), ".git"))
	c.create(dir).config = gitdir.Config{}.With("remote.origin.url", url.Text)
}

// create notes a new repository in dir.
func (c *command) create(dir shell.Value) *repository {
	root := c.places().Locate(c.dir, dir.Text)
	_, err := os.Lstat(root.Path) // an earlier mkdir of this call does not count
	repo := &repository{root: root, made: err != nil}
	c.emitAt(events.EffectWrite, root, events.TraitRecursive)
	if !root.Unresolved && !c.places().Exists(root.Path+"/.git") && root.Path != c.env.Workspace {
		c.places().MakeDir(root.Path)
		c.keep(repo)
	}
	return repo
}

func gitInit(c *command) { c.create(orDefault(c.operand(0), ".")) }

func gitSetRemote(c *command) {
	repo := c.repository()
	key := "remote." + c.operand(0).Text + ".url"
	if c.has("--push") {
		key = "remote." + c.operand(0).Text + ".pushurl"
	}
	if !c.has("--add") {
		repo.config = repo.config.Without(key)
	}
	repo.config = repo.config.With(key, c.operand(1).Text)
}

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

func gitSetConfig(c *command) {
	operands := c.operands
	if c.operand(0).Text == "set" {
		operands = operands[1:]
	}
	if len(operands) < 2 || c.has("--get --get-all --get-regexp --unset --unset-all") || listed("get unset", operands[0].Text) {
		return
	}
	repo, key := c.repository(), operands[0].Text
	repo.config = repo.config.With(key, operands[1].Text)
	file := orDefault(c.value("-f --file"), repo.root.Path+"/.git/config").Text
	if c.has("--global") {
		file = c.withHome("~/.gitconfig")
	} else if c.has("--system") {
		file = "/etc/gitconfig"
	}
	p := c.places().Locate(c.dir, file)
	if p.Role == events.RoleAutorun && (!runsProgram.MatchString(key) || listed("true cat less vim nano", operands[1].Text)) {
		p.Role = ""
	}
	c.emitAt(events.EffectWrite, p)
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
