package install

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/agent"
	"github.com/fwlog/fwlog/internal/judge/policy"
)

var testLimits = Limits{
	GuardHome: "/home/u/.fwlog", Hidden: []string{"/srv/private"}, Writable: []string{"/srv/data"},
	Hosts: []string{"docs.example"}, DeniedHosts: []string{"*.bad.example"},
}

func (s Site) mustSandbox(t testing.TB, name agent.Name, limits Limits, earlier ...events.SettingsEdit) (Plan, events.SettingsEdit) {
	t.Helper()
	plan, record, err := s.Sandbox(name, limits, earlier)
	must(t, err)
	must(t, plan.Apply())
	return plan, record
}

func mustRemoveSandbox(t testing.TB, record events.SettingsEdit) string {
	t.Helper()
	plan, err := RemoveSandbox(record)
	must(t, err)
	must(t, plan.Apply())
	return read(t, record.Path)
}

func TestLimitsFollowThePolicy(t *testing.T) {
	p, err := policy.Parse(`
hosts = { allow = ["*.docs.example", "*"], deny = ["bad.example"] }
send.allow = ["api.example:8443", "git.example/team/*", "mcp:mail", "web-search"]
paths = { deny = ["~/private/**", "*.pem"], writable = ["/srv/data"] }`)
	must(t, err)
	got := Site{UserHome: "/home/u"}.LimitsOf(p.Settings(), []events.Registry{{Host: "mirror.example"}}, "/home/u/.fwlog")
	want := Limits{
		GuardHome: realPath("/home/u/.fwlog"), Hidden: []string{"/home/u/private"}, Writable: []string{"/srv/data"},
		Hosts:       []string{"*.docs.example", "api.example", "docs.example", "mirror.example"},
		DeniedHosts: []string{"*.bad.example", "bad.example"}, Omitted: []string{"*.pem", "*"},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

const ownClaudeSandbox = `{
  "sandbox": {
    "enabled": true,
    "allowUnsandboxedCommands": true,
    "network": {"allowedDomains": ["mine.example", "docs.example"]}
  }
}
`

func TestRemoveSandboxUndoesSandbox(t *testing.T) {
	for _, tc := range []struct {
		name     agent.Name
		original string
	}{
		{agent.Claude, "{}\n"},
		{agent.Claude, settingsFiles["windows"]},
		{agent.Claude, ownClaudeSandbox},
		{agent.Codex, ""},
		{agent.Codex, codexServers},
		{agent.Codex, "model = 'x'\nsandbox_mode = \"workspace-write\"\n\n[features]\nhooks = true # mine\n"},
	} {
		site := newSite(t)
		_, record, _ := site.Sandbox(tc.name, testLimits, nil)
		write(t, record.Path, tc.original)
		_, record = site.mustSandbox(t, tc.name, Limits{GuardHome: "/old", Hosts: []string{"old.example"}})
		_, record = site.mustSandbox(t, tc.name, testLimits, record)

		text := read(t, record.Path)
		if strings.Contains(text, "old") || !strings.Contains(text, testLimits.GuardHome) || SandboxLosses(record) != nil {
			t.Errorf("%s: lost %q in\n%s", tc.name, SandboxLosses(record), text)
		}
		// Sandboxing must not be what stops Claude Code from asking.
		if asks := strings.Contains(text, `"autoAllowBashIfSandboxed": false`); asks != (tc.name == agent.Claude && tc.original != ownClaudeSandbox) {
			t.Errorf("%s:\n%s", tc.name, text)
		}
		if again, same := site.mustSandbox(t, tc.name, testLimits, record); len(again) > 0 || !cmp.Equal(same, record) {
			t.Errorf("%s: a second run changes:\n%s%s", tc.name, again.Diff(), cmp.Diff(record, same))
		}
		if diff := cmp.Diff(tc.original, mustRemoveSandbox(t, record)); diff != "" {
			t.Errorf("%s: -before +after:\n%s", tc.name, diff)
		}
	}
}

func TestRemoveSandboxKeepsLaterChanges(t *testing.T) {
	site := newSite(t)
	_, record := site.mustSandbox(t, agent.Claude, testLimits)
	write(t, record.Path, strings.NewReplacer(`"docs.example"`, `"docs.example", "mine.example"`, `"enabled": true`, `"enabled": false`,
		`"/srv/private"`, `"/mine"`).Replace(read(t, record.Path)))
	if got, want := SandboxLosses(record), []string{"sandbox.enabled", "sandbox.filesystem.denyRead", "sandbox.filesystem.denyWrite"}; !slices.Equal(got, want) {
		t.Errorf("lost %q, want %q", got, want)
	}
	want := `{"sandbox": {"enabled": false, "filesystem": {"denyRead": ["/mine"], "denyWrite": ["/mine"]}, "network": {"allowedDomains": ["mine.example"]}}}`
	if diff := cmp.Diff(valuesOf(t, "", want), valuesOf(t, "", mustRemoveSandbox(t, record))); diff != "" {
		t.Error(diff)
	}
}

func TestAStricterCodexIsLeftAlone(t *testing.T) {
	for _, own := range []string{`sandbox_mode = "read-only"`, `default_permissions = "mine"`} {
		site := newSite(t)
		write(t, site.TrustFile(), own)
		if plan, _, err := site.Sandbox(agent.Codex, testLimits, nil); err == nil || !strings.Contains(err.Error(), own) {
			t.Errorf("%s: got %v, and\n%s", own, err, plan.Diff())
		}
	}
}

func TestSandboxOverrides(t *testing.T) {
	site := newSite(t)
	_, record := site.mustSandbox(t, agent.Claude, testLimits)
	write(t, site.at(agent.Claude, Project).Path, `{"sandbox": {"excludedCommands": ["docker"], "filesystem": {"denyRead": ["x"]}}}`)
	write(t, site.at(agent.Claude, Local).Path, `{"sandbox": {"enabled": false}}`)
	off, wider := site.SandboxOverrides(record)
	if len(off) != 1 || !strings.Contains(off[0].What, "enabled = false") || len(wider) != 1 || !strings.Contains(wider[0].What, "docker") {
		t.Errorf("got %v and %v", off, wider)
	}
}
