package main

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/approver"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/internal/team"
)

func (a *app) teamPasskeyCommand() *cobra.Command {
	return group("passkey", "Let reviewers and auditors use the fleet's dashboard, with a passkey",
		"  fwlog team passkey add rita phone --public-url https://fleet.example",
		a.teamPasskeyAddCommand(), a.teamPasskeyListCommand(), a.teamPasskeyRemoveCommand())
}

// personOf returns the member called name, if they are one who can have a passkey.
func personOf(m *team.Membership, name string) (*team.Member, error) {
	switch member := m.Member(strings.TrimSpace(name)); {
	case !member.Active():
		return nil, fmt.Errorf("the team has no member %q; see 'fwlog team list'", name)
	case !member.Role.Audits():
		return nil, fmt.Errorf("%s is a %s, and only an admin, a reviewer or an auditor has passkeys", member.Name, member.Role)
	default:
		return member, nil
	}
}

func (a *app) teamPasskeyAddCommand() *cobra.Command {
	var (
		flags   officeFlags
		pairing pairingFlags
	)
	cmd := &cobra.Command{
		Use:   "add MEMBER NAME",
		Short: "Pair a member's browser or phone, and enrol its passkey",
		Long: `Pair a member's browser or phone, and sign its passkey into the team's membership.

Start 'fwlog fleet ui --public-url' first, and give the same address here. Show the
member the QR code or send them the link, and have them read you the code on their screen.`,
		Example: "  fwlog team passkey add rita phone --public-url https://fleet.example",
		Args:    cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.inOffice(cmd.Context(), flags, func(o *team.Office) error {
				return a.addTeamPasskey(cmd.Context(), o, args[0], strings.TrimSpace(args[1]), pairing)
			})
		},
	}
	flags.add(cmd)
	pairing.add(cmd)
	return cmd
}

func (a *app) addTeamPasskey(ctx context.Context, o *team.Office, who, name string, pairing pairingFlags) error {
	person, err := personOf(o.Current, who)
	if err != nil {
		return err
	}
	if err := approver.CheckPasskeyName(person.Passkeys, name); err != nil {
		return err
	}
	terminal, err := a.attend(ctx)
	if err != nil {
		return err
	}
	defer terminal.Close()
	key, err := pairing.pair(ctx, terminal, name)
	if err != nil {
		return err
	}
	err = o.Change(ctx, func(m *team.Membership) error {
		// A browser chooses the credential's id, by which a sign-in is told whose it is.
		for _, member := range m.Members {
			if slices.ContainsFunc(member.Passkeys, func(other events.Passkey) bool { return bytes.Equal(other.Credential, key.Credential) }) {
				return fmt.Errorf("that passkey is %s's already", member.Name)
			}
		}
		m.Member(person.Name).Passkeys = append(slices.Clip(person.Passkeys), key)
		return nil
	})
	if err == nil {
		a.printf("passkey %s enrolled for the %s %s, for %s\n", key.Name, person.Role, person.Name, key.Origin)
	}
	return err
}

func (a *app) teamPasskeyListCommand() *cobra.Command {
	var (
		flag   seatFlag
		asJSON bool
	)
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the members' passkeys, and where each works",
		Example: "  fwlog team passkey list",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			boards, err := a.desk(cmd.Context(), flag)
			if err != nil {
				return err
			}
			defer boards.Conn.Close()
			var rows []passkeyRow
			for _, member := range boards.Membership.Members {
				if member.Active() {
					rows = append(rows, passkeyRows(member.Name, member.Passkeys)...)
				}
			}
			return a.listPasskeys(rows, asJSON, "fwlog team passkey add")
		},
	}
	flag.add(cmd)
	jsonFlag(cmd, &asJSON)
	return cmd
}

func (a *app) teamPasskeyRemoveCommand() *cobra.Command {
	var flags officeFlags
	cmd := &cobra.Command{
		Use:     "remove MEMBER NAME",
		Short:   "End a member's passkey, its sign-ins and its approvals",
		Example: "  fwlog team passkey remove rita phone",
		Args:    cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.inOffice(cmd.Context(), flags, func(o *team.Office) error {
				return a.removeTeamPasskey(cmd.Context(), o, args[0], args[1])
			})
		},
	}
	flags.add(cmd)
	return cmd
}

func (a *app) removeTeamPasskey(ctx context.Context, o *team.Office, who, name string) error {
	person, err := personOf(o.Current, who)
	if err != nil {
		return err
	}
	key, err := approver.FindPasskey(person.Passkeys, name)
	if err != nil {
		return fmt.Errorf("%w; see 'fwlog team passkey list'", err)
	}
	err = o.Change(ctx, func(m *team.Membership) error {
		member := m.Member(person.Name)
		member.Passkeys = slices.DeleteFunc(member.Passkeys, func(other events.Passkey) bool { return other.ID() == key.ID() })
		return nil
	})
	if err == nil {
		a.printf("removed %s's passkey %s; a machine refuses it once it has heard of that\n", person.Name, term.Escape(key.Name))
	}
	return err
}
