package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/internal/secrets"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/vault"
)

type vaultImportOptions struct {
	secrets.ImportOptions
	rewrite, replace, dryRun bool
}

func (a *app) vaultImportCommand() *cobra.Command {
	v := &vaultAccess{app: a}
	var opts vaultImportOptions
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Store the values of a .env file",
		Long: `Store the values of a .env file, all of them or none, each under its variable's name. A value that is a
setting, such as a port or the name of the app, stays in the file, and is neither masked nor fingerprinted.`,
		Example: `  fwlog vault import .env --name shop --dry-run
  fwlog vault import .env --name shop --rewrite --secret ROOM --setting BUILD_ID
  fwlog vault allow shop --process node
  fwlog run --env-file .env -- node server.js`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if ref, err := vault.ParseRef(opts.Group); opts.Group != "" && (err != nil || ref.Field != "") {
				return usagef("--name takes letters, digits and _ . - /")
			}
			for _, name := range opts.Secrets {
				if slices.Contains(opts.Settings, name) {
					return usagef("%s is given to both --secret and --setting", name)
				}
			}
			return v.importFile(cmd.Context(), args[0], opts)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&opts.Group, "name", "", "store the variables as fields of this one `name`, so that one binding covers them")
	flags.StringSliceVar(&opts.Only, "only", nil, "store only these `variables`")
	flags.StringSliceVar(&opts.Secrets, "secret", nil, "take these `variables` for secrets, whatever they look like")
	flags.StringSliceVar(&opts.Settings, "setting", nil, "take these `variables` for settings, whatever they look like")
	flags.BoolVar(&opts.rewrite, "rewrite", false, "put references in the file in place of the secrets")
	flags.BoolVar(&opts.replace, "replace", false, "replace secrets that already have another value")
	flags.BoolVar(&opts.dryRun, "dry-run", false, "show which are secrets and which settings, and store nothing")
	v.passphraseFlag(cmd)
	return cmd
}

func (v *vaultAccess) importFile(ctx context.Context, path string, opts vaultImportOptions) error {
	im, err := secrets.ReadImport(path, opts.ImportOptions)
	if err != nil {
		return err
	}
	if opts.rewrite && im.HasSecrets() {
		if err := im.CheckRunnable(); err != nil {
			defer v.notef("'fwlog run' will refuse the file until this is put right: %v", err)
		}
	}
	if opts.dryRun {
		v.printImport(im, "would store")
		return nil
	}
	if _, err := v.items(); err != nil {
		return err
	}
	if im.Put.Replace = opts.replace; len(im.Put.Values) > 0 {
		if err := v.client().Put(ctx, im.Put); err != nil {
			return err
		}
	}
	v.printImport(im, "stored")
	switch {
	case len(im.Put.Values) == 0:
		v.notef("%s holds nothing to store", path)
	case !im.HasSecrets():
		v.notef("%s holds only settings, so it stays as it is", path)
	case !opts.rewrite:
		v.notef("%s still holds the secrets; --rewrite puts references in their place", path)
	default:
		if err := v.rewrite(path, im); err != nil {
			return err
		}
	}
	return v.noteSettings(ctx, im.Put.Settings)
}

func (v *vaultAccess) printImport(im *secrets.Import, verb string) {
	for _, entry := range im.Entries {
		switch untraced := secrets.Untraceable([]byte(entry.Value)); {
		case entry.Bare: // not repeated, since it may be the rest of the value above
			v.printf("skipped line %d: %s\n", entry.Line, entry.Skipped)
		case entry.Skipped != "":
			v.printf("skipped %s on line %d: %s\n", entry.Name, entry.Line, entry.Skipped)
		case entry.Setting:
			v.printf("%s %s: a setting\n", verb, entry.Ref)
		case untraced != "":
			v.printf("%s %s: a secret, %s\n", verb, entry.Ref, untraced)
		default:
			v.printf("%s %s: a secret\n", verb, entry.Ref)
		}
		if entry.Skipped == "" && strings.Contains(entry.Value, "${") {
			v.notef("line %d is taken as it is written: fwlog does not fill in ${...}", entry.Line)
		}
	}
}

func (v *vaultAccess) rewrite(path string, im *secrets.Import) error {
	if err := im.Rewrite(); err != nil {
		return fmt.Errorf("the values are stored, but %s was not rewritten: %w", path, err)
	}
	v.printf("rewrote %s; use it with: fwlog run --env-file %s -- COMMAND\n", term.Escape(path), term.Quote(path))
	for _, entry := range im.Entries {
		if entry.Skipped != "" && entry.Value != "" && !strings.Contains(entry.Value, vault.Scheme) {
			v.notef("line %d still holds its value; if that is a secret, take it out", entry.Line)
		}
	}
	return nil
}

// noteSettings says what it means to be one, and which are not treated so yet.
func (v *vaultAccess) noteSettings(ctx context.Context, settings []vault.Ref) error {
	if len(settings) == 0 {
		return nil
	}
	v.notef("a setting stays in the file, and is neither masked nor fingerprinted; if one is a secret, import again with --secret VARIABLE")
	state, err := v.state(ctx)
	if err != nil {
		return err
	}
	for _, ref := range settings {
		if state.Vault.Recognises(ref.String()) {
			v.notef("%s has a fingerprint from before; to drop it, run: %s", ref, term.Command("fwlog", "vault", "forget", ref.String()))
		}
	}
	return nil
}
