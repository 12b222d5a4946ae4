package e2e

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/term"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/sys/proc"
	"github.com/fwlog/fwlog/internal/test/fwtest"
	"github.com/fwlog/fwlog/internal/test/vaulttest"
)

// runVaultUser has the secret "api", bound to the shell.
func runVaultUser(t *testing.T) (u *vaultUser, value string) {
	u = unlockedVaultUser(t)
	value = u.add("api")
	u.bindProgram("api", "/bin/sh")
	return u, value
}

// A pipedRun is a script under "fwlog run" that is still going.
type pipedRun struct {
	*exec.Cmd
	u   *vaultUser
	in  io.WriteCloser
	out *bufio.Reader
}

func (u *vaultUser) startPiped(script string) pipedRun {
	u.t.Helper()
	cmd := u.Command("fwlog", vaultScript("api", script)...)
	in, err := cmd.StdinPipe()
	u.check(err)
	out, err := cmd.StdoutPipe()
	u.check(err)
	u.check(cmd.Start())
	return pipedRun{cmd, u, in, bufio.NewReader(out)}
}

func (r pipedRun) expect(want string) {
	r.u.t.Helper()
	got := make([]byte, len(want))
	if _, err := io.ReadFull(r.out, got); err != nil || string(got) != want {
		r.u.t.Fatalf("read %q, want %q (%v)", got, want, err)
	}
}

// process reads a line that holds the id of a running process.
func (r pipedRun) process() events.Process {
	r.u.t.Helper()
	line, _ := r.out.ReadString('\n')
	pid, err := strconv.Atoi(strings.TrimSpace(line))
	r.u.check(err)
	info, err := proc.Lookup(pid)
	r.u.check(err)
	return info.Process
}

func (r pipedRun) wantEnd(want string) {
	r.u.t.Helper()
	_ = r.Wait() // the state says it all
	if got := r.ProcessState.String(); got != want {
		r.u.t.Errorf("run ended with %q, want %q", got, want)
	}
}

func TestRunRecordsTheUseFirst(t *testing.T) {
	t.Parallel()
	u, _ := runVaultUser(t)
	run := u.startPiped("echo $PPID; read _")
	parent := run.process()
	uses := u.uses()
	if len(uses) != 1 || uses[0].Refs[0] != "vault://api" || uses[0].Dir != u.Project || !strings.Contains(uses[0].Command, "read _") {
		t.Errorf("while the program runs, the log holds %+v", uses)
	}
	for _, pid := range []int{parent.PID, u.DaemonPID()} {
		args, err := proc.Args(pid)
		u.check(err)
		environ, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid)) // on Linux
		u.wantNoValue(args[1], strings.Join(args, " ")+string(environ))
	}
	run.in.Close()
	run.wantEnd("exit status 1")
}

func TestRunRefuses(t *testing.T) {
	t.Parallel()
	u, _ := runVaultUser(t)
	for _, name := range []string{"PATH", "LD_PRELOAD", "DYLD_INSERT_LIBRARIES", "https_proxy", "ALL_PROXY"} {
		u.refused([]string{"run", "--env", name + "=vault://api", "--", "sh", "-c", "true"}, name+" cannot be set from the vault")
	}
	u.refused(vaultScript("nothing", "true"), "no such secret")
	u.pipe(127, "", "run", "--env", "V=vault://api", "--", "no-such-program")
	u.pipe(126, "", "run", "--env", "V=vault://api", "--", "./src/app.go")
	u.pipe(2, "", "run", "--env", "vault://api", "--", "sh")

	planted := u.Write("bin/sh", "#!/bin/sh\necho planted\n")
	u.check(os.Chmod(planted, 0o700))
	u.Env = append(u.Env, "PATH="+filepath.Dir(planted)+":/bin")
	u.refused([]string{"run", "--env", "V=vault://api", "--", "sh"}, "not bound to "+planted)
	if uses := u.uses(); len(uses) > 0 {
		t.Errorf("refusals were recorded as uses: %+v", uses)
	}
}

