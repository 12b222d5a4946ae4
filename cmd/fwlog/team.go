package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/internal/approver"
	"github.com/fwlog/fwlog/internal/secrets"
	"github.com/fwlog/fwlog/internal/team"
	"github.com/fwlog/fwlog/signer"
)

func (a *app) teamCommand() *cobra.Command {
	cmd := group("team", "Found a team, invite and join it, and publish its policy",
		"  fwlog team init acme --nodes n1.example,n2.example,n3.example\n  fwlog team invite ana-laptop --team acme\n  fwlog team join ana-laptop"+invitationSuffix,
		a.teamInitCommand(), a.teamInviteCommand(), a.teamListCommand(), a.teamRetireCommand(),
		a.teamPublishCommand(), a.teamBoundaryCommand(), a.teamAcknowledgeCommand(), a.teamPasskeyCommand(),
		a.teamJoinCommand(), a.teamHeartbeatCommand(), a.teamFinishCommand(), a.teamLeaveCommand())
	cmd.Long = `A team's machines copy their logs to its NATS cluster, and take from there its signed
policy, its reviewers' answers and its stops. 'fwlog fleet' is for auditors and reviewers.`
	return cmd
}

// A seatFlag names the folder of a team's admin, reviewer or auditor.
type seatFlag struct{ dir string }

func (f *seatFlag) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.dir, "team", "", "the `folder` that 'team init' made (default $FWLOG_TEAM, else what this home has joined as)")
}

var errNoSeat = errors.New("you have not joined a team as an admin, reviewer or auditor; run 'fwlog team join FILE', or pass the team's folder with --team")

func (a *app) seat(flag seatFlag) (*team.Seat, error) {
	if named := cmp.Or(flag.dir, os.Getenv("FWLOG_TEAM")); named != "" {
		seat, err := team.OpenSeat(named)
		if err != nil {
			return nil, withCode(exitUsage, err)
		}
		return seat, nil
	}
	dir, err := a.home()
	if err != nil {
		return nil, withCode(exitUsage, errNoSeat)
	}
	seat, err := team.OpenSeat(team.SeatIn(dir))
	if errors.Is(err, team.ErrNoSeat) {
		return nil, withCode(exitUsage, errNoSeat)
	}
	return seat, err
}

// A passphraseFlag lets a script give a passphrase that a person would type. A command
// that approves does not offer it.
type passphraseFlag struct {
	offered bool
	file    string
}

func (f *passphraseFlag) add(cmd *cobra.Command, whose string) {
	f.offered = true
	cmd.Flags().StringVar(&f.file, "passphrase-file", "", "read "+whose+" passphrase from this `file`, and ask for nothing")
}

// passphrase returns what the file holds, or else what ask gets from the person.
func (a *app) passphrase(ctx context.Context, flag passphraseFlag, ask func(*approver.Terminal) (string, error)) (string, error) {
	if flag.file != "" {
		return secrets.ReadPassphrase(flag.file)
	}
	terminal, err := a.attend(ctx)
	if err != nil && flag.offered {
		return "", fmt.Errorf("%w; a script can pass --passphrase-file", err)
	} else if err != nil {
		return "", err
	}
	defer terminal.Close()
	return ask(terminal)
}

// attend returns the terminal of a person, who needs no log of their own.
func (a *app) attend(ctx context.Context) (*approver.Terminal, error) {
	dir, err := a.home()
	if err != nil {
		return nil, err
	}
	p, err := approver.Meet(ctx, dir)
	if err != nil {
		return nil, err
	}
	return p.Terminal, nil
}

// officeFlags are those of every command that uses the team's key.
type officeFlags struct {
	seatFlag
	passphraseFlag
}

func (f *officeFlags) add(cmd *cobra.Command) {
	f.seatFlag.add(cmd)
	f.passphraseFlag.add(cmd, "the team's")
}

// inOffice asks for the team's passphrase, and calls work with the key unlocked.
func (a *app) inOffice(ctx context.Context, flags officeFlags, work func(*team.Office) error) error {
	seat, err := a.seat(flags.seatFlag)
	if err != nil {
		return err
	}
	if seat.Role != team.Admin {
		return seat.Lacks(team.Admin)
	}
	passphrase, err := a.passphrase(ctx, flags.passphraseFlag, func(t *approver.Terminal) (string, error) { return t.Secret(ctx, "Team's passphrase: ") })
	if err != nil {
		return err
	}
	office, err := seat.Office(ctx, passphrase)
	if errors.Is(err, signer.ErrPassphrase) {
		return fmt.Errorf("%w, so nothing was done", err)
	} else if err != nil {
		return fmt.Errorf("%w; check that the nodes run, and try again", err)
	}
	defer office.Close()
	err = work(office)
	if office.Unreached > 0 {
		a.notef("%d of the %d nodes did not answer; a node learns of the change from the others within a minute of its return", office.Unreached, len(seat.URLs))
	}
	return err
}
