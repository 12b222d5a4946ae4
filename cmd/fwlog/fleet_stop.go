package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/redact"
	"github.com/fwlog/fwlog/internal/offsite/fleet"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/internal/team"
)

// switchFlags say what a stop or a resume is for.
type switchFlags struct {
	auditFlags
	machine, session string
}

func (f *switchFlags) add(cmd *cobra.Command, all string) {
	f.addTeam(cmd)
	cmd.Flags().StringVar(&f.machine, "machine", "", "the machine or pool with this `name`")
	cmd.Flags().StringVar(&f.session, "session", "", "the session whose `id` is, or begins with, this")
	cmd.Flags().Bool("all", false, all)
	cmd.MarkFlagsOneRequired("machine", "session", "all")
	cmd.MarkFlagsMutuallyExclusive("all", "machine")
	cmd.MarkFlagsMutuallyExclusive("all", "session")
	cmd.Args = cobra.MatchAll(cobra.NoArgs, func(cmd *cobra.Command, _ []string) error {
		if all, _ := cmd.Flags().GetBool("all"); cmd.Flag("all").Changed && !all {
			return errors.New("name a machine or a session, or pass --all")
		}
		return refuseEmptyFlags(cmd, "machine", "session")
	})
}

func (a *app) fleetStopCommand() *cobra.Command {
	var (
		flags  switchFlags
		secret passphraseFlag
		reason string
	)
	cmd := &cobra.Command{
		Use:   "stop {--session ID | --machine NAME | --all}",
		Short: "Refuse every further call of a session, a machine or the whole fleet",
		Long: `Sign a stop. A machine that is connected records it at once, and any other when it next
connects. Only a reviewer can undo it. Commands that are already running go on.`,
		Example: "  fwlog fleet stop --machine ben-laptop --reason \"looking into a leak\"\n  fwlog fleet stop --all",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := checkReason(reason); err != nil {
				return err
			}
			return a.stopFleet(cmd.Context(), &flags, secret, redact.Text(reason))
		},
	}
	flags.add(cmd, "stop every machine, also those that join later")
	secret.add(cmd, "your")
	cmd.Flags().StringVar(&reason, "reason", "", "the `text` that the agents are told")
	return cmd
}

func (a *app) stopFleet(ctx context.Context, flags *switchFlags, secret passphraseFlag, reason string) error {
	// Only finding a session waits for the logs to be verified.
	desk, err := a.desk(ctx, flags.seatFlag)
	if err != nil {
		return err
	}
	defer desk.Conn.Close()
	stop := team.Stop("", "", reason)
	if flags.machine != "" {
		member := desk.Membership.Member(flags.machine)
		if !member.Active() || !member.Role.Records() {
			return fmt.Errorf("the team has no machine %q; see 'fwlog team list'", flags.machine)
		}
		stop.Machine = member.Name
	}
	if flags.session != "" {
		if stop.Machine, stop.Session, err = a.findFleetSession(ctx, flags); err != nil {
			return err
		}
	}
	if stop, err = desk.Prepare(stop, desk.Seat.Name); err != nil {
		return err
	}
	if err := a.signAndSend(ctx, desk, secret, saying("Stopping "+stopTarget(stop)+"."), stop); err != nil {
		return err
	}
	a.printf("stopped %s\n'fwlog fleet list' shows where that is in force, and 'fwlog fleet resume' undoes it\n", term.Escape(stopTarget(stop)))
	return nil
}

func (a *app) findFleetSession(ctx context.Context, flags *switchFlags) (machine, session string, err error) {
	au, err := a.auditTeam(ctx, &flags.auditFlags)
	if err != nil {
		return "", "", err
	}
	defer au.conn.Close()
	logs, err := au.pick(strings.Fields(flags.machine))
	if err != nil {
		return "", "", err
	}
	log, session, err := fleet.FindSession(logs, strings.TrimSpace(flags.session))
	if err != nil {
		return "", "", err
	}
	return log.Sender, session, nil
}

func stopTarget(stop events.Order) string {
	if stop.Session != "" {
		return "session " + stop.Session + " on " + stop.Machine
	}
	return cmp.Or(stop.Machine, "every machine")
}

func (a *app) fleetResumeCommand() *cobra.Command {
	var flags switchFlags
	cmd := &cobra.Command{
		Use:     "resume {--session ID | --machine NAME | --all}",
		Short:   "Undo stops",
		Long:    "Undo the stops that name a session or a machine, or every stop. A stop of every\nmachine ends only with --all.",
		Example: "  fwlog fleet resume --machine ben-laptop\n  fwlog fleet resume --all",
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.resumeFleet(cmd.Context(), &flags) },
	}
	flags.add(cmd, "undo every stop")
	return cmd
}

func (a *app) resumeFleet(ctx context.Context, flags *switchFlags) error {
	au, err := a.auditTeam(ctx, &flags.auditFlags)
	if err != nil {
		return err
	}
	defer au.conn.Close()
	desk := au.Desk(au.conn)
	stops, err := au.Stops(ctx, au.conn)
	if err != nil {
		return withCode(exitUnchecked, err)
	}
	var resumes []events.Order
	var shown []string
	for _, stop := range stops {
		line := fmt.Sprintf("%s's stop of %s, %s", stop.By, stopTarget(stop), term.Ago(stop.Time, time.Now()))
		resume, err := desk.Prepare(team.Resume(stop), desk.Seat.Name)
		switch {
		case flags.machine != "" && !strings.EqualFold(stop.Machine, flags.machine), !strings.HasPrefix(stop.Session, flags.session):
			a.notef("this leaves %s", line)
		case err != nil:
			a.notef("this leaves %s: %v", line, err)
		default:
			resumes, shown = append(resumes, resume), append(shown, strings.TrimSuffix(line+": "+stop.Reason, ": "))
		}
	}
	if len(resumes) == 0 {
		return errors.New("there is no such stop that you can undo")
	}
	if err := a.signAndSend(ctx, desk, passphraseFlag{}, saying("Undoing "+strings.Join(shown, "\nand ")), resumes...); err != nil {
		return err
	}
	a.printf("undid %s\n", term.Count(len(resumes), "stop"))
	return nil
}
