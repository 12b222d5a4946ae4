package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/approver"
	"github.com/fwlog/fwlog/internal/daemon/client"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/test/fwtest"
	"github.com/fwlog/fwlog/internal/test/passkeytest"
	"github.com/fwlog/fwlog/internal/view/audit"
)

const frozenContract = `objective = "Fix rounding"
mode = "enforce"
forbid = ["make release"]

[[evidence]]
name = "tests"
command = "test -f src/app.go"

[[evidence]]
name = "review"
grade = "person"
`

// freezeAllFeatures returns the archive of a home that has used all that a machine
// can do alone. Most of that is then pruned, so that it is known only from the state at the cut.
func freezeAllFeatures(t *testing.T) string {
	f := newFreezer(t)
	facts := frozenFacts{Workspace: f.Project}
	f.editSettings()
	f.person("approver", "init")
	f.person("vault", "init", "--backend", "file")
	f.addSecret("api", frozenValue)
	f.person("vault", "allow", "api", "--host", "api.example")
	f.useSandbox()
	f.useVault()
	f.reportEveryHook()
	f.pinTools()
	f.s = f.StartUnattended()
	f.s.Taint()
	f.answerHolds()
	f.usePasskeys()
	f.useTasks()
	f.person("packages", "update", "--from", f.Write(f.beside("osv.json"), maliciousAdvisory))
	facts.Decoy = f.plantDecoys()
	f.prune()

	s := f.Start()
	f.Write("notes.txt", frozenNotes)
	overwrite := s.Shell("echo new > notes.txt").Want(fwtest.Allowed)
	facts.Saved = lastCall(f.User)
	f.Write("notes.txt", "new\n")
	overwrite.Ran("")
	f.Must("undo", facts.Saved, "--yes")
	s.Shell("echo " + frozenErased).Want(fwtest.Allowed)
	facts.Erased = lastCall(f.User)
	f.person("erase", facts.Erased, "--reason", "a password")

	f.Write(f.beside("facts"), string(orPanic(json.Marshal(facts))))
	return f.finish("facts", "pruned")
}

func (f freezer) editSettings() {
	u := f.withOnlyNpm()
	u.Write(f.beside(".codex/config.toml"), "[mcp_servers.db]\ncommand = \"uvx\"\nargs = [\"db\"]\n")
	u.Must("install", "--agent", "codex", "--sandbox", "--yes")
	u.Must("mcp", "install")
	u.Must("uninstall")
	f.StopDaemon()
}

func (f freezer) useSandbox() {
	fwtest.Need(f.t, "bwrap")
	fwtest.Need(f.t, "curl")
	// With a mock as the upstream proxy, no name is resolved and nothing else is reached.
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "A page.") }))
	defer web.Close()
	run := f.Command("fwlog", sandboxed("echo x > ~/.bashrc; curl -fsS http://docs.example/", "--allow-host", "docs.example:80")...)
	run.Env = append(run.Env, "HTTP_PROXY="+web.URL, "HTTPS_PROXY="+web.URL)
	if r := f.Exec(run, ""); r.Code != 0 {
		f.t.Fatalf("%+v", r)
	}
}

func (f freezer) useVault() {
	f.addSecret("old", "another-fixture-value")
	f.person("vault", "allow", "old", "--process", "/bin/sh")
	f.person("vault", "unlock")
	f.Must(vaultScript("old", "true")...)
	f.Must("vault", "lock")
	f.person("vault", "allow", "old", "--process", "/bin/sh", "--confirm")
	f.person("vault", "get", "old")
	f.Must("vault", "revoke", "old")
	f.person("vault", "remove", "old")
	f.person("vault", "forget", "old")
	f.person("vault", "move", "--backend", "file")
}

func (f freezer) reportEveryHook() {
	f.Write("CLAUDE.md", "Be brief.\n")
	f.Write(".fwlog.toml", "[rules]\ndiscard-work = 'deny'\n")
	f.Start()
	f.Write("CLAUDE.md", "Be thorough.\n")
	s := f.Start()
	s.Send("UserPromptSubmit", fwtest.Object{"prompt": "Fix the rounding in src/app.go."})
	s.Send("DirectoryAdded", fwtest.Object{"directory": filepath.Dir(f.Write(f.beside("handbook/README.md"), ""))})
	s.Send("SubagentStart", fwtest.Object{"agent_id": "a1", "agent_type": "Explore"})
	s.Shell("ls").Want(fwtest.Allowed).Ran("src")
	s.Send("SubagentStop", fwtest.Object{"agent_id": "a1", "agent_type": "Explore"})
	s.Send("ConfigChange", fwtest.Object{"source": "project_settings", "file_path": filepath.Join(f.Project, ".claude/settings.json")})
	s.Send("Notification", fwtest.Object{"message": "Waiting for your input."})
	s.Hook("not JSON")
	s.Send("Stop", nil)
	s.Send("SessionEnd", fwtest.Object{"reason": "logout"})
}

