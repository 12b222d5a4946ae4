package fwtest

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/daemon/client"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/ledger"
)

// patience is how long a test waits for anything, on however busy a machine.
const patience = 60 * time.Second

// A User is a scratch account: a home folder with a git repository in it, on the
// branch "topic". Its daemon is stopped when the test ends.
type User struct {
	t testing.TB
	// Home is $HOME, Project the repository, and Data fwlog's home.
	Home, Project, Data string
	// Programs is the folder that holds fwlog and fwhook.
	Programs string
	// Env is the whole environment of each program that is run.
	Env []string
	// account is set once [User.DropRoot] has given the user another than the test's.
	account *syscall.Credential
}

// New returns a user who has never run fwlog.
func New(t testing.TB) *User {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	u := &User{t: t, Home: filepath.Join(root, "home"), Programs: Programs(t)}
	u.Project, u.Data = filepath.Join(u.Home, "project"), filepath.Join(u.Home, ".fwlog")
	u.Env = []string{
		"HOME=" + u.Home, "PATH=" + u.Programs + ":/usr/local/bin:/usr/bin:/bin", "LANG=C.UTF-8", "TERM=xterm",
		// Without an address, programs would look for the real session bus.
		"DBUS_SESSION_BUS_ADDRESS=unix:path=" + filepath.Join(root, "no-bus"),
		"GORACE=halt_on_error=1 atexit_sleep_ms=0",
	}
	u.Write(".git/HEAD", "ref: refs/heads/topic\n")
	u.Write(".git/config", "[remote \"origin\"]\n\turl = https://git.example/team/project.git\n")
	u.Write(".git/objects/.keep", "")
	u.Write(".git/refs/.keep", "")
	u.Write("src/app.go", "package main\n")
	t.Cleanup(u.StopDaemon)
	return u
}

// UseData moves fwlog's home to dir.
func (u *User) UseData(dir string) {
	u.Data = dir
	u.Env = append(u.Env, "FWLOG_HOME="+dir)
}

// StopDaemon returns once the user has no daemon.
func (u *User) StopDaemon() {
	u.t.Helper()
	if u.account != nil { // a daemon listens only to its own account
		u.Must("daemon", "stop")
		return
	}
	if _, err := client.Stop(context.Background(), home.Dir(u.Data)); err != nil && !errors.Is(err, client.ErrNotRunning) {
		u.t.Errorf("stop the daemon: %v", err)
	}
}

// DaemonPID returns the id of the running daemon's process.
func (u *User) DaemonPID() int {
	u.t.Helper()
	status, err := client.StatusMethod.Ask(context.Background(), home.Dir(u.Data), client.None{})
	if err != nil {
		u.t.Fatal(err)
	}
	return status.PID
}

// Write writes a file, at a path that is absolute or within the project, and
// returns its absolute path.
func (u *User) Write(path, content string) string {
	u.t.Helper()
	if !filepath.IsAbs(path) {
		path = filepath.Join(u.Project, path)
	}
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
		u.t.Fatal(err)
	}
	u.handOver()
	return path
}

// A Result is what a program printed and exited with.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// Command prepares a program, ours or another, to run in the project with no
// controlling terminal.
func (u *User) Command(program string, args ...string) *exec.Cmd {
	if program == "fwlog" || program == "fwhook" {
		program = filepath.Join(u.Programs, program)
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*patience)
	u.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env = u.Project, slices.Clone(u.Env)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Credential: u.account}
	return cmd
}

// Exec runs cmd to its end with stdin as its input. It may be called from any
// goroutine.
func (u *User) Exec(cmd *exec.Cmd, stdin string) Result {
	u.t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		u.t.Errorf("run %s: %v", cmd, err)
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// Run runs fwlog.
func (u *User) Run(args ...string) Result {
	u.t.Helper()
	return u.Exec(u.Command("fwlog", args...), "")
}

// Must runs fwlog, requires success, and returns its stdout.
func (u *User) Must(args ...string) string {
	u.t.Helper()
	return u.Want(0, args...).Stdout
}

// Want runs fwlog and requires an exit code.
func (u *User) Want(code int, args ...string) Result {
	u.t.Helper()
	r := u.Run(args...)
	if r.Code != code {
		u.t.Fatalf("fwlog %s: exit %d, want %d\n%s%s", strings.Join(args, " "), r.Code, code, r.Stdout, r.Stderr)
	}
	return r
}

// Rows runs fwlog with --json, and decodes each line that it prints.
func Rows[T any](u *User, args ...string) []T {
	u.t.Helper()
	var rows []T
	for line := range strings.Lines(u.Must(append(args, "--json")...)) {
		var row T
		if err := json.Unmarshal([]byte(line), &row); err != nil {
			u.t.Fatalf("fwlog %s printed %q: %v", strings.Join(args, " "), line, err)
		}
		rows = append(rows, row)
	}
	return rows
}

// Events returns the log's events of the given types, or all of them.
func (u *User) Events(types ...events.Type) []events.Event {
	u.t.Helper()
	log, err := ledger.OpenReader(u.Data)
	if err != nil {
		u.t.Fatal(err)
	}
	defer log.Close()
	var all []events.Event
	for ev, err := range log.Events(log.Pruned(), log.Head().Size) {
		if err != nil {
			u.t.Fatal(err)
		}
		if len(types) == 0 || slices.Contains(types, ev.Type) {
			all = append(all, ev)
		}
	}
	return all
}

// Contains fails the test unless text holds each of the pieces.
func Contains(t testing.TB, text string, pieces ...string) {
	t.Helper()
	for _, piece := range pieces {
		if !strings.Contains(text, piece) {
			t.Errorf("%q is missing from:\n%s", piece, text)
		}
	}
}

// Eventually fails the test unless what comes true.
func Eventually(t testing.TB, what string, isTrue func() bool) {
	t.Helper()
	for end := time.Now().Add(patience); !isTrue(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Suspend stops a process that the test started, and returns once it has stopped:
// on a busy machine it can answer for a good while after the signal.
func Suspend(t testing.TB, pid int) {
	t.Helper()
	if err := syscall.Kill(pid, syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	Eventually(t, "the process has stopped", func() bool {
		state, _ := exec.Command("ps", "-o", "stat=", "-p", strconv.Itoa(pid)).Output()
		return bytes.HasPrefix(bytes.TrimSpace(state), []byte("T"))
	})
}
