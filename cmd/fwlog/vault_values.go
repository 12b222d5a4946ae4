package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/internal/approver"
	"github.com/fwlog/fwlog/internal/secrets"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/vault"
)

// oneSecretName does not repeat a second argument, which is likely a value.
func oneSecretName(cmd *cobra.Command, args []string) error {
	switch len(args) {
	case 0:
		return fmt.Errorf("name the secret: %s NAME", cmd.CommandPath())
	case 1:
		_, err := vault.ParseRef(args[0])
		return err
	}
	return errors.New("a value is never taken from the arguments, which other programs can see; type it at the prompt, or pipe it in")
}

func (a *app) vaultAddCommand() *cobra.Command {
	return a.vaultPutCommand(false, &cobra.Command{
		Use:   "add NAME[#FIELD]",
		Short: "Store a secret, from a hidden prompt or stdin",
		Example: `  fwlog vault add github
  pass show db | fwlog vault add 'db#password'`,
	})
}

func (a *app) vaultRotateCommand() *cobra.Command {
	return a.vaultPutCommand(true, &cobra.Command{
		Use:     "rotate NAME[#FIELD]",
		Short:   "Give a secret a new value, and keep its bindings",
		Long:    "Give a secret a new value, from a hidden prompt or stdin. Its bindings stay, and the old value is still recognised.",
		Example: "  gh auth token | fwlog vault rotate github",
	})
}

func (a *app) vaultPutCommand(replace bool, cmd *cobra.Command) *cobra.Command {
	v := &vaultAccess{app: a}
	v.passphraseFlag(cmd)
	cmd.Args = oneSecretName
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ref, err := vault.ParseRef(args[0])
		if err != nil {
			return err
		}
		return v.put(cmd.Context(), ref, replace)
	}
	return cmd
}

func (v *vaultAccess) put(ctx context.Context, ref vault.Ref, replace bool) error {
	items, err := v.items()
	if err != nil {
		return err
	}
	switch exists := slices.ContainsFunc(items, func(item vault.Item) bool { return item.Ref == ref }); {
	case exists && !replace:
		return fmt.Errorf("%s already exists; to give it a new value, run: %s", ref, term.Command("fwlog", "vault", "rotate", ref.String()))
	case replace && !exists:
		return secrets.Missing(ref, items)
	}
	value, err := v.readValue(ctx, ref)
	switch {
	case err != nil:
		return err
	case len(value) == 0:
		return errors.New("the value is empty, so nothing was stored")
	case len(value) > vault.MaxValue:
		return secrets.ErrTooLong
	}
	if err := v.client().Put(ctx, secrets.Put{Values: map[vault.Ref][]byte{ref: value}, Replace: replace}); err != nil {
		return err
	}
	v.printf("stored %s\n", ref)
	if why := secrets.Untraceable(value); why != "" {
		v.notef("the value is %s, so fwlog will not notice it in a call or a result", why)
	}
	if len(value) < vault.MinMasked {
		v.notef("nor will 'fwlog run' mask it")
	}
	return nil
}

func (v *vaultAccess) readValue(ctx context.Context, ref vault.Ref) ([]byte, error) {
	if !term.IsTerminal(v.stdin) {
		value, err := io.ReadAll(io.LimitReader(v.stdin, vault.MaxValue+int64(len("\r\n"))+1))
		if line, ended := bytes.CutSuffix(value, []byte("\n")); ended {
			value = bytes.TrimSuffix(line, []byte("\r"))
		}
		// Ctrl-C also ends the writer, perhaps in the middle of the value.
		return value, cmp.Or(err, ctx.Err())
	}
	tty, err := approver.Meet(ctx, v.dir)
	if err != nil {
		return nil, err
	}
	defer tty.Close()
	value, err := tty.Secret(ctx, "Value of "+ref.String()+": ")
	if err != nil {
		return nil, err
	}
	return []byte(value), secrets.CheckTyped(v.stdin, value)
}

func (a *app) vaultRemoveCommand() *cobra.Command {
	v := &vaultAccess{app: a}
	return &cobra.Command{
		Use:     "remove NAME[#FIELD]...",
		Aliases: []string{"rm"},
		Short:   "Delete secrets and their bindings",
		Long:    "Delete secrets. A name goes with all its fields and its bindings. The values are still recognised in calls and\nresults, until 'fwlog vault forget'.",
		Example: "  fwlog vault remove github",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			refs, err := v.selected(args)
			if err != nil {
				return err
			}
			if _, err := secrets.RemoveMethod.Call(cmd.Context(), v.dir, refs); err != nil {
				return err
			}
			for _, ref := range refs {
				a.printf("removed %s\n", ref)
			}
			return nil
		},
	}
}

// selected returns the stored values that names stand for, each of which must
// stand for some.
func (v *vaultAccess) selected(names []string) ([]vault.Ref, error) {
	items, err := v.items()
	if err != nil {
		return nil, err
	}
	return pick(names, items)
}

func pick(names []string, items []vault.Item) ([]vault.Ref, error) {
	refs := map[vault.Ref]bool{}
	for _, name := range names {
		ref, err := vault.ParseRef(name)
		if err != nil {
			return nil, withCode(exitUsage, err)
		}
		found := false
		for _, item := range items {
			if covers(ref, item.Ref) {
				refs[item.Ref], found = true, true
			}
		}
		if !found {
			return nil, secrets.Missing(ref, items)
		}
	}
	return vault.SortedRefs(refs), nil
}

// selectedOrAll is [vaultAccess.selected], where no names stand for every value.
func (v *vaultAccess) selectedOrAll(names []string) (refs []vault.Ref, err error) {
	if len(names) > 0 {
		return v.selected(names)
	}
	items, err := v.items()
	for _, item := range items {
		refs = append(refs, item.Ref)
	}
	return refs, err
}

// covers reports whether typed is ref, or the name that ref is a field of.
func covers(typed, ref vault.Ref) bool {
	return typed == ref || typed.Field == "" && typed.Name == ref.Name
}
