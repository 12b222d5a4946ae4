package main

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/internal/approver"
	"github.com/fwlog/fwlog/internal/daemon/client"
	"github.com/fwlog/fwlog/internal/secrets"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/vault"
)

func (a *app) vaultCommand() *cobra.Command {
	return group("vault", "Keep secrets that agents can use but not see", `  fwlog vault init
  fwlog vault add github
  fwlog vault allow github --process gh
  fwlog run --env GH_TOKEN=vault://github -- gh pr list`,
		a.vaultInitCommand(), a.vaultAddCommand(), a.vaultRotateCommand(), a.vaultImportCommand(), a.vaultListCommand(),
		a.vaultRemoveCommand(), a.vaultAllowCommand(), a.vaultRevokeCommand(), a.vaultUnlockCommand(), a.vaultLockCommand(),
		a.vaultGetCommand(), a.vaultExportCommand(), a.vaultForgetCommand(), a.vaultMoveCommand())
}

// A vaultAccess is the vault that a command works on.
type vaultAccess struct {
	*app
	dir            home.Dir
	store          vault.Store
	passphraseFile string
}

func (v *vaultAccess) passphraseFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&v.passphraseFile, "passphrase-file", "", "read the vault's passphrase from this `file`; it signs nothing")
}

// find locates the vault, which need not exist.
func (v *vaultAccess) find() (err error) {
	v.dir, err = v.home()
	v.store = secrets.Store(v.dir)
	return err
}

func (v *vaultAccess) client() secrets.Client {
	return secrets.Client{Home: v.dir, PassphraseFile: v.passphraseFile, Notef: v.notef}
}

// attended runs act with a person present, who is the client's Person.
func (v *vaultAccess) attended(ctx context.Context, act func(secrets.Client) error) (err error) {
	c := v.client()
	if c.Person, err = approver.Meet(ctx, v.dir); err != nil {
		return err
	}
	defer c.Person.Close()
	return act(c)
}

// items locates the vault and lists it.
func (v *vaultAccess) items() ([]vault.Item, error) {
	if err := v.find(); err != nil {
		return nil, err
	}
	items, err := v.store.List()
	return items, secrets.Explain(err)
}

const maxUnlock = 30 * 24 * time.Hour

func (a *app) vaultUnlockCommand() *cobra.Command {
	v := &vaultAccess{app: a}
	var period time.Duration
	cmd := &cobra.Command{
		Use:   "unlock",
		Short: "Keep the vault's key in the daemon's memory for a while",
		Long: `Keep the vault's key in the daemon's memory, so that agents can use secrets with nobody at the terminal.
The key is forgotten when the time is up, at 'fwlog vault lock', and when the daemon stops.`,
		Example: "  fwlog vault unlock --for 8h",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if period < time.Second || period > maxUnlock {
				return usagef("--for takes a time from 1s to 720h, such as 8h")
			}
			if _, err := v.items(); err != nil {
				return err
			}
			if err := v.client().Unlock(cmd.Context(), period); err != nil {
				return err
			}
			a.printf("the vault is unlocked until %s\n", term.Time(time.Now().Add(period), time.Now()))
			return nil
		},
	}
	cmd.Flags().DurationVar(&period, "for", 8*time.Hour, "how long to keep the key")
	v.passphraseFlag(cmd)
	return cmd
}

func (a *app) vaultLockCommand() *cobra.Command {
	v := &vaultAccess{app: a}
	return &cobra.Command{
		Use:     "lock",
		Short:   "Have the daemon forget the vault's key",
		Example: "  fwlog vault lock",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := v.lock(cmd.Context()); err != nil {
				return err
			}
			custody, err := v.store.Custody()
			if err != nil {
				return secrets.Explain(err)
			}
			if custody.Keychain != "" {
				a.printf("the daemon no longer holds the key; the vault still opens while the keychain is unlocked\n")
			} else {
				a.printf("the vault is locked\n")
			}
			return nil
		},
	}
}

func (v *vaultAccess) lock(ctx context.Context) error {
	if err := v.find(); err != nil {
		return err
	}
	if _, err := secrets.LockMethod.Ask(ctx, v.dir, client.None{}); !errors.Is(err, client.ErrNotRunning) {
		return err
	}
	return nil
}
