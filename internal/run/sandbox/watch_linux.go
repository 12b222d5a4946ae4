package sandbox

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect/place"
)

// A watcher gets notice of each call that would write, and reports those that the
// mounts are about to refuse. It lets every call go on: the path is read from the
// caller's memory, which the caller can change, so nothing may be decided by it.
type watcher struct {
	// root is the sandbox's.
	notices, root *os.File
	plan          *Plan
	blocked       func(events.BlockedWrite)
}

// notice and answer are the kernel's struct seccomp_notif and struct seccomp_notif_resp.
type (
	notice struct {
		id           uint64
		pid, _       uint32
		number, _, _ uint32
		_            uint32
		args         [6]uint64
	}
	answer struct {
		id, _    uint64
		_, flags uint32
	}
)

// watch returns when the sandbox is empty.
func (w watcher) watch() {
	defer w.notices.Close()
	defer w.root.Close()
	fd := int(w.notices.Fd())
	// Since Linux 6.6 the caller and the watcher can take turns on one processor, which is quicker.
	_ = unix.IoctlSetInt(fd, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	for {
		state := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
		if _, err := unix.Poll(state, -1); errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil || state[0].Revents&(unix.POLLHUP|unix.POLLNVAL) != 0 {
			return
		}
		var n notice
		if ioctl(fd, unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&n)) != 0 {
			continue // a signal took the caller away
		}
		w.examine(&n)
		a := answer{id: n.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
		for errno := unix.EINTR; errno == unix.EINTR; {
			errno = ioctl(fd, unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&a))
		}
	}
}

func ioctl(fd int, request uintptr, arg unsafe.Pointer) unix.Errno {
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(arg))
	return errno
}

func (w watcher) examine(n *notice) {
	i := slices.IndexFunc(writeCalls, func(call writeCall) bool { return call.number == n.number })
	if i < 0 {
		return
	}
	call := writeCalls[i]
	if path := n.path(call); path != "" && w.refuses(call.change, path) && !w.plan.isRoutine(path) {
		program, _ := os.Readlink(n.proc("exe")) // the caller may have been killed
		w.blocked(events.BlockedWrite{Path: filepath.Clean(path), Program: program})
	}
}

func (n *notice) proc(name string) string { return fmt.Sprintf("/proc/%d/%s", n.pid, name) }

// path returns the absolute path that the call is about, or "".
func (n *notice) path(call writeCall) string {
	var buffer [unix.PathMax]byte
	local := []unix.Iovec{{Base: &buffer[0]}}
	local[0].SetLen(len(buffer))
	// The read stops short at a page that is not there.
	size, _ := unix.ProcessVMReadv(int(n.pid), local, []unix.RemoteIovec{{Base: uintptr(n.args[call.path-1]), Len: len(buffer)}}, 0)
	name, _, ended := bytes.Cut(buffer[:max(size, 0)], []byte{0})
	if !ended || len(name) == 0 {
		return ""
	} else if name[0] == '/' {
		return string(name)
	}
	from := "cwd"
	if call.dir > 0 && int32(n.args[call.dir-1]) != unix.AT_FDCWD {
		from = fmt.Sprint("fd/", int32(n.args[call.dir-1]))
	}
	dir, err := os.Readlink(n.proc(from))
	if err != nil {
		return ""
	}
	return dir + "/" + string(name)
}

// refuses asks the kernel whether the change would fall on a read-only mount.
func (w watcher) refuses(c change, path string) bool {
	var flags uint64 = unix.O_NOFOLLOW
	if c == opens {
		flags = 0
	}
	readOnly, err := w.isReadOnly(path, flags)
	if err == nil {
		return readOnly && c != makes
	}
	if c == alters || !errors.Is(err, unix.ENOENT) {
		return false
	}
	dir, _ := filepath.Split(strings.TrimRight(path, "/"))
	readOnly, _ = w.isReadOnly(dir, 0) // without its folder, the call fails outside a sandbox too
	return readOnly
}

func (w watcher) isReadOnly(path string, flags uint64) (bool, error) {
	how := unix.OpenHow{Flags: flags | unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT}
	fd, err := unix.Openat2(int(w.root.Fd()), path, &how)
	if err != nil {
		return false, err
	}
	defer unix.Close(fd)
	var mount unix.Statfs_t
	err = unix.Fstatfs(fd, &mount)
	return mount.Flags&unix.ST_RDONLY != 0, err
}

// isRoutine reports whether programs try to write path as a matter of course, and do without.
func (p *Plan) isRoutine(path string) bool {
	if strings.Contains(path, "/__pycache__") || strings.Contains(path, "/go/telemetry") {
		return true
	}
	// These are Claude Code's lock and backups of its own file, and the notes of its built-in plug-ins.
	return p.request.Agent == "claude" && (strings.HasPrefix(path, p.env.Home+"/.claude.json.") || place.Under(path, p.agentFolder()+"/plugins/store"))
}
