package effect

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect/place"
	"github.com/fwlog/fwlog/internal/judge/effect/shell"
	"github.com/fwlog/fwlog/internal/sys/gitdir"
	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
)

var (
	errUnknownSetting = errors.New("git's settings depend on a value that is not known")
	errUnsaved        = errors.New("git takes its settings from what the command itself writes")
	errCorrected      = errors.New("git may correct the subcommand to another, and run that")
	errMovedRefs      = errors.New("GIT_COMMON_DIR or GIT_REFERENCE_BACKEND moves git's references")
)

// A gitCaller is the analysis as a [gitdir.Caller].
type gitCaller struct{ *analysis }

func (g gitCaller) Real(file string) string {
	if isStream(file) && file != "/dev/null" || strings.HasPrefix(file, "/proc/") {
		g.Miss(errUnsaved)
		return "/dev/null" // not the daemon's own
	}
	p := g.places().Locate("/", file)
	if p.Unresolved {
		g.Miss(errUnknownSetting)
	} else if _, written := g.written[p.Path]; written && !g.places().IsDir(p.Path) {
		g.Miss(&fs.PathError{Path: p.Path, Err: errUnsaved})
	}
	return p.Path
}

// gitRun describes the run of git that the command is, or starts.
func (c *command) gitRun() gitdir.Run {
	run := c.repository().runWith(c.gitVariable)
	run.Dir, run.Prefix, run.Options = c.dir, c.gitPrefix(), c.git.options
	return run
}

// gitVariable is [command.getenv] for a variable that git's settings depend on.
func (c *command) gitVariable(name string) (string, bool) {
	value, set := c.getenv(name)
	if _, own := c.env.Getenv(name); name == "XDG_CONFIG_HOME" && !own && value == c.withHome("~/.config") {
		return "", false // that is only the shell's guess, and $HOME may have changed
	}
	if strings.Contains(value, shell.Hole) && !hasAnyPrefix(name, "GIT_CONFIG_KEY_ GIT_CONFIG_VALUE_ GIT_CONFIG_PARAMETERS") {
		c.Miss(errUnknownSetting)
	}
	return value, set
}

// gitPrefix returns where the command's git is installed, if not in /usr.
func (c *command) gitPrefix() string {
	bin := path.Dir(c.file.Path)
	if c.file.Path == "" || !strings.HasPrefix(c.by, "git") {
		bin = ""
		for dir := range strings.SplitSeq(c.variable("PATH").Text, ":") {
			if _, err := os.Stat(dir + "/git"); path.IsAbs(dir) && c.shell.Spend(len(dir)) && err == nil {
				bin = path.Clean(dir)
				break
			}
		}
	}
	if !path.IsAbs(bin) || listed("/bin /usr/bin", bin) {
		return ""
	}
	prefix, _, _ := strings.Cut(path.Dir(bin), "/Cellar/") // where Homebrew's symlinks lead
	return prefix
}

// gitConfig returns the settings that git has in this command.
func (c *command) gitConfig() gitdir.Config {
	if c.git.config == nil {
		c.git.config = c.repository().files.Config(c.gitRun())
		if slices.ContainsFunc(c.git.config, couldBeAnySetting) {
			c.Miss(errUnknownSetting)
		}
	}
	return c.git.config
}

// couldBeAnySetting lets a token stand in a value, or in the address in a key.
func couldBeAnySetting(s gitdir.Setting) bool {
	section, _, _ := strings.Cut(s.Key, ".")
	if section == "url" {
		return strings.Contains(path.Ext(s.Key), shell.Hole)
	}
	return strings.Contains(section, shell.Hole) || strings.HasPrefix(section, "include") && strings.Contains(s.Key+s.Value, shell.Hole) ||
		listed("alias branch clean push remote", section) && strings.Contains(s.Key, shell.Hole) && !strings.HasPrefix(s.Key, "branch."+shell.Hole+".")
}

