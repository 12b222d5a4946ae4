package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/internal/judge/replay"
	"github.com/fwlog/fwlog/internal/offsite/fleet"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/internal/team"
)

type publishOptions struct {
	officeFlags
	dryRun, noReplay bool
}

func (a *app) teamPublishCommand() *cobra.Command {
	var opts publishOptions
	cmd := &cobra.Command{
		Use:   "publish FILE",
		Short: "Sign the next revision of the team's policy",
		Long: `Sign a policy for every machine of the team. It is written as policy.toml is, and what
it names is a floor that nobody's own policy, grant or pause goes below.

It is first held against the team's boundary, and then played over each machine's log,
to show which past verdicts it would change.`,
		Example: "  fwlog team publish team.toml --dry-run\n  fwlog team publish team.toml",
		Args:    cobra.ExactArgs(1),
		RunE:    func(cmd *cobra.Command, args []string) error { return a.publish(cmd.Context(), args[0], opts) },
	}
	opts.add(cmd)
	cmd.Flags().BoolVar(&opts.dryRun, "dry-run", false, "check it and show what would change, and publish nothing")
	cmd.Flags().BoolVar(&opts.noReplay, "no-replay", false, "do not read the machines' logs to see what would change")
	return cmd
}

func readTeamPolicy(path string) (string, *policy.Team, error) {
	text, err := readNamedPolicy(path)
	if err != nil {
		return "", nil, err
	}
	parsed, err := policy.ParseTeam(text)
	if err = cmp.Or(err, policy.CheckRecordable(text)); err != nil {
		return "", nil, fmt.Errorf("%s: %w", path, err)
	}
	return text, parsed, nil
}

func (a *app) publish(ctx context.Context, path string, opts publishOptions) error {
	text, parsed, err := readTeamPolicy(path)
	if err != nil {
		return err
	}
	// A new cluster has nothing to read until the team's key has set it up.
	var checked *team.Membership
	if desk, err := a.desk(ctx, opts.seatFlag); err == nil {
		desk.Conn.Close()
		checked = desk.Membership
		if err := a.vetPolicy(ctx, path, parsed, checked, opts); err != nil || opts.dryRun {
			return err
		}
	} else if opts.dryRun {
		return err
	}
	return a.inOffice(ctx, opts.officeFlags, func(office *team.Office) error {
		if checked == nil || checked.Boundary != office.Current.Boundary {
			if err := a.vetPolicy(ctx, path, parsed, office.Current, opts); err != nil {
				return err
			}
		}
		if err := office.Publish(ctx, text); err != nil {
			return err
		}
		a.printf("published revision %d; 'fwlog fleet list' shows which machines have it\n", office.Current.Policy.Number)
		return nil
	})
}

// vetPolicy refuses a policy that is not within the boundary, and shows what it would change.
func (a *app) vetPolicy(ctx context.Context, path string, parsed *policy.Team, m *team.Membership, opts publishOptions) error {
	if m.Boundary == "" {
		a.notef("the team has no boundary to hold this against; 'fwlog team boundary FILE' sets one")
	} else if boundary, err := policy.ParseTeam(m.Boundary); err != nil {
		return fmt.Errorf("this fwlog cannot read the team's boundary: %w", err)
	} else if err := a.printWithin(path, "the team's boundary", parsed.Within(boundary), false); err != nil {
		return err
	}
	if opts.noReplay {
		return nil
	}
	au, err := a.auditTeam(ctx, &auditFlags{seatFlag: opts.seatFlag})
	if err != nil {
		return fmt.Errorf("%w; --no-replay publishes without reading the logs", err)
	}
	defer au.conn.Close()
	var total replay.Comparison
	replayed := 0
	for _, log := range au.Logs {
		comparison, err := replay.CompareTeam(replay.Log{Events: log.Events(ctx, au.conn)}, parsed, func(replay.Difference) error { return nil })
		if err != nil {
			a.notef("what would change on %s (%s) is not known: %v", log.Name(), fleet.ShortOrigin(log.Origin), err)
			continue
		}
		total.Add(comparison)
		replayed++
	}
	if replayed == 0 {
		return ctx.Err()
	}
	if total.Withheld > 0 {
		a.notef("%s could not be judged again, for want of details", term.Count(total.Withheld, "call"))
	}
	a.printf("over the past calls in %s:\n", term.Count(replayed, "log"))
	return errors.Join(ctx.Err(), a.printComparison(total))
}

func (a *app) teamBoundaryCommand() *cobra.Command {
	var flags officeFlags
	cmd := &cobra.Command{
		Use:   "boundary [FILE]",
		Short: "Set or print the policy that no published one may allow more than",
		Long: `Sign FILE as the team's boundary, or print the present one. 'team publish' refuses a
policy that allows anything which the boundary does not. Machines never see it.`,
		Example: "  fwlog team boundary boundary.toml",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return a.printBoundary(cmd.Context(), flags.seatFlag)
			}
			return a.setBoundary(cmd.Context(), args[0], flags)
		},
	}
	flags.add(cmd)
	return cmd
}

func (a *app) printBoundary(ctx context.Context, flag seatFlag) error {
	desk, err := a.desk(ctx, flag)
	if err != nil {
		return err
	}
	defer desk.Conn.Close()
	if desk.Membership.Boundary == "" {
		return errors.New("the team has no boundary; 'fwlog team boundary FILE' sets one")
	}
	a.printf("%s", desk.Membership.Boundary)
	return nil
}

func (a *app) setBoundary(ctx context.Context, path string, flags officeFlags) error {
	text, boundary, err := readTeamPolicy(path)
	if err != nil {
		return err
	}
	return a.inOffice(ctx, flags, func(office *team.Office) error {
		err := office.Change(ctx, func(m *team.Membership) error {
			m.Boundary = cmp.Or(text, "\n") // an empty file is the built-in policy, and a boundary too
			return nil
		})
		if err != nil {
			return err
		}
		a.printf("the boundary is set\n")
		if inForce, err := policy.ParseTeam(office.Current.Policy.Text); err != nil || len(inForce.Within(boundary)) > 0 {
			a.notef("the policy in force is not within it, and stays until you publish another")
		}
		return nil
	})
}
