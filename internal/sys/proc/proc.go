// Package proc looks up processes: who started them, and with what arguments.
package proc

import (
	"iter"
	"net"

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

// A Peer is the process at the other end of a unix socket.
type Peer struct{ PID, UID int }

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
