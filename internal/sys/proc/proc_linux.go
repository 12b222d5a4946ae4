package proc

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/fwlog/fwlog/events"
)

// Lookup describes the process pid.
func Lookup(pid int) (Info, error) {
	stat, err := readProc(pid, "stat")
	if err != nil {
		return Info{}, err
	}
	// The name, in parentheses, may hold anything. proc(5) numbers the fields
	// after it from 3.
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	const first = 3
	const state, parent, start = 0, 4 - first, 22 - first
	if len(fields) <= start {
		return Info{}, fmt.Errorf("process %d: short stat file", pid)
	}
	ppid, parentErr := strconv.Atoi(fields[parent])
	ticks, startErr := strconv.ParseUint(fields[start], 10, 64)
	return Info{events.Process{PID: pid, Start: ticks}, ppid, fields[state] == "Z"}, errors.Join(parentErr, startErr)
}

// Args returns the command line of the process pid, or its beginning.
func Args(pid int) ([]string, error) {
	line, err := readProc(pid, "cmdline")
	if err != nil || len(line) == 0 {
		return nil, err
	}
	return strings.Split(strings.TrimRight(string(line), "\x00"), "\x00"), nil
}

// readProc makes fewer system calls than os.ReadFile, since it is
// on the path of every tool call.
func readProc(pid int, name string) ([]byte, error) {
	fd, err := unix.Open("/proc/"+strconv.Itoa(pid)+"/"+name, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("process %d: %w", pid, err)
	}
	defer unix.Close(fd)
	for size := 1 << 10; ; size *= 16 {
		buf := make([]byte, size)
		n, err := unix.Pread(fd, buf, 0)
		if err != nil {
			return nil, fmt.Errorf("process %d: %w", pid, err)
		}
		if n < size || size >= 1<<20 {
			return buf[:n], nil
		}
	}
}

func peerOf(fd int) (Peer, error) {
	cred, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return Peer{}, err
	}
	return Peer{int(cred.Pid), int(cred.Uid)}, nil
}

// AtTerminal reports whether the process pid reads and writes a terminal.
func AtTerminal(pid int) bool {
	for _, fd := range []string{"0", "1"} {
		file, _ := os.Readlink("/proc/" + strconv.Itoa(pid) + "/fd/" + fd)
		if !strings.HasPrefix(file, "/dev/pts/") && !strings.HasPrefix(file, "/dev/tty") {
			return false
		}
	}
	return true
}
