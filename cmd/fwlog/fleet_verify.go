package main

import (
	"cmp"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/internal/offsite/fleet"
	"github.com/fwlog/fwlog/internal/offsite/remote"
	"github.com/fwlog/fwlog/internal/sys/term"
)

func (a *app) fleetVerifyCommand() *cobra.Command {
	var (
		flags  auditFlags
		demand demandFlags
		asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Prove every machine's copy, and that each machine still records and enforces",
		Long: `Verify what each machine has sent since the last run, and hold its log against the
key and the head that were seen before. What follows the last seal in a copy rests
on the log key alone.

In a team, a machine also fails if it has sent no log, has begun another, or has
diverged from its copy. The other kinds of drift fail when a flag says so, until an
admin has run 'fwlog team acknowledge'.

Without a team, a roster lists one verifier key a line, as 'fwlog log key' prints
it, with the machine's name before it if you like. With one, a missing, extra or
re-keyed log fails.

Exit status: 0 all are sound, 1 one is not or the stream is set to drop messages,
2 usage, 3 could not check.`,
		Example: `  fwlog fleet verify --max-silence 3d --require-policy --require-enforce
  fwlog fleet verify --server tls://n1.example --nkey auditor.nk --roster machines.txt --strict`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			demands, err := demand.read(cmd)
			if err != nil {
				return err
			}
			au, err := a.audit(cmd.Context(), &flags)
			if err != nil {
				return err
			}
			defer au.conn.Close()
			if demands.Policy && au.Membership == nil {
				return usagef("--require-policy needs a team, and --server reaches none")
			}
			lossy := au.conn.CheckLimits(cmd.Context())
			if lossy != nil && !errors.Is(lossy, remote.ErrLossy) {
				return withCode(exitUnchecked, lossy)
			}
			return a.reportFleet(au.Findings(demands, time.Now()), lossy, au.checked, asJSON)
		},
	}
	flags.add(cmd)
	demand.add(cmd)
	cmd.Flags().BoolVar(&flags.full, "full", false, "read every copy again from its first event")
	jsonFlag(cmd, &asJSON)
	return cmd
}

// demandFlags say what fails a machine.
type demandFlags struct {
	fleet.Demands
	roster string
}

func (f *demandFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.roster, "roster", "", "the `file` that lists the logs that should be there")
	cmd.Flags().BoolVar(&f.Strict, "strict", false, "fail if a log has gaps")
	cmd.Flags().Var((*span)(&f.MaxSilence), "max-silence", "fail a machine that has sent nothing (in a team, no heartbeat) for this long, such as 3d")
	cmd.Flags().BoolVar(&f.Policy, "require-policy", false, "fail a machine that lacks the latest revision of the team's policy")
	cmd.Flags().BoolVar(&f.Enforce, "require-enforce", false, "fail a machine that was paused, put in shadow mode or unhooked, reset its approver, or left")
}

func (f *demandFlags) read(cmd *cobra.Command) (demands fleet.Demands, err error) {
	if demands = f.Demands; cmd.Flags().Changed("roster") {
		demands.Roster, err = readRoster(f.roster)
	}
	return demands, err
}

func readRoster(path string) (fleet.Roster, error) {
	text, err := remote.ReadText(path)
	if err != nil {
		return nil, usagef("cannot read the roster: %w", err)
	}
	roster, err := fleet.ParseRoster(text)
	if err != nil {
		return nil, usagef("the roster %s: %w", path, err)
	}
	return roster, nil
}

func (a *app) reportFleet(findings []fleet.Finding, lossy error, checked uint64, asJSON bool) error {
	screen := term.Detect(a.stdout)
	var failed int
	var size, sealed uint64
	for _, f := range findings {
		size, sealed = size+f.Size, sealed+f.Sealed
		if f.Result.Fails() {
			failed++
		}
		line := term.Escape(f.Name)
		if f.Origin != "" {
			line += " (" + term.Escape(f.Origin) + ")"
		}
		switch {
		case asJSON:
			if err := writeJSON(a.stdout, f); err != nil {
				return err
			}
		case f.Result == fleet.Excused:
			a.printf("%s %s is damaged, and an admin has acknowledged that: %s\n", screen.Paint(term.Yellow, "note:"), line, term.Escape(f.Problem))
		case f.Result.Fails():
			a.printf("%s %s is %s: %s\n", screen.Paint(term.Red, "FAILED:"), line, f.Result, term.Escape(f.Problem))
		case f.Gaps+f.ApproverResets > 0:
			a.printf("%s %s has %s and %s\n", screen.Paint(term.Yellow, "note:"), line, term.Count(f.Gaps, "gap"), term.Count(f.ApproverResets, "approver reset"))
		}
		if f.Erasures > 0 && !asJSON {
			a.printf("%s %s has %s; see 'fwlog fleet tail --type log.erase'\n", screen.Paint(term.Yellow, "note:"), line, term.Count(f.Erasures, "erasure"))
		}
		if kinds := openDrift(f.Summary); kinds != "" && !f.Result.Fails() && !asJSON {
			a.printf("%s %s has drift that this check allows: %s\n", screen.Paint(term.Yellow, "note:"), line, kinds)
		}
	}
	switch {
	case failed > 0:
		a.notef("%s of %s failed", term.Number(failed), term.Count(len(findings), "log"))
		return cmp.Or(lossy, errReported)
	case lossy != nil:
		return lossy
	case !asJSON:
		a.printf("%s %s with %s, %s of them sealed; %s verified in this run\n", screen.Paint(term.Green, "ok:"),
			term.Count(len(findings), "log"), term.Count(size, "event"), term.Number(sealed), term.Number(checked))
	}
	return nil
}
