package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/internal/daemon"
	"github.com/fwlog/fwlog/internal/daemon/client"
	"github.com/fwlog/fwlog/internal/daemon/wire"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/sys/term"
)

func (a *app) daemonCommand() *cobra.Command {
	var opts daemon.Options
	var detached bool
	cmd := &cobra.Command{
		Use:   "daemon",
		Short: "Run, inspect or stop the process that judges and records",
		Long: `The hook starts the daemon on demand, and it exits when idle. Run it by hand to
watch it in the foreground, or to keep it under a service manager.`,
		Example: "  fwlog daemon status\n  fwlog daemon stop\n  fwlog daemon --idle 0",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if opts.Home, err = a.home(); err != nil {
				return err
			}
			if opts.Idle < 0 {
				return usagef("--idle cannot be negative; 0 means never")
			}
			if detached {
				return runDetached(cmd.Context(), opts)
			}
			opts.Log = slog.New(slog.NewTextHandler(a.stderr, nil))
			opts.Ready = func() { a.notef("listening in %s", opts.Home) }
			return daemon.Run(cmd.Context(), opts)
		},
	}
	cmd.Flags().DurationVar(&opts.Idle, "idle", daemon.DefaultIdle, "exit after this long without work; 0 means never")
	// These two are for the hook, when it starts the daemon.
	cmd.Flags().BoolVar(&detached, "detached", false, "")
	cmd.Flags().StringVar(&opts.Key, "key", "", "")
	cmd.Flag("detached").Hidden, cmd.Flag("key").Hidden = true, true
	cmd.AddCommand(a.daemonStatusCommand(), a.daemonStopCommand())
	return cmd
}

// runDetached runs a daemon that has no terminal. Until it listens, whatever
// goes wrong is told to the process that started it.
func runDetached(ctx context.Context, opts daemon.Options) error {
	syscall.CloseOnExec(wire.ReadyFD)
	starter := os.NewFile(wire.ReadyFD, "starter")
	tell := func(message string) {
		fmt.Fprint(starter, message) // a second message finds the pipe closed
		starter.Close()
	}
	signal.Ignore(syscall.SIGHUP)
	log := &daemonLog{dir: opts.Home}
	opts.Log = slog.New(slog.NewTextHandler(log, nil))
	opts.Ready = func() {
		tell(wire.Ready)
		if file, err := log.open(); err == nil {
			_ = debug.SetCrashOutput(file, debug.CrashOptions{}) // a crash is reported either way
			file.Close()
		}
	}
	err := daemon.Run(ctx, opts)
	switch {
	case errors.Is(err, daemon.ErrRunning):
		tell(wire.Ready)
		return nil
	case err != nil:
		tell(term.Escape(err.Error()))
		opts.Log.Error("the daemon ended", "error", err)
	}
	return err
}

// daemonLog opens its file for each line, as lines are rare and the home may
// not exist yet.
type daemonLog struct{ dir home.Dir }

func (l *daemonLog) open() (*os.File, error) {
	const limit = 1 << 20
	flags := os.O_WRONLY | os.O_CREATE | os.O_APPEND
	if info, err := os.Stat(l.dir.DaemonLog()); err == nil && info.Size() > limit {
		flags |= os.O_TRUNC
	}
	return os.OpenFile(l.dir.DaemonLog(), flags, 0o600)
}

func (l *daemonLog) Write(line []byte) (int, error) {
	file, err := l.open()
	if err != nil {
		return 0, err
	}
	n, err := file.Write(line)
	return n, errors.Join(err, file.Close())
}

// askDaemon returns the status of a running daemon, without starting one.
func askDaemon(ctx context.Context, dir home.Dir) (client.Status, error) {
	ctx, cancel := context.WithTimeout(ctx, 4*time.Second)
	defer cancel()
	return client.StatusMethod.Ask(ctx, dir, client.None{})
}

func (a *app) daemonStatusCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Say whether the daemon runs (exit 1 if not)",
		Example: "  fwlog daemon status --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			dir, err := a.home()
			if err != nil {
				return err
			}
			status, err := askDaemon(cmd.Context(), dir)
			switch {
			case errors.Is(err, client.ErrNotRunning):
				return fmt.Errorf("%w; the next hook call starts it", err)
			case err != nil:
				return err
			case asJSON:
				return writeJSON(a.stdout, status)
			}
			a.printf("%s\n", describeDaemon(status))
			return nil
		},
	}
	jsonFlag(cmd, &asJSON)
	return cmd
}

func describeDaemon(status client.Status) string {
	text := fmt.Sprintf("running as process %d, %s, started %s", status.PID, status.Version, term.Ago(status.Started, time.Now()))
	if status.Outage != "" {
		text += fmt.Sprintf("; it cannot write the log (%s) and holds %s in memory, so free some space",
			term.Escape(status.Outage), term.Count(status.Unwritten, "event"))
	}
	return text
}

func (a *app) daemonStopCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "stop",
		Short:   "Seal the log and end the daemon; returns once it has exited",
		Example: "  fwlog daemon stop",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			dir, err := a.home()
			if err != nil {
				return err
			}
			return a.stopDaemon(cmd.Context(), dir)
		},
	}
}

// stopDaemon returns once the home has no daemon.
func (a *app) stopDaemon(ctx context.Context, dir home.Dir) error {
	killed, err := client.Stop(ctx, dir)
	if killed {
		a.notef("the daemon hung and was killed; nothing that it acknowledged is lost")
	}
	if errors.Is(err, client.ErrNotRunning) {
		return nil
	}
	return err
}
