package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/approver"
	"github.com/fwlog/fwlog/internal/approver/desk"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/internal/view/ui"
	"github.com/fwlog/fwlog/internal/view/ui/door"
)

func (a *app) passkeyCommand() *cobra.Command {
	return group("passkey", "Let a browser or a phone give answers, with a passkey", "  fwlog approver passkey add laptop",
		a.passkeyAddCommand(), a.passkeyListCommand(), a.passkeyRemoveCommand())
}

// pairingFlags say at which address a new passkey is to work.
type pairingFlags struct {
	public origin
	port   uint16
}

func (f *pairingFlags) add(cmd *cobra.Command) {
	cmd.Flags().Var(&f.public, "public-url", "pair with the dashboard that runs at this https `address`")
	cmd.Flags().Uint16Var(&f.port, "port", door.DefaultPort, "pair this machine's browser, for the dashboard on this `port`")
	cmd.MarkFlagsMutuallyExclusive("public-url", "port")
}

// pair has a browser make a passkey, and the person confirm that it is theirs.
func (f *pairingFlags) pair(ctx context.Context, t *approver.Terminal, name string) (key events.Passkey, err error) {
	life := lifetime(door.PairingLife)
	if f.public == "" {
		key, err = ui.PairLocally(ctx, cmp.Or(f.port, door.DefaultPort), name, func(link string) error {
			t.Printf("Open this in a browser on this machine. It is good once, for %s.\n\n  %s\n\n", &life, link)
			return nil
		})
	} else {
		key, err = door.Pair(ctx, string(f.public), string(f.public), name, func(link string) error {
			code, err := term.QR(link)
			t.Printf("Scan this with the phone, or open the link. It is good once, for %s.\n\n%s\n  %s\n\n", &life, code, link)
			return err
		})
	}
	if err != nil {
		return key, err
	}
	t.Printf("A browser has made a passkey with the code  %s\n", t.Screen.Paint(term.Bold, door.Code(key)))
	if yes, err := t.Confirm(ctx, "Does the right device show that code?"); !yes || err != nil {
		return key, cmp.Or(err, approver.ErrCancelled)
	}
	return key, nil
}

func (a *app) passkeyAddCommand() *cobra.Command {
	var flags pairingFlags
	cmd := &cobra.Command{
		Use:   "add NAME",
		Short: "Pair a browser or a phone, and enrol its passkey",
		Long: `Pair a browser or a phone, and enrol its passkey on the word of the passphrase.

A passkey works at one address. By default that is http://localhost:7411, for a
browser on this machine. For a phone, start 'fwlog ui --public-url' first, and give
the same address here.`,
		Example: "  fwlog approver passkey add laptop\n  fwlog approver passkey add phone --public-url https://laptop.example",
		Args:    cobra.ExactArgs(1),
	}
	flags.add(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return a.withPerson(approver.MeetApprover, func(ctx context.Context, p *approver.Person) error {
			return a.addPasskey(ctx, p, strings.TrimSpace(args[0]), flags)
		})(cmd, args)
	}
	return cmd
}

func (a *app) addPasskey(ctx context.Context, p *approver.Person, name string, flags pairingFlags) error {
	if err := approver.CheckPasskeyName(p.Shown.Authority.Passkeys, name); err != nil {
		return err
	}
	// First, so that a wrong passphrase leaves no useless passkey on the device.
	if err := p.Unlock(ctx); err != nil {
		return err
	}
	key, err := flags.pair(ctx, p.Terminal, name)
	if err != nil {
		return err
	}
	seq, err := p.Submit(ctx, events.Leaf{Passkey: &key}, &events.PasskeyAdd{})
	if err != nil {
		return err
	}
	a.printf("passkey %s enrolled in event %d, for %s\n", key.Name, seq, key.Origin)
	if flags.public == "" {
		a.printf("'fwlog ui' now serves at that address, and can give answers\n")
	}
	return nil
}

// A passkeyRow is a line of a list of passkeys.
type passkeyRow struct {
	ID     string `json:"id"`
	Person string `json:"person"`
	Name   string `json:"name"`
	Origin string `json:"origin"`
}

func passkeyRows(person string, keys []events.Passkey) (rows []passkeyRow) {
	for _, key := range keys {
		rows = append(rows, passkeyRow{key.ID(), person, key.Name, key.Origin})
	}
	return rows
}

func (a *app) passkeyListCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the passkeys, and where each works",
		Example: "  fwlog approver passkey list",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			state, err := a.stateOrEmpty(cmd.Context())
			if err != nil {
				return err
			}
			return a.listPasskeys(passkeyRows(desk.Approver, state.Authority.Passkeys), asJSON, "fwlog approver passkey add")
		},
	}
	jsonFlag(cmd, &asJSON)
	return cmd
}

func (a *app) listPasskeys(rows []passkeyRow, asJSON bool, add string) error {
	table := term.NewTable("ID", "PERSON", "NAME", "WORKS AT")
	for _, row := range rows {
		if table.Add(row.ID, row.Person, row.Name, row.Origin); asJSON {
			if err := writeJSON(a.stdout, row); err != nil {
				return err
			}
		}
	}
	switch {
	case asJSON:
		return nil
	case len(rows) == 0:
		a.notef("no passkey is enrolled, so the dashboard is read-only; '%s' pairs one", add)
		return nil
	}
	return table.Write(a.stdout, term.Detect(a.stdout))
}

func (a *app) passkeyRemoveCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "remove NAME",
		Short:   "End a passkey, its sign-ins and its approvals; this needs no passphrase",
		Example: "  fwlog approver passkey remove phone",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			state, err := a.state(cmd.Context())
			if err != nil {
				return err
			}
			key, err := approver.FindPasskey(state.Authority.Passkeys, args[0])
			if err != nil {
				return fmt.Errorf("%w; see 'fwlog approver passkey list'", err)
			}
			seq, err := a.submit(cmd.Context(), events.Leaf{Passkey: &key}, &events.PasskeyRemove{})
			if err != nil {
				return err
			}
			a.printf("removed passkey %s in event %d\n", term.Escape(key.Name), seq)
			if len(state.Allowances) > 0 {
				a.printf("what was allowed for good stays; if the passkey was stolen, go through 'fwlog allow list'\n")
			}
			return nil
		},
	}
}
