package fwtest

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	"github.com/creack/pty"
)

// A Terminal is a program that runs on a real pseudo-terminal.
type Terminal struct {
	u   *User
	Cmd *exec.Cmd
	// PTY is the person's end.
	PTY *os.File

	closed chan struct{}
	mu     sync.Mutex
	screen strings.Builder
	// seen is how much of the screen earlier calls of Expect have used up.
	seen int
}

// Terminal starts fwlog on a terminal.
func (u *User) Terminal(args ...string) *Terminal {
	u.t.Helper()
	return u.StartOnTerminal(u.Command("fwlog", args...))
}

// StartOnTerminal starts cmd with a new terminal as its controlling one.
func (u *User) StartOnTerminal(cmd *exec.Cmd) *Terminal {
	u.t.Helper()
	master, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 40, Cols: 120})
	if err != nil {
		u.t.Fatal(err)
	}
	t := &Terminal{u: u, Cmd: cmd, PTY: master, closed: make(chan struct{})}
	go func() {
		defer close(t.closed)
		_, _ = io.Copy(screenWriter{t}, master) // ends with an error when the program does
	}()
	u.t.Cleanup(func() {
		if cmd.ProcessState == nil {
			_ = errors.Join(cmd.Process.Kill(), cmd.Wait())
		}
		master.Close()
	})
	return t
}

type screenWriter struct{ t *Terminal }

func (w screenWriter) Write(p []byte) (int, error) {
	w.t.mu.Lock()
	defer w.t.mu.Unlock()
	return w.t.screen.Write(p)
}

// Screen returns all that the program has shown.
func (t *Terminal) Screen() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.screen.String()
}

// Expect waits until the program shows text, after whatever was last expected.
func (t *Terminal) Expect(text string) *Terminal {
	t.u.t.Helper()
	for end := time.Now().Add(patience); ; time.Sleep(5 * time.Millisecond) {
		var over bool
		select {
		case <-t.closed:
			over = true
		default:
		}
		if i := strings.Index(t.Screen()[t.seen:], text); i >= 0 {
			t.seen += i + len(text)
			return t
		}
		if over || time.Now().After(end) {
			t.u.t.Fatalf("%s never showed %q:\n%s", t.Cmd, text, t.Screen())
		}
	}
}

// Type types a line.
func (t *Terminal) Type(line string) *Terminal {
	t.u.t.Helper()
	if _, err := t.PTY.WriteString(line + "\n"); err != nil {
		t.u.t.Fatal(err)
	}
	return t
}

// Wait waits for the program to end. The result's Stdout is the whole screen.
func (t *Terminal) Wait() Result {
	_ = t.Cmd.Wait() // the exit code says it all
	<-t.closed
	return Result{Stdout: t.Screen(), Code: t.Cmd.ProcessState.ExitCode()}
}

// Answer types the reply to each prompt that holds one of the keys, until the program ends.
func (t *Terminal) Answer(replies map[string]string) Result {
	t.u.t.Helper()
	for {
		select {
		case <-t.closed:
			return t.Wait()
		case <-time.After(10 * time.Millisecond):
		}
		screen := t.Screen()
		line := screen[max(t.seen, strings.LastIndexByte(screen, '\n')+1):]
		for prompt, reply := range replies {
			if strings.Contains(line, prompt) && strings.HasSuffix(line, " ") {
				t.seen = len(screen)
				t.Type(reply)
			}
		}
	}
}
