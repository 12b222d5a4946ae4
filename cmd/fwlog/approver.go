package main

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/approver"
	"github.com/fwlog/fwlog/internal/log/store"
	"github.com/fwlog/fwlog/internal/sys/term"
)

func (a *app) approverCommand() *cobra.Command {
	return group("approver", "Set up the passphrase that only a person can loosen with", "  fwlog approver init",
		&cobra.Command{
			Use:     "init",
			Short:   "Choose a passphrase and enrol its key",
			Example: "  fwlog approver init",
			Args:    cobra.NoArgs,
			RunE:    a.withPerson(approver.Meet, a.enrol),
		},
		&cobra.Command{
			Use:     "rotate",
			Short:   "Change the passphrase and the key, and keep what was granted",
			Example: "  fwlog approver rotate",
			Args:    cobra.NoArgs,
			RunE:    a.withPerson(approver.MeetApprover, a.rotate),
		},
		&cobra.Command{
			Use:   "reset",
			Short: "Replace a forgotten passphrase, and void what it granted",
			Long: `Replace a forgotten passphrase, and void what it granted.

Approvals, a pause, vault bindings, passkeys and clearings of taint end. The applied
policy and all taint stay. The old key does not sign a reset, so the log,
'fwlog status' and 'fwlog verify' point it out from then on.`,
			Example: "  fwlog approver reset",
			Args:    cobra.NoArgs,
			RunE:    a.withPerson(approver.MeetApprover, a.reset),
		},
		a.passkeyCommand(), a.approverStatusCommand())
}

// offerApprover offers to enrol an approver, if there is none and a person is
// there to ask.
func (a *app) offerApprover(ctx context.Context) error {
	dir, err := a.home()
	if err != nil {
		return err
	}
	if state, err := a.stateOrEmpty(ctx); err != nil || state.Authority.Enrolled() {
		return err
	}
	const missing = "no approver yet, so nobody can approve a call that is held while you are away; 'fwlog approver init' sets one up"
	p, err := approver.Meet(ctx, dir)
	if err != nil {
		a.notef(missing)
		return nil // with nobody to ask there is nothing to offer
	}
	defer p.Close()
	yes, err := p.Confirm(ctx, "Calls that are held while you are away need an approver. Set one up now?")
	if yes {
		return a.enrol(ctx, p)
	}
	if err == nil || errors.Is(err, approver.ErrCancelled) {
		a.notef(missing)
		return nil
	}
	return err
}

func (a *app) enrol(ctx context.Context, p *approver.Person) error {
	change, err := p.Enrol(ctx)
	if err == nil {
		a.printf("approver %s enrolled in event %d\nfrom now on, an edit of policy.toml takes effect with 'fwlog policy apply'\n", change.ID, change.Seq)
	}
	return err
}

func (a *app) rotate(ctx context.Context, p *approver.Person) error {
	change, err := p.Rotate(ctx)
	if err != nil {
		return err
	}
	a.printf("approver %s replaced %s in event %d\n", change.ID, change.Replaces, change.Seq)
	if n := len(p.Shown.Authority.Passkeys); n > 0 {
		a.printf("%s can still approve; if somebody knew the old passphrase, go through 'fwlog approver passkey list'\n", term.Count(n, "passkey"))
	}
	return nil
}

func (a *app) reset(ctx context.Context, p *approver.Person) error {
	change, err := p.Reset(ctx)
	if err == nil {
		a.printf("approver RESET in event %d: %s replaced %s, whose grants are void\n", change.Seq, change.ID, change.Replaces)
	}
	return err
}

func (a *app) approverStatusCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show the enrolled key, and any passkeys and resets",
		Example: "  fwlog approver status",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			dir, err := a.home()
			if err != nil {
				return err
			}
			state, err := store.StateOrEmpty(cmd.Context(), dir)
			if err != nil {
				return err
			}
			status := approver.StatusOf(dir, state)
			if !asJSON {
				a.printApproverStatus(status, state.Authority.Passkeys)
			} else if err := writeJSON(a.stdout, status); err != nil {
				return err
			}
			if status.Problem != "" {
				return errors.New(status.Problem)
			}
			return nil
		},
	}
	jsonFlag(cmd, &asJSON)
	return cmd
}

func (a *app) printApproverStatus(status approver.Status, passkeys []events.Passkey) {
	if !status.Enrolled {
		a.printf("no approver is enrolled; 'fwlog approver init' sets one up\n")
		return
	}
	a.printf("approver  %s, enrolled since event %d\nkey file  %s\n", status.ID, status.Since, term.Escape(status.File))
	for _, key := range passkeys {
		a.printf("passkey   %s, at %s\n", term.Escape(key.Name), term.Escape(key.Origin))
	}
	for _, reset := range status.Resets {
		a.printf("%s     in event %d, %s, without the old key's consent\n",
			term.Detect(a.stdout).Paint(term.Red, "RESET"), reset.Seq, reset.Time.Local().Format(time.DateTime))
	}
}
