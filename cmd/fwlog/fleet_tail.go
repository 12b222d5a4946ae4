package main

import (
	"context"
	"errors"
	"iter"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/internal/offsite/fleet"
	"github.com/fwlog/fwlog/internal/view/query"
)

func (a *app) fleetTailCommand() *cobra.Command {
	var (
		flags    auditFlags
		opts     tailOptions
		machines []string
	)
	cmd := &cobra.Command{
		Use:   "tail",
		Short: "Show the last events of all machines, or search them all",
		Long: `Show events from every machine's log, with the filters of 'fwlog tail'. All that is
printed has been verified. A log that fails is shown up to its fault, and the
command then exits 1. Filters on details pass over a copy that withholds them.`,
		Example: `  fwlog fleet tail -f --verdict hold,deny
  fwlog fleet tail --since 3d --host paste.example
  fwlog fleet tail --machine ana-laptop --all --json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			filter, err := opts.filter(cmd)
			if err != nil {
				return err
			}
			au, err := a.audit(cmd.Context(), &flags)
			if err != nil {
				return err
			}
			defer au.conn.Close()
			return a.tailFleet(cmd.Context(), au, filter, machines, &opts)
		},
	}
	opts.addFlags(cmd)
	machineFlag(cmd, &machines)
	flags.add(cmd)
	return cmd
}

func (a *app) tailFleet(ctx context.Context, au *auditor, filter *query.Filter, machines []string, opts *tailOptions) error {
	logs, err := au.pick(machines)
	if err != nil {
		return err
	}
	for _, log := range logs {
		if terms := opts.terms; log.State.Report.Withheld > 0 && terms.Path+terms.Host+terms.Secret+terms.Grep != "" {
			a.notef("%s withholds details, so this search misses its events", log.Name())
		}
	}
	out, tail := a.rowPrinter(opts), au.Tail(au.conn, *filter, machines)
	show := func(rows iter.Seq2[query.Row, error]) error {
		_, err := out.PrintAll(rows)
		return err
	}
	rows := tail.Last(ctx, opts.count)
	if opts.all {
		rows = tail.All(ctx)
	}
	err = show(rows)
	faults := a.noteFaults(logs)
	if err == nil && opts.follow {
		err = tail.Follow(ctx, show, func(log *fleet.Log) { faults = a.noteFaults([]*fleet.Log{log}) })
	}
	switch {
	case err == nil, opts.follow && errors.Is(err, context.Canceled):
		return faults
	case errors.Is(err, fleet.ErrChanged):
		return err
	}
	return withCode(exitUnchecked, err)
}
