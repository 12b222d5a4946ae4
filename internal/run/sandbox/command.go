package sandbox

import (
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/daemon/wire"
	"github.com/fwlog/fwlog/internal/run/child"
	"github.com/fwlog/fwlog/internal/sys/home"
)

// A Command is a program to run under a plan.
type Command struct {
	Plan *Plan
	// ID is the run's, and Home that of the daemon which hears of its hooks.
	ID   string
	Home home.Dir
	// Args includes the program's name.
	Args                  []string
	Stdin, Stdout, Stderr *os.File
	// Filter wraps each output, as for a [child.Command].
	Filter func(io.Writer) io.WriteCloser

	Network Network
	// Ports are those of this machine that the program finds on its own loopback.
	Ports []uint16
	// Blocked is told of each write that the sandbox refuses. The program waits for it.
	Blocked func(events.BlockedWrite)
}

// A Network is the one way out of a sandbox. It closes the listeners that it is given.
type Network interface {
	// CA returns the certificates for the program to trust, or nil.
	CA() []byte
	// Environ returns the variables that lead to the proxy at address, and to a file that holds CA.
	Environ(address, caFile string) []string
	Serve(net.Listener)
	Forward(listener net.Listener, port uint16)
}

// An Outcome is how a program in a sandbox ended.
type Outcome struct {
	Status syscall.WaitStatus
	// Unwatched says why [Command.Blocked] could not be told, if it could not.
	Unwatched string
}

// An UnavailableError says why this machine cannot make a sandbox.
type UnavailableError struct{ Cause, Fix string }

func (e *UnavailableError) Error() string { return e.Cause + "; " + e.Fix }

// Run runs the program to its end, and ends all that it started. Like
// [child.Command.Run], it takes over the process's signals while it does.
func (c Command) Run() (Outcome, error) {
	folder := wire.RunFolder(home.Dir(c.Plan.request.GuardHome), c.ID)
	sweep(filepath.Dir(string(folder)))
	if err := os.MkdirAll(string(folder), 0o700); err != nil {
		return Outcome{}, err
	}
	defer removeFolder(folder)
	relay, err := listenForHooks(folder, c.Home, c.ID)
	if err != nil {
		return Outcome{}, err
	}
	defer relay.close()
	if err := os.WriteFile(folder.Path(caName), c.Network.CA(), 0o600); err != nil {
		return Outcome{}, err
	}
	return c.run(folder, relay)
}

// caName is the file of certificates in a run's folder.
const caName = "ca.pem"

func (c Command) child() child.Command {
	return child.Command{Stdin: c.Stdin, Stdout: c.Stdout, Stderr: c.Stderr, Filter: c.Filter}
}

// removeFolder removes a run's folder. What stays behind is left to [sweep].
func removeFolder(folder home.Dir) { _ = os.RemoveAll(string(folder)) }

// sweep removes the folders of runs that were killed while they had one.
func sweep(runs string) {
	entries, _ := os.ReadDir(runs) // there is none before the first run
	for _, entry := range entries {
		folder := home.Dir(filepath.Join(runs, entry.Name()))
		if info, err := entry.Info(); err != nil || time.Since(info.ModTime()) < time.Minute {
			continue
		}
		if conn, err := wire.Dial(folder); errors.Is(err, wire.ErrNotRunning) {
			removeFolder(folder)
		} else if err == nil {
			conn.Close()
		}
	}
}
