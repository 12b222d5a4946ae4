package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/view/query"
)

// selectionFlags say which part of a log goes into a bundle.
type selectionFlags struct {
	// selection has the session as it was typed, and knows nothing of the period.
	selection events.Selection
	period    query.Terms
	to        uint64
	anchors   []string
}

func (f *selectionFlags) add(cmd *cobra.Command) {
	set := cmd.Flags()
	set.StringVar(&f.period.Since, "since", "", "only events from this `time` on: 2h, 3d, 2026-12-01 or RFC 3339")
	set.StringVar(&f.period.Until, "until", "", "only events up to this `time`")
	set.Uint64Var(&f.selection.From, "from", 0, "only events from this `seq` on")
	set.Uint64Var(&f.to, "to", 0, "only events up to and including this `seq`")
	set.BoolVar(&f.selection.WithholdDetails, "withhold-details", false, "leave out commands, paths and hosts")
	set.StringVar(&f.selection.Session, "session", "", "leave out the details of all but the session with this `id` (a prefix will do)")
	set.StringArrayVar(&f.anchors, "anchor", nil, "let a range be held against the heads in this `file`")
	cmd.MarkFlagsMutuallyExclusive("session", "withhold-details")
}

// check completes the selection with --to, and returns the filter of the period.
func (f *selectionFlags) check(cmd *cobra.Command) (*query.Filter, error) {
	if err := refuseEmptyFlags(cmd, "out", "session", "since", "until"); err != nil {
		return nil, err
	}
	if cmd.Flags().Changed("to") {
		if f.selection.Before = f.to + 1; f.selection.Before <= f.selection.From {
			return nil, usagef("--to %d and --from %d leave no event between them", f.to, f.selection.From)
		}
	}
	period, err := f.period.Filter(time.Now())
	if err != nil {
		return nil, withCode(exitUsage, err)
	}
	return period, nil
}

func (f *selectionFlags) hasPeriod() bool { return f.period != query.Terms{} }

// fit refuses a range beyond a log of size events. lister is the command that shows them.
func (f *selectionFlags) fit(size uint64, lister string) error {
	if max(f.selection.From, f.selection.Before) > size {
		return fmt.Errorf("the log ends at event %d; '%s' shows each event's number", size-1, lister)
	}
	return nil
}
