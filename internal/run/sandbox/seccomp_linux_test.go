package sandbox

import (
	"encoding/binary"
	"testing"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// The calls are data for the filter, and are never made.
func TestTheFilter(t *testing.T) {
	t.Parallel()
	const allowed, noticed, refused = unix.SECCOMP_RET_ALLOW, unix.SECCOMP_RET_USER_NOTIF, unix.SECCOMP_RET_ERRNO
	for name, c := range map[string]struct {
		arch, number uint32
		args         []uint32
		want         uint32
	}{
		"reading":              {auditArch, unix.SYS_OPENAT, []uint32{0, 0, unix.O_RDONLY | unix.O_CLOEXEC}, allowed},
		"writing":              {auditArch, unix.SYS_OPENAT, []uint32{0, 0, unix.O_WRONLY}, noticed},
		"deleting":             {auditArch, unix.SYS_UNLINKAT, nil, noticed},
		"the window's size":    {auditArch, unix.SYS_IOCTL, []uint32{0, unix.TIOCGWINSZ}, allowed},
		"typing":               {auditArch, unix.SYS_IOCTL, []uint32{0, unix.TIOCSTI}, refused},
		"pasting":              {auditArch, unix.SYS_IOCTL, []uint32{0, unix.TIOCLINUX}, refused},
		"a socket":             {auditArch, unix.SYS_SOCKET, []uint32{unix.AF_INET}, allowed},
		"a socket to the VM":   {auditArch, unix.SYS_SOCKET, []uint32{unix.AF_VSOCK}, refused},
		"a keyring":            {auditArch, unix.SYS_KEYCTL, nil, refused},
		"any other call":       {auditArch, unix.SYS_GETPID, nil, allowed},
		"another architecture": {unix.AUDIT_ARCH_I386, unix.SYS_GETPID, nil, refused},
		"another ABI":          {auditArch, 0x40000000 | unix.SYS_GETPID, nil, refused},
	} {
		// This interpreter is for packets, and so loads each word in network order.
		data := make([]byte, 64)
		binary.BigEndian.PutUint32(data[numberOffset:], c.number)
		binary.BigEndian.PutUint32(data[archOffset:], c.arch)
		for i, arg := range c.args {
			binary.BigEndian.PutUint32(data[16+8*i:], arg)
		}
		for _, watched := range [][]writeCall{writeCalls, nil} {
			if watched == nil && c.want == noticed {
				c.want = allowed
			}
			vm, err := bpf.NewVM(filter(watched))
			if err != nil {
				t.Fatal(err)
			}
			if got, err := vm.Run(data); err != nil || uint32(got)&unix.SECCOMP_RET_ACTION_FULL != c.want {
				t.Errorf("%s: got %#x, %v; want %#x", name, got, err, c.want)
			}
		}
	}
}
