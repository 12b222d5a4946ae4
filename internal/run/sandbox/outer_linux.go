package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/fwlog/fwlog/internal/run/child"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/sys/regular"
)

const (
	// proxyPort is always free, since a sandbox has a loopback of its own.
	proxyPort = 61080
	caFile    = "/run/fwlog/" + caName
)

// Available reports what would keep the plan from being enforced, as far as can be
// told without trying.
func (p *Plan) Available() error {
	_, err := p.bubblewrap()
	return err
}

func (p *Plan) bubblewrap() (string, error) {
	searched, _ := p.env.Getenv("PATH")
	return findBubblewrap(searched, func(path string) bool { return p.Access(path) == Writable })
}

// run starts bubblewrap, which starts the inner stage, which starts the program.
// Neither of the first two gets the program's variables, and so no loader's either.
func (c Command) run(folder home.Dir, relay *relay) (Outcome, error) {
	bwrap, err := c.Plan.bubblewrap()
	if err != nil {
		return Outcome{}, err
	}
	self, err := os.Executable()
	if err != nil {
		return Outcome{}, err
	}
	mounts, err := c.Plan.mounts(folder)
	if err != nil {
		return Outcome{}, err
	}
	environ := c.Plan.environ(c.ID, "/tmp", c.Network.Environ(fmt.Sprint("127.0.0.1:", proxyPort), caFile))
	order, err := order{c.Plan.request.Program, c.Args, environ, append([]uint16{proxyPort}, c.Ports...)}.encode()
	if err != nil {
		return Outcome{}, err
	}
	control, theirs, err := newControl()
	if err != nil {
		return Outcome{}, err
	}
	defer control.Close()

	cmd := c.child()
	cmd.Path, cmd.Args, cmd.Extra = bwrap, slices.Concat(isolation, mounts, []string{"--", self, innerCommand}), order
	cmd.Wrapper = &child.Wrapper{Control: theirs, Signal: func(sig syscall.Signal) {
		_, _ = control.Write([]byte{byte(sig)}) // it may have just exited
	}}
	s := supervisor{Command: c, folder: folder, relay: relay}
	s.busy.Go(func() { s.follow(control) })
	status, err := cmd.Run()
	theirs.Close() // in case bubblewrap did not start
	s.busy.Wait()
	switch {
	case s.err != nil:
		return Outcome{}, s.err
	case s.exited:
	case s.ready:
		s.Status = status // the sandbox itself was killed
	case err == nil:
		err = unavailable("bubblewrap could not make the sandbox, so the program was not run")
	}
	return s.Outcome, err
}

// A supervisor hears the inner stage, and serves what that hands out.
type supervisor struct {
	Command
	folder home.Dir
	relay  *relay
	busy   sync.WaitGroup

	Outcome
	ready, exited bool
	err           error
}

// follow returns when the inner stage has gone. Hanging up on that ends the sandbox.
func (s *supervisor) follow(control *net.UnixConn) {
	defer control.Close()
	for s.err == nil {
		m, err := receive(control)
		if err != nil {
			return
		}
		switch m.kind {
		case readyMessage:
			s.ready, s.Unwatched = true, m.text
			if s.err = s.serve(m); s.err == nil {
				_, s.err = control.Write([]byte{goAhead})
			}
		case failedMessage:
			s.err = errors.New("the sandbox could not be set up: " + m.text)
		case notStartedMessage:
			s.err = &fs.PathError{Op: "fork/exec", Path: s.Plan.request.Program, Err: syscall.Errno(m.number)}
		case exitedMessage:
			s.exited, s.Status = true, syscall.WaitStatus(m.number)
		}
	}
}

// serve takes the files of the message that says that all is ready: a listener for
// each port, and then the source of the notices of writes.
func (s *supervisor) serve(m message) error {
	removeFolder(s.folder) // its files are mounted, and so nothing is left if this process is killed
	view := regular.View(fmt.Sprintf("/proc/%d/root", m.sender))
	s.relay.start(view)
	if len(m.files) <= len(s.Ports) {
		return errors.New("the sandbox's listeners were lost; this process may be out of descriptors")
	}
	for i, file := range m.files[:1+len(s.Ports)] {
		listener, err := net.FileListener(file)
		if file.Close(); err != nil {
			return err
		}
		if i == 0 {
			go s.Network.Serve(listener)
		} else {
			go s.Network.Forward(listener, s.Ports[i-1])
		}
	}
	for _, notices := range m.files[1+len(s.Ports):] {
		root, err := os.OpenFile(view.Entry("/"), unix.O_PATH, 0)
		if err != nil {
			return fmt.Errorf("look into the sandbox: %w", err)
		}
		s.busy.Go(func() { watcher{notices, root, s.Plan, s.Blocked}.watch() })
	}
	return nil
}
