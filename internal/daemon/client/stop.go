package client

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"strconv"
	"syscall"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/daemon/wire"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/sys/proc"
)

// StopMethod has the daemon seal the log and exit.
const StopMethod Method[None, None] = "stop"

// How long a daemon gets to answer at all, and then to finish.
const (
	answerTime = 4 * time.Second
	exitTime   = 30 * time.Second
)

// Stop ends the home's daemon and returns once it has exited. One that hangs is
// killed, which loses nothing that it acknowledged. With no daemon, the error
// is [ErrNotRunning].
func Stop(ctx context.Context, dir home.Dir) (killed bool, err error) {
	daemon, err := Listener(dir)
	unknown := errors.Is(err, errUnknownProcess)
	if err != nil && !unknown {
		return false, err
	}
	exited := func() bool { return !proc.Running(daemon) }
	hosted := !unknown && isHost(dir, daemon.PID)
	if unknown || hosted {
		exited = func() bool { return hasLetGo(ctx, dir) }
	}
	asking, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	if _, err := StopMethod.Ask(asking, dir, None{}); !errors.Is(err, ErrNoAnswer) && await(ctx, exited) {
		return false, nil
	}
	if ctx.Err() != nil {
		return false, ctx.Err()
	}
	if unknown {
		return false, errors.New("the daemon hangs, and cannot be killed from here; run 'fwlog daemon stop' in the container that it runs in")
	}
	if hosted {
		return false, fmt.Errorf("the daemon hangs, and is part of another program, process %d; end that program", daemon.PID)
	}
	if proc.Running(daemon) {
		if err := syscall.Kill(daemon.PID, syscall.SIGKILL); err != nil {
			return false, fmt.Errorf("kill the daemon, process %d: %w", daemon.PID, err)
		}
	}
	if !await(ctx, exited) {
		return true, fmt.Errorf("the daemon, process %d, was killed but has not exited; its disk may be hung", daemon.PID)
	}
	return true, nil
}

// MarkHost says in the home's lock file that this process holds it for package guard. Such
// a process outlives its daemon, and is never killed.
func MarkHost(dir home.Dir) error {
	return os.WriteFile(dir.DaemonLock(), []byte(strconv.Itoa(os.Getpid())), 0o600)
}

func isHost(dir home.Dir, pid int) bool {
	mark, _ := os.ReadFile(dir.DaemonLock()) // a daemon of its own leaves none
	return string(mark) == strconv.Itoa(pid)
}

// hasLetGo reports whether a daemon that was told to stop has released the home.
// Such a daemon answers nothing more, so one that does is the next.
func hasLetGo(ctx context.Context, dir home.Dir) bool {
	lock, err := os.Open(dir.DaemonLock())
	if err != nil {
		return errors.Is(err, fs.ErrNotExist)
	}
	defer lock.Close()
	if syscall.Flock(int(lock.Fd()), syscall.LOCK_SH|syscall.LOCK_NB) == nil {
		return true
	}
	_, err = AskStatus(ctx, dir)
	return err == nil
}

var errUnknownProcess = errors.New("the daemon's process cannot be seen from here; it may run in another container")

// Listener asks the kernel who listens on the socket, which works even when
// that process hangs.
func Listener(dir home.Dir) (events.Process, error) {
	file, err := wire.Dial(dir)
	if err != nil {
		return events.Process{}, err
	}
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		return events.Process{}, err
	}
	defer conn.Close()
	peer, err := proc.PeerOf(conn.(*net.UnixConn))
	if err != nil {
		return events.Process{}, fmt.Errorf("identify the daemon: %w", err)
	}
	info, err := proc.Lookup(peer.PID)
	if err != nil || peer.Hidden() {
		return events.Process{}, errUnknownProcess
	}
	return info.Process, nil
}

func await(ctx context.Context, exited func() bool) bool {
	for end := time.Now().Add(exitTime); !exited(); time.Sleep(2 * time.Millisecond) {
		if ctx.Err() != nil || time.Now().After(end) {
			return false
		}
	}
	return true
}
