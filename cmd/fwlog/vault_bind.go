package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/approver"
	"github.com/fwlog/fwlog/internal/daemon/client"
	"github.com/fwlog/fwlog/internal/secrets"
	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/vault"
)

// placeFlags are the places that a binding command names.
type placeFlags struct{ processes, hosts []string }

func (p *placeFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&p.processes, "process", nil, "a `program`, as PATH finds it now")
	cmd.Flags().StringArrayVar(&p.hosts, "host", nil, "a `host`: HOST or HOST:PORT for https, or http://HOST:PORT")
}

func (p *placeFlags) empty() bool { return len(p.processes)+len(p.hosts) == 0 }

// bindings returns a binding of each name to each place.
func (p *placeFlags) bindings(names []string, resolve func(string) (string, error)) ([]events.Binding, error) {
	var places, bindings []events.Binding
	for _, program := range p.processes {
		path, err := resolve(program)
		if err != nil {
			return nil, err
		}
		places = append(places, events.Binding{Process: path})
	}
	for _, host := range p.hosts {
		place, err := secrets.HostBinding(host)
		if err != nil {
			return nil, withCode(exitUsage, err)
		}
		places = append(places, place)
	}
	for _, name := range names {
		for _, binding := range places {
			binding.Name = name
			bindings = append(bindings, binding)
		}
	}
	return bindings, nil
}

// boundNames reads the names that bindings are by. A field stands for its name.
func boundNames(args []string) ([]string, error) {
	var names []string
	for _, arg := range args {
		ref, err := vault.ParseRef(arg)
		if err != nil {
			return nil, withCode(exitUsage, err)
		}
		if !slices.Contains(names, ref.Name) {
			names = append(names, ref.Name)
		}
	}
	return names, nil
}

func describeBinding(binding events.Binding) string {
	flag, place := secrets.Place(binding)
	if binding.Confirm {
		place += ", on an approval for each use"
	}
	return fmt.Sprintf("%s%s to the %s %s", vault.Scheme, binding.Name, flag, term.Escape(place))
}