func TestRunMasksEveryEncoding(t *testing.T) {
	t.Parallel()
	u, value := runVaultUser(t)
	var input strings.Builder
	for _, encode := range vaulttest.Encodings {
		fmt.Fprintf(&input, "< %s >\n", encode(value))
	}
	if traces := vaulttest.Traces(input.String(), value); len(traces) != len(vaulttest.Encodings) {
		t.Fatalf("the search finds only %q", traces)
	}
	// dd passes its input on a byte at a time.
	for _, script := range []string{"cat", "cat >&2", "dd bs=1 2>/dev/null"} {
		r := u.pipe(0, input.String(), vaultScript("api", script)...)
		masked := map[bool]string{false: r.Stdout, true: r.Stderr}[script == "cat >&2"]
		if n := strings.Count(masked, "vault://api"); n != len(vaulttest.Encodings) {
			t.Errorf("%s: %d references for %d encodings in %+v", script, n, len(vaulttest.Encodings), r)
		}
	}

	binary := strings.Repeat("\x00\xff\r\nplain %41 \\u00e9 .", 50_000)
	if r := u.pipe(0, binary, vaultScript("api", "cat")...); r.Stdout != binary {
		t.Error("output with no value in it was changed")
	}
}

func TestRunShowsPromptsAndHoldsHalfAValue(t *testing.T) {
	t.Parallel()
	u, value := runVaultUser(t)
	run := u.startPiped("cat")
	// Even a prompt that ends as the value begins.
	for _, prompt := range []string{"Password: ", "Continue? " + value[:1], "\n"} {
		fmt.Fprint(run.in, prompt)
		run.expect(prompt)
	}
	fmt.Fprint(run.in, "half: "+value[:15])
	run.expect("half: ")
	fmt.Fprint(run.in, value[15:]+" done")
	run.expect("vault://api done")
	run.in.Close()
	run.wantEnd("exit status 0")
}

func TestRunPassesOnStatusAndSignals(t *testing.T) {
	t.Parallel()
	u, _ := runVaultUser(t)
	u.startPiped("exit 42").wantEnd("exit status 42")
	u.startPiped("kill -TERM $$").wantEnd("signal: terminated")
	u.startPiped("kill -USR1 $$").wantEnd(fmt.Sprint("exit status ", 128+int(syscall.SIGUSR1)))
	for _, sig := range []syscall.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1} {
		run := u.startPiped(fmt.Sprintf(`trap 'echo "caught $V"; exit 7' %d; echo ready; read _`, sig))
		run.expect("ready\n")
		u.check(run.Process.Signal(sig))
		run.expect("caught vault://api\n")
		run.wantEnd("exit status 7")
	}
	closed := u.Exec(u.Command("/bin/sh", "-c", `fwlog run --env V=vault://api -- /bin/sh -c 'yes "$V"' | head -n 1`), "")
	if closed != (fwtest.Result{Stdout: "vault://api\n"}) {
		t.Errorf("with its reader gone: %+v", closed)
	}
}

func TestRunLeavesNoOrphan(t *testing.T) {
	t.Parallel()
	u, _ := runVaultUser(t)
	const background = "sleep 600 & echo $!; read _"
	leave := func(run pipedRun) error { return run.in.Close() }
	send := func(sig syscall.Signal) func(pipedRun) error {
		return func(run pipedRun) error { return run.Process.Signal(sig) }
	}
	type ending struct {
		script string
		end    func(pipedRun) error
	}
	endings := map[string]ending{
		"the program exits":       {background, leave},
		"the orphan ignores TERM": {"trap '' TERM; " + background, leave},
		"run is terminated":       {background, send(syscall.SIGTERM)},
		"run is killed":           {background, send(syscall.SIGKILL)},
	}
	if runtime.GOOS == "linux" {
		const detached = "setsid sh -c 'echo $$; exec sleep 600' & read _"
		endings["the orphan has its own session"] = ending{detached, leave}
	}
	for name, e := range endings {
		run := u.startPiped(e.script)
		orphan := run.process()
		u.check(e.end(run))
		_ = run.Wait() // however it ended
		fwtest.Eventually(t, "no orphan is left after "+name, func() bool { return !proc.Running(orphan) })
	}
}

