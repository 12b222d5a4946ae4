package daemon

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"sync"

	"github.com/fwlog/fwlog/internal/sys/home"
)

// A Host runs a home's daemon inside another program's process. It is the same daemon
// on the same socket, so fwlog's commands work on that home as on any other.
type Host struct {
	home    home.Dir
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	// mu keeps a daemon from starting once Close waits, and guards ended.
	mu sync.Mutex
	// ended is the error with which the latest daemon ended.
	ended error
}

// NewHost returns a host that has yet to start a daemon.
func NewHost(dir home.Dir) *Host {
	h := &Host{home: dir}
	h.ctx, h.stop = context.WithCancel(context.Background())
	return h
}

// Start returns once the home has a daemon, which may be another process's. It is
// called again after a command has stopped that one.
func (h *Host) Start() error {
	started := make(chan error, 1)
	h.mu.Lock()
	if h.ctx.Err() == nil {
		h.running.Go(func() { h.run(started) })
	} else {
		started <- os.ErrClosed
	}
	h.mu.Unlock()
	return <-started
}

func (h *Host) run(started chan<- error) {
	listened := false
	err := Run(h.ctx, Options{
		Home: h.home, hosted: true, Log: slog.New(slog.NewTextHandler(&logFile{h.home}, nil)),
		Ready: func() {
			listened = true
			started <- nil
		},
	})
	switch {
	case listened:
		h.mu.Lock()
		defer h.mu.Unlock()
		h.ended = err
	case errors.Is(err, ErrRunning):
		started <- nil
	default:
		started <- err
	}
}

// Close stops the host's own daemon, which seals the log.
func (h *Host) Close() error {
	h.mu.Lock()
	h.stop()
	h.mu.Unlock()
	h.running.Wait()
	return h.ended
}
