package client

import (
	"context"
	"errors"
	"fmt"
	"net"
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
	if err != nil {
		return false, err
	}
	asking, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	if _, err := StopMethod.Ask(asking, dir, None{}); !errors.Is(err, ErrNoAnswer) && awaitExit(ctx, daemon) {
		return false, nil
	}
	if ctx.Err() != nil {
		return false, ctx.Err()
	}
	if proc.Running(daemon) {
		if err := syscall.Kill(daemon.PID, syscall.SIGKILL); err != nil {
			return false, fmt.Errorf("kill the daemon, process %d: %w", daemon.PID, err)
		}
	}
	if !awaitExit(ctx, daemon) {
		return true, fmt.Errorf("the daemon, process %d, was killed but has not exited; its disk may be hung", daemon.PID)
	}
	return true, nil
}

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
	if err != nil {
		return events.Process{}, fmt.Errorf("identify the daemon: %w", err)
	}
	return info.Process, nil
}

func awaitExit(ctx context.Context, p events.Process) bool {
	for end := time.Now().Add(exitTime); proc.Running(p); time.Sleep(2 * time.Millisecond) {
		if ctx.Err() != nil || time.Now().After(end) {
			return false
		}
	}
	return true
}
