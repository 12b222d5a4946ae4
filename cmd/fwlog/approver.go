package main

import (
	"context"
	"crypto/ed25519"
	"errors"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/approver"
	"github.com/fwlog/fwlog/internal/daemon/client"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/projections"
	"github.com/fwlog/fwlog/signer"
)

func (a *app) approverCommand() *cobra.Command {
	return group("approver", "Set up the passphrase that only a person can loosen with", "  fwlog approver init",
		&cobra.Command{
			Use:     "init",
			Short:   "Choose a passphrase and enrol its key",
			Example: "  fwlog approver init",
			Args:    cobra.NoArgs,
			RunE:    a.seated(a.sit, a.enrol),
		},
		&cobra.Command{
			Use:     "rotate",
			Short:   "Change the passphrase and the key, and keep what was granted",
			Example: "  fwlog approver rotate",
			Args:    cobra.NoArgs,
			RunE:    a.seated(a.sitAsApprover, a.rotate),
		},
		&cobra.Command{
			Use:   "reset",
			Short: "Replace a forgotten passphrase, and void what it granted",
			Long: `Replace a forgotten passphrase, and void what it granted.

Approvals, a pause, vault bindings and clearings of taint end. The applied policy
and all taint stay. The old key does not sign a reset, so the log, 'fwlog status'
and 'fwlog verify' point it out from then on.`,
			Example: "  fwlog approver reset",
			Args:    cobra.NoArgs,
			RunE:    a.seated(a.sitAsApprover, a.reset),
		},
		a.approverStatusCommand())
}

// seated returns a command's body that runs with a person present.
func (a *app) seated(sit func(context.Context) (*sitting, error), run func(context.Context, *sitting) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, _ []string) error {
		s, err := sit(cmd.Context())
		if err != nil {
			return err
		}
		defer s.Close()
		return run(cmd.Context(), s)
	}
}

// offerApprover offers to enrol an approver, if there is none and a person is
// there to ask.
func (a *app) offerApprover(ctx context.Context) error {
	s, err := a.sit(ctx)
	if err != nil {
		return nil // with nobody to ask there is nothing to offer
	}
	defer s.Close()
	if s.state.Authority.Enrolled() {
		return nil
	}
	yes, err := s.Confirm(ctx, "Calls that are held while you are away need an approver. Set one up now?")
	if yes {
		return a.enrol(ctx, s)
	}
	if err == nil || errors.Is(err, approver.ErrCancelled) {
		a.notef("no approver yet; 'fwlog approver init' sets one up at any time")
		return nil
	}
	return err
}

func (a *app) enrol(ctx context.Context, s *sitting) error {
	if s.state.Authority.Enrolled() {
		return errors.New("an approver is already enrolled; 'fwlog approver rotate' changes the passphrase, and 'fwlog approver reset' replaces a forgotten one")
	}
	key := signer.NewApprover()
	file, err := s.newKeyFile(ctx, key)
	if err != nil {
		return err
	}
	// The signature names the log, so there has to be one.
	if _, err := a.ensureLog(ctx); err != nil {
		return err
	}
	if s.state, err = a.state(ctx); err != nil {
		return err
	}
	seq, err := s.announce(ctx, file, key, &events.ApproverEnrol{})
	if err != nil {
		return err
	}
	a.printf("approver %s enrolled in event %d\nfrom now on, an edit of policy.toml takes effect with 'fwlog policy apply'\n", approver.ID(file.Public), seq)
	return nil
}

func (a *app) rotate(ctx context.Context, s *sitting) error {
	if err := s.unlock(ctx); err != nil {
		return err
	}
	file, err := s.newKeyFile(ctx, s.key.Rotated())
	if err != nil {
		return err
	}
	seq, err := s.announce(ctx, file, s.key.Approver, &events.ApproverRotate{})
	if err != nil {
		return err
	}
	a.printf("approver %s replaced %s in event %d\n", approver.ID(file.Public), file.Replaces, seq)
	return nil
}

