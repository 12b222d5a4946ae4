package effect

import (
	"cmp"
	_ "embed"
	"slices"
	"strings"
	"sync"

	"github.com/fwlog/fwlog/internal/judge/effect/shell"
	"github.com/fwlog/fwlog/internal/sys/gitdir"
	"github.com/fwlog/fwlog/internal/sys/regular"
)

// ghTable has a line for each of gh's subcommands: its parents, its name and
// aliases, and the options that take a value. One letter can take a value in one
// subcommand and none in the next. A test writes the table from gh's own reference.
//
//go:embed gh.txt
var ghTable string

// A ghCommand is a line of the table.
type ghCommand struct {
	name, valued string
	// verbs are its subcommands, by each of their names.
	verbs map[string]*ghCommand
}

var ghRoot = sync.OnceValue(func() *ghCommand {
	// These have no line, since the reference leaves them out.
	const hidden = "help:\nversion:\nauth git-credential:\n"
	root := &ghCommand{valued: "-R --repo", verbs: map[string]*ghCommand{}}
	for line := range strings.Lines(ghTable + hidden) {
		path, valued, _ := strings.Cut(line, ":")
		parent, steps := root, strings.Fields(path)
		for _, step := range steps[:len(steps)-1] {
			parent = parent.verbs[step]
		}
		names := strings.Split(steps[len(steps)-1], "|")
		verb := &ghCommand{name: names[0], valued: parent.valued + valued, verbs: map[string]*ghCommand{}}
		for _, name := range names {
			parent.verbs[name] = verb
		}
	}
	return root
})

func gh(c *command) {
	c.aimGit(shell.Value{}, shell.Value{})
	found, p, words := ghRoot(), program{verbs: forgeVerbs}, slices.Clone(c.words)
	for at := firstOperand(words); len(found.verbs) > 0 && at >= 0; at = firstOperand(words) {
		verb := found.verbs[words[at].Text]
		if verb == nil {
			p = program{does: unknownForgeCommand}
			break
		}
		if sub, ok := p.verb(verb.name); ok {
			p = sub
		} else {
			p.verbs = nil
		}
		c.by += " " + verb.name
		found, words = verb, slices.Delete(words, at, at+1)
	}
	c.args = parseGhArgs(words, found.valued)
	// A group alone prints its help, but for "codespace ports". An extension is handed
	// "--help" to do with as it likes, so that is trusted only with no operand.
	onlyGroup := len(found.verbs) > 0 && len(c.operands) == 0 && found.name != "ports"
	onlyHelps := c.has("--help") && (len(found.verbs) == 0 && found.name != "exec" || len(c.operands) == 1)
	if p.does != nil && !onlyGroup && !onlyHelps {
		p.does(c)
	}
}

// firstOperand returns where gh looks for a subcommand, or -1. It takes each option
// in front of that to have a value.
func firstOperand(words []shell.Value) int {
	for i := 0; i < len(words) && words[i].Text != "--"; i++ {
		switch word := words[i].Text; {
		case word == "", listed("--help --version", word):
		case word[0] != '-':
			return i
		case !strings.Contains(word, "=") && (len(word) == 2 || strings.HasPrefix(word, "--")):
			i++
		}
	}
	return -1
}

// parseGhArgs also reads "-F=file", and "--help=false", which takes a switch back.
func parseGhArgs(words []shell.Value, valued string) args {
	const loosening = "--help --dry-run -w --web -l --list --name-only"
	a, off := parseArgs(words, valued, false), make(map[string]bool)
	for _, word := range words {
		if name, value, attached := strings.Cut(word.Text, "="); attached && value != "true" && listed(loosening, name) {
			off[name] = true
		}
	}
	a.options = slices.DeleteFunc(a.options, func(o option) bool { return off[o.name] })
	for i, o := range a.options {
		if len(o.name) == len("-F") {
			a.options[i].value.Text = strings.TrimPrefix(o.value.Text, "=")
		}
	}
	return a
}

