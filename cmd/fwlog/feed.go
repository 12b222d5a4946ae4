package main

import (
	"context"
	"errors"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/internal/view/feed"
	"github.com/fwlog/fwlog/internal/view/query"
)

const feedHelp = `The cursor is saved once events have been written, or the collector or the command has
taken them, so a restart may repeat some and loses none. It moves past events that the
filters leave out: give each feed a cursor of its own.

--otlp sends headers from OTEL_EXPORTER_OTLP_HEADERS. --exec gets the event on stdin, and
FWLOG_EVENT_SUMMARY, _TYPE, _VERDICT and more in its environment; put them in double quotes.`

// feedFlags are those of both feeds.
type feedFlags struct {
	cursor, format, otlp, exec string
	follow, fromNow, skipLost  bool
	terms                      query.Terms
}

func (f *feedFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.cursor, "cursor", "", "the `file` that keeps how far the feed has got")
	flags.BoolVarP(&f.follow, "follow", "f", false, "keep delivering events as they are recorded")
	flags.StringVar(&f.format, "format", "json", "write each event in this `format`: json or ocsf")
	flags.StringVar(&f.otlp, "otlp", "", "send the events to the OpenTelemetry collector at this `URL`")
	flags.StringVar(&f.exec, "exec", "", "run this shell `command` for each event")
	flags.BoolVar(&f.fromNow, "from-now", false, "begin a new cursor after the last event, and not at the first")
	flags.BoolVar(&f.skipLost, "skip-lost", false, "go on, with a notice, past events that can never be delivered")
	for _, t := range f.terms.List() {
		// The cursor takes their place. An age would drop what came during an outage.
		if t.Name != "since" && t.Name != "until" {
			flags.Var(termFlag{t}, t.Name, t.Usage)
		}
	}
	cobra.CheckErr(cmd.MarkFlagRequired("cursor"))
	cmd.MarkFlagsMutuallyExclusive("otlp", "exec")
}

// A feedRun is a feed that lacks only its source.
type feedRun struct {
	feed.Feed
	cursor feed.Cursor
	filter *query.Filter
	retry  feed.Retry
}

// runFeed checks the flags and locks the cursor, and then has deliver do the work.
func (a *app) runFeed(cmd *cobra.Command, flags *feedFlags, deliver func(context.Context, *feedRun) error) (err error) {
	if err := refuseEmptyFlags(cmd, "cursor", "otlp", "exec"); err != nil {
		return err
	}
	if flags.exec != "" && strings.TrimSpace(flags.exec) == "" {
		return usagef("--exec is blank; give it a command, or leave it out")
	}
	if isStdio(flags.cursor) {
		return usagef("--cursor takes a file, which the feed reads and writes")
	}
	run := &feedRun{retry: feed.Retry{Reporter: feed.Reporter{Notef: a.notef, SkipLost: flags.skipLost}, Forever: flags.follow}}
	if run.filter, err = flags.terms.Filter(time.Now()); err != nil {
		return withCode(exitUsage, err)
	}
	if run.Sink, err = a.feedSink(flags, run.retry); err != nil {
		return withCode(exitUsage, err)
	}
	if run.File, run.cursor, err = feed.OpenCursor(flags.cursor); err != nil {
		return err
	}
	defer run.File.Close()
	if err = deliver(cmd.Context(), run); flags.follow && errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

func (a *app) feedSink(flags *feedFlags, retry feed.Retry) (feed.Sink, error) {
	format := map[string]feed.Format{"json": feed.JSON, "ocsf": feed.OCSF}[strings.ToLower(flags.format)]
	switch {
	case format == nil:
		return nil, usagef("--format takes json or ocsf; to send either over OTLP, add --otlp URL")
	case flags.otlp != "":
		return feed.NewCollector(flags.otlp, os.Getenv, format, retry)
	case flags.exec != "":
		return feed.Exec{Command: flags.exec, Format: format, Stdout: a.stdout, Stderr: a.stderr, Retry: retry}, nil
	}
	return feed.Lines{Out: a.stdout, Format: format}, nil
}

func (a *app) feedCommand() *cobra.Command {
	var flags feedFlags
	cmd := &cobra.Command{
		Use:   "feed --cursor FILE",
		Short: "Deliver each event to a file, a collector or a command",
		Long:  "Deliver each event after the cursor, in order, checked against the signed head.\n\n" + feedHelp,
		Example: `  fwlog feed --cursor siem.cursor --format ocsf >> events.jsonl
  fwlog feed --cursor otel.cursor -f --otlp http://localhost:4318
  fwlog feed --cursor alerts.cursor -f --from-now --verdict hold,deny --exec 'logger -- "$FWLOG_EVENT_SUMMARY"'`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.runFeed(cmd, &flags, func(ctx context.Context, run *feedRun) error { return a.feedHome(ctx, run, &flags) })
		},
	}
	flags.add(cmd)
	return cmd
}

func (a *app) feedHome(ctx context.Context, run *feedRun, flags *feedFlags) error {
	dir, err := a.home()
	if err != nil {
		return err
	}
	if run.Source, err = feed.OpenHome(dir, run.cursor, flags.fromNow, run.filter, run.retry.Reporter); err != nil {
		return err
	}
	for {
		if err := run.Drain(ctx); err != nil || !flags.follow {
			return err
		}
		if err := feed.Sleep(ctx, 200*time.Millisecond); err != nil {
			return err
		}
	}
}
