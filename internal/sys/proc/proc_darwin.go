package proc

import (
	"encoding/binary"
	"fmt"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/fwlog/fwlog/events"
)

// zombie is SZOMB in sys/proc.h.
const zombie = 5

// Lookup describes the process pid.
func Lookup(pid int) (Info, error) {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return Info{}, fmt.Errorf("process %d: %w", pid, err)
	}
	start := uint64(info.Proc.P_starttime.Nano() / 1000)
	return Info{events.Process{PID: pid, Start: start}, int(info.Eproc.Ppid), info.Proc.P_stat == zombie}, nil
}

// Args returns the command line of the process pid.
func Args(pid int) ([]string, error) {
	// The count, the program's path, padding, the arguments, the environment.
	raw, err := unix.SysctlRaw("kern.procargs2", pid)
	if err != nil {
		return nil, fmt.Errorf("process %d: %w", pid, err)
	}
	if len(raw) < 4 {
		return nil, nil
	}
	count := int(binary.NativeEndian.Uint32(raw))
	_, rest, _ := strings.Cut(string(raw[4:]), "\x00")
	words := strings.Split(strings.TrimLeft(rest, "\x00"), "\x00")
	return words[:min(count, len(words))], nil
}

func peerOf(fd int) (Peer, error) {
	cred, err := unix.GetsockoptXucred(fd, unix.SOL_LOCAL, unix.LOCAL_PEERCRED)
	if err != nil {
		return Peer{}, err
	}
	pid, err := unix.GetsockoptInt(fd, unix.SOL_LOCAL, unix.LOCAL_PEERPID)
	return Peer{pid, int(cred.Uid)}, err
}

// AtTerminal reports whether the process pid reads and writes a terminal. macOS
// shows another process's files only through cgo, so here it is never known.
func AtTerminal(int) bool { return false }