func (a *app) vaultAllowCommand() *cobra.Command {
	v := &vaultAccess{app: a}
	var places placeFlags
	var unconfirmed, eachUse bool
	cmd := &cobra.Command{
		Use:   "allow NAME... (--process PROGRAM | --host HOST[:PORT])",
		Short: "Bind secrets to a program or a host (signed by the approver)",
		Long: `Bind secrets, with all their fields, to a program that 'fwlog run' may give them to, or to a host that an
agent's curl or wget may send them to. A program is bound by its resolved path, so another of the same name gets nothing.

Where there is no approver and no terminal, as in CI, --passphrase-file binds on the vault's own passphrase.`,
		Example: `  fwlog vault allow db --process psql
  fwlog vault allow github --host api.github.com
  fwlog vault allow prod --process terraform --confirm
  fwlog vault allow --unconfirmed`,
		Args: func(_ *cobra.Command, args []string) error {
			if unconfirmed == !places.empty() || !unconfirmed && len(args) == 0 {
				return errors.New("give a NAME with --process or --host, or else --unconfirmed")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			names, err := boundNames(args)
			if err != nil {
				return err
			}
			if _, err := v.selected(args); err != nil {
				return err
			}
			if unconfirmed {
				return v.confirm(cmd.Context(), names)
			}
			bindings, err := places.bindings(names, secrets.Resolve)
			if err != nil {
				return err
			}
			for i := range bindings {
				bindings[i].Confirm = eachUse
			}
			return v.allow(cmd.Context(), bindings)
		},
	}
	places.add(cmd)
	cmd.Flags().BoolVar(&unconfirmed, "unconfirmed", false, "confirm the bindings from before a recovery or a new approver")
	cmd.Flags().BoolVar(&eachUse, "confirm", false, "have each use wait in the queue for an approval")
	cmd.Flags().StringVar(&v.passphraseFile, "passphrase-file", "", "with no approver, bind on the vault's passphrase in this `file`")
	cmd.MarkFlagsMutuallyExclusive("confirm", "unconfirmed")
	cmd.MarkFlagsMutuallyExclusive("confirm", "passphrase-file")
	return cmd
}

func (v *vaultAccess) confirm(ctx context.Context, names []string) error {
	state, err := v.state(ctx)
	if err != nil {
		return err
	}
	bindings := slices.DeleteFunc(slices.Clone(state.Vault.Unconfirmed), func(b events.Binding) bool {
		return len(names) > 0 && !slices.Contains(names, b.Name)
	})
	if len(bindings) == 0 {
		v.printf("no binding waits for confirmation\n")
		return nil
	}
	return v.allow(ctx, bindings)
}

var interpreters = lazyregexp.New(`^((ba|da|z|k|fi)?sh|busybox|env|python|node|deno|bun|ruby|perl|php|make|curl|wget)[\d.]*$`)

func (v *vaultAccess) allow(ctx context.Context, bindings []events.Binding) error {
	bind := v.sign
	if v.passphraseFile != "" {
		bind = v.client().Provision
	}
	if err := bind(ctx, bindings); err != nil {
		return err
	}
	for _, binding := range bindings {
		v.printf("bound %s\n", describeBinding(binding))
	}
	return nil
}

func (v *vaultAccess) sign(ctx context.Context, bindings []events.Binding) error {
	var drafts []events.Draft
	var summary, warnings []string
	for _, binding := range bindings {
		var detail events.Detail = (*events.VaultAllow)(&binding)
		if binding.Confirm {
			detail = (*events.VaultConfirm)(&binding)
		}
		draft, err := events.NewDraft(events.Leaf{}, detail)
		if err != nil {
			return err
		}
		drafts, summary = append(drafts, draft), append(summary, "Bind "+describeBinding(binding)+", with all its fields.")
		if name := filepath.Base(binding.Process); interpreters.MatchString(name) {
			warnings = append(warnings, "Note that "+name+" does whatever it is told, so whoever runs it can send the value anywhere.")
		}
	}
	slices.Sort(warnings)
	err := approver.Propose(ctx, v.dir, strings.Join(append(summary, slices.Compact(warnings)...), "\n"), drafts...)
	if errors.Is(err, approver.ErrNoTerminal) && approver.Latest(v.dir) == nil {
		return fmt.Errorf("%w; in a job with no approver, give --passphrase-file", err)
	}
	return err
}

func (a *app) vaultRevokeCommand() *cobra.Command {
	v := &vaultAccess{app: a}
	var places placeFlags
	cmd := &cobra.Command{
		Use:   "revoke NAME... [--process PROGRAM | --host HOST[:PORT]]",
		Short: "Remove bindings: those named, or all of a secret's",
		Example: `  fwlog vault revoke db --process psql
  fwlog vault revoke github`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			names, err := boundNames(args)
			if err != nil {
				return err
			}
			return v.revoke(cmd.Context(), names, places)
		},
	}
	places.add(cmd)
	return cmd
}

func (v *vaultAccess) revoke(ctx context.Context, names []string, places placeFlags) error {
	if err := v.find(); err != nil {
		return err
	}
	state, err := v.stateOrEmpty(ctx)
	if err != nil {
		return err
	}
	named, err := places.bindings(names, func(program string) (string, error) {
		if path, err := secrets.Resolve(program); err == nil {
			return path, nil
		}
		return program, nil // it may have been uninstalled
	})
	if err != nil {
		return err
	}
	revoked := slices.DeleteFunc(slices.Concat(state.Vault.Bindings, state.Vault.Unconfirmed), func(b events.Binding) bool {
		return !slices.Contains(names, b.Name) || !places.empty() && !slices.ContainsFunc(named, b.Matches)
	})
	if len(revoked) == 0 {
		return errors.New("there is no such binding; 'fwlog vault list' shows those that there are")
	}
	drafts := make([]events.Draft, len(revoked))
	for i, binding := range revoked {
		if drafts[i], err = events.NewDraft(events.Leaf{}, (*events.VaultRevoke)(&binding)); err != nil {
			return err
		}
	}
	if _, err := client.Submit(ctx, v.dir, drafts...); err != nil {
		return err
	}
	for _, binding := range revoked {
		v.printf("revoked %s\n", describeBinding(binding))
	}
	return nil
}
