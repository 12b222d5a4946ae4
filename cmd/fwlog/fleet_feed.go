package main

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/internal/offsite/fleet"
	"github.com/fwlog/fwlog/internal/view/feed"
)

func (a *app) fleetFeedCommand() *cobra.Command {
	var (
		flags    feedFlags
		cluster  auditFlags
		machines []string
	)
	cmd := &cobra.Command{
		Use:   "feed --cursor FILE",
		Short: "Deliver every machine's events to a file, a collector or a command",
		Long: `Deliver each verified event after the cursor, as they arrived, and each log's in order.
A log that fails is delivered up to its fault and named, and the command exits 1.

` + feedHelp,
		Example: `  fwlog fleet feed --cursor siem.cursor -f --format ocsf --otlp https://otel.example:4318
  fwlog fleet feed --cursor alerts.cursor -f --from-now --verdict deny --exec ./page-someone`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.runFeed(cmd, &flags, func(ctx context.Context, run *feedRun) error {
				f := &fleetFeed{app: a, run: run, flags: &flags, cluster: &cluster, told: map[string]bool{}}
				f.source = feed.Fleet{Machines: machines, Filter: run.filter}
				return f.deliver(ctx)
			})
		},
	}
	flags.add(cmd)
	machineFlag(cmd, &machines)
	cluster.add(cmd)
	return cmd
}

type fleetFeed struct {
	*app
	run     *feedRun
	flags   *feedFlags
	cluster *auditFlags

	au     *auditor
	source feed.Fleet
	// told holds the notes that have been shown, since a follower meets each again.
	told map[string]bool
	// faults is set once a log has failed.
	faults error
}

func (f *fleetFeed) deliver(ctx context.Context) (err error) {
	if f.au, err = f.audit(ctx, f.cluster); err != nil {
		return err
	}
	defer func() { f.au.conn.Close() }()
	if _, err := f.au.pick(f.source.Machines); err != nil {
		return err
	}
	f.run.Source, f.source.Audit = &f.source, f.au.Audit
	if err := f.source.Seek(f.run.cursor, f.flags.fromNow); err != nil {
		return err
	}
	if !f.flags.follow {
		err = f.drain(ctx)
		return cmp.Or(err, f.faults)
	}
	for err == nil {
		if err = f.run.retry.Do(ctx, func() error { return f.catchUp(ctx) }); err == nil {
			err = feed.Sleep(ctx, time.Second)
		}
	}
	if errors.Is(err, context.Canceled) {
		return f.faults
	}
	return err
}

// catchUp audits the cluster again if it has news or does not answer, and delivers.
func (f *fleetFeed) catchUp(ctx context.Context) error {
	now, err := f.au.conn.Extent(ctx)
	if err != nil || !now.Equal(f.au.Seen) {
		next, err := f.audit(ctx, f.cluster)
		if err != nil {
			return feed.Temporary(err)
		}
		f.au.conn.Close()
		f.au = next
	}
	return f.drain(ctx)
}

func (f *fleetFeed) drain(ctx context.Context) error {
	f.source.Audit, f.source.Conn = f.au.Audit, f.au.conn
	logs, _ := f.au.Select(f.source.Machines)
	terms := f.flags.terms
	for _, log := range logs {
		if log.Fault() != nil && f.first("fault", log) {
			f.faults = f.noteFaults([]*fleet.Log{log})
		}
		if log.State.Report.Withheld > 0 && terms.Path+terms.Host+terms.Secret+terms.Grep != "" && f.first("withheld", log) {
			f.notef("%s withholds details, so these filters miss its events", log.Name())
		}
	}
	return f.run.Drain(ctx)
}

// first reports whether a note about log has not been shown before.
func (f *fleetFeed) first(note string, log *fleet.Log) bool {
	key := note + log.Sender + log.Origin
	told := f.told[key]
	f.told[key] = true
	return !told
}
