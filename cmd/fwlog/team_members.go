package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/fwlog/fwlog/internal/sys/durable"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/internal/team"
)

const invitationSuffix = ".fwlog-invitation"

func (a *app) teamInviteCommand() *cobra.Command {
	var (
		flags            officeFlags
		role, owner, out string
	)
	cmd := &cobra.Command{
		Use:   "invite NAME...",
		Short: "Admit members, and write the one file that each joins by",
		Long: `Admit members, and write NAME` + invitationSuffix + ` for each. No node needs an edit or a
reload. The file is a secret: hand it over as you would a password, and then delete it.

  machine    records, and obeys the team's policy
  pool       the same, for any number of short-lived runners
  auditor    reads every log
  reviewer   an auditor and a machine, who also approves held calls and stops machines
  admin      a reviewer who also has the team's key, under the team's passphrase`,
		Example: `  fwlog team invite ben-laptop cy-laptop
  fwlog team invite ana --role reviewer
  fwlog team invite ana-desktop --owner ana
  fwlog team invite ci --role pool`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, names []string) error {
			members, err := wantedMembers(names, role, owner)
			if err != nil {
				return withCode(exitUsage, err)
			}
			paths, err := invitationPaths(names, out)
			if err != nil {
				return err
			}
			return a.inOffice(cmd.Context(), flags, func(office *team.Office) error {
				invitations, err := office.Invite(cmd.Context(), members)
				for i, in := range invitations {
					data, failure := in.Encode()
					if failure = cmp.Or(failure, durable.WriteFile(paths[i], data, 0o600)); failure != nil {
						return fmt.Errorf("%w; retire %s, and invite again", failure, strings.Join(names[i:], " and "))
					}
					a.printf("invited %s as %s; there, run: %s\n", in.Name, in.Role, term.Command("fwlog", "team", "join", paths[i]))
				}
				if err == nil && owner != "" && !office.Current.Member(owner).Active() {
					a.notef("the owner %s is no member; that matters only if you later invite them as a reviewer, under that very name", owner)
				}
				return err
			})
		},
	}
	flags.add(cmd)
	cmd.Flags().StringVar(&role, "role", string(team.Machine), "machine, pool, auditor, reviewer or admin")
	cmd.Flags().StringVar(&owner, "owner", "", "the `name` of the person who works on the machine, and so may not approve its calls")
	cmd.Flags().StringVarP(&out, "out", "o", ".", "the `folder` to write to, or for one member the file")
	return cmd
}

func wantedMembers(names []string, roleName, owner string) (members []team.Member, err error) {
	role, err := team.ParseRole(roleName)
	if err == nil && owner != "" {
		err = team.CheckName(owner)
	}
	for i, name := range names {
		if slices.ContainsFunc(names[:i], func(other string) bool { return strings.EqualFold(other, name) }) {
			return nil, fmt.Errorf("%s is named twice", name)
		}
		members, err = append(members, team.Member{Name: name, Role: role, Owner: owner}), cmp.Or(err, team.CheckName(name))
	}
	return members, err
}

// invitationPaths says where each invitation will go, and checks that before anyone is admitted.
func invitationPaths(names []string, out string) (paths []string, err error) {
	for _, name := range names {
		path := filepath.Join(out, name+invitationSuffix)
		if info, err := os.Stat(out); len(names) == 1 && (err != nil || !info.IsDir()) {
			path = out
		}
		if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("%s exists, and may hold keys in use; delete it, or choose another place with --out", path)
		}
		if err := unix.Access(filepath.Dir(path), unix.W_OK); err != nil {
			return nil, usagef("cannot write in %s: %w", filepath.Dir(path), err)
		}
		paths = append(paths, path)
	}
	return paths, nil
}

func (a *app) teamRetireCommand() *cobra.Command {
	var flags officeFlags
	cmd := &cobra.Command{
		Use:   "retire NAME...",
		Short: "Shut members out of the cluster, and void a reviewer's key",
		Long: `Retire members. The nodes drop their connections and refuse their credentials, and
machines stop taking a retired reviewer's word as soon as they are connected. The logs
that they have sent stay.`,
		Example: "  fwlog team retire ben-laptop",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, names []string) error {
			return a.inOffice(cmd.Context(), flags, func(office *team.Office) error {
				if err := office.Retire(cmd.Context(), names); err != nil {
					return err
				}
				for _, name := range names {
					member := office.Current.Member(name)
					if a.printf("retired %s\n", member.Name); member.Role == team.Admin {
						a.notef("%s still has the team's key; if they know its passphrase and cannot be trusted, found a new team", member.Name)
					}
				}
				return nil
			})
		},
	}
	flags.add(cmd)
	return cmd
}

func (a *app) teamListCommand() *cobra.Command {
	var (
		flag   seatFlag
		asJSON bool
	)
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the team's members, from its signed membership",
		Example: "  fwlog team list --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			desk, err := a.desk(cmd.Context(), flag)
			if err != nil {
				return err
			}
			defer desk.Conn.Close()
			table, now := term.NewTable("NAME", "ROLE", "OWNER", "INVITED", "RETIRED"), time.Now()
			for _, member := range desk.Membership.Members {
				retired := ""
				if !member.Active() {
					retired = term.Time(member.Retired, now)
				}
				if table.Add(member.Name, string(member.Role), member.Owner, term.Time(member.Invited, now), retired); asJSON {
					err = cmp.Or(err, writeJSON(a.stdout, member))
				}
			}
			if asJSON {
				return err
			}
			return table.Write(a.stdout, term.Detect(a.stdout))
		},
	}
	flag.add(cmd)
	jsonFlag(cmd, &asJSON)
	return cmd
}

// desk connects and reads the membership, and no log. The caller closes its Conn.
func (a *app) desk(ctx context.Context, flag seatFlag) (desk team.Desk, err error) {
	if desk.Seat, err = a.seat(flag); err != nil {
		return desk, err
	}
	if desk.Conn, err = desk.Seat.Dial(ctx); err != nil {
		return desk, withCode(exitUnchecked, err)
	}
	if desk.Membership, err = desk.Seat.ReadMembership(ctx, desk.Conn); err != nil {
		desk.Conn.Close()
		return desk, withCode(exitUnchecked, err)
	}
	return desk, nil
}
