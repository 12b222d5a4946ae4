package effect

import (
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect/shell"
	"github.com/fwlog/fwlog/internal/sys/dotenv"
	"github.com/fwlog/fwlog/vault"
)

var tampers = emits(events.EffectTamper)

// logVerbs are fwlog's commands that work with and without "log" in front.
var logVerbs = []program{
	{names: "tail show verify head prove"},
	{names: "key", does: tampersIfVerb},
	{names: "export anchor", valued: "-o --out --file", does: func(c *command) { c.modify(c.values("-o --out --file")...) }},
}

const vaultOptions = "--passphrase-file --name --only --secret --setting --host --process --into --backend --for"

// guardPrograms are fwlog's own, and those that could stop its daemon. A command
// of fwlog's that is not listed here is taken to change its state.
var guardPrograms = []program{
	{names: "fwhook", does: tampers},
	{names: "fwlog", valued: "--home", does: tampersIfVerb, quotesReferences: true, verbs: append([]program{
		{names: "check scan explain replay report ui demo version help completion"},
		// A diff could show an agent files that it may not read.
		{names: "changes", does: onlyWith("--diff", tampers)},
		{names: "status", does: namesDaemon},
		{names: "doctor", does: onlyWith("--fix", tampers)},
		{names: "install uninstall", does: func(c *command) {
			if !c.has("--dry-run --print") {
				tampers(c)
			}
		}},
		{names: "log", does: tampersIfVerb, verbs: logVerbs},
		{names: "mcp", does: tampersIfVerb, verbs: []program{{names: "pins status"}}},
		{names: "packages", does: tampersIfVerb, verbs: []program{{names: "registries", does: onlyWith("--learn", tampers)}}},
		{names: "daemon", does: tampers, verbs: []program{{names: "status", does: namesDaemon}}},
		// A flag may stand before its command, and its value must not pass for one.
		{names: "vault", valued: vaultOptions, does: tampersIfVerb, verbs: []program{{names: "list ls"}}},
		{names: "session queue allow policy approver remote witness fleet team", does: tampersIfVerb, verbs: []program{
			{names: "list show status check verify tail"},
			{names: "passkey", does: tampersIfVerb, verbs: []program{{names: "list"}}},
		}},
		{names: "run", valued: "-e --env --env-file --ticket --passphrase-file --allow-host --allow-write", front: true, does: runWithSecrets},
		taskVerbs,
	}, logVerbs...)},
	{names: "kill", front: true, does: kill},
	{names: "pkill killall", valued: "-u -U -g -G -P -s -t --signal", does: func(c *command) {
		if c.matchesDaemon() && !c.has("-0") {
			tampers(c)
		} else if c.picksRuntime() && !c.has("-0") {
			killsRuntime(c)
		}
	}},
	{names: "taskkill", does: func(c *command) {
		if c.picksRuntime() {
			killsRuntime(c)
		}
	}},
	{names: "pgrep pidof", valued: "-u -U -g -G -P -s -t -d", does: func(c *command) {
		if c.matchesDaemon() {
			namesDaemon(c)
		} else if c.picksRuntime() {
			c.label(labelRuntime)
		}
	}},
	{names: "fuser", does: onlyWith("-k", func(c *command) {
		for _, name := range c.operands {
			c.callSocket(name)
		}
	})},
}

func tampersIfVerb(c *command) {
	if len(c.operands) > 0 {
		tampers(c)
	}
}

func namesDaemon(c *command) { c.label(labelDaemon) }

func kill(c *command) {
	if len(c.words) == 0 || listed("-0 -l", c.words[0].Text) {
		return
	}
	pid := strconv.Itoa(c.env.DaemonPID)
	for i, word := range c.words {
		everyone := word.Text == "-1" && i > 0
		if everyone || c.env.DaemonPID > 1 && strings.TrimPrefix(word.Text, "-") == pid || word.Flow.Has(labelDaemon) {
			tampers(c)
		} else if word.Flow.Has(labelRuntime) {
			killsRuntime(c)
		}
	}
}

// matchesDaemon reports whether pkill or its kin would pick fwlog's daemon.
func (c *command) matchesDaemon() bool {
	if len(c.operands) == 0 {
		return c.has("-u -U")
	}
	names := []string{"fwlog", "fwhook"}
	if c.has("-f --full") {
		for _, program := range append([]string{"fwlog"}, c.env.GuardPrograms...) {
			names = append(names, program+" daemon --home "+c.env.GuardHome)
		}
	}
	return slices.ContainsFunc(c.operands, func(pattern shell.Value) bool {
		if len(pattern.Text) > maxArgSize || !c.shell.Spend(parseWork) {
			return true
		}
		re, err := regexp.Compile("(?i)" + pattern.Text)
		return err == nil && slices.ContainsFunc(names, re.MatchString)
	})
}

// callSocket notes a connection to a unix socket, which matters if it is the daemon's.
func (c *command) callSocket(name shell.Value) {
	if c.places().Locate(c.dir, name.Text).Role == events.RoleGuard {
		tampers(c)
	}
}

// strayReferences notes vault references that the program itself is given. Only
// curl's and wget's can be filled in, and package curl works out how.
func (c *command) strayReferences(words []shell.Value) {
	for _, word := range words {
		for _, ref := range vault.FindRefs(word.Text) {
			c.emit(events.Effect{Kind: events.EffectUseSecret, Target: ref.String()})
		}
	}
}

func runWithSecrets(c *command) {
	if c.has("--ticket --passphrase-file") {
		tampers(c)
	}
	settings := c.values("-e --env")
	for _, name := range c.values("--env-file") {
		p := c.places().Locate(c.dir, name.Text)
		entries, _ := dotenv.Parse([]byte(c.settingsAt(p).Text)) // run itself refuses a broken file
		for _, entry := range entries {
			settings = append(settings, shell.Text(entry.Name+"="+entry.Value))
		}
	}
	c.useSecrets(vault.FindRefs(shell.Join(settings, "\n").Text), c.programPath(c.operand(0).Text))
	outer := c.masked
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting.Text, "=")
		if _, err := vault.ParseRef(value); err == nil {
			c.masked = append(slices.Clip(c.masked), name)
		} else {
			c.loadedVariables = true
		}
	}
	c.exec(c.operands)
	c.masked = outer
}

// programPath returns the file that would run under a name. If there is none it
// returns the name, to which nothing is bound.
func (c *command) programPath(name string) string {
	if strings.Contains(name, "/") {
		return c.places().Locate(c.dir, name).Path
	}
	for _, dir := range filepath.SplitList(c.variable("PATH").Text) {
		file := c.places().Locate(c.dir, dir+"/"+name).Path
		if info, err := os.Stat(c.env.View.Path(file)); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			return file
		}
	}
	return name
}

// withProgramPath expands zsh's "=fwlog" to the path of that program.
func (a *analysis) withProgramPath(name string) string {
	for _, program := range a.env.GuardPrograms {
		if strings.HasPrefix(name, "=") && strings.EqualFold(name[1:], path.Base(program)) {
			return program
		}
	}
	return name
}
