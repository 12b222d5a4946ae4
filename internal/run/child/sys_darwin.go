package child

import (
	"syscall"

	"golang.org/x/sys/unix"
)

const getTermios, setTermios = unix.TIOCGETA, unix.TIOCSETA

// macOS hands orphans to launchd, so only the process group can be ended.
func adoptOrphans(*syscall.SysProcAttr) {}

func children() []int { return nil }
