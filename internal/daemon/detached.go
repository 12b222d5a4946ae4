package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/fwlog/fwlog/internal/daemon/wire"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/sys/term"
)

// RunDetached runs a daemon that has no terminal. Until it listens, whatever
// goes wrong is told to the process that started it.
func RunDetached(ctx context.Context, opts Options) error {
	syscall.CloseOnExec(wire.ReadyFD)
	starter := os.NewFile(wire.ReadyFD, "starter")
	tell := func(message string) {
		fmt.Fprint(starter, message) // a second message finds the pipe closed
		starter.Close()
	}
	signal.Ignore(syscall.SIGHUP)
	log := &logFile{dir: opts.Home}
	opts.Log = slog.New(slog.NewTextHandler(log, nil))
	opts.Ready = func() {
		tell(wire.Ready)
		if file, err := log.open(); err == nil {
			_ = debug.SetCrashOutput(file, debug.CrashOptions{}) // a crash is reported either way
			file.Close()
		}
	}
	err := Run(ctx, opts)
	switch {
	case errors.Is(err, ErrRunning):
		tell(wire.Ready)
		return nil
	case err != nil:
		tell(term.Escape(err.Error()))
		opts.Log.Error("the daemon ended", "error", err)
	}
	return err
}

// logFile opens its file for each line, as lines are rare and the home may
// not exist yet.
type logFile struct{ dir home.Dir }

func (l *logFile) open() (*os.File, error) {
	const limit = 1 << 20
	flags := os.O_WRONLY | os.O_CREATE | os.O_APPEND
	if info, err := os.Stat(l.dir.DaemonLog()); err == nil && info.Size() > limit {
		flags |= os.O_TRUNC
	}
	return os.OpenFile(l.dir.DaemonLog(), flags, 0o600)
}

func (l *logFile) Write(line []byte) (int, error) {
	file, err := l.open()
	if err != nil {
		return 0, err
	}
	n, err := file.Write(line)
	return n, errors.Join(err, file.Close())
}
