package child

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

const getTermios, setTermios = unix.TCGETS, unix.TCSETS

// adoptOrphans makes this process the parent of every descendant that loses its
// own, even one that left the process group.
func adoptOrphans(attr *syscall.SysProcAttr) {
	attr.Pdeathsig = syscall.SIGKILL
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) // without it, the group is still ended
}

// startWrapper starts cmd from this thread, whose mask of signals it inherits.
func startWrapper(cmd *exec.Cmd) error {
	var blocked, before unix.Sigset_t
	for _, sig := range forwarded {
		blocked.Val[0] |= 1 << (sig.(syscall.Signal) - 1)
	}
	if err := unix.PthreadSigmask(unix.SIG_BLOCK, &blocked, &before); err != nil {
		return err
	}
	cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
	return errors.Join(cmd.Start(), unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil))
}

// Outlast is for a [Wrapper]'s last stage, on the locked thread that is about to start
// the program. The stage survives the signals that are meant for the program, and
// the program starts with none blocked.
func Outlast() error {
	notifyForwarded(make(chan os.Signal, 1))
	return unix.PthreadSigmask(unix.SIG_SETMASK, new(unix.Sigset_t), nil)
}

func children() []int {
	lists, _ := filepath.Glob("/proc/self/task/*/children")
	var pids []int
	for _, list := range lists {
		text, _ := os.ReadFile(list) // threads come and go
		for field := range strings.FieldsSeq(string(text)) {
			if pid, err := strconv.Atoi(field); err == nil {
				pids = append(pids, pid)
			}
		}
	}
	return pids
}

func memoryFile() (*os.File, error) {
	fd, err := unix.MemfdCreate("fwlog", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	return os.NewFile(uintptr(fd), "a file in memory"), nil
}
