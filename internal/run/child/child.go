// Package child runs a program as if it had been started directly, apart from
// two things: its output passes through a filter, and nothing that it started
// outlives it.
package child

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"
	"time"
)

// A Command is a program to run.
type Command struct {
	Path string
	// Args includes the program's name.
	Args, Env             []string
	Stdin, Stdout, Stderr *os.File
	// Extra can be read from descriptor 3, when set.
	Extra []byte
	// Files are for a program that reads no pipe. Each is in memory alone, on the
	// next descriptor.
	Files [][]byte
	// Filter wraps each output. What it returns is closed at that output's end.
	Filter func(io.Writer) io.WriteCloser
	// Wrapper is set when Path only starts the program, in a sandbox.
	Wrapper *Wrapper
}

// A Wrapper stands between this process and the program. It starts with signals
// blocked, since those that go to its process group are meant for the program. It
// must end all that the program started when either that or this process ends.
type Wrapper struct {
	// Control is its last descriptor, and is closed here once it has started.
	Control *os.File
	// Signal reaches the program when that has no process group of its own.
	Signal func(syscall.Signal)
}

var forwarded = []os.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2}

func notifyForwarded(signals chan<- os.Signal) {
	for _, sig := range forwarded {
		if !signal.Ignored(sig) { // as under nohup
			signal.Notify(signals, sig)
		}
	}
}

// Run runs c to its end. It takes over the process's signals and reaps its
// children, so a process should call it once, as the last thing it does.
func (c Command) Run() (syscall.WaitStatus, error) {
	signals := make(chan os.Signal, 32)
	// Catching SIGPIPE turns a closed output into an error that we can pass on.
	signal.Notify(signals, syscall.SIGWINCH, syscall.SIGCHLD, syscall.SIGPIPE)
	notifyForwarded(signals)
	defer signal.Stop(signals)

	cmd := &exec.Cmd{Path: c.Path, Args: c.Args, Env: append([]string{}, c.Env...), SysProcAttr: &syscall.SysProcAttr{}}
	streams, err := connect(cmd, c)
	defer streams.close()
	if err != nil {
		return 0, err
	}
	// Linux takes the end of the starting thread for the death of the parent.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	family, err := start(cmd, c.Wrapper)
	if err != nil {
		return 0, err
	}
	streams.started()

	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	for {
		select {
		case sig := <-signals:
			handle(sig.(syscall.Signal), family, streams)
		case err := <-exited:
			streams.settle()
			family.end()
			outputErr := streams.drain()
			if _, failed := errors.AsType[*exec.ExitError](err); err != nil && !failed {
				return 0, err
			}
			return cmd.ProcessState.Sys().(syscall.WaitStatus), outputErr
		}
	}
}

func handle(sig syscall.Signal, family *family, streams *streams) {
	switch {
	case sig == syscall.SIGPIPE:
	case sig == syscall.SIGCHLD:
		family.reap()
	case sig == syscall.SIGWINCH:
		streams.resize()
	case (sig == syscall.SIGINT || sig == syscall.SIGQUIT) && !family.ownGroup && inForeground():
		// The keyboard has signalled the program too, and to many a second
		// interrupt means "stop without cleaning up".
	default:
		family.signal(sig)
	}
}

// Exit returns the exit code that stands for status. Where the program died of
// a signal that ends us as quietly, it ends this process in the same way: only
// then does a shell leave its loop at Ctrl-C.
func Exit(status syscall.WaitStatus) int {
	if !status.Signaled() {
		return status.ExitStatus()
	}
	switch sig := status.Signal(); sig {
	case syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM, syscall.SIGKILL:
		signal.Reset(sig)
		if syscall.Kill(os.Getpid(), sig) == nil {
			time.Sleep(time.Second)
		}
	}
	return 128 + int(status.Signal())
}
