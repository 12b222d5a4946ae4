package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/internal/approver"
	"github.com/fwlog/fwlog/internal/daemon/client"
	"github.com/fwlog/fwlog/internal/secrets"
	"github.com/fwlog/fwlog/internal/sys/durable"
	"github.com/fwlog/fwlog/signer"
	"github.com/fwlog/fwlog/signer/keystore"
	"github.com/fwlog/fwlog/vault"
)

func (a *app) vaultInitCommand() *cobra.Command {
	v := &vaultAccess{app: a}
	var backend string
	var force bool
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Create the vault",
		Long: `Create the vault. Its key goes into the system's keychain, or where there is none, under the approver's
passphrase. With no approver, or another passphrase in --passphrase-file, the vault gets a passphrase of its own.`,
		Example: `  fwlog vault init
  fwlog vault init --backend file --passphrase-file /run/secrets/vault`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			switch {
			case backend != "" && backend != "keychain" && backend != "file":
				return usagef("--backend takes keychain or file")
			case backend == "keychain" && v.passphraseFile != "":
				return usagef("--passphrase-file goes with --backend file")
			case v.passphraseFile != "":
				backend = "file"
			}
			return v.create(cmd.Context(), backend, force)
		},
	}
	cmd.Flags().StringVar(&backend, "backend", "", "where the key is kept: keychain or file (default: the keychain, if there is one)")
	cmd.Flags().BoolVar(&force, "force", false, "set an existing vault aside, and drop its bindings")
	v.passphraseFlag(cmd)
	return cmd
}

func (v *vaultAccess) create(ctx context.Context, backend string, force bool) error {
	if err := v.find(); err != nil {
		return err
	}
	_, err := v.store.Custody()
	exists := !errors.Is(err, vault.ErrNoVault)
	if exists && !force {
		return fmt.Errorf("%w in %s; 'fwlog vault list' shows it, and --force sets it aside for a new one", vault.ErrExists, v.store)
	}
	key, custody, err := v.newKey(ctx, backend)
	if err != nil {
		return err
	}
	if _, err := secrets.ResetMethod.Call(ctx, v.dir, client.None{}); err != nil {
		return err
	}
	if exists {
		aside := string(v.store) + time.Now().UTC().Format("-20060102T150405.000")
		if err := durable.Rename(string(v.store), aside); err != nil {
			return err
		}
		v.notef("the old vault is kept in %s", aside)
	}
	if err := v.store.Create(key, custody); err != nil {
		return err
	}
	v.printf("created the vault, with its key %s\nnext: fwlog vault add NAME\n", describeCustody(custody))
	return nil
}

func describeCustody(custody vault.Custody) string {
	switch {
	case custody.Keychain != "":
		return "in the keychain"
	case custody.Approver:
		return "in a file, under the approver's passphrase"
	}
	return "in a file, under a passphrase of its own"
}

func (v *vaultAccess) newKey(ctx context.Context, backend string) (vault.Key, vault.Custody, error) {
	if backend != "file" {
		key, custody, err := secrets.NewKeychainKey()
		if err == nil {
			return key, custody, nil
		}
		if backend != "" || !errors.Is(err, keystore.ErrNoKeychain) {
			return key, custody, fmt.Errorf("%w; start or unlock the keychain, or keep the key under a passphrase with 'fwlog vault init --backend file'", err)
		}
		v.notef("%v; using --backend file", err)
	}
	if v.passphraseFile == "" {
		return v.newKeyAtTerminal(ctx)
	}
	passphrase, err := secrets.ReadPassphrase(v.passphraseFile)
	if err != nil {
		return vault.Key{}, vault.Custody{}, err
	}
	key, err := approver.VaultKey(v.dir, passphrase)
	if errors.Is(err, approver.ErrNoKey) || errors.Is(err, signer.ErrPassphrase) {
		return secrets.NewBoxedKey(passphrase)
	}
	return key, vault.Custody{Approver: true}, err
}

func (v *vaultAccess) newKeyAtTerminal(ctx context.Context) (vault.Key, vault.Custody, error) {
	s, err := v.sit(ctx)
	if err != nil {
		return vault.Key{}, vault.Custody{}, fmt.Errorf("a file vault needs a passphrase: run this at your own terminal, or pass --passphrase-file (%w)", err)
	}
	defer s.Close()
	if s.state.Authority.Enrolled() {
		if err := s.unlock(ctx); err != nil {
			return vault.Key{}, vault.Custody{}, err
		}
		return s.key.Vault, vault.Custody{Approver: true}, nil
	}
	s.Printf("There is no approver yet, so the vault is sealed on its own.\nTo have the approver open it instead, press Ctrl-C and run 'fwlog approver init' first.\n")
	passphrase, err := s.NewPassphrase(ctx)
	if err != nil {
		return vault.Key{}, vault.Custody{}, err
	}
	return secrets.NewBoxedKey(passphrase)
}
