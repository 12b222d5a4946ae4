package sandbox

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// A writeCall is a system call that changes what is at a path.
type writeCall struct {
	number uint32
	change change
	// dir, path and flags are the places of those arguments, counted from 1. There may
	// be no dir, and only a call that can also open for reading has flags.
	dir, path, flags int
}

// A change says what a call needs of its path.
type change int

const (
	opens    change = iota // writes the file, through a link too, or makes it
	makes                  // fails harmlessly if something is there
	replaces               // works whether or not something is
	alters                 // fails harmlessly if nothing is
)

var writeCalls = append([]writeCall{
	{number: unix.SYS_OPENAT, change: opens, dir: 1, path: 2, flags: 3},
	{number: unix.SYS_MKDIRAT, change: makes, dir: 1, path: 2},
	{number: unix.SYS_SYMLINKAT, change: makes, dir: 2, path: 3},
	{number: unix.SYS_LINKAT, change: makes, dir: 3, path: 4},
	{number: unix.SYS_RENAMEAT2, change: replaces, dir: 3, path: 4},
	{number: unix.SYS_UNLINKAT, change: alters, dir: 1, path: 2},
	{number: unix.SYS_FCHMODAT, change: alters, dir: 1, path: 2},
	{number: unix.SYS_TRUNCATE, change: alters, path: 1},
}, olderWriteCalls...)

// refusedCalls reach the kernel's keyrings, which no namespace hides, or do what the
// filter would not see. Programs are used to kernels without them.
var refusedCalls = []uint32{unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_IO_URING_SETUP}

// Offsets into the kernel's struct seccomp_data. That of an argument is its low half's.
const numberOffset, archOffset = 0, 4

func argument(place int) bpf.Instruction { return load(16 + 8*uint32(place-1)) }

func load(offset uint32) bpf.Instruction { return bpf.LoadAbsolute{Off: offset, Size: 4} }

func refuse(errno unix.Errno) bpf.Instruction {
	return bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(errno)}
}

// when runs then, which must return, if the value last loaded passes a test.
func when(test bpf.JumpTest, value uint32, then ...bpf.Instruction) []bpf.Instruction {
	return append([]bpf.Instruction{bpf.JumpIf{Cond: test, Val: value, SkipFalse: uint8(len(then))}}, then...)
}

// filter returns a program that refuses a few calls, and has notice given of watched ones.
func filter(watched []writeCall) []bpf.Instruction {
	const x32 = 0x40000000 // marks the calls of another ABI, which have other numbers
	allow, notify := bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW}, bpf.RetConstant{Val: unix.SECCOMP_RET_USER_NOTIF}
	program := slices.Concat(
		[]bpf.Instruction{load(archOffset)}, when(bpf.JumpNotEqual, auditArch, refuse(unix.ENOSYS)),
		[]bpf.Instruction{load(numberOffset)}, when(bpf.JumpBitsSet, x32, refuse(unix.ENOSYS)),
	)
	// onArgument gives a call one answer if an argument passes a test, and else allows it.
	onArgument := func(number uint32, place int, answer bpf.Instruction, test bpf.JumpTest, values ...uint32) {
		body := []bpf.Instruction{argument(place)}
		for _, value := range values {
			body = append(body, when(test, value, answer)...)
		}
		program = append(program, when(bpf.JumpEqual, number, append(body, allow)...)...)
	}
	// With these a program could type into the terminal that it shares with the person's shell.
	onArgument(unix.SYS_IOCTL, 2, refuse(unix.EPERM), bpf.JumpEqual, unix.TIOCSTI, unix.TIOCLINUX)
	// A virtual machine's sockets to its host belong to no network namespace.
	onArgument(unix.SYS_SOCKET, 1, refuse(unix.EAFNOSUPPORT), bpf.JumpEqual, unix.AF_VSOCK)
	for _, number := range refusedCalls {
		program = append(program, when(bpf.JumpEqual, number, refuse(unix.ENOSYS))...)
	}
	for _, call := range watched {
		if call.flags == 0 {
			program = append(program, when(bpf.JumpEqual, call.number, notify)...)
		} else {
			onArgument(call.number, call.flags, notify, bpf.JumpBitsSet, unix.O_WRONLY|unix.O_RDWR|unix.O_CREAT|unix.O_TRUNC)
		}
	}
	return append(program, allow)
}

// installFilter puts the filter on this thread, and returns where its notices come.
// Where there can be none, it says why, and the refusals hold all the same.
func installFilter() (notices *os.File, unwatched string, err error) {
	if auditArch == 0 {
		return nil, "", fmt.Errorf("fwlog has no sandbox for %s", runtime.GOARCH)
	}
	const listener = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER
	fd, err := setFilter(filter(writeCalls), listener|unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
	if errors.Is(err, unix.EINVAL) { // before Linux 5.19
		fd, err = setFilter(filter(writeCalls), listener)
	}
	if err == nil {
		return os.NewFile(fd, "notices"), "", nil
	}
	if unwatched = err.Error(); errors.Is(err, unix.EBUSY) {
		unwatched = "a container or sandbox around this one already watches system calls"
	}
	_, err = setFilter(filter(nil), 0)
	return nil, unwatched, err
}

func setFilter(program []bpf.Instruction, flags uintptr) (fd uintptr, err error) {
	raw, err := bpf.Assemble(program)
	if err != nil {
		return 0, err
	}
	code := make([]unix.SockFilter, len(raw))
	for i, r := range raw {
		code[i] = unix.SockFilter{Code: r.Op, Jt: r.Jt, Jf: r.Jf, K: r.K}
	}
	whole := unix.SockFprog{Len: uint16(len(code)), Filter: &code[0]}
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&whole)))
	if errno != 0 {
		return 0, os.NewSyscallError("seccomp", errno)
	}
	return fd, nil
}
