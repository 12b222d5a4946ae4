package sandbox

import (
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fwlog/fwlog/internal/run/child"
)

// The arguments with which bubblewrap starts this program inside a sandbox.
const innerCommand, probeArgument = "sandbox-init", "--probe"

// InnerStage returns at once, unless this process is the first in a sandbox. It then
// starts the sandbox's program, and exits when that has. Call it first in main.
func InnerStage() {
	if len(os.Args) < 2 || os.Args[1] != innerCommand || os.Getpid() != 1 {
		return
	}
	// A filter of system calls, like a mask of signals, passes from a thread to its children.
	runtime.LockOSThread()
	if len(os.Args) > 2 {
		if _, _, err := confine(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		os.Exit(0)
	}
	if serveInside().send() != nil {
		os.Exit(1)
	}
	os.Exit(0) // and the kernel kills whatever else is in the sandbox
}

// serveInside returns the last message.
func serveInside() message {
	o, err := prepare()
	if err != nil {
		return message{kind: failedMessage, text: err.Error()}
	}
	control := os.NewFile(controlFD, "control")
	defer runtime.KeepAlive(control)
	var early []syscall.Signal
	for sig := nextSignal(control); sig != goAhead; sig = nextSignal(control) {
		early = append(early, sig)
	}
	pid, err := syscall.ForkExec(o.path, o.args, &syscall.ProcAttr{Env: o.environ, Files: []uintptr{0, 1, 2}})
	if err != nil {
		errno, _ := errors.AsType[syscall.Errno](err)
		return message{kind: notStartedMessage, number: uint32(errno)}
	}
	go func() {
		for _, sig := range early {
			_ = syscall.Kill(pid, sig) // it may have just exited
		}
		for {
			_ = syscall.Kill(pid, nextSignal(control))
		}
	}()
	status := reapUntil(pid)
	endTheRest()
	return message{kind: exitedMessage, number: uint32(status)}
}

// nextSignal ends the sandbox if the outer stage has gone.
func nextSignal(control *os.File) syscall.Signal {
	var number [1]byte
	if _, err := control.Read(number[:]); err != nil {
		os.Exit(1)
	}
	return syscall.Signal(number[0])
}

// prepare does all that comes before the program's start, and hands out the listeners.
func prepare() (order, error) {
	if err := child.Outlast(); err != nil {
		return order{}, err
	}
	pipe := os.NewFile(orderFD, "order")
	defer pipe.Close()
	o, err := readOrder(pipe)
	if err != nil {
		return o, err
	}
	ready := message{kind: readyMessage}
	defer func() {
		for _, file := range ready.files {
			file.Close()
		}
	}()
	for _, port := range o.ports {
		file, err := listen(port)
		if err != nil {
			return o, err
		}
		ready.files = append(ready.files, file)
	}
	notices, unwatched, err := confine()
	if err != nil {
		return o, err
	}
	if ready.text = unwatched; notices != nil {
		ready.files = append(ready.files, notices)
	}
	return o, ready.send()
}

func listen(port uint16) (*os.File, error) {
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: int(port)})
	if errors.Is(err, syscall.EACCES) {
		return nil, fmt.Errorf("port %d of this machine cannot be opened inside; use one above 1023", port)
	} else if err != nil {
		return nil, err
	}
	defer listener.Close()
	return listener.File()
}

// confine closes the ways out that namespaces leave open to this thread's children.
func confine() (notices *os.File, unwatched string, err error) {
	// This process's other threads have no filter, so the program must not be able to trace it.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return nil, "", os.NewSyscallError("prctl", err)
	}
	// A descriptor that the person's shell left open may lead anywhere.
	if err := unix.CloseRange(orderFD, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return nil, "", fmt.Errorf("close_range: %w; a sandbox needs Linux 5.11 or later", err)
	}
	return installFilter()
}

// reapUntil collects orphans, as the first process must, until pid has exited.
func reapUntil(pid int) (status syscall.WaitStatus) {
	for {
		reaped, err := syscall.Wait4(-1, &status, 0, nil)
		if reaped == pid || err != nil && !errors.Is(err, syscall.EINTR) {
			return status
		}
	}
}

// endTheRest gives what the program left behind, such as a tee, a moment to finish, and
// then asks it to.
func endTheRest() {
	const everyone = -1
	gone := make(chan struct{})
	go func() {
		reapUntil(0)
		close(gone)
	}()
	for _, wait := range []time.Duration{200 * time.Millisecond, time.Second} {
		select {
		case <-gone:
			return
		case <-time.After(wait):
			_ = syscall.Kill(everyone, syscall.SIGTERM) // of this sandbox, whose first process this is
		}
	}
}
