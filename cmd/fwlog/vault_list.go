package main

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/daemon/client"
	"github.com/fwlog/fwlog/internal/secrets"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/vault"
)

type vaultRow struct {
	Ref     vault.Ref `json:"ref"`
	Name    string    `json:"name"`
	Field   string    `json:"field,omitzero"`
	Updated time.Time `json:"updated"`
	// Setting is set for a value that is no secret.
	Setting bool `json:"setting,omitzero"`
	// Bindings are in force, and Unconfirmed wait for the approver.
	Bindings    []events.Binding `json:"bindings"`
	Unconfirmed []events.Binding `json:"unconfirmed,omitempty"`
}

func (a *app) vaultListCommand() *cobra.Command {
	v := &vaultAccess{app: a}
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List the secrets and their bindings, never their values",
		Example: "  fwlog vault list",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			rows, err := v.rows(cmd.Context())
			if err != nil {
				return err
			}
			if !asJSON {
				return v.printRows(cmd.Context(), rows)
			}
			for _, row := range rows {
				if err := writeJSON(a.stdout, row); err != nil {
					return err
				}
			}
			return nil
		},
	}
	jsonFlag(cmd, &asJSON)
	// Listing needs no key, but scripts pass the flag to every vault command.
	v.passphraseFlag(cmd)
	cmd.Flags().Lookup("passphrase-file").Hidden = true
	return cmd
}

func (v *vaultAccess) rows(ctx context.Context) ([]vaultRow, error) {
	items, err := v.items()
	if err != nil {
		return nil, err
	}
	state, err := v.stateOrEmpty(ctx)
	if err != nil {
		return nil, err
	}
	rows := make([]vaultRow, len(items))
	for i, item := range items {
		own := func(bindings []events.Binding) []events.Binding {
			return slices.DeleteFunc(slices.Clone(bindings), func(b events.Binding) bool { return b.Name != item.Ref.Name })
		}
		setting := slices.Contains(state.Vault.Settings, item.Ref.String()) && !state.Vault.Recognises(item.Ref.String())
		rows[i] = vaultRow{item.Ref, item.Ref.Name, item.Ref.Field, item.Updated, setting, own(state.Vault.Bindings), own(state.Vault.Unconfirmed)}
	}
	return rows, nil
}

func (v *vaultAccess) printRows(ctx context.Context, rows []vaultRow) error {
	now, waiting := time.Now(), false
	table := term.NewTable("SECRET", "UPDATED", "BOUND TO")
	for _, row := range rows {
		var places []string
		for i, binding := range slices.Concat(row.Bindings, row.Unconfirmed) {
			_, place := secrets.Place(binding)
			if binding.Confirm {
				place += " (each use approved)"
			}
			if i >= len(row.Bindings) {
				place, waiting = place+" (unconfirmed)", true
			}
			places = append(places, place)
		}
		if len(places) == 0 {
			places = []string{"-"}
		}
		name := row.Ref.String()
		if row.Setting {
			name += " (setting)"
		}
		table.Add(name, term.Ago(row.Updated, now), strings.Join(places, ", "))
	}
	if len(rows) == 0 {
		v.notef("the vault is empty; 'fwlog vault add NAME' stores a secret")
	} else if err := table.Write(v.stdout, term.Detect(v.stdout)); err != nil {
		return err
	}
	if waiting {
		v.notef("unconfirmed bindings allow nothing until you run 'fwlog vault allow --unconfirmed'")
	}
	return v.noteLock(ctx, now)
}

func (v *vaultAccess) noteLock(ctx context.Context, now time.Time) error {
	custody, err := v.store.Custody()
	if err != nil {
		return err
	}
	switch until, err := secrets.UntilMethod.Ask(ctx, v.dir, client.None{}); {
	case err != nil && !errors.Is(err, client.ErrNotRunning):
		return err
	case !until.IsZero():
		v.notef("the vault is unlocked until %s", term.Time(until, now))
	case custody.Keychain == "":
		v.notef("the vault is locked, with its key %s", describeCustody(custody))
	}
	return nil
}
