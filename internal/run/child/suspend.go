package child

import (
	"bytes"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// A suspender passes keys on to the program's terminal, and acts on Ctrl-Z. The
// kernel will not, for a program that leads a session of its own.
type suspender struct {
	keyboard, terminal *os.File
	cmd                *exec.Cmd
	// cooked is the keyboard as the shell left it.
	cooked *term.State
}

func (s suspender) Write(keys []byte) (int, error) {
	pid, fd := s.cmd.Process.Pid, int(s.terminal.Fd())
	settings, err := unix.IoctlGetTermios(fd, getTermios)
	group, _ := unix.IoctlGetInt(fd, unix.TIOCGPGRP) // another group is a job of the program's own
	suspends := err == nil && group == pid && settings.Lflag&unix.ISIG != 0 &&
		settings.Cc[unix.VSUSP] != 0 && bytes.IndexByte(keys, settings.Cc[unix.VSUSP]) >= 0
	n, err := s.terminal.Write(keys)
	if suspends {
		s.suspend(pid)
	}
	return n, err
}

// suspend stops the program and then this process, and returns once both go on.
// No step has a remedy if it fails.
func (s suspender) suspend(pid int) {
	resumed := make(chan os.Signal, 1)
	signal.Notify(resumed, syscall.SIGCONT)
	defer signal.Stop(resumed)
	_ = syscall.Kill(-pid, syscall.SIGSTOP)
	_ = term.Restore(int(s.keyboard.Fd()), s.cooked)
	_ = syscall.Kill(0, syscall.SIGTSTP)
	select {
	case <-resumed:
	case <-time.After(time.Second): // with no shell to return to, the kernel ignored it
	}
	_, _ = term.MakeRaw(int(s.keyboard.Fd()))
	_ = syscall.Kill(-pid, syscall.SIGCONT)
}
