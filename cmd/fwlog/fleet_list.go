package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/internal/offsite/fleet"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/internal/view/metrics"
)

func (a *app) fleetListCommand() *cobra.Command {
	var (
		flags             auditFlags
		asJSON, asMetrics bool
	)
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the machines, with the state of each one's log",
		Long: `List each log in the cluster: its machine, size, last seal, gaps, policy and mode,
approver resets, successors, how long it has been silent by the cluster's clock, and
the drift that no admin has acknowledged. A team's policy is shown by its revision.
It shows a log that fails verification; 'fwlog fleet verify' also exits 1 for it.`,
		Example: `  fwlog fleet list --server nats://127.0.0.1:4222
  fwlog fleet list --json | jq 'select(.silent_seconds > 86400) | .name'`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			au, err := a.audit(cmd.Context(), &flags)
			if err != nil {
				return err
			}
			defer au.conn.Close()
			if asMetrics {
				return metrics.Write(a.stdout, au.Summaries(time.Now()), time.Now())
			}
			return a.listFleet(au.Summaries(time.Now()), asJSON)
		},
	}
	flags.add(cmd)
	jsonFlag(cmd, &asJSON)
	cmd.Flags().BoolVar(&asMetrics, "prometheus", false, "print metrics in Prometheus's text format")
	cmd.MarkFlagsMutuallyExclusive("json", "prometheus")
	return cmd
}

func (a *app) listFleet(summaries []fleet.Summary, asJSON bool) error {
	if len(summaries) == 0 {
		a.notef("%v", errNoCopies)
		return nil
	}
	table := term.NewTable("MACHINE", "LOG", "EVENTS", "SEALED", "GAPS", "RESETS", "POLICY", "MODE", "SILENT", "DRIFT", "NOTES")
	for _, s := range summaries {
		if !asJSON {
			table.AddCells(fleetRow(s, time.Now())...)
		} else if err := writeJSON(a.stdout, s); err != nil {
			return err
		}
	}
	if asJSON {
		return nil
	}
	return table.Write(a.stdout, term.Detect(a.stdout))
}

func fleetRow(s fleet.Summary, now time.Time) []term.Cell {
	warnIf := func(bad bool, cell term.Cell) term.Cell {
		if bad {
			cell.Style = term.Yellow
		}
		return cell
	}
	count := func(n int) term.Cell { return warnIf(n > 0, term.Cell{Text: term.Number(n), Right: true}) }
	sealed, policy, silent := "never", "built-in", "-"
	if s.Sealed > 0 {
		sealed = term.Ago(s.SealedUntil, now)
	}
	if s.Revision > 0 {
		policy = fmt.Sprint("team r", s.Revision)
	} else if !s.Policy.IsZero() {
		policy = s.Policy.String()[:shortHex]
	}
	if !s.Heard.IsZero() {
		silent = term.Duration(time.Duration(max(s.Silent, 1)) * time.Second)
	}
	return []term.Cell{
		{Text: s.Name},
		{Text: fleet.ShortOrigin(s.Origin), Style: term.Dim},
		{Text: term.Number(s.Size), Right: true},
		{Text: sealed},
		count(s.Gaps), count(s.ApproverResets),
		{Text: policy},
		warnIf(s.Mode != fleet.Enforce, term.Cell{Text: s.Mode}),
		{Text: silent, Right: true},
		{Text: openDrift(s), Style: term.Yellow},
		fleetNotes(s),
	}
}

// openDrift names the kinds of drift that no admin has acknowledged.
func openDrift(s fleet.Summary) string {
	var kinds []string
	for _, drift := range s.Drift {
		if drift.Acknowledged == nil {
			kinds = append(kinds, string(drift.Kind))
		}
	}
	return strings.Join(kinds, ",")
}

func fleetNotes(s fleet.Summary) term.Cell {
	if s.Fault != "" {
		return term.Cell{Text: "FAILED: " + s.Fault, Style: term.Red}
	}
	var notes []string
	if s.Retired {
		notes = append(notes, "retired")
	}
	if s.Stops > 0 {
		notes = append(notes, term.Count(s.Stops, "stop")+" in force")
	}
	if s.Waiting > 0 {
		notes = append(notes, term.Number(s.Waiting)+" waiting for review")
	}
	if s.Job != "" {
		notes = append(notes, "job "+s.Job)
	}
	if s.BadSignatures > 0 {
		notes = append(notes, term.Count(s.BadSignatures, "bad approver signature"))
	}
	if s.Predecessor != "" {
		notes = append(notes, "successor of "+fleet.ShortOrigin(s.Predecessor))
	}
	for _, origin := range s.Successors {
		notes = append(notes, "succeeded by "+fleet.ShortOrigin(origin))
	}
	if s.Left {
		notes = append(notes, "removed the remote")
	}
	if s.Erasures > 0 {
		notes = append(notes, term.Count(s.Erasures, "erasure"))
	}
	if s.Withheld > 0 {
		notes = append(notes, "details withheld")
	}
	return term.Cell{Text: strings.Join(notes, "; ")}
}

const shortHex = 8
