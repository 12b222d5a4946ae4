package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/internal/offsite"
	"github.com/fwlog/fwlog/internal/offsite/remote"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/sys/term"
)

func (a *app) remoteStatusCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "status",
		Aliases: []string{"list"},
		Short:   "Show how far each copy has got",
		Long: `Show how far each copy had got when the daemon last heard from it. It asks no
server: 'fwlog remote sync' and 'fwlog verify --remote' do.

It exits 1 if a copy is no prefix of this log. Being out of reach is no fault.`,
		Example: "  fwlog remote status --json | jq .pending",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.showRemotes(cmd.Context(), nil, asJSON) },
	}
	jsonFlag(cmd, &asJSON)
	return cmd
}

var conditionStyles = map[offsite.Condition]term.Style{
	offsite.Current: term.Green, offsite.Failing: term.Yellow, offsite.Removing: term.Yellow,
	offsite.Diverged: term.Red, offsite.Orphaned: term.Red,
}

// showRemotes prints the status of the named remotes, or with no names of all.
func (a *app) showRemotes(ctx context.Context, names []string, asJSON bool) error {
	dir, state, err := a.homeAndState(ctx)
	if err != nil {
		return err
	}
	statuses := slices.DeleteFunc(remote.Statuses(dir, state), func(s remote.Status) bool {
		return names != nil && !slices.Contains(names, s.Name)
	})
	if len(statuses) == 0 && names == nil {
		a.notef("%v", errNoRemote)
	}
	screen := term.Detect(a.stdout)
	for _, s := range statuses {
		if asJSON {
			if err := writeJSON(a.stdout, s); err != nil {
				return err
			}
			continue
		}
		a.printf("%s  %s: %s\n", s.Name, screen.Paint(conditionStyles[s.Condition], string(s.Condition)), term.Escape(s.Describe(time.Now())))
		for _, url := range s.URLs {
			a.printf("  %s\n", screen.Paint(term.Dim, term.Escape(url)))
		}
		if s.WithholdDetails {
			a.printf("  %s\n", screen.Paint(term.Dim, "details are withheld"))
		}
	}
	if slices.ContainsFunc(statuses, remote.Status.Fault) {
		return errReported
	}
	return nil
}

func (a *app) remoteSyncCommand() *cobra.Command {
	var (
		timeout time.Duration
		asJSON  bool
	)
	cmd := &cobra.Command{
		Use:   "sync [NAME]",
		Short: "Wait until the remotes hold all of the log",
		Long: `Have the daemon check each copy against the log and send what it lacks, now.

Exit status: 0 each holds all that was recorded before, 1 one has diverged,
3 one could not be brought up to date.`,
		Example: "  fwlog remote sync && echo safe to wipe this machine",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if timeout <= 0 {
				return usagef("--timeout must be more than zero, such as 30s")
			}
			return a.syncRemotes(cmd.Context(), args, timeout, asJSON)
		},
	}
	cmd.Flags().DurationVar(&timeout, "timeout", 20*time.Second, "give up on a remote that takes nothing for this `long`")
	jsonFlag(cmd, &asJSON)
	return cmd
}

func (a *app) syncRemotes(ctx context.Context, args []string, timeout time.Duration, asJSON bool) error {
	dir, state, err := a.homeAndState(ctx)
	if err != nil {
		return err
	}
	picked, err := pickRemotes(dir, state, args)
	if err != nil {
		return err
	}
	var (
		names    []string
		failures []error
	)
	for _, b := range picked {
		name := b.Remote.Name
		if names = append(names, name); state.Offsite.Remotes[name] == nil {
			continue
		}
		failure, err := a.syncRemote(ctx, dir, name, timeout)
		if err != nil {
			return err
		}
		if failure != "" {
			failures = append(failures, fmt.Errorf("%s is not up to date: %s", name, failure))
		}
	}
	if err := a.showRemotes(ctx, names, asJSON); err != nil || len(failures) == 0 {
		return err
	}
	return withCode(exitUnchecked, errors.Join(failures...))
}

// syncRemote waits for as long as the remote takes something within each
// timeout. It returns why the remote is not up to date, if it is not.
func (a *app) syncRemote(ctx context.Context, dir home.Dir, name string, timeout time.Duration) (failure string, err error) {
	const daemonStart = 30 * time.Second
	for {
		before := remote.Copied(dir, name)
		call, cancel := context.WithTimeout(ctx, timeout+daemonStart)
		failure, err = remote.SyncMethod.Call(call, dir, remote.SyncRequest{Name: name, WaitMillis: timeout.Milliseconds()})
		cancel()
		if err != nil || failure == "" || remote.Copied(dir, name) <= before {
			return failure, err
		}
	}
}
