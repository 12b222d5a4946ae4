package main

import (
	"context"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/internal/view/query"
)

func (a *app) showEventCommand() *cobra.Command {
	var (
		asJSON, raw bool
		from        sourceFlags
	)
	cmd := &cobra.Command{
		Use:     "show SEQ",
		Short:   "Show one event in full",
		Example: "  fwlog log show 42\n  fwlog log show 42 --json | jq .detail.effects",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			seq, err := parseSeq(args[0])
			if err != nil {
				return err
			}
			src, err := a.openSource(cmd.Context(), from)
			if err != nil {
				return err
			}
			defer src.Close()
			row, result, err := findEvent(cmd.Context(), src, seq)
			switch {
			case err != nil:
				return lookupError(err)
			case asJSON:
				return writeJSON(a.stdout, row)
			case raw:
				a.printf("%s\n%s\n", row.Record.Leaf, row.Record.Detail)
				return nil
			}
			return query.WriteEvent(a.stdout, term.Detect(a.stdout), row, result)
		},
	}
	jsonFlag(cmd, &asJSON)
	cmd.Flags().BoolVar(&raw, "raw", false, "print the exact bytes of the leaf, then of the detail")
	cmd.MarkFlagsMutuallyExclusive("json", "raw")
	from.add(cmd)
	return cmd
}

func parseSeq(text string) (uint64, error) {
	seq, err := strconv.ParseUint(strings.TrimPrefix(strings.TrimSpace(text), "#"), 10, 64)
	if err != nil {
		return 0, usagef("%q is not the number of an event; 'fwlog tail' shows those in its first column", text)
	}
	return seq, nil
}

// findEvent returns an event, and for a call its result, if it has one.
func findEvent(ctx context.Context, src query.Source, seq uint64) (row query.Row, result *query.Row, err error) {
	if row, err = query.Get(src, seq); err != nil || row.Type != events.TypeDecision {
		return row, nil, err
	}
	if result, err = query.ResultOf(ctx, src, row.Event); result != nil {
		row.Fate = result.Fate
	}
	return row, result, err
}
