package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/internal/offsite/fleet"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/internal/team"
)

func (a *app) teamAcknowledgeCommand() *cobra.Command {
	var (
		flags  officeFlags
		kinds  []string
		reason string
	)
	cmd := &cobra.Command{
		Use:     "acknowledge MACHINE...",
		Aliases: []string{"ack"},
		Short:   "Accept the drift that machines show now, so that 'fleet verify' passes them",
		Long: `Sign that a machine's present drift is accounted for. A later drift of the same kind
counts again. Acknowledged silence lasts until the next heartbeat.

The kinds are ` + driftKindList() + ".",
		Example: "  fwlog team acknowledge ben-laptop --kind silent --reason \"on leave until May\"",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, names []string) error {
			for i, kind := range kinds {
				if kinds[i] = strings.ToLower(strings.TrimSpace(kind)); !slices.Contains(fleet.DriftKinds(), fleet.DriftKind(kinds[i])) {
					return usagef("unknown kind %q: choose from %s", kind, driftKindList())
				}
			}
			if err := checkReason(reason); err != nil {
				return err
			}
			au, err := a.auditTeam(cmd.Context(), &auditFlags{seatFlag: flags.seatFlag})
			if err != nil {
				return err
			}
			defer au.conn.Close()
			logs, err := au.pick(names)
			if err != nil {
				return err
			}
			acknowledgements := a.presentDrift(au.Audit, logs, kinds, reason)
			if len(acknowledgements) == 0 {
				return errors.New("there is no such drift to acknowledge; see 'fwlog fleet list'")
			}
			return a.inOffice(cmd.Context(), flags, func(office *team.Office) error {
				err := office.Acknowledge(cmd.Context(), acknowledgements)
				if err == nil {
					a.printf("acknowledged %s\n", term.Count(len(acknowledgements), "drift"))
				}
				return err
			})
		},
	}
	flags.add(cmd)
	cmd.Flags().StringSliceVar(&kinds, "kind", nil, "only drift of this `kind` (default all that is shown)")
	cmd.Flags().StringVar(&reason, "reason", "", "the `text` that auditors see beside it")
	return cmd
}

func driftKindList() string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(fleet.DriftKinds()), "[]"), " ", ", ")
}

// presentDrift prints the open drift of logs, of the given kinds or of all, and returns
// what would acknowledge it.
func (a *app) presentDrift(audit *fleet.Audit, logs []*fleet.Log, kinds []string, reason string) (acknowledgements []team.Acknowledgement) {
	var demands fleet.Demands
	if slices.Contains(kinds, string(fleet.Silent)) {
		demands.MaxSilence = time.Nanosecond // so that it can be acknowledged before a leave begins to show
	}
	for _, f := range audit.Findings(demands, time.Now()) {
		if !slices.ContainsFunc(logs, func(log *fleet.Log) bool { return log.Origin == f.Origin }) {
			continue
		}
		for _, drift := range f.Drift {
			if drift.Acknowledged == nil && (kinds == nil || slices.Contains(kinds, string(drift.Kind))) {
				a.printf("%s (%s): %s [%s]\n", term.Escape(f.Name), fleet.ShortOrigin(f.Origin), term.Escape(drift.Text), drift.Kind)
				acknowledgements = append(acknowledgements, team.Acknowledgement{Origin: f.Origin, Kind: string(drift.Kind), Mark: drift.Mark, Reason: reason})
			}
		}
	}
	return acknowledgements
}
