package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/test/fwtest"
)

// An account is a user whose agents' settings a test edits. No agent is on its PATH.
type account struct {
	*fwtest.User
	t *testing.T
	// claude is Claude Code's settings file.
	claude string
}

func newAccount(t *testing.T) account {
	t.Helper()
	u := fwtest.New(t)
	u.Env = append(u.Env, "PATH="+filepath.Join(u.Home, "bin"))
	return account{u, t, filepath.Join(u.Home, ".claude/settings.json")}
}

func (a account) check(err error) {
	a.t.Helper()
	if err != nil {
		a.t.Fatal(err)
	}
}

func (a account) read(path string) string {
	a.t.Helper()
	content, err := os.ReadFile(path)
	a.check(err)
	return string(content)
}

// edit replaces the first old in a file.
func (a account) edit(path, old, replacement string) {
	a.t.Helper()
	content := a.read(path)
	fwtest.Contains(a.t, content, old)
	a.Write(path, strings.Replace(content, old, replacement, 1))
}

// files returns every file in the user's home that is not fwlog's own.
func (a account) files() map[string]string {
	a.t.Helper()
	files := map[string]string{}
	a.check(filepath.WalkDir(a.Home, func(path string, entry fs.DirEntry, err error) error {
		if path == a.Data {
			return fs.SkipDir
		}
		if err == nil && entry.Type().IsRegular() {
			files[path] = a.read(path)
		}
		return err
	}))
	return files
}

func (a account) wantFiles(want map[string]string) {
	a.t.Helper()
	if diff := cmp.Diff(want, a.files()); diff != "" {
		a.t.Errorf("the files changed:\n%s", diff)
	}
}

// fire runs the command that is installed for an event, as Claude Code would.
func (a account) fire(event string, fields fwtest.Object, env ...string) fwtest.Result {
	a.t.Helper()
	var settings struct {
		Hooks map[string][]struct {
			Hooks []struct {
				Command string `json:"command"`
			} `json:"hooks"`
		} `json:"hooks"`
	}
	a.check(json.Unmarshal([]byte(a.read(a.claude)), &settings))
	cmd := a.Command("/bin/sh", "-c", settings.Hooks[event][0].Hooks[0].Command)
	cmd.Env = append(cmd.Env, env...)
	return a.Exec(cmd, a.Session().Payload(event, fields))
}

var listCall = fwtest.Object{"tool_name": "Bash", "tool_input": fwtest.Object{"command": "ls"}, "tool_use_id": "ls"}

func (a account) wantCallsPass(env ...string) {
	a.t.Helper()
	if r := a.fire("PreToolUse", listCall, env...); r != (fwtest.Result{}) {
		a.t.Errorf("an ordinary call got %+v", r)
	}
}

// wantCallsBlocked also checks that the failure does not trap the person.
func (a account) wantCallsBlocked(why string) {
	a.t.Helper()
	if r := a.fire("PreToolUse", listCall); r.Code != 2 || !strings.Contains(r.Stderr, why) {
		a.t.Errorf("a call got %+v, want exit 2 and %q", r, why)
	}
	for _, event := range []string{"UserPromptSubmit", "Stop", "SessionStart", "SessionEnd"} {
		if r := a.fire(event, nil); r.Code != 0 || !strings.HasPrefix(r.Stdout, `{"systemMessage":"fwlog did not record`) {
			a.t.Errorf("%s got %+v, want a warning", event, r)
		}
	}
}

func TestInstallAndUninstall(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	fwtest.Contains(t, a.Want(1, "install").Stderr, "found no coding agent")

	a.Write(a.claude, "{\n    \"model\": \"opus\"\n}\n")
	a.Write(a.Home+"/.codex/hooks.json", `{"hooks":{"Stop":[{"hooks":[{"type":"command","command":"mine"}]}]}}`)
	a.Write(a.Home+"/.codex/config.toml", "# mine\nmodel = 'x'\n")
	a.Write(a.Home+"/.gemini/settings.json", "{\r\n\t\"theme\": \"dark\" // easier on the eyes\r\n}\r\n")
	a.Write(a.Home+"/.cursor/hooks.json", `{"version":1,"hooks":{}}`)
	a.Write(a.Home+"/npm/package.json", `{"name":"@google/gemini-cli","version":"0.72.0"}`)
	a.check(os.Chmod(a.Write(a.Home+"/npm/bundle/gemini.js", ""), 0o700))
	a.check(os.Mkdir(a.Home+"/bin", 0o700))
	a.check(os.Symlink("../npm/bundle/gemini.js", a.Home+"/bin/gemini"))
	before := a.files()

	fwtest.Contains(t, a.Must("install", "--dry-run"), "+++ "+a.claude, "--agent claude --home "+a.Data, "+trusted_hash")
	a.wantFiles(before)
	a.Want(3, "verify") // nor has it begun a log

	fwtest.Contains(t, a.Must("install"), "Claude Code: installed", "Codex: installed", "as trusted", "Gemini CLI: installed", "Cursor: installed", "unverified")
	fwtest.Contains(t, a.read(a.claude), `"onFailure": "block"`, "--key "+strings.TrimSpace(a.Must("key")))
	installed := a.files()
	fwtest.Contains(t, a.Must("install"), "Claude Code: already installed")
	fwtest.Contains(t, a.Must("uninstall", "--dry-run"), "--- "+a.claude)
	a.wantFiles(installed)
	a.wantCallsPass("FWLOG_HOME="+a.Project+"/elsewhere", "HOME="+a.Project)

	a.Must("uninstall")
	a.wantFiles(before)
	fwtest.Contains(t, a.Want(0, "uninstall").Stderr, "found no hooks")
	installs, uninstalls := a.Events(events.TypeInstall), a.Events(events.TypeUninstall)
	if len(installs) != 4 || len(uninstalls) != 4 || len(a.Events(events.TypeDecision)) != 1 {
		t.Fatalf("the log has:\n%s", a.Must("tail", "--all"))
	}
	if version := installs[2].Detail.(*events.Install).AgentVersion; version != "0.72.0" {
		t.Errorf("%s has the version %q", installs[2].Agent, version)
	}
	a.Must("verify")
}

