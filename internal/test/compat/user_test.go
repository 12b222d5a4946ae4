package compat

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/fwlog/fwlog/internal/test/fwtest"
	"github.com/fwlog/fwlog/internal/test/natstest"
	"github.com/fwlog/fwlog/internal/test/witnesstest"
)

const (
	passphrase = "seven quiet herons"
	vaultValue = "plum-orchard-41-lantern"
)

// A user has a copy of one build's programs. The tests reach it only through
// what is promised, since the internals of a release are not today's.
type user struct {
	*fwtest.User
	t *testing.T
}

func newUser(t *testing.T, b build) user {
	t.Helper()
	u := user{fwtest.New(t), t}
	u.Programs = filepath.Join(u.Home, "bin")
	u.Env = append(u.Env, "PATH="+u.Programs+":/usr/bin:/bin")
	must(t, os.Mkdir(u.Programs, 0o700))
	u.takePrograms(b)
	return u
}

// takePrograms renames the programs into place, as a package manager does.
func (u user) takePrograms(b build) {
	u.t.Helper()
	for _, name := range []string{"fwlog", "fwhook"} {
		// A file that this process wrote could still be open in a child that
		// another test is starting, and then could not be run.
		_, err := output(u.Programs, "cp", filepath.Join(b.programs, name), "next")
		must(u.t, err)
		must(u.t, os.Rename(filepath.Join(u.Programs, "next"), filepath.Join(u.Programs, name)))
	}
}

func (u user) writePolicy() {
	u.t.Helper()
	policy, err := os.ReadFile("testdata/policy.toml")
	must(u.t, err)
	u.Write(filepath.Join(u.Data, "policy.toml"), string(policy))
}

// sign runs a command that asks for the approver's passphrase.
func (u user) sign(args ...string) {
	u.t.Helper()
	u.finish(u.Terminal(args...))
}

func (u user) finish(tty *fwtest.Terminal) {
	u.t.Helper()
	if r := tty.Expect("passphrase").Type(passphrase).Wait(); r.Code != 0 {
		u.t.Fatalf("%s: %+v", tty.Cmd, r)
	}
}

// startSession starts a session that runs the hook as it was installed.
func (u user) startSession(id string) *fwtest.Session {
	u.t.Helper()
	var settings struct {
		Hooks map[string][]struct {
			Hooks []struct {
				Command string `json:"command"`
			} `json:"hooks"`
		} `json:"hooks"`
	}
	text, err := os.ReadFile(filepath.Join(u.Home, ".claude/settings.json"))
	must(u.t, err)
	must(u.t, json.Unmarshal(text, &settings))
	s := u.Session()
	s.ID, s.HookLine = id, settings.Hooks["PreToolUse"][0].Hooks[0].Command
	if r := s.Send("SessionStart", fwtest.Object{"source": "startup"}); r.Code != 0 {
		u.t.Fatalf("start a session: %+v", r)
	}
	return s
}

// hold has a call held, and returns the hold's id.
func hold(s *fwtest.Session, command string) string {
	const advice = "fwlog queue approve "
	_, id, _ := strings.Cut(s.Shell(command).Want(fwtest.Refused, advice).Reason, advice)
	return strings.TrimSpace(id)
}

// A machine is a user who has put every part of fwlog to use, and whose daemon runs.
type machine struct {
	user
	server  *natstest.Node
	witness *witnesstest.Witness
	// tainted is unattended, has read a page and a secret, and waits on heldID.
	tainted, stopped *fwtest.Session
	heldID           string
}

const (
	heldCommand     = "npm publish"
	approvedCommand = "terraform apply"
)

// newMachine also leaves the files key, phrase, anchor, bundle and proof in the project.
func newMachine(t *testing.T, b build) machine {
	t.Helper()
	m := machine{user: newUser(t, b), server: natstest.Stock(t)}
	m.witness = witnesstest.New(t, m.User)
	t.Cleanup(m.StopDaemon) // before the servers that it would wait for
	m.Env = append(m.Env, "NATS_URL="+m.server.URL)
	m.Must("init")
	m.writePolicy()
	m.Must("install", "--agent", "claude,codex,gemini,cursor")
	m.Must("fleet", "init", "--replicas", "1")
	m.Must("remote", "add", "--name", "team", m.server.URL)
	m.witness.Admit()
	m.Must("witness", "add", m.witness.URL, "--key", m.witness.Key)
	m.tainted, m.stopped = m.startSession("tainted"), m.startSession("stopped")

	m.finish(m.Terminal("approver", "init").Expect("passphrase").Type(passphrase))
	m.sign("vault", "init", "--backend", "file")
	if r := m.Exec(m.Command("fwlog", "vault", "add", "api#token", "--passphrase-file", m.Write("phrase", passphrase)), vaultValue); r.Code != 0 {
		t.Fatalf("vault add: %+v", r)
	}
	m.sign("vault", "allow", "api", "--host", "api.example", "--process", "/bin/sh")

	m.stopped.Shell("ls").Want(fwtest.Allowed).Ran("src")
	m.Must("session", "stop", m.stopped.ID, "--reason", "enough")
	m.Must("daemon", "stop") // which seals the log

	m.tainted.Send("UserPromptSubmit", fwtest.Object{"prompt": "Read https://named.example/ first."})
	m.tainted.Taint()
	m.tainted.Shell("curl https://other.example/").Want(fwtest.Asked).Ran("A page.")
	m.tainted.Shell("curl https://denied.example/").Want(fwtest.Refused)
	m.tainted.Attended = false
	m.Write(".env", "A=b\n")
	m.tainted.Shell("cat .env").Want(fwtest.Allowed).Ran("A=b")
	m.sign("queue", "approve", hold(m.tainted, approvedCommand))
	m.heldID = hold(m.tainted, heldCommand)

	m.Must("remote", "sync")
	m.Must("witness", "sync")
	for name, command := range map[string]string{"key": "key", "anchor": "head", "bundle": "export", "proof": "prove 5"} {
		m.Write(name, m.Must(strings.Fields(command)...))
	}
	return m
}
