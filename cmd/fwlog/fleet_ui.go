package main

import (
	"cmp"
	"time"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/offsite/fleet"
	"github.com/fwlog/fwlog/internal/offsite/remote"
	"github.com/fwlog/fwlog/internal/team"
	"github.com/fwlog/fwlog/internal/view/ui"
	"github.com/fwlog/fwlog/internal/view/ui/door"
)

func (a *app) fleetUICommand() *cobra.Command {
	var (
		flags  auditFlags
		site   siteFlags
		demand demandFlags
	)
	cmd := &cobra.Command{
		Use:   "ui",
		Short: "Serve the dashboard over every machine's log",
		Long: `Serve the dashboard of 'fwlog ui' over every log in the cluster: how each machine
stands, sessions and search across machines, what waits, and what interrupts.

It reads the stream once, keeps what it has verified in the temporary folder, and
then follows. It listens on 127.0.0.1 and prints its address, which holds a token:
whoever has that can read all the logs until the dashboard is stopped with Ctrl-C.

In a team, reviewers answer and stop here with the passkeys of 'fwlog team passkey add'.
With --public-url there is no token: signing in takes a passkey, and an auditor sees
no details.`,
		Example: `  fwlog fleet ui    as a team's admin, reviewer or auditor
  fwlog fleet ui --public-url https://fleet.example
  fwlog fleet ui --server tls://n1.example --nkey auditor.nk
  fwlog fleet ui --roster machines.txt --port 7411`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			demands, err := demand.read(cmd)
			if err != nil {
				return err
			}
			au, err := a.audit(cmd.Context(), &flags)
			if err != nil {
				return err
			}
			defer au.conn.Close()
			var keys []events.Passkey
			if au.Seat != nil {
				keys = cmp.Or(au.Membership.Member(au.Seat.Name), new(team.Member)).Passkeys
			} else if site.public != "" {
				return usagef("--public-url needs a team, whose members have the passkeys to sign in with; see 'fwlog team --help'")
			}
			spool, err := fleet.NewSpool()
			if err != nil {
				return withCode(exitUnchecked, err)
			}
			defer spool.Close()
			mirror := &fleet.Mirror{Conn: au.conn, Audit: au.Audit, Save: au.save, Spool: spool, Poll: time.Second}
			shown := ui.Fleet{Name: remote.DefaultName(au.URLs[0]), Mirror: mirror, Demands: demands}
			return a.serveDashboard(cmd, &site, keys, func(port uint16, site door.Site) (*ui.Server, error) {
				return ui.ListenFleet(port, shown, ui.Options{Site: site})
			})
		},
	}
	flags.add(cmd)
	site.add(cmd)
	demand.add(cmd)
	return cmd
}