func TestInstallScopes(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	for _, wrong := range [][]string{{"--agent", "vim"}, {"--scope", "world"}, {"--scope", ""}, {"--managed"}, {"--agent", "codex", "--scope", "local"}} {
		a.Want(2, append([]string{"install"}, wrong...)...)
	}
	project, local := a.Project+"/.claude/settings.json", a.Project+"/.claude/settings.local.json"
	fromSubfolder := a.Command("fwlog", "install", "--agent", "Claude", "--scope", "project")
	fromSubfolder.Dir += "/src"
	fwtest.Contains(t, a.Exec(fromSubfolder, "").Stdout, project)
	fwtest.Contains(t, a.Must("install", "--agent", "claude", "--scope", "local"), local)

	a.Must("uninstall", "--scope", "local")
	if !strings.Contains(a.read(project), "fwhook") || strings.Contains(a.read(local), "fwhook") {
		t.Error("--scope local removed other hooks than the local ones")
	}
	fromElsewhere := a.Command("fwlog", "uninstall")
	fromElsewhere.Dir = a.Home
	fwtest.Contains(t, a.Exec(fromElsewhere, "").Stdout, "removed from "+project)
}

func TestManagedSettingsServeEachUser(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	before := a.files()
	printed := a.Must("install", "--managed", "--print", "--agent", "claude")
	a.wantFiles(before)
	a.Want(3, "verify")

	a.Write(a.claude, printed)
	a.wantCallsPass("FWLOG_HOME=" + a.Project + "/elsewhere")
	if len(a.Events(events.TypeDecision)) != 1 {
		t.Error("the call is not in the user's own log")
	}
}

func TestInstallInShadowMode(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	fwtest.Contains(t, a.Must("install", "--agent", "claude", "--shadow"), "Shadow mode")
	a.Start().Shell("git push --force origin main").Want(fwtest.Allowed)
	if ev := a.Events(events.TypeDecision)[0]; ev.Verdict == events.Allow {
		t.Errorf("the log hides what would have happened: %+v", ev.Leaf)
	}
	a.wantFinding(0, "warn", "shadow mode")
}

func TestInstallLeavesABrokenFileAlone(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	const broken = "{\n  \"model\": \"opus\"\n  \"theme\": \"dark\"\n}\n"
	a.Write(a.claude, broken)
	r := a.Want(1, "install", "--agent", "claude,gemini")
	fwtest.Contains(t, r.Stderr, a.claude, "line 3")
	fwtest.Contains(t, r.Stdout, "Gemini CLI: installed")
	if a.read(a.claude) != broken || len(a.Events(events.TypeInstall)) != 1 {
		t.Error("the broken file was changed, or recorded as installed")
	}
}

func TestInstallKeepsAPackageManagersLink(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	copyPrograms(t, a.User, a.Home+"/version 1")
	link := func(version string) {
		for _, program := range []string{"/fwlog", "/fwhook"} {
			a.check(os.MkdirAll(a.Home+"/my bin", 0o700))
			a.check(os.RemoveAll(a.Home + "/my bin" + program))
			a.check(os.Symlink(a.Home+version+program, a.Home+"/my bin"+program))
		}
	}
	link("/version 1")
	a.Programs = a.Home + "/my bin"
	a.Must("install", "--agent", "claude")
	a.StopDaemon()

	a.check(os.Rename(a.Home+"/version 1", a.Home+"/version 2"))
	a.wantCallsBlocked("fwlog doctor")
	link("/version 2")
	a.wantCallsPass()
	a.StopDaemon()
	a.check(os.Remove(a.Home + "/version 2/fwlog"))
	a.wantCallsBlocked("cannot start the daemon")
}

