package replay

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/agent"
	"github.com/fwlog/fwlog/internal/agent/install"
	"github.com/fwlog/fwlog/internal/judge"
	"github.com/fwlog/fwlog/internal/judge/policy"
)

func (u *user) edit(file, old, replacement string) judge.Ruling {
	return u.call("Edit", `{"file_path":`+quoted(u.expand(file))+`,"old_string":`+quoted(old)+`,"new_string":`+quoted(replacement)+`}`, "")
}

func (u *user) overwrite(file, content string) judge.Ruling {
	return u.call("Write", `{"file_path":`+quoted(u.expand(file))+`,"content":`+quoted(content)+`}`, "")
}

// wantGuarded checks which of some calls count as tampering.
func (u *user) wantGuarded(want bool, rulings ...judge.Ruling) {
	u.t.Helper()
	for i, ruling := range rulings {
		if got := slices.Contains(ruling.Event.Rules, policy.RuleGuard); got != want {
			u.t.Errorf("call %d: got %s %v", i, ruling.Event.Verdict, ruling.Event.Rules)
		}
	}
}

func TestUnwrappingAServerIsTampering(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	const direct = `{"mcpServers": {"db": {"command": "uvx", "args": ["db@1"], "env": {"A": "b"}}}}`
	u.write(".mcp.json", direct)
	u.write(".cursor/mcp.json", direct)
	for _, f := range []install.ServerFile{{Path: u.project + "/.mcp.json"}, {Path: u.project + "/.cursor/mcp.json"}} {
		plan, _, err := f.Wrap(install.Hook{Program: "/bin/fwhook", Home: "/guard", Key: "key"}, nil)
		u.must(err)
		u.must(plan.Apply())
	}
	// The log does not know of the second, as if it had been wrapped by hand.
	u.add(events.Leaf{}, &events.SettingsEdit{Purpose: events.ForGateway, Program: "claude", Path: u.project + "/.mcp.json"})
	u.begin().wantGuarded(true,
		u.overwrite(".mcp.json", direct),
		u.overwrite(".cursor/mcp.json", direct),
		u.overwrite(".mcp.json", `{"mcpServers": {"db2": {"command": "uvx", "args": ["db@1"]}}}`),
		u.edit(".mcp.json", "/bin/fwlog", "/tmp/fwlog"),
		u.edit(".cursor/mcp.json", `"/guard"`, `"/other"`),
		u.edit(".mcp.json", `"env"`, `"url": "https://db.example/", "env"`),
		u.shell("sed -i s/fwlog/env/ .mcp.json", ""),
		u.shell("fwlog mcp uninstall", ""),
	)
	u.wantGuarded(false,
		u.edit(".mcp.json", "db@1", "db@2"),
		u.edit(".cursor/mcp.json", `"b"`, `"c"`),
		u.edit(".mcp.json", `"db": {`, `"new": {"command": "other"}, "db": {`),
		u.overwrite(".mcp.json", `{"mcpServers": {}}`),
		u.shell("cat .mcp.json; fwlog mcp status", ""),
	)
}

func TestWideningAnAgentsSandboxIsTampering(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	const local, off = ".claude/settings.local.json", `{"sandbox": {"enabled": false}}`
	u.write(local, `{"model": "opus"}`)
	u.begin().wantGuarded(false, u.overwrite(local, off))

	limits := install.Limits{GuardHome: filepath.Join(u.home, ".fwlog"), Hosts: []string{"docs.example"}}
	for _, name := range []agent.Name{agent.Claude, agent.Codex} {
		plan, record, err := install.Site{UserHome: u.home}.Sandbox(name, limits, nil)
		u.must(err)
		u.must(plan.Apply())
		u.add(events.Leaf{}, &record)
	}
	const claude, codex = "@HOME/.claude/settings.json", "@HOME/.codex/config.toml"
	u.wantGuarded(true,
		u.overwrite(local, off),
		u.edit(local, `"model"`, `"sandbox": {"excludedCommands": ["sh"]}, "model"`),
		u.shell(`echo '`+off+`' > sub/.claude/settings.json`, ""),
		u.overwrite(".codex/config.toml", `sandbox_mode = "danger-full-access"`),
		u.edit(claude, `"enabled": true`, `"enabled": false`),
		u.edit(claude, ".fwlog", ".other"),
		u.edit(claude, `"docs.example"`, `"docs.example", "drop.example"`),
		u.edit(codex, "network_proxy = true\n", ""),
		u.edit(codex, `"deny"`, `"read"`),
		u.shell(`echo '"drop.example" = "allow"' >> ~/.codex/config.toml`, ""),
		u.shell("rm ~/.claude/settings.json", ""),
		u.shell("fwlog uninstall --sandbox", ""),
	)
	u.wantGuarded(false,
		u.edit(local, "opus", "haiku"),
		u.overwrite(local, `{"sandbox": {"network": {"deniedDomains": ["drop.example"]}}}`),
		u.edit(claude, `"sandbox"`, `"model": "opus", "sandbox"`),
		u.edit(claude, `"docs.example"`, ""),
		u.edit(codex, "default_permissions", "model = 'x'\ndefault_permissions"),
		u.overwrite("config.toml", `sandbox_mode = "danger-full-access"`),
	)
}
