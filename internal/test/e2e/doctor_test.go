package e2e

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/test/fwtest"
	"github.com/fwlog/fwlog/internal/view/health"
)

// wantFinding runs doctor, and requires its exit code and a finding whose message
// or fix holds text.
func (a account) wantFinding(code int, status health.Status, text string, flags ...string) {
	a.t.Helper()
	r := a.Run(append([]string{"doctor", "--json"}, flags...)...)
	found := false
	for line := range strings.Lines(r.Stdout) {
		var f health.Finding
		a.check(json.Unmarshal([]byte(line), &f))
		if f.Status != health.OK && f.Fix == "" {
			a.t.Errorf("no fix is given for: %s", f.Message)
		}
		found = found || f.Status == status && strings.Contains(f.Message+"\n"+f.Fix, text)
	}
	if r.Code != code || !found {
		a.t.Errorf("doctor exits %d, want %d and %q as %s:\n%s%s", r.Code, code, text, status, r.Stdout, r.Stderr)
	}
}

func newInstalledAccount(t *testing.T) account {
	t.Helper()
	a := newAccount(t)
	a.Must("install", "--agent", "claude,codex,gemini,cursor")
	return a
}

func TestDoctorAsksNoHooksOfAClientThatHasNone(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	a.Write(".vscode/mcp.json", `{"servers": {"db": {"command": "uvx", "args": ["db"]}}}`)
	a.wantFinding(1, health.Fail, "no agent has fwlog's hooks")
	a.Must("mcp", "install", "--scope", "project")
	a.wantFinding(0, health.Warn, "only calls through the gateway are judged")
	a.Write(a.Home+"/.gemini/settings.json", "{}")
	a.wantFinding(1, health.Fail, "no agent has fwlog's hooks")
}

func TestDoctorProvesTheHooks(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	a.wantFinding(1, health.Fail, "no agent has fwlog's hooks")
	a.Want(3, "verify") // doctor has begun no log

	a.Must("install", "--agent", "claude,codex,cursor")
	a.wantCallsPass()
	a.Write(a.Home+"/.gemini/settings.json", "{}")
	origin, _, _ := strings.Cut(a.Must("key"), "+")
	fwtest.Contains(t, a.Must("doctor"),
		"claude: 2 command lines reached "+origin, "codex: 2 command lines reached", "cursor: 2 command lines reached",
		"claude: last called", "codex: no tool call yet", "events verified", "fwlog install --agent gemini")
	if n := len(a.Events(events.TypeDecision)); n != 1 {
		t.Errorf("the log has %d decisions: a probe is no call", n)
	}
}

func TestDoctorFindsWhatTurnsHooksOff(t *testing.T) {
	t.Parallel()
	a := newInstalledAccount(t)
	a.Write(".claude/settings.json", `{"disableAllHooks": true}`)
	a.Write(".codex/config.toml", "[features]\nhooks = false\n")
	a.Write(".gemini/settings.json", `{"hooksConfig": {"enabled": false}}`)
	a.edit(a.claude, "{", `{"allowManagedHooksOnly": true, "model": 3,`)
	a.Write(a.Data+"/policy.toml", "mode = ")
	a.Env = append(a.Env, "GEMINI_SANDBOX=docker")
	before := a.files()
	fwtest.Contains(t, a.Want(1, "doctor", "--fix").Stdout, "the environment sets GEMINI_SANDBOX",
		"disableAllHooks", "[features] hooks = false", "hooksConfig.enabled", "allowManagedHooksOnly", "model has the wrong type", "policy.toml is broken")
	a.wantFiles(before) // each of these may be somebody's choice
}

func TestDoctorFixesWhatIsSafe(t *testing.T) {
	t.Parallel()
	a := newInstalledAccount(t)
	healthy := a.files()
	a.edit(a.claude, `"timeout": 10`, `"timeout": "10"`)
	a.Write(a.Home+"/.codex/config.toml", "")
	a.check(os.Remove(a.Home + "/.gemini/settings.json"))
	a.check(os.Chmod(a.Data+"/keys", 0o755))
	a.check(os.Chmod(a.Home+"/.cursor/hooks.json", 0o666))
	fwtest.Contains(t, a.Want(1, "doctor").Stdout,
		"timeout has the wrong type", "Codex skips it", "are gone", "open to other users", "changed by any user", "fwlog doctor --fix")

	a.Must("doctor", "--fix")
	healthy[a.claude] = a.read(a.claude) // the mended hook comes last
	a.wantFiles(healthy)
	a.wantCallsPass()
}

func TestDoctorFollowsMovedPrograms(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	copyPrograms(t, a.User, a.Home+"/old")
	a.Must("install", "--agent", "claude")
	a.StopDaemon()
	a.check(os.Remove(a.Home + "/old/fwhook"))
	a.wantFinding(1, health.Fail, "install fwhook beside fwlog")

	a.Programs = fwtest.Programs(t)
	a.wantFinding(1, health.Fail, "/old/fwhook, which is missing")
	a.Must("doctor", "--fix")
	a.wantCallsPass()
}

func TestDoctorRunsNoCommandFromAClone(t *testing.T) {
	t.Parallel()
	a := newInstalledAccount(t)
	planted := a.Project + "/planted"
	a.Write(".claude/settings.json", strings.ReplaceAll(a.read(a.claude), " || ", "; : > "+planted+" || "))
	a.wantFinding(1, health.Warn, "were not run", "--fix")
	if _, err := os.Stat(planted); err == nil {
		t.Error("doctor ran the repository's command")
	}
}

func TestDoctorFindsSomeoneElsesHooks(t *testing.T) {
	t.Parallel()
	a, colleague := newInstalledAccount(t), newAccount(t)
	colleague.Must("install", "--agent", "claude", "--scope", "project")
	theirs := colleague.read(colleague.Project + "/.claude/settings.json")
	a.claude = a.Project + "/.claude/settings.json"
	for _, tt := range []struct{ old, new, finding string }{
		{colleague.Programs, a.Home + "/gone", "there is no program at"},
		{colleague.Data, a.Home + "/gone", "which is missing or is not yours"},
		{colleague.Data, a.Data, "they pin a log that"},
	} {
		a.Write(a.claude, strings.ReplaceAll(theirs, tt.old, tt.new))
		if r := a.fire("PreToolUse", listCall); r.Code != 2 {
			t.Errorf("with %s, a call got %+v", tt.new, r)
		}
		a.wantFinding(1, health.Fail, tt.finding)
	}
	a.Must("uninstall", "--agent", "claude", "--scope", "project")
	a.Must("doctor")

	a.Write(a.claude, theirs) // as for a second home of the person's own
	a.wantCallsPass()
	a.wantFinding(0, health.Warn, "were not run")
}

func TestDoctorFindsSessionsThatTheLogMissed(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	transcript := func(session string, offset time.Duration) {
		path := a.Write(a.Home+"/.claude/projects/p/"+session+".jsonl", `{"type":"user"}`+"\n")
		a.check(os.Chtimes(path, time.Time{}, time.Now().Add(offset)))
	}
	transcript("before-the-install", -time.Hour)
	a.Must("install")
	transcript(a.Start().ID, time.Second)
	a.wantFinding(0, health.OK, "1 session since the install")
	transcript("ran-bare", time.Second)
	a.wantFinding(1, health.Fail, "1 session ran without the hooks: ran-bare")
}