// defaultRepository returns "host/owner/name" of the repository that a command
// is about unless it names one, or "". In a fork, gh takes the parent.
func (c *command) defaultRepository(config gitdir.Config) string {
	if strings.HasPrefix(c.by, "glab") {
		return repositoryName(config.RemoteURL("origin"))
	}
	remotes := c.ghRemotes(config)
	for _, remote := range remotes {
		switch chosen := config.Get("remote." + remote.name + ".gh-resolved"); chosen {
		case "":
		case "base":
			return remote.repository
		default:
			parts := strings.Split(strings.ToLower(chosen), "/")
			return remote.host() + "/" + strings.Join(parts[max(len(parts)-2, 0):], "/")
		}
	}
	if len(remotes) == 0 {
		return ""
	}
	return remotes[0].repository
}

// A ghRemote is one of git's remotes, and the "host/owner/name" that it leads to.
type ghRemote struct{ name, repository string }

func (r ghRemote) host() string {
	host, _, _ := strings.Cut(r.repository, "/")
	return host
}

// ghRemotes returns the remotes that gh chooses from, the likeliest first.
func (c *command) ghRemotes(config gitdir.Config) (remotes []ghRemote) {
	for _, name := range config.Remotes() {
		if !c.shell.Spend(len(config)) {
			return nil
		}
		if repository := repositoryName(config.RemoteURL(name)); repository != "" {
			remotes = append(remotes, ghRemote{name, repository})
		}
	}
	rank := func(r ghRemote) int {
		return slices.Index([]string{"origin", "github", "upstream"}, strings.ToLower(r.name))
	}
	slices.SortStableFunc(remotes, func(a, b ghRemote) int { return rank(b) - rank(a) })
	if !slices.ContainsFunc(remotes, func(r ghRemote) bool { return r.host() != remotes[0].host() }) {
		return remotes
	}
	hosts := c.ghHosts()
	known := slices.DeleteFunc(slices.Clone(remotes), func(r ghRemote) bool {
		// Aliases from ssh's settings are kept, such as "work" and "github.com-work".
		return strings.Contains(r.host(), ".") && !slices.ContainsFunc(hosts, func(host string) bool { return strings.Contains(r.host(), host) })
	})
	if len(known) == 0 {
		return remotes
	}
	return known
}

// maxGhHosts bounds gh's list of the hosts that the person is logged in to.
const maxGhHosts = 64 << 10

// ghHosts returns the hosts whose remotes gh takes for GitHub's.
func (c *command) ghHosts() []string {
	if host := c.variable("GH_HOST").Text; host != "" {
		return []string{strings.ToLower(host)}
	}
	dir := cmp.Or(c.variable("GH_CONFIG_DIR").Text, c.variable("XDG_CONFIG_HOME").Text+"/gh")
	text, err := regular.ReadText(c.env.View.Path(gitCaller{c.analysis}.Real(shell.Chdir(c.dir, dir)+"/hosts.yml")), maxGhHosts)
	c.Miss(err)
	c.shell.Spend(len(text))
	hosts := []string{"github.com"}
	for line := range strings.Lines(text) {
		// Only the names are kept. What is indented below them may be a token.
		if host, _, ok := strings.Cut(line, ":"); ok && host != "" && !strings.HasPrefix(host, " ") {
			hosts = append(hosts, strings.ToLower(strings.Trim(host, `"'`)))
		}
	}
	return hosts
}

// ghSetDefault follows "gh repo set-default", which keeps its choice in git's settings.
func ghSetDefault(c *command) {
	name, unsets := c.operand(0).Text, c.has("-u --unset")
	if name == "" && !unsets {
		return
	}
	remotes := c.ghRemotes(c.gitConfig())
	c.editGitConfig(func(config gitdir.Config) gitdir.Config {
		config = slices.DeleteFunc(slices.Clone(config), func(s gitdir.Setting) bool { return strings.HasSuffix(s.Key, ".gh-resolved") })
		switch {
		case unsets || len(remotes) == 0:
			return config
		case strings.ContainsAny(name, "/"+shell.Hole):
			return config.With("remote."+remotes[0].name+".gh-resolved", c.forgeName(name))
		}
		return config.With("remote."+name+".gh-resolved", "base")
	})
}