func (a *app) reset(ctx context.Context, s *sitting) error {
	s.Printf(`A reset replaces the approver's key without the old key's consent.
  - Approvals, a pause, vault bindings and clearings of taint are void.
  - The applied policy and all taint stay.
  - The log, 'fwlog status' and 'fwlog verify' point the reset out from now on.
`)
	if _, err := os.Stat(s.dir.Path("vault", "vault.json")); err == nil {
		s.Printf("  - A file vault that is sealed under the old key can no longer be opened. Its files are kept.\n")
	}
	if yes, err := s.Confirm(ctx, "Reset the approver?"); err != nil {
		return err
	} else if !yes {
		return approver.ErrCancelled
	}
	key := signer.NewApprover()
	file, err := s.newKeyFile(ctx, key)
	if err != nil {
		return err
	}
	file.Reset = true
	seq, err := s.announce(ctx, file, key, &events.ApproverReset{})
	if err != nil {
		return err
	}
	a.printf("approver RESET in event %d: %s replaced %s, whose grants are void\n", seq, approver.ID(file.Public), file.Replaces)
	return nil
}

func (s *sitting) newKeyFile(ctx context.Context, key *signer.Approver) (*approver.KeyFile, error) {
	passphrase, err := s.NewPassphrase(ctx)
	if err != nil {
		return nil, err
	}
	return approver.NewKeyFile(key, passphrase, s.state.Authority.Key)
}

// announce saves a new key and then has the log name it. The file stays even if
// that fails, since an event whose answer was lost may still have been stored.
func (s *sitting) announce(ctx context.Context, file *approver.KeyFile, signedBy *signer.Approver, detail events.Detail) (uint64, error) {
	draft, err := events.NewDraft(events.Leaf{Approver: file.Public}, detail)
	if err != nil {
		return 0, err
	}
	if draft, err = s.sign(signedBy, draft); err != nil {
		return 0, err
	}
	if err := file.Save(s.dir); err != nil {
		return 0, err
	}
	seq, err := client.Submit(ctx, s.dir, draft)
	if err != nil {
		return 0, err
	}
	if err := file.Tidy(s.dir); err != nil {
		s.Printf("The old key's file could not be cleared away: %s\n", term.Escape(err.Error()))
	}
	return seq, nil
}

// approverStatus is what `approver status --json` prints.
type approverStatus struct {
	Enrolled bool              `json:"enrolled"`
	ID       string            `json:"id,omitzero"`
	Key      ed25519.PublicKey `json:"key,omitempty"`
	Since    uint64            `json:"since,omitzero"`
	File     string            `json:"file,omitzero"`
	// Problem says why the key's file cannot be used.
	Problem string              `json:"problem,omitzero"`
	Resets  []projections.Cause `json:"resets"`
}

func (a *app) approverStatusCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show the enrolled key, and any resets",
		Example: "  fwlog approver status",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			status, err := a.approverStatus(cmd.Context())
			if err != nil {
				return err
			}
			if !asJSON {
				a.printApproverStatus(status)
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

func (a *app) approverStatus(ctx context.Context) (approverStatus, error) {
	dir, err := a.home()
	if err != nil {
		return approverStatus{}, err
	}
	state, err := a.stateOrEmpty(ctx)
	if err != nil || !state.Authority.Enrolled() {
		return approverStatus{}, err
	}
	key := state.Authority.Key
	status := approverStatus{
		Enrolled: true, ID: approver.ID(key), Key: key, Since: state.Authority.Since,
		File: approver.Path(dir, key), Resets: state.Resets,
	}
	if _, err := approver.Load(dir, key); err != nil {
		status.Problem = err.Error()
	}
	return status, nil
}

func (a *app) printApproverStatus(status approverStatus) {
	if !status.Enrolled {
		a.printf("no approver is enrolled; 'fwlog approver init' sets one up\n")
		return
	}
	a.printf("approver  %s, enrolled since event %d\nkey file  %s\n", status.ID, status.Since, term.Escape(status.File))
	for _, reset := range status.Resets {
		a.printf("%s     in event %d, %s, without the old key's consent\n",
			term.Detect(a.stdout).Paint(term.Red, "RESET"), reset.Seq, reset.Time.Local().Format(time.DateTime))
	}
}
