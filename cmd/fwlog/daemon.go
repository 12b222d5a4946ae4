package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/internal/daemon"
	"github.com/fwlog/fwlog/internal/daemon/client"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/internal/team"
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
			if opts.Managed = team.ManagedPath(); detached {
				return daemon.RunDetached(cmd.Context(), opts)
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
			status, err := client.AskStatus(cmd.Context(), dir)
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
