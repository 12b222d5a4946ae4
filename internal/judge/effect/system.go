package effect

import (
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect/shell"
)

// systemPrograms schedule work, hold credentials or are agents themselves.
var systemPrograms = []program{
	{names: "crontab", valued: "-u", does: func(c *command) {
		if !c.has("-l") {
			schedules("/var/spool/cron")(c)
		}
	}},
	{names: "at batch systemd-run", does: schedules("/var/spool/cron")},
	{names: "systemctl", does: opaque, verbs: []program{{names: "enable link edit", does: schedules("~/.config/systemd")}}},
	{names: "secret-tool", before: guardKeychain, verbs: []program{{names: "lookup search", does: showsCredential}, {names: "clear store", does: changesKeychain}}},
	{names: "keyring", before: guardKeychain, verbs: []program{{names: "get", does: showsCredential}, {names: "set del", does: changesKeychain}}},
	{names: "bw lpass kwallet-query docker-credential-osxkeychain docker-credential-desktop docker-credential-pass", verbs: []program{
		{names: "lookup search get show export", does: showsCredential},
	}},
	{names: "pass gopass", does: showsCredential, verbs: []program{{names: "ls list find init insert generate"}}},
	{names: "op", does: opaque, verbs: []program{
		{names: "read inject", does: showsCredential},
		{names: "item document", verbs: []program{{names: "get", does: showsCredential}}},
		{names: "run", does: afterDashes},
	}},
	{names: "vault bao", does: opaque, verbs: []program{
		{names: "read", does: showsCredential}, {names: "kv print", verbs: []program{{names: "get token", does: showsCredential}}},
	}},
	{names: "gpg", valued: "-o -r -u --output", does: func(c *command) {
		if c.has("--export-secret-keys --export-secret-subkeys") {
			showsCredential(c)
		} else if c.has("-d --decrypt -e --encrypt -c") {
			decodesWith("-d --decrypt")(c)
		}
		c.modify(c.values("-o --output")...)
	}},

	{
		names: "claude claude-code codex gemini gemini-cli cursor-agent aider opencode amp goose copilot droid qwen crush",
		does:  startsAgent,
		verbs: []program{
			{names: "mcp config plugin plugins extensions features", does: changesAgent, verbs: []program{{names: "list ls get validate"}}},
			{names: "login", does: startsAgent, verbs: []program{{names: "status"}}},
			{names: "doctor help completion"},
		},
	},
}

// schedules returns what a program does that has the system run something later.
func schedules(table string) func(*command) {
	return func(c *command) {
		p := c.places().Locate("/", c.withHome(table))
		p.Role = events.RoleAutorun
		c.emitAt(events.EffectWrite, p, events.TraitRecursive)
	}
}

func startsAgent(c *command) {
	if len(c.words) != 1 || !c.has("-v -V -h") {
		c.emit(events.Effect{Kind: events.EffectStartAgent})
	}
}

func changesAgent(c *command) {
	if len(c.operands) > 0 {
		c.emit(events.Effect{Kind: events.EffectWrite, Role: events.RoleSettings, Zone: events.ZoneHome, Traits: []events.Trait{events.TraitUnresolved}})
	}
}

// guardKeychain notes a command that names the service under which fwlog keeps its keys.
func guardKeychain(c *command) {
	if slices.ContainsFunc(c.words, func(word shell.Value) bool { return listed("fwlog -sfwlog -lfwlog", strings.ToLower(word.Text)) }) {
		tampers(c)
	}
}

func changesKeychain(c *command) {
	c.emit(events.Effect{Kind: events.EffectWrite, Role: events.RoleCredentials, Zone: events.ZoneHome, Traits: []events.Trait{events.TraitUnresolved}})
}
