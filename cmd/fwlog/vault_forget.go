package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/approver"
	"github.com/fwlog/fwlog/internal/secrets"
	"github.com/fwlog/fwlog/projections"
	"github.com/fwlog/fwlog/vault"
)

func (a *app) vaultForgetCommand() *cobra.Command {
	v := &vaultAccess{app: a}
	var onlySettings bool
	cmd := &cobra.Command{
		Use:   "forget (NAME[#FIELD]... | --settings [NAME...])",
		Short: "Stop recognising and masking values that are no secret (signed by the approver)",
		Long: `Drop the fingerprints of every value that a name has had, even one that was removed. A value that is still
stored becomes a setting. 'fwlog vault rotate' makes it a secret again.`,
		Example: `  fwlog vault forget 'shop#APP_NAME'
  fwlog vault forget --settings`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 && !onlySettings {
				return errors.New("name what to forget, or give --settings")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := v.find(); err != nil {
				return err
			}
			return v.attended(cmd.Context(), func(c secrets.Client) (err error) {
				var refs []vault.Ref
				if onlySettings {
					if refs, err = v.selectedOrAll(args); err == nil {
						refs, err = c.Settings(cmd.Context(), refs)
					}
				} else {
					refs, err = v.remembered(&c.Person.Shown.Vault, args)
				}
				if err != nil {
					return err
				}
				return v.forget(cmd.Context(), c.Person, refs)
			})
		},
	}
	cmd.Flags().BoolVar(&onlySettings, "settings", false, "pick the stored values that an import would take for settings")
	return cmd
}

// remembered returns what names stand for, among the values that are stored and
// those that only a fingerprint is left of.
func (v *vaultAccess) remembered(known *projections.Vault, names []string) ([]vault.Ref, error) {
	items, err := v.items()
	if err != nil && !errors.Is(err, vault.ErrNoVault) {
		return nil, err
	}
	for _, put := range known.Prints {
		if ref, err := vault.ParseRef(put.Ref); err == nil {
			items = append(items, vault.Item{Ref: ref})
		}
	}
	return pick(names, items)
}

func (v *vaultAccess) forget(ctx context.Context, p *approver.Person, refs []vault.Ref) error {
	before := p.Shown.Vault
	refs = slices.DeleteFunc(refs, func(ref vault.Ref) bool {
		return slices.Contains(before.Settings, ref.String()) && !before.Recognises(ref.String())
	})
	if len(refs) == 0 {
		v.printf("there is nothing to forget\n")
		return nil
	}
	p.Printf("These will no longer be masked, and an agent may send them anywhere:\n")
	for _, ref := range refs {
		p.Printf("  %s\n", ref)
	}
	// Typing the passphrase is the yes, unless that came before the list, or is not needed.
	if !p.WillAsk() {
		if yes, err := p.Confirm(ctx, "Forget them?"); !yes || err != nil {
			return cmp.Or(err, approver.ErrCancelled)
		}
	}
	forgotten := map[string]bool{}
	for _, ref := range refs {
		if _, err := p.Submit(ctx, events.Leaf{}, &events.VaultForget{Ref: ref.String()}); err != nil {
			return fmt.Errorf("forget %s: %w", ref, err)
		}
		forgotten[ref.String()] = true
		v.printf("forgot %s\n", ref)
	}
	for _, kept := range before.Prints {
		sameValue := func(gone events.VaultPut) bool { return forgotten[gone.Ref] && bytes.Equal(gone.Print, kept.Print) }
		if !forgotten[kept.Ref] && slices.ContainsFunc(before.Prints, sameValue) {
			v.notef("the same value is still recognised as %s", kept.Ref)
		}
	}
	return nil
}
