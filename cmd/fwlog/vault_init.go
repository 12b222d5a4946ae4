package main

import (
	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/internal/secrets"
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
			if err := v.find(); err != nil {
				return err
			}
			custody, err := v.client().Create(cmd.Context(), backend, force)
			if err == nil {
				a.printf("created the vault, with its key %s\nnext: fwlog vault add NAME\n", describeCustody(custody))
			}
			return err
		},
	}
	cmd.Flags().StringVar(&backend, "backend", "", "where the key is kept: keychain or file (default: the keychain, if there is one)")
	cmd.Flags().BoolVar(&force, "force", false, "set an existing vault aside, and drop its bindings")
	v.passphraseFlag(cmd)
	return cmd
}

func (a *app) vaultMoveCommand() *cobra.Command {
	v := &vaultAccess{app: a}
	var backend string
	cmd := &cobra.Command{
		Use:   "move --backend PLACE",
		Short: "Move the vault's key between the keychain and a file",
		Long: `Put the vault under a new key, in the keychain or in a file. Values and bindings stay. A file is under the
approver's passphrase or, with no approver or another passphrase in --passphrase-file, under one of its own.`,
		Example: "  fwlog vault move --backend file",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			switch {
			case backend != "keychain" && backend != "file":
				return usagef("--backend takes keychain or file")
			case backend == "keychain" && v.passphraseFile != "":
				return usagef("--passphrase-file goes with --backend file")
			}
			if _, err := v.items(); err != nil {
				return err
			}
			return v.attended(cmd.Context(), func(c secrets.Client) error {
				c.Person.Printf("Move the vault's key to a %s.\n", backend)
				custody, err := c.Move(cmd.Context(), backend)
				if err == nil {
					a.printf("the vault's key is now %s\n", describeCustody(custody))
				}
				return err
			})
		},
	}
	cmd.Flags().StringVar(&backend, "backend", "", "the `place` to keep the key: keychain or file")
	cmd.Flags().StringVar(&v.passphraseFile, "passphrase-file", "", "read the vault's new passphrase from this `file`")
	return cmd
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
