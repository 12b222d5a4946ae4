package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/internal/secrets"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/vault"
)

type vaultImportOptions struct {
	name             string
	only             []string
	rewrite, replace bool
}

func (a *app) vaultImportCommand() *cobra.Command {
	v := &vaultAccess{app: a}
	var opts vaultImportOptions
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Store the values of a .env file",
		Long:  "Store the values of a .env file, all of them or none. Each variable becomes a secret of the same name.",
		Example: `  fwlog vault import .env --name shop --rewrite
  fwlog vault allow shop --process node
  fwlog run --env-file .env -- node server.js`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if ref, err := vault.ParseRef(opts.name); opts.name != "" && (err != nil || ref.Field != "") {
				return usagef("--name takes letters, digits and _ . - /")
			}
			return v.importFile(cmd.Context(), args[0], opts)
		},
	}
	cmd.Flags().StringVar(&opts.name, "name", "", "store the variables as fields of this one `name`, so that one binding covers them")
	cmd.Flags().StringSliceVar(&opts.only, "only", nil, "store only these `variables`")
	cmd.Flags().BoolVar(&opts.rewrite, "rewrite", false, "put references in the file in place of the values")
	cmd.Flags().BoolVar(&opts.replace, "replace", false, "replace secrets that already have another value")
	v.passphraseFlag(cmd)
	return cmd
}

func (v *vaultAccess) importFile(ctx context.Context, path string, opts vaultImportOptions) error {
	im, err := secrets.ReadImport(path, opts.name, opts.only)
	if err != nil {
		return err
	}
	if _, err := v.items(); err != nil {
		return err
	}
	if im.Put.Replace = opts.replace; len(im.Put.Values) > 0 {
		if err := v.client().Put(ctx, im.Put); err != nil {
			return err
		}
	}
	for _, entry := range im.Entries {
		switch {
		case entry.Skipped != "":
			v.printf("skipped %s on line %d: %s\n", entry.Name, entry.Line, entry.Skipped)
		case entry.Untraced != "":
			v.printf("stored %s: %s\n", entry.Ref, entry.Untraced)
		default:
			v.printf("stored %s\n", entry.Ref)
		}
		if entry.Skipped == "" && strings.Contains(entry.Value, "${") {
			v.notef("line %d is stored as it is written: fwlog does not fill in ${...}", entry.Line)
		}
	}
	switch {
	case len(im.Put.Values) == 0:
		v.notef("%s holds nothing to store", path)
	case !opts.rewrite:
		v.notef("%s still holds the values; --rewrite puts references in their place", path)
	default:
		if err := im.Rewrite(); err != nil {
			return fmt.Errorf("the values are stored, but %s was not rewritten: %w", path, err)
		}
		v.printf("rewrote %s; use it with: fwlog run --env-file %s -- COMMAND\n", term.Escape(path), term.Quote(path))
		for _, entry := range im.Entries {
			if entry.Skipped != "" && entry.Value != "" && !strings.Contains(entry.Value, vault.Scheme) {
				v.notef("line %d still holds its value; if that is a secret, take it out", entry.Line)
			}
		}
	}
	return nil
}
