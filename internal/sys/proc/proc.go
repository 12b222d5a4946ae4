// Package proc looks up processes: who started them, with what arguments, and
// which files they see.
package proc

import (
	"errors"
	"iter"
	"net"
	"syscall"

	"github.com/fwlog/fwlog/events"
)

// Info describes a running process.
type Info struct {
	events.Process
	Parent int
	// Exited is set for a process that has ended but has not been waited for.
	Exited bool
}

// Ancestors yields the process pid, its parent, and so on, for as long as they
// can be looked up.
func Ancestors(pid int) iter.Seq[Info] {
	return func(yield func(Info) bool) {
		// A bound, because ids that are used again could form a cycle.
		for range 256 {
			info, err := Lookup(pid)
			if err != nil || !yield(info) || info.Parent <= 0 {
				return
			}
			pid = info.Parent
		}
	}
}

// Running reports whether p itself, and not a later process with its id, runs.
func Running(p events.Process) bool {
	info, err := Lookup(p.PID)
	return err == nil && info.Process == p && !info.Exited
}

// Gone reports whether p has surely ended. One that cannot be looked up may still run.
func Gone(p events.Process) bool {
	if info, err := Lookup(p.PID); err == nil {
		return info.Process != p || info.Exited
	}
	return errors.Is(syscall.Kill(p.PID, 0), syscall.ESRCH)
}

// A Peer is the process at the other end of a unix socket.
type Peer struct{ PID, UID int }

// Hidden reports whether the peer is outside this process's PID namespace, as one
// in another container is. The kernel then gives no PID.
func (p Peer) Hidden() bool { return p.PID == 0 }

// PeerOf asks the kernel who is at the other end of conn.
func PeerOf(conn *net.UnixConn) (peer Peer, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return Peer{}, err
	}
	if controlErr := raw.Control(func(fd uintptr) { peer, err = peerOf(int(fd)) }); controlErr != nil {
		return Peer{}, controlErr
	}
	return peer, err
}