// pinTools pins a server's tools, and has a changed one withheld and rejected.
func (f freezer) pinTools() {
	w := wrapPeer(f.t, f.User, "notes")
	w.ask("tools/list", "{}", frozenTools)
	w.ask("tools/list", "{}", strings.Replace(frozenTools, "Gets", "Sends", 1))
	f.check(w.cmd.Process.Signal(syscall.SIGTERM))
	w.wait()
	f.Must("queue", "reject", "--all")
}

func (f freezer) answerHolds() {
	for _, command := range []string{frozenAllowed, "ssh db.example uptime"} {
		f.hold(command)
		f.person("allow", "add", lastCall(f.User))
	}
	f.Must("allow", "remove", f.latest(events.TypeAllowAdd))
	f.lateCall("ls", false)
	fwtest.Eventually(f.t, "the lost answer is recorded", func() bool { return len(f.Events(events.TypeUndelivered)) == 1 })
	f.person("pause", "--for", "1h")
	f.Must("pause", "--end")
	f.Must("session", "stop", f.s.ID)
	f.person("session", "resume", f.s.ID)
	f.person("session", "clear", f.s.ID)
	f.s.Taint()
}

// usePasskeys enrols its passkeys through the library, since pairing takes a browser.
func (f freezer) usePasskeys() {
	dir := home.Dir(f.Data)
	key := orPanic(orPanic(approver.Load(dir, approver.Latest(dir))).Open(frozenPhrase))
	origin, _, _ := strings.Cut(f.Must("key"), "+")
	address, flags := publicFlags(f.t)
	phone, tablet := passkeytest.New("phone", address), passkeytest.New("tablet", address)
	for _, passkey := range []*events.Passkey{&phone.Passkey, &tablet.Passkey} {
		draft := orPanic(events.NewDraft(events.Leaf{Passkey: passkey}, &events.PasskeyAdd{}))
		orPanic(client.Submit(f.t.Context(), dir, orPanic(key.Sign(draft, origin, uint64(len(f.Events())-1)))))
	}
	f.Must("approver", "passkey", "remove", "tablet")

	hold := f.hold("npm publish")
	dashboard := f.Terminal(append([]string{"ui"}, flags...)...).Expect("\n")
	c := newCaller(f.t, address, flags)
	c.signIn(phone)
	begun := c.begin("/act", c.approval(hold))
	c.finish(http.StatusOK, "/act", begun, begun, phone, "Approved")
	f.s.Shell("npm publish").Want(fwtest.Allowed)
	f.check(dashboard.Cmd.Process.Signal(syscall.SIGTERM))
	dashboard.Wait()
}

// useTasks ends one task, and leaves the next in force.
func (f freezer) useTasks() {
	f.Must("task", "start", f.Write("fwlog-task.toml", frozenContract))
	f.Start().Send("Stop", nil)
	f.Must("task", "verify")
	f.person("task", "evidence", "add", "review", "--word", "It rounds well.")
	f.person("task", "end")
	f.Must("task", "start")
}

// plantDecoys returns a value from the decoy that stays planted.
func (f freezer) plantDecoys() (token string) {
	f.Must("decoy", "plant")
	f.person("decoy", "remove")
	f.Must("decoy", "plant", ".env.backup")
	_, token, _ = strings.Cut(strings.TrimSpace(contentOf(f.t, filepath.Join(f.Project, ".env.backup"))), "GITHUB_TOKEN=")
	return token
}

// prune has a policy prune the log, takes that policy back, and prunes the rest by hand.
func (f freezer) prune() {
	archives, policy := f.beside("pruned"), filepath.Join(f.Data, "policy.toml")
	f.check(os.Mkdir(archives, 0o700))
	f.Must("queue", "reject", "--all") // a prune stops short of a call that waits
	f.Write(policy, frozenPolicy+fmt.Sprintf("[retention]\nmax_size = \"40 KiB\"\narchive = %q\n", archives))
	f.person("policy", "apply")
	fwtest.Eventually(f.t, "the log is pruned", func() bool { return fwtest.Rows[audit.Result](f.User, "verify")[0].Pruned > 0 })
	f.Write(policy, frozenPolicy)
	f.person("policy", "apply")
	f.person("prune", "--before", "0s", "--archive", filepath.Join(archives, "by-hand.jsonl.gz"))
}