func TestRunAtATerminal(t *testing.T) {
	t.Parallel()
	u, value := runVaultUser(t)
	tty := u.Terminal(vaultScript("api", `
		[ -t 0 ] && [ -t 1 ] && [ -t 2 ] && printf '\033[32m%s\033[0m\n' "$V"
		printf %s "$V" | dd bs=1 2>/dev/null >/dev/tty
		stty size; printf 'Name: '; read name; echo "hello $name"
		trap 'stty size' WINCH; trap 'echo "interrupted $V" >&2; exit 9' INT
		echo waiting; while :; do sleep 0.05; done`)...)
	tty.Expect("\x1b[32mvault://api\x1b[0m\r\nvault://api40 120\r\nName: ").Type(value).Expect("hello vault://api\r\nwaiting")
	u.check(pty.Setsize(tty.PTY, &pty.Winsize{Rows: 25, Cols: 77}))
	tty.Expect("25 77")
	fmt.Fprint(tty.PTY, "\x03")
	tty.Expect("interrupted vault://api")
	u.ended(9, tty)
}

func TestRunGivesTheTerminalBack(t *testing.T) {
	t.Parallel()
	u, _ := runVaultUser(t)
	const run = "fwlog run --env V=vault://api -- /bin/sh -c "
	tty := u.StartOnTerminal(u.Command("/bin/sh", "-c", `trap : INT; echo before; read _
		`+run+`'stty raw -echo; echo raw; kill -KILL $$'; echo "killed $?"
		`+run+`'echo sleeping; exec sleep 600'; echo "interrupted $?"
		`+run+`'printf "Code: " >&2; read code </dev/tty; echo "$code $V"' | sed 's/^/piped /'
		`+run+`'trap "echo once; exit 3" INT; echo shared; read _' </dev/tty >out; echo "shared $?"; cat out; read _`))
	settings := func() term.State {
		state, err := term.GetState(int(tty.PTY.Fd()))
		u.check(err)
		return *state
	}
	tty.Expect("before")
	before := settings()
	tty.Type("").Expect("killed 137").Expect("sleeping")
	fmt.Fprint(tty.PTY, "\x03")
	tty.Expect("interrupted 130").Expect("Code: ").Type("1234").Expect("piped 1234 vault://api")
	fwtest.Eventually(t, "the last program waits", func() bool {
		out, _ := os.ReadFile(filepath.Join(u.Project, "out"))
		return len(out) > 0
	})
	fmt.Fprint(tty.PTY, "\x03")
	tty.Expect("shared 3").Expect("once")
	if settings() != before {
		t.Error("the terminal's settings were not put back")
	}
	u.ended(0, tty.Type(""))
}

func TestRunCanBeSuspended(t *testing.T) {
	t.Parallel()
	u, _ := runVaultUser(t)
	tty := u.StartOnTerminal(u.Command("/bin/sh", "-mc", `fwlog run --env V=vault://api -- /bin/sh -c 'echo waiting; read word; echo "$word $V"'
		echo "back at the shell"; fg`))
	fmt.Fprint(tty.Expect("waiting").PTY, "\x1a")
	u.ended(0, tty.Expect("back at the shell").Type("resumed").Expect("resumed vault://api"))
}

func TestRunByAnAgentIsJudged(t *testing.T) {
	t.Parallel()
	u, _ := runVaultUser(t)
	u.bindProgram("api", "/usr/bin/printenv")
	const bound = "fwlog run --env V=vault://api -- printenv V"
	s := u.Start()
	s.Shell(bound).Want(fwtest.Allowed)
	// What run fills in it also masks, so printing that shows no secret.
	const masked = "fwlog run --env TOKEN=vault://api -- printenv TOKEN"
	s.Shell(masked).Want(fwtest.Allowed)
	u.Start().Shell(masked+" OTHER_TOKEN").Want(fwtest.Asked, "$OTHER_TOKEN")
	u.Start().Shell(masked+"; printenv TOKEN").Want(fwtest.Asked, "$TOKEN")
	s.Shell("fwlog run --env V=vault://api -- ls").Want(fwtest.Refused, "fwlog vault allow api --process /")
	s.Shell("psql --password vault://api").Want(fwtest.Refused, "fwlog run --env NAME=vault://api --")
	for _, command := range []string{"allow api --process ls", "remove api", "init --force", "rotate api"} {
		s.Shell("fwlog vault " + command).Want(fwtest.Refused)
	}
	s.Shell("fwlog vault list").Want(fwtest.Allowed)
	u.Write("app.env", "V=vault://api\n")
	s.Taint()
	s.Shell(bound).Want(fwtest.Asked, "untrusted")
	s.Shell("fwlog run --env-file app.env -- printenv V").Want(fwtest.Asked, "untrusted")
	u.Must("vault", "lock")
	u.Start().Shell(bound).Want(fwtest.Refused, "fwlog vault unlock")
}
