package child

import (
	"errors"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

const getTermios, setTermios = unix.TIOCGETA, unix.TIOCSETA

// macOS hands orphans to launchd, so only the process group can be ended.
func adoptOrphans(*syscall.SysProcAttr) {}

func startWrapper(*exec.Cmd) error { return errors.ErrUnsupported }

func children() []int { return nil }

func memoryFile() (*os.File, error) {
	return nil, errors.New("this program reads values only from files, and macOS has none that stay off the disk; use curl")
}
