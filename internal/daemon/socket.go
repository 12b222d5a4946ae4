package daemon

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"syscall"
	"time"

	"github.com/fwlog/fwlog/internal/daemon/wire"
	"github.com/fwlog/fwlog/internal/sys/durable"
	"github.com/fwlog/fwlog/internal/sys/home"
)

// ErrRunning means that another daemon serves the home.
var ErrRunning = errors.New("a daemon is already running; 'fwlog daemon stop' ends it")

// lockWait is how long another daemon may take to start or to stop.
const lockWait = 20 * time.Second

// lock makes this the home's only daemon. When several race to start, the
// losers return as soon as the winner listens.
func (d *daemon) lock(ctx context.Context) (unlock func(), err error) {
	if d.Key == "" {
		if err := durable.MkdirAll(string(d.Home), 0o700); err != nil {
			return nil, unusable(d.Home, err)
		}
	}
	var file *os.File
	err = withInode(d.Home, func() (err error) {
		file, err = os.OpenFile(d.Home.DaemonLock(), os.O_RDWR|os.O_CREATE, 0o600)
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil, d.pinError("is gone")
	}
	if err != nil {
		return nil, unusable(d.Home, err)
	}
	if err := awaitLock(ctx, d.Home, file); err != nil {
		file.Close()
		return nil, err
	}
	return func() { file.Close() }, nil
}

func awaitLock(ctx context.Context, dir home.Dir, file *os.File) error {
	for end := time.Now().Add(lockWait); time.Now().Before(end) && ctx.Err() == nil; time.Sleep(2 * time.Millisecond) {
		err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			return nil
		}
		if !errors.Is(err, syscall.EWOULDBLOCK) && !errors.Is(err, syscall.EINTR) {
			return unusable(dir, err)
		}
		if conn, err := wire.Dial(dir); err == nil {
			conn.Close()
			return ErrRunning
		}
	}
	return fmt.Errorf("another daemon holds %s but does not listen; wait for it, or end that process", file.Name())
}

// withInode runs create, which makes an empty file. If the disk has no inode for
// that, the cache gives up its own: without a daemon no agent could free any.
func withInode(dir home.Dir, create func() error) error {
	err := create()
	if errors.Is(err, syscall.ENOSPC) && os.RemoveAll(dir.Cache()) == nil {
		err = create()
	}
	return err
}

func unusable(dir home.Dir, err error) error {
	if errors.Is(err, syscall.ENOSPC) {
		return fmt.Errorf("cannot write to the home: %w; the person should delete a few files on the disk of %s", err, dir)
	}
	return fmt.Errorf("cannot write to the home: %w; the person should make %s a writable folder", err, dir)
}

// A socket is the daemon's listener, and the files that clients reach it by.
type socket struct {
	*net.UnixListener
	dir        home.Dir
	file, lock fs.FileInfo
}

// listen replaces any socket that a dead daemon left. The caller holds the lock.
func listen(dir home.Dir) (*socket, error) {
	s := &socket{dir: dir}
	if err := os.Remove(dir.Socket()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, unusable(dir, err)
	}
	err := withInode(dir, func() error {
		return wire.WithSocketPath(dir, func(path string) (err error) {
			s.UnixListener, err = net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: path})
			return err
		})
	})
	if err != nil {
		return nil, unusable(dir, err)
	}
	s.SetUnlinkOnClose(false)
	var fileErr, lockErr error
	s.file, fileErr = os.Stat(dir.Socket())
	s.lock, lockErr = os.Stat(dir.DaemonLock())
	if err := errors.Join(fileErr, lockErr, os.Chmod(dir.Socket(), 0o600)); err != nil {
		s.Close()
		return nil, unusable(dir, err)
	}
	return s, nil
}

// inHome reports whether the home is still the one that the daemon locked.
func (s *socket) inHome() bool { return isFile(s.dir.DaemonLock(), s.lock) }

func (s *socket) reachable() bool { return isFile(s.dir.Socket(), s.file) }

func isFile(path string, was fs.FileInfo) bool {
	is, err := os.Stat(path)
	return err == nil && os.SameFile(is, was)
}

// close leaves a dead socket on a disk without inodes, where it keeps one for the
// next daemon.
func (s *socket) close() {
	if _, err := durable.Room(string(s.dir)); s.reachable() && !errors.Is(err, durable.ErrNoInodes) {
		os.Remove(s.dir.Socket())
	}
	s.Close()
}
