package wire

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"

	"github.com/fwlog/fwlog/internal/sys/home"
)

// maxSocketPath is what fits a socket address on both macOS and Linux.
const maxSocketPath = 103

// Dial connects to the home's daemon.
func Dial(dir home.Dir) (*os.File, error) {
	syscall.ForkLock.RLock()
	fd, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fd)
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, fmt.Errorf("make a socket: %w", err)
	}
	err = WithSocketPath(dir, func(path string) error {
		for {
			if err := syscall.Connect(fd, &syscall.SockaddrUnix{Name: path}); !errors.Is(err, syscall.EINTR) {
				return err
			}
		}
	})
	if err == nil {
		return os.NewFile(uintptr(fd), dir.Socket()), nil
	}
	syscall.Close(fd)
	if errors.Is(err, syscall.ENOENT) || errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, syscall.ENOTSOCK) {
		return nil, ErrNotRunning
	}
	if errors.Is(err, syscall.EPERM) {
		return nil, fmt.Errorf("connect to %s: %w; a sandbox, such as Codex's, forbids it: ask to run this command outside the sandbox", dir.Socket(), err)
	}
	return nil, fmt.Errorf("connect to %s: %w; the home must be a folder that is yours", dir.Socket(), err)
}

// WithSocketPath calls use with a path to the home's socket that is short
// enough for a socket address, however deep the home lies.
func WithSocketPath(dir home.Dir, use func(path string) error) error {
	path := dir.Socket()
	if len(path) <= maxSocketPath {
		return use(path)
	}
	if runtime.GOOS == "linux" {
		folder, err := os.Open(string(dir))
		if err != nil {
			return err
		}
		defer folder.Close()
		return use(filepath.Join("/proc/self/fd", strconv.Itoa(int(folder.Fd())), filepath.Base(path)))
	}
	link := "/tmp/fwlog-" + strconv.FormatUint(rand.Uint64(), 36)
	if err := os.Symlink(string(dir), link); err != nil {
		return err
	}
	defer os.Remove(link)
	return use(filepath.Join(link, filepath.Base(path)))
}
