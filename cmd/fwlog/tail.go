package main

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/internal/log/store"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/internal/view/query"
)

// tailOptions are the flags of the commands that list events.
type tailOptions struct {
	count                  int
	all, follow, json, raw bool
	terms                  query.Terms
}

func (o *tailOptions) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.IntVarP(&o.count, "lines", "n", 20, "print the last `N` that match")
	flags.BoolVar(&o.all, "all", false, "print all that match (as --since does, unless -n is given)")
	flags.BoolVarP(&o.follow, "follow", "f", false, "keep printing events as they are recorded")
	jsonFlag(cmd, &o.json)
	flags.BoolVar(&o.raw, "raw", false, "print the exact bytes of each leaf, one a line")
	for _, t := range o.terms.List() {
		flags.Var(termFlag{t}, t.Name, t.Usage)
	}
	cmd.MarkFlagsMutuallyExclusive("json", "raw")
	cmd.MarkFlagsMutuallyExclusive("lines", "all")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("verdict",
		cobra.FixedCompletions([]string{"allow", "ask", "hold", "deny"}, cobra.ShellCompDirectiveNoFileComp)))
}

// termFlag is a search term as a flag.
type termFlag struct{ query.Term }

func (f termFlag) String() string         { return *f.Value }
func (termFlag) Type() string             { return "string" }
func (f termFlag) Set(value string) error { return f.Add(value) }

// filter checks the flags, and returns the filter that they make.
func (o *tailOptions) filter(cmd *cobra.Command) (*query.Filter, error) {
	if o.count < 0 {
		return nil, usagef("-n takes a number from 0 up; for every event, use --all")
	}
	o.all = o.all || o.terms.Since != "" && !cmd.Flags().Changed("lines")
	filter, err := o.terms.Filter(time.Now())
	if err != nil {
		return nil, withCode(exitUsage, err)
	}
	filter.Brief = !o.json && !o.raw
	return filter, nil
}

func (a *app) rowPrinter(o *tailOptions) *query.Printer {
	format := query.Lines
	switch {
	case o.json:
		format = query.JSON
	case o.raw:
		format = query.Raw
	}
	return query.NewPrinter(a.stdout, term.Detect(a.stdout), format)
}

func (a *app) tailCommand() *cobra.Command {
	var (
		opts tailOptions
		from sourceFlags
	)
	cmd := &cobra.Command{
		Use:   "tail",
		Short: "Show the last events, or search them all",
		Long: `Show the last events, or search them all.

A call's line gives its verdict, and whether it ran, failed, was refused or is
unknown. A verdict in brackets was recorded but not enforced. All that is printed
has been checked against the signed head; 'fwlog verify' checks the whole log.`,
		Example: `  fwlog tail -f
  fwlog tail --verdict ask,hold,deny --since 3d
  fwlog tail --all --path .env
  fwlog tail --all --session 4f2a --json | jq .detail`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			filter, err := opts.filter(cmd)
			if err != nil {
				return err
			}
			src, err := a.openSource(cmd.Context(), from)
			if err != nil {
				return err
			}
			defer src.Close()
			err = a.tail(cmd.Context(), src, filter, &opts)
			if opts.follow && errors.Is(err, context.Canceled) {
				return nil
			}
			return store.ReadError(err)
		},
	}
	opts.addFlags(cmd)
	from.add(cmd)
	cmd.MarkFlagsMutuallyExclusive("follow", "bundle")
	return cmd
}

func (a *app) tail(ctx context.Context, src source, filter *query.Filter, opts *tailOptions) error {
	out, end := a.rowPrinter(opts), src.Head().Size
	rows := query.Last(ctx, selected(src), filter, end, opts.count)
	if opts.all {
		rows = query.All(ctx, src, filter, query.Span{To: end})
	}
	printed, err := out.PrintAll(rows)
	switch {
	case err != nil:
		return err
	case opts.follow:
		return follow(ctx, src, *filter, end, out)
	case printed == 0 && opts.count > 0 && !opts.json && !opts.raw:
		a.notef("none of the log's %s matches", term.Count(end, "event"))
	}
	return nil
}

// selected leaves out what a bundle of one range carries only as proof, which
// would otherwise be all that its end shows.
func selected(src source) query.Source {
	bundle, ok := src.(*query.Bundle)
	if !ok {
		return src
	}
	selection := bundle.Report.Selection
	return query.Within(src, []query.Span{{From: selection.From, To: cmp.Or(selection.Before, src.Head().Size)}})
}

// follow prints the events from next on as they come, until ctx is done.
func follow(ctx context.Context, src source, filter query.Filter, next uint64, out *query.Printer) error {
	ticker := time.NewTicker(200 * time.Millisecond)
	defer ticker.Stop()
	for origin := src.Head().Origin; ; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticker.C:
		}
		if _, err := src.Refresh(); err != nil {
			return err
		}
		end := src.Head().Size
		if now := src.Head().Origin; now != origin {
			origin, next = now, 0 // 'fwlog log recover' has begun a successor.
		}
		filter.Shown = next
		if _, err := out.PrintAll(query.All(ctx, src, &filter, query.Span{From: next, To: end})); err != nil {
			return err
		}
		next = end
	}
}
