package child

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// quiet is how long an output that is still open must be silent to count as over.
const quiet = 200 * time.Millisecond

// streams are the pipes and terminals between the program and our own.
type streams struct {
	outputs []*output
	// theirs are the program's ends, which we close once it has them.
	theirs []*os.File
	// feed starts to copy input, and restore undoes raw mode.
	feed    []func()
	restore func()
}

// An output carries one stream from the program, through its filter.
type output struct {
	from, to *os.File
	terminal bool
	filter   io.WriteCloser
	// steps is odd while a read waits.
	steps atomic.Uint64
	done  chan struct{}
	err   error
}

// connect gives cmd its files and its place among the process groups.
//
// Where both keyboard and screen are ours, the program gets a terminal of its
// own. Where we share one, as in a pipeline, it stays in our group, so that it
// can still prompt. With no terminal it gets a group of its own.
func connect(cmd *exec.Cmd, c Command) (*streams, error) {
	s := &streams{}
	stdout, err := s.addOutput(c.Stdout, c.Filter)
	if err != nil {
		return s, err
	}
	stderr := stdout // which keeps the order of the two
	if !sameFile(c.Stdout, c.Stderr) {
		if stderr, err = s.addOutput(c.Stderr, c.Filter); err != nil {
			return s, err
		}
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = c.Stdin, stdout, stderr
	if c.Extra != nil {
		theirs, ours, err := os.Pipe()
		if err != nil {
			return s, err
		}
		cmd.ExtraFiles, s.theirs = []*os.File{theirs}, append(s.theirs, theirs)
		s.feed = append(s.feed, func() {
			_, _ = ours.Write(c.Extra) // the program need not read it
			ours.Close()
		})
	}
	for _, content := range c.Files {
		file, err := memoryFile()
		if err != nil {
			return s, err
		}
		cmd.ExtraFiles, s.theirs = append(cmd.ExtraFiles, file), append(s.theirs, file)
		if _, err := file.WriteAt(content, 0); err != nil {
			return s, err
		}
	}
	if c.Wrapper != nil {
		cmd.ExtraFiles, s.theirs = append(cmd.ExtraFiles, c.Wrapper.Control), append(s.theirs, c.Wrapper.Control)
	}
	group, controlled := foregroundGroup()
	if isTerminal(c.Stdin) && isTerminal(c.Stdout) && (!controlled || group == syscall.Getpgrp()) {
		cmd.Stdin, cmd.SysProcAttr.Setsid, cmd.SysProcAttr.Setctty = stdout, true, true
		return s, s.relayKeyboard(cmd, c.Stdin, s.outputs[0].from, stdout)
	}
	cmd.SysProcAttr.Setpgid = !controlled
	return s, nil
}

// addOutput returns the file that the program writes to in place of to.
func (s *streams) addOutput(to *os.File, filter func(io.Writer) io.WriteCloser) (theirs *os.File, err error) {
	o := &output{to: to, terminal: isTerminal(to), filter: filter(to), done: make(chan struct{})}
	open := os.Pipe
	if o.terminal {
		open = pty.Open
	}
	if o.from, theirs, err = open(); err != nil {
		return nil, fmt.Errorf("connect the program's output: %w", err)
	}
	s.outputs, s.theirs = append(s.outputs, o), append(s.theirs, theirs)
	if o.terminal {
		s.resize()
		// The real terminal turns line ends into two bytes; this one must not too.
		_, err = term.MakeRaw(int(theirs.Fd()))
	}
	return theirs, err
}

// relayKeyboard moves the keyboard's settings to the program's terminal, which
// from then on does the echo, the editing and Ctrl-C.
func (s *streams) relayKeyboard(cmd *exec.Cmd, keyboard, ours, theirs *os.File) error {
	settings, err := unix.IoctlGetTermios(int(keyboard.Fd()), getTermios)
	if err == nil {
		err = unix.IoctlSetTermios(int(theirs.Fd()), setTermios, settings)
	}
	if err != nil {
		return fmt.Errorf("copy the terminal's settings: %w", err)
	}
	before, err := term.MakeRaw(int(keyboard.Fd()))
	if err != nil {
		return fmt.Errorf("take over the terminal: %w", err)
	}
	s.restore = func() { _ = term.Restore(int(keyboard.Fd()), before) }
	s.feed = append(s.feed, func() { _, _ = io.Copy(suspender{keyboard, ours, cmd, before}, keyboard) })
	return nil
}

func (s *streams) started() {
	for _, file := range s.theirs {
		file.Close()
	}
	for _, feed := range s.feed {
		go feed()
	}
	for _, o := range s.outputs {
		go o.pump()
	}
}

func (o *output) pump() {
	defer close(o.done)
	buffer := make([]byte, 64<<10)
	// A terminal's end is an error rather than EOF, and means the same.
	for readErr := error(nil); readErr == nil && o.err == nil; {
		var n int
		o.steps.Add(1)
		n, readErr = o.from.Read(buffer)
		o.steps.Add(1)
		_, o.err = o.filter.Write(buffer[:n])
	}
	if o.err != nil {
		o.from.Close() // the program finds its output closed, as we did
	}
}

func (s *streams) resize() {
	for _, o := range s.outputs {
		if o.terminal {
			_ = pty.InheritSize(o.to, o.from) // a terminal that hung up has no size
		}
	}
}

// settle gives helpers of the program, such as a tee, a moment to finish.
func (s *streams) settle() {
	timeout := time.After(quiet)
	for _, o := range s.outputs {
		select {
		case <-o.done:
		case <-timeout:
			return
		}
	}
}

// drain passes on the rest of the output, however slowly it is taken.
func (s *streams) drain() error {
	var failure error
	for _, o := range s.outputs {
		o.wait()
		if err := o.filter.Close(); err != nil && !errors.Is(err, syscall.EPIPE) {
			failure = fmt.Errorf("pass on the program's output: %w", err)
		}
	}
	return failure
}

// wait returns at the output's end, or when a process out of our reach holds it
// open and says nothing.
func (o *output) wait() {
	for {
		before := o.steps.Load()
		select {
		case <-o.done:
			return
		case <-time.After(lastWords):
			if before%2 == 1 && o.steps.Load() == before {
				return
			}
		}
	}
}

func (s *streams) close() {
	if s.restore != nil {
		s.restore()
	}
	for _, file := range s.theirs {
		file.Close()
	}
	for _, o := range s.outputs {
		o.from.Close()
	}
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

func sameFile(a, b *os.File) bool {
	infoA, errA := a.Stat()
	infoB, errB := b.Stat()
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// foregroundGroup returns the process group that has our terminal's keyboard.
func foregroundGroup() (group int, controlled bool) {
	tty, err := os.Open("/dev/tty")
	if err != nil {
		return 0, false
	}
	defer tty.Close()
	group, err = unix.IoctlGetInt(int(tty.Fd()), unix.TIOCGPGRP)
	return group, err == nil
}

func inForeground() bool {
	group, controlled := foregroundGroup()
	return controlled && group == syscall.Getpgrp()
}