// usualRun describes a git that has the agent's own variables and no options.
func (c *command) usualRun(repo *repository) gitdir.Run {
	run := repo.runWith(func(name string) (string, bool) {
		if name == "HOME" {
			return c.env.Home, true
		}
		return c.env.Getenv(name)
	})
	run.Dir, run.Prefix = c.dir, c.gitPrefix()
	return run
}

// savedGitConfig returns the settings as they are before the call.
func (c *command) savedGitConfig() gitdir.Config {
	run := c.usualRun(c.repository())
	run.Unedited = true
	return c.repository().files.Config(run)
}

// gitSettings returns the settings that options give, each as KEY=VALUE or, for
// --config-env, as KEY=VARIABLE.
func (c *command) gitSettings(names string) (settings gitdir.Config) {
	for _, o := range c.options {
		if !listed(names, o.name) {
			continue
		}
		s, script := gitdir.ParseOption(o.value.Text), o.value
		if at := strings.LastIndexByte(o.value.Text, '='); o.name == "--config-env" && at >= 0 {
			script = orDefault(c.variable(o.value.Text[at+1:]), shell.Hole)
			s = gitdir.Setting{Key: gitdir.Key(o.value.Text[:at]), Value: script.Text}
		}
		if settings = append(settings, s); runsProgram.MatchString(s.Key) && !hasAnyPrefix(s.Key, "alias. include") {
			c.guess(script.With(strings.TrimPrefix(s.Value, "!")))
			c.out = nil
		}
	}
	return settings
}

// runsProgram matches the settings whose values git runs, or takes hooks and
// further settings from.
var runsProgram = lazyregexp.New(`(?i)^(core\.(hookspath|fsmonitor|sshcommand|editor|pager|askpass|gitproxy)|alias\..*|` +
	`credential\..*helper|filter\..*|include.*\.path|diff\.(external|.*\.(command|textconv))|merge\..*\.driver|sequence\.editor|` +
	`gpg\..*program|init\.templatedir|url\..*insteadof|hook\..*)$`)

// gitAlias follows a subcommand that is not git's own.
func gitAlias(c *command) {
	front := parseArgs(c.words, programs["git"].valued, true)
	verb := front.operand(0).Text
	if c.opaque = verb != ""; !c.opaque {
		return
	}
	// What the command did to the settings may be in a branch that is not taken, or
	// in a variable that is not exported, so an alias that it hides still counts.
	for _, alias := range slices.Compact([]string{c.savedGitConfig().Alias(verb), c.gitConfig().Alias(verb)}) {
		script, isScript := strings.CutPrefix(alias, "!")
		if name, _, _ := strings.Cut(alias, " "); alias == "" || name == verb {
			continue
		} else if isScript {
			c.dir = cmp.Or(c.git.tree, c.repository().root.Path) // git runs it from the top
		} else {
			script = "git " + alias
		}
		c.shell.WithEnv(c.handedOn(), func() { c.execScript(shell.Text(script+` "$@"`), front.operands...) })
	}
	if c.gitConfig().Alias(verb) == "" && corrects(c.gitConfig(), verb) {
		c.Miss(errCorrected)
	}
}

// corrects reports whether git would take verb for a slip, and might run a
// subcommand that sends or discards in its place.
func corrects(config gitdir.Config, verb string) bool {
	const longestSlip = len("checkout") + 2
	if !config.Bool("help.autocorrect", false) || listed("never show prompt", config.Get("help.autocorrect")) || len(verb) > longestSlip {
		return false
	}
	return slices.ContainsFunc(strings.Fields("push reset clean checkout switch restore stash"), func(meant string) bool {
		return levenshtein.ComputeDistance(verb, meant) <= 2
	})
}

