package main

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/log/store"
	"github.com/fwlog/fwlog/internal/offsite/witness"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/internal/view/query"
	"github.com/fwlog/fwlog/ledger"
	"github.com/fwlog/fwlog/verify"
)

type exportFlags struct {
	selectionFlags
	out   string
	force bool
}

func (a *app) exportCommand() *cobra.Command {
	var flags exportFlags
	cmd := &cobra.Command{
		Use:   "export",
		Short: "Write the log, or part of it, to a bundle that verifies offline",
		Long: `Write the log to one JSON Lines file that 'fwlog verify' checks anywhere, with no
home and no daemon. It checks the log first, changes nothing, and asks nothing.

A range comes with event 0, the seals and the hashes that tie it to the signed
head. With --session, the leaves of the other sessions stay, and prove that
nothing of this one is left out.`,
		Example: `  fwlog log export --out laptop.jsonl
  fwlog log export --since 1d --withhold-details --out day.jsonl.gz
  fwlog log export --session 4f2a | jq -r '.detail.command // empty'`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			period, err := flags.check(cmd)
			if err != nil {
				return err
			}
			if flags.out == "" && term.IsTerminal(a.stdout) {
				return usagef("a bundle is not for reading on a terminal; pass --out FILE, or pipe it on")
			}
			return a.export(cmd.Context(), flags, period)
		},
	}
	set := cmd.Flags()
	set.SortFlags = false
	set.StringVarP(&flags.out, "out", "o", "", "the `file` to write, compressed if it ends in .gz (default stdout)")
	set.BoolVar(&flags.force, "force", false, "replace the file if it exists")
	flags.add(cmd)
	return cmd
}

func (a *app) export(ctx context.Context, flags exportFlags, period *query.Filter) error {
	dir, err := a.home()
	if err != nil {
		return err
	}
	opts := ledger.ExportOptions{Cosignatures: witness.Cosignatures(witness.HomeRecords(dir))}
	if opts.Selection, err = a.exportSelection(ctx, flags.selectionFlags, period); err != nil {
		return err
	}
	anchors, err := readAnchors(flags.anchors)
	if err != nil {
		return err
	}
	for _, anchor := range anchors {
		opts.AnchorSizes = append(opts.AnchorSizes, anchor.Head.Size)
	}
	keys, err := store.LedgerOptions(dir)
	if err != nil {
		return withCode(exitUnchecked, err)
	}

	progress, total := term.NewProgress(a.stderr, "exporting"), ledger.ExpectedSize(string(dir))
	opts.Progress = func(size uint64) { progress.Update(size, max(size, total)) }
	var report verify.Report
	err = a.writeOutput(flags.out, flags.force, func(w io.Writer) (err error) {
		report, err = ledger.Export(ctx, w, string(dir), keys, opts)
		return err
	})
	progress.Clear()
	// Cron mails whatever a job prints.
	if err == nil && !isStdio(flags.out) && term.IsTerminal(a.stderr) {
		a.notef("wrote %s to %s; check it anywhere with:\n  %s", describeSelection(opts.Selection, report.Size), flags.out,
			term.Command("fwlog", "verify", flags.out, "--key", report.Key))
	}
	return err
}

// exportSelection turns times into seqs, and the start of a session's id into all of it.
func (a *app) exportSelection(ctx context.Context, flags selectionFlags, period *query.Filter) (events.Selection, error) {
	selection := flags.selection
	log, err := a.openLog()
	if err != nil {
		return selection, err
	}
	defer log.Close()
	size := log.Head().Size
	if err := flags.fit(size, "fwlog tail"); err != nil {
		return selection, err
	}
	if selection.Session != "" {
		state, err := a.state(ctx)
		if err != nil {
			return selection, err
		}
		if selection.Session, err = sessionNamed(state, selection.Session); err != nil {
			return selection, err
		}
	}
	if selection.From < log.Pruned() && (selection.Before == 0 || selection.Before > log.Pruned()) {
		selection.From = log.Pruned()
		a.notePruned(log)
	}
	if !flags.hasPeriod() {
		return selection, nil
	}

	within := query.Span{From: selection.From, To: cmp.Or(selection.Before, size)}
	span, err := query.Extent(ctx, log, period, within)
	if errors.Is(err, query.ErrNoEvent) {
		a.notef("no event lies in that range, so the bundle holds only the log's seals and head")
		span, err = query.Span{From: size, To: size}, nil
	}
	selection.From, selection.Before = span.From, span.To
	return selection, store.ReadError(err)
}