func TestALostHomeIsReportedUntilInstallAcceptsIt(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	a.Must("install", "--agent", "claude")
	lost := strings.TrimSpace(a.Must("key"))
	a.StopDaemon()
	a.check(os.Rename(a.Data, a.Data+".first"))
	a.wantCallsBlocked("is gone")
	a.wantFinding(1, "fail", "is gone", "--fix")
	a.Want(3, "verify")

	fwtest.Contains(t, a.Want(0, "install").Stderr, "another log", lost)
	a.wantCallsPass()

	// The first log, too, says that it installed these hooks.
	a.StopDaemon()
	a.check(os.RemoveAll(a.Data))
	a.check(os.Rename(a.Data+".first", a.Data))
	a.wantFinding(1, "fail", "replaced by another", "--fix")
	a.wantCallsBlocked("replaced by another")
	fwtest.Contains(t, a.Want(0, "install").Stderr, "another log")
	a.wantCallsPass()
}

// damageLog overwrites the middle of the store.
func (a account) damageLog() {
	a.t.Helper()
	a.StopDaemon()
	blocks, err := filepath.Glob(a.Data + "/ledger/*/*/streams/*/msgs/*.blk")
	if a.check(err); len(blocks) == 0 {
		a.t.Fatal("found no block")
	}
	block := []byte(a.read(blocks[0]))
	block[len(block)/2] ^= 1
	a.Write(blocks[0], string(block))
}

func TestHooksFollowASuccessor(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	a.Must("install", "--agent", "claude")
	for range 8 {
		a.wantCallsPass()
	}
	a.damageLog()
	a.wantFinding(1, "fail", "fwlog log recover")
	a.Must("log", "recover")
	a.wantCallsPass()
	a.wantFinding(0, "warn", "damaged log")

	if r := a.Want(0, "install"); !strings.Contains(r.Stderr, "successor") || strings.Contains(r.Stderr, "another log") {
		t.Errorf("install said: %s", r.Stderr)
	}
	fwtest.Contains(t, a.read(a.claude), strings.TrimSpace(a.Must("key")))
	a.wantCallsPass()
}

func TestUninstallNeedsNoDaemon(t *testing.T) {
	t.Parallel()
	for fault, cause := range map[string]func(account){
		"a damaged log": account.damageLog,
		"no socket": func(a account) {
			a.StopDaemon()
			a.Write(a.Data+"/daemon.sock/in the way", "")
		},
	} {
		a := newAccount(t)
		a.Write(a.claude, "{}\n")
		a.Must("install")
		cause(a)
		fwtest.Contains(t, a.Want(0, "uninstall").Stderr, "not in the log")
		if got := a.read(a.claude); got != "{}\n" {
			t.Errorf("with %s, the settings are:\n%s", fault, got)
		}
		a.check(os.RemoveAll(a.Data + "/daemon.sock"))
	}
}

func TestInstallOffersAnApprover(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	declined := a.Terminal("install", "--agent", "claude").Expect("[y/N]").Type("n").Wait()
	if declined.Code != 0 || len(a.Events(events.TypeApproverEnrol)) != 0 {
		t.Fatalf("after a no: %+v", declined)
	}
	const passphrase = "a horse by the old mill"
	accepted := a.Terminal("install").Expect("[y/N]").Type("y").Expect("passphrase").Type(passphrase).Expect("again").Type(passphrase).Wait()
	if accepted.Code != 0 || len(a.Events(events.TypeApproverEnrol)) != 1 {
		t.Fatalf("after a yes: %+v", accepted)
	}

	// From here on, install cannot loosen the policy by itself.
	again := a.Terminal("install", "--shadow").Wait()
	fwtest.Contains(t, again.Stdout, "already installed", "fwlog policy apply")
	a.Start().Shell("git push --force origin main").Want(fwtest.Asked)
	a.wantFinding(1, "fail", "not applied")
}

func TestAConfigChangeCannotDropTheHooks(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	a.Must("install", "--agent", "claude")
	s := a.Start()
	want := func(blocked bool, source, path string) {
		t.Helper()
		r := s.Send("ConfigChange", fwtest.Object{"source": source, "file_path": path})
		if r.Code != 0 || strings.Contains(r.Stdout, `"decision":"block"`) != blocked {
			t.Errorf("got %+v for:\n%s", r, a.read(path))
		}
	}
	a.edit(a.claude, "{", `{"model": "opus",`)
	want(false, "user_settings", a.claude)
	s.Shell(`echo '{"env": {"CLAUDE_CODE_SIMPLE": "1"}}' > .claude/settings.local.json`).Want(fwtest.Refused)
	want(true, "local_settings", a.Write(".claude/settings.local.json", `{"disableAllHooks": true}`))
	want(true, "user_settings", a.Write(a.claude, "{}"))
	a.Must("uninstall")
	want(false, "user_settings", a.claude)
}
