package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/internal/secrets"
	"github.com/fwlog/fwlog/internal/sys/dotenv"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/vault"
)

func (a *app) vaultGetCommand() *cobra.Command {
	v := &vaultAccess{app: a}
	var exact bool
	cmd := &cobra.Command{
		Use:     "get NAME[#FIELD]",
		Short:   "Print one value, for a person with the passphrase",
		Example: "  fwlog vault get 'db#password'",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ref, err := vault.ParseRef(args[0])
			if err != nil {
				return withCode(exitUsage, err)
			}
			items, err := v.items()
			if err != nil {
				return err
			}
			if err := secrets.CheckStored([]vault.Ref{ref}, items); err != nil {
				return err
			}
			values, err := v.reveal(cmd.Context(), []vault.Ref{ref})
			if err != nil {
				return err
			}
			if exact {
				return v.show(string(values[ref]))
			}
			return v.show(string(values[ref]) + "\n")
		},
	}
	cmd.Flags().BoolVarP(&exact, "no-newline", "n", false, "print no newline after the value")
	return cmd
}

// show prints values, and sees a write that fails: this may be the only copy.
func (v *vaultAccess) show(text string) error {
	if term.IsTerminal(v.stdout) {
		text = term.EscapeLines(strings.TrimSuffix(text, "\n"), "") + "\n"
	}
	_, err := v.stdout.WriteString(text)
	return err
}

func (v *vaultAccess) reveal(ctx context.Context, refs []vault.Ref) (values map[vault.Ref][]byte, err error) {
	err = v.attended(ctx, func(c secrets.Client) error {
		what := refs[0].String()
		if len(refs) > 1 {
			what += " and " + term.Count(len(refs)-1, "more value")
		}
		c.Person.Printf("Take %s out of the vault, in the clear.\n", what)
		values, err = c.Reveal(ctx, refs)
		return err
	})
	return values, err
}

func (a *app) vaultExportCommand() *cobra.Command {
	v := &vaultAccess{app: a}
	var into string
	var onlySettings bool
	cmd := &cobra.Command{
		Use:   "export [NAME[#FIELD]...]",
		Short: "Print values as a .env file, or put them back into one, for a person with the passphrase",
		Long: `Print the values of the names, or all, as a .env file. With --into, put them in place of the references
in a file, which undoes 'fwlog vault import --rewrite'. The vault keeps them.`,
		Example: `  fwlog vault export shop
  fwlog vault export --into .env
  fwlog vault export --into .env --settings`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := refuseEmptyFlags(cmd, "into"); err != nil {
				return err
			}
			refs, err := v.selectedOrAll(args)
			if err != nil {
				return err
			}
			state, err := v.stateOrEmpty(cmd.Context())
			if err != nil {
				return err
			}
			isSecret := func(ref vault.Ref) bool { return !slices.Contains(state.Vault.Settings, ref.String()) }
			if onlySettings {
				refs = slices.DeleteFunc(refs, isSecret)
			}
			if into == "" {
				return v.export(cmd.Context(), refs)
			}
			// With nothing picked, a reference that the vault lacks must not go unnoticed.
			all := len(args) == 0 && !onlySettings
			restore, err := secrets.ReadRestore(into, func(ref vault.Ref) bool { return all || slices.Contains(refs, ref) })
			if err != nil {
				return err
			}
			return v.restore(cmd.Context(), into, restore, slices.ContainsFunc(restore.Refs, isSecret))
		},
	}
	cmd.Flags().StringVar(&into, "into", "", "put the values in place of the references in this .env `file`")
	cmd.Flags().BoolVar(&onlySettings, "settings", false, "only the values that are settings")
	return cmd
}

func (v *vaultAccess) export(ctx context.Context, refs []vault.Ref) error {
	if len(refs) == 0 {
		return errors.New("there is nothing to export; 'fwlog vault list' shows what the vault holds")
	}
	names, err := secrets.VariableNames(refs)
	if err != nil {
		return err
	}
	values, err := v.reveal(ctx, refs)
	if err != nil {
		return err
	}
	var leftOut error
	for _, ref := range refs {
		if !dotenv.CanHold(values[ref]) {
			v.notef("%s is not text, so it is left out; 'fwlog vault get' prints it", ref)
			leftOut = errReported
		} else if err := v.show(names[ref] + "=" + dotenv.Quote(string(values[ref])) + "\n"); err != nil {
			return err
		}
	}
	return leftOut
}

func (v *vaultAccess) restore(ctx context.Context, path string, restore *secrets.Restore, private bool) error {
	if len(restore.Refs) == 0 {
		v.notef("%s holds no such reference, so it stays as it is", path)
		return nil
	}
	items, err := v.items()
	if err == nil {
		err = secrets.CheckStored(restore.Refs, items)
	}
	if err != nil {
		return err
	}
	values, err := v.reveal(ctx, restore.Refs)
	if err != nil {
		return err
	}
	if err := restore.Write(values, private); err != nil {
		return fmt.Errorf("%s was not rewritten: %w", path, err)
	}
	v.printf("put %s back in %s\n", term.Count(len(restore.Refs), "value"), term.Escape(path))
	return nil
}