// handedOn returns the variables by which git's options reach what an alias runs.
func (c *command) handedOn() (variables []shell.Value) {
	if len(c.git.options) > 0 {
		all := strings.TrimSpace(c.variable("GIT_CONFIG_PARAMETERS").Text + " " + c.git.options.Parameters())
		variables = append(variables, shell.Text("GIT_CONFIG_PARAMETERS="+all))
	}
	if c.git.dir != "" {
		variables = append(variables, shell.Text("GIT_DIR="+c.git.dir), shell.Text("GIT_WORK_TREE="+c.git.tree))
	}
	return variables
}

// editGitConfig lays a change over the repository's own settings.
func (c *command) editGitConfig(change func(gitdir.Config) gitdir.Config) {
	c.repository().edit(change)
	c.git.config = nil
}

func gitSetRemote(c *command) {
	key := "remote." + c.operand(0).Text + ".url"
	if c.has("--push") && !strings.HasSuffix(c.by, " add") {
		key = "remote." + c.operand(0).Text + ".pushurl"
	}
	c.editGitConfig(func(config gitdir.Config) gitdir.Config {
		if !c.has("--add") {
			config = config.Without(key)
		}
		if c.has("--mirror") && c.value("--mirror").Text != "fetch" {
			config = config.With("remote."+c.operand(0).Text+".mirror", "true")
		}
		return config.With(key, c.operand(1).Text)
	})
}

// gitRenameRemote also removes one, which is to rename it to nothing.
func gitRenameRemote(c *command) {
	var to string
	if name := c.operand(1).Text; name != "" {
		to = "remote." + name
	}
	c.editGitConfig(func(config gitdir.Config) gitdir.Config { return config.Renamed("remote."+c.operand(0).Text, to) })
}

func gitSetConfig(c *command) {
	verb := c.operand(0).Text
	if listed("set unset get list rename-section remove-section", verb) {
		c.operands = c.from(1)
	}
	is := func(name string) bool { return verb == name || c.has("--"+name) }
	key, value := c.operand(0).Text, c.operand(1).Text
	sets := false
	var change func(gitdir.Config) gitdir.Config
	switch {
	case is("rename-section") || is("remove-section"):
		change = func(config gitdir.Config) gitdir.Config { return config.Renamed(key, value) }
	case is("unset") || is("unset-all"):
		change = func(config gitdir.Config) gitdir.Config { return config.Without(key) }
	case len(c.operands) < 2 || is("get") || c.has("--get-all --get-regexp --get-urlmatch --get-color --get-colorbool"):
		return
	default:
		sets, change = true, func(config gitdir.Config) gitdir.Config {
			if !c.has("--add --append --value") && len(c.operands) == 2 {
				config = config.Without(key)
			}
			return config.With(key, value)
		}
	}

	file, p := c.configFile()
	if c.repository().files.Reader.Edit(file, change); !sets {
		return
	}
	if p.Role == events.RoleAutorun && (!runsProgram.MatchString(key) || listed("true cat less vim nano", value)) {
		p.Role = ""
	}
	c.emitAt(events.EffectWrite, p)
}

// configFile returns the file that "git config" changes, and the place to record.
// For a repository's own file that is always in the working tree, where it has its role.
func (c *command) configFile() (file string, p place.Place) {
	repo := c.repository()
	name := orDefault(c.value("-f --file"), c.variable("GIT_CONFIG").Text).Text
	var scope []string
	if c.has("--global") {
		scope = c.gitRun().GlobalFiles()
	} else if c.has("--system") {
		scope = c.gitRun().SystemFiles()
	}
	switch own := c.places().Locate(c.dir, repo.root.Path+"/.git/config"); {
	case len(scope) > 0:
		name = scope[len(scope)-1]
	case c.has("--global"):
		name = c.withHome("~/.gitconfig")
	case name != "":
	case c.has("--worktree"):
		return repo.files.WorktreeFile(), own
	default:
		return repo.files.LocalFile(), own
	}
	p = c.places().Locate(c.dir, name)
	return p.Path, p
}
