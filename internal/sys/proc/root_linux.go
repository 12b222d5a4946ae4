package proc

import (
	"errors"
	"net"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// A Root is another process's root folder, which it sent over a socket. A nil
// Root is this process's own.
type Root struct{ fd int }

// ReceiveRoot reads the first bytes from conn into p, and returns the root that
// came with them, unless there is none or it is this process's own.
func ReceiveRoot(conn *net.UnixConn, p []byte) (n int, root *Root, err error) {
	control := make([]byte, unix.CmsgSpace(4))
	n, size, flags, _, err := conn.ReadMsgUnix(p, control)
	if err != nil {
		return 0, nil, err
	}
	var fds []int
	if messages, _ := unix.ParseSocketControlMessage(control[:size]); len(messages) > 0 {
		fds, _ = unix.ParseUnixRights(&messages[0])
	}
	for _, fd := range fds {
		if root == nil && !isOwnRoot(fd) {
			root = &Root{fd}
		} else {
			unix.Close(fd)
		}
	}
	if flags&unix.MSG_CTRUNC != 0 {
		root.Close()
		root = &Root{-1} // the kernel dropped it, so every look fails
	}
	return n, root, nil
}

// isOwnRoot goes by the mount, of which each namespace has a copy of its own.
func isOwnRoot(fd int) bool {
	const wanted = unix.STATX_INO | unix.STATX_MNT_ID
	var ours, theirs unix.Statx_t
	return unix.Statx(unix.AT_FDCWD, "/", 0, wanted, &ours) == nil && unix.Statx(fd, "", unix.AT_EMPTY_PATH, wanted, &theirs) == nil &&
		ours.Mask&theirs.Mask&wanted == wanted && ours.Mnt_id == theirs.Mnt_id && ours.Ino == theirs.Ino
}

// Stat is [os.Stat] as the other process would get it.
func (r *Root) Stat(path string) (os.FileInfo, error) {
	const flags = unix.O_PATH | unix.O_CLOEXEC
	how := unix.OpenHow{Flags: flags, Resolve: unix.RESOLVE_IN_ROOT}
	fd, err := unix.Openat2(r.fd, path, &how)
	if errors.Is(err, unix.ENOSYS) || errors.Is(err, unix.EPERM) || errors.Is(err, unix.EAGAIN) {
		// An old kernel, a filter of system calls, or a rename that came between.
		// This way an absolute symbolic link is followed from our own root.
		fd, err = unix.Openat(r.fd, filepath.Join(".", path), flags, 0)
	}
	if err != nil {
		return nil, &os.PathError{Op: "stat", Path: path, Err: err}
	}
	file := os.NewFile(uintptr(fd), path)
	defer file.Close()
	return file.Stat()
}

// Close releases r.
func (r *Root) Close() {
	if r != nil {
		unix.Close(r.fd)
	}
}
