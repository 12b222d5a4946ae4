package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/internal/offsite"
	"github.com/fwlog/fwlog/internal/offsite/remote"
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
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.listFollowers(cmd.Context(), offsite.Remote, remote.ErrNone, asJSON)
		},
	}
	jsonFlag(cmd, &asJSON)
	return cmd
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
	picked, err := remote.Pick(dir, state, args)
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
		failure, err := offsite.SyncRemote(ctx, dir, name, timeout)
		if err != nil {
			return err
		}
		if failure != "" {
			failures = append(failures, fmt.Errorf("%s is not up to date: %s", name, failure))
		}
	}
	if err := a.showRemotes(ctx, asJSON, names...); err != nil || len(failures) == 0 {
		return err
	}
	return withCode(exitUnchecked, errors.Join(failures...))
}

func (a *app) showRemotes(ctx context.Context, asJSON bool, names ...string) error {
	statuses, err := a.followers(ctx, offsite.Remote, names...)
	if err != nil {
		return err
	}
	return a.showFollowers(statuses, asJSON)
}
