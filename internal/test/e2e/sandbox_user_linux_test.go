package e2e

import (
	"bufio"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/test/fwtest"
)

// privateKey is the content of the sandbox user's ssh key.
const privateKey = "the scratch user's private key"

// A sandboxUser is an ordinary account. Its upstream proxy is a mock, so fwlog
// resolves no name and reaches nothing else, whatever a sandbox lets through.
type sandboxUser struct {
	*fwtest.User
	t   *testing.T
	web *httptest.Server

	mu      sync.Mutex
	reached []string
}

func newSandboxUser(t *testing.T) *sandboxUser {
	t.Helper()
	fwtest.Need(t, "bwrap")
	u := &sandboxUser{User: fwtest.New(t), t: t}
	u.DropRoot()
	u.Write(u.inHome(".ssh/id_ed25519"), privateKey)
	u.web = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		u.mu.Lock()
		defer u.mu.Unlock()
		u.reached = append(u.reached, r.Host)
		fmt.Fprintln(w, r.Host, "answers")
	}))
	t.Cleanup(u.web.Close)
	// The first run learns the registries, which takes no time with no package manager to ask.
	learn := u.Command("fwlog", "run", "--sandbox", "--", "no-such-program")
	learn.Env = append(learn.Env, "PATH="+u.Programs)
	if r := u.Exec(learn, ""); r.Code != 127 {
		t.Fatalf("learn the registries: %+v", r)
	}
	u.Env = append(u.Env, "HTTP_PROXY="+u.web.URL, "HTTPS_PROXY="+u.web.URL)
	return u
}

func (u *sandboxUser) inHome(name string) string { return filepath.Join(u.Home, name) }

func (u *sandboxUser) check(err error) {
	u.t.Helper()
	if err != nil {
		u.t.Fatal(err)
	}
}

// contained runs a script in a sandbox.
func (u *sandboxUser) contained(script string, flags ...string) fwtest.Result {
	u.t.Helper()
	return u.Run(sandboxed(script, flags...)...)
}

func sandboxed(script string, flags ...string) []string {
	return slices.Concat([]string{"run", "--sandbox"}, flags, []string{"--", "sh", "-c", script})
}

// outside runs a script that must succeed, with no sandbox.
func (u *sandboxUser) outside(script string) string {
	u.t.Helper()
	r := u.Exec(u.Command("sh", "-ec", script), "")
	if r.Code != 0 {
		u.t.Fatalf("%s: %+v", script, r)
	}
	return r.Stdout
}

func (u *sandboxUser) wantReached(hosts ...string) {
	u.t.Helper()
	u.mu.Lock()
	defer u.mu.Unlock()
	if !slices.Equal(u.reached, hosts) {
		u.t.Errorf("the web got requests for %q, want %q", u.reached, hosts)
	}
}

func (u *sandboxUser) wantAbsent(paths ...string) {
	u.t.Helper()
	for _, path := range paths {
		if _, err := os.Lstat(path); err == nil {
			u.t.Errorf("%s exists", path)
		}
	}
}

func (u *sandboxUser) blockedWrites() (paths []string) {
	for _, ev := range u.Events(events.TypeSandboxBlocked) {
		for _, write := range ev.Detail.(*events.SandboxBlocked).Writes {
			paths = append(paths, write.Path)
		}
	}
	return paths
}

func (u *sandboxUser) lastExit() *events.SandboxExit {
	u.t.Helper()
	exits := u.Events(events.TypeSandboxExit)
	if len(exits) == 0 {
		u.t.Fatal("the log holds no exit")
	}
	return exits[len(exits)-1].Detail.(*events.SandboxExit)
}

// A sandboxShell takes one command after another, in one run.
type sandboxShell struct {
	u      *sandboxUser
	run    string
	cmd    *exec.Cmd
	input  io.WriteCloser
	output *bufio.Reader
}

func (u *sandboxUser) shell() *sandboxShell {
	u.t.Helper()
	s := &sandboxShell{u: u, cmd: u.Command("fwlog", "run", "--sandbox", "--", "sh")}
	output, err := s.cmd.StdoutPipe()
	u.check(err)
	s.input, err = s.cmd.StdinPipe()
	u.check(err)
	s.cmd.Stderr, s.output = s.cmd.Stdout, bufio.NewReader(output)
	u.check(s.cmd.Start())
	u.t.Cleanup(s.end)
	s.run = strings.TrimSpace(s.do("echo $FWLOG_RUN"))
	return s
}

func (s *sandboxShell) end() {
	s.input.Close()
	_ = s.cmd.Wait() // it may have been ended before
}

// do returns what a command prints.
func (s *sandboxShell) do(command string) string {
	s.u.t.Helper()
	fmt.Fprintf(s.input, "{ %s\n} 2>&1; printf '\\0'\n", command)
	said, err := s.output.ReadString(0)
	if err != nil {
		s.u.t.Fatalf("%s: %v\n%s", command, err, said)
	}
	return strings.TrimSuffix(said, "\x00")
}

// hook returns the hook's reply to a payload that is sent from inside.
func (s *sandboxShell) hook(payload string) string {
	s.u.t.Helper()
	return s.do("fwhook --agent claude <<'EOF'\n" + payload + "\nEOF")
}

// call asks, from inside, about a shell command that is never run.
func (s *sandboxShell) call(session *fwtest.Session, command string) string {
	s.u.t.Helper()
	return s.hook(session.Payload("PreToolUse", fwtest.Object{
		"tool_name": "Bash", "tool_use_id": rand.Text(), "tool_input": fwtest.Object{"command": command},
	}))
}
