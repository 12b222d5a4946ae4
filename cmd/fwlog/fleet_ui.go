package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/internal/offsite/fleet"
	"github.com/fwlog/fwlog/internal/offsite/remote"
	"github.com/fwlog/fwlog/internal/view/ui"
)

func (a *app) fleetUICommand() *cobra.Command {
	var (
		flags      auditFlags
		port       uint16
		rosterPath string
		strict     bool
	)
	cmd := &cobra.Command{
		Use:   "ui",
		Short: "Serve the dashboard over every machine's log",
		Long: `Serve the dashboard of 'fwlog ui' over every log in the cluster: how each machine
stands, sessions and search across machines, what waits, and what interrupts.

It reads the stream once, keeps what it has verified in the temporary folder, and
then follows. It listens on 127.0.0.1 and prints its address, which holds a token:
whoever has that can read all the logs until the dashboard is stopped with Ctrl-C.`,
		Example: `  fwlog fleet ui --server tls://n1.example --nkey auditor.nk
  fwlog fleet ui --roster machines.txt --port 7411`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			var roster fleet.Roster
			if cmd.Flags().Changed("roster") {
				if roster, err = readRoster(rosterPath); err != nil {
					return err
				}
			}
			au, err := a.audit(cmd.Context(), &flags)
			if err != nil {
				return err
			}
			defer au.conn.Close()
			mirror, err := newMirror(au, flags.state)
			if err != nil {
				return withCode(exitUnchecked, err)
			}
			defer mirror.Spool.Close()
			server, err := ui.ListenFleet(port, ui.Fleet{
				Name: remote.DefaultName(au.URLs[0]), Mirror: mirror,
				Judge: func(audit *fleet.Audit) []fleet.Finding { return audit.Findings(roster, strict, time.Now()) },
			}, ui.Options{})
			if err != nil {
				return fmt.Errorf("%w; choose another --port, or leave it out", err)
			}
			a.printf("%s\n", server.URL())
			a.notef("open that address in a browser; Ctrl-C stops the dashboard")
			return server.Serve(cmd.Context())
		},
	}
	flags.add(cmd)
	cmd.Flags().Uint16Var(&port, "port", 0, "listen on this `port` (default: any that is free)")
	cmd.Flags().StringVar(&rosterPath, "roster", "", "the `file` that lists the logs that should be there")
	cmd.Flags().BoolVar(&strict, "strict", false, "fail a log that has gaps")
	return cmd
}

// newMirror returns a mirror that carries on from au, and saves to the file state, or
// with none to the cluster's own.
func newMirror(au *auditor, state string) (*fleet.Mirror, error) {
	if state == "" {
		dir, err := fleet.StateDir()
		if err != nil {
			return nil, err
		}
		if state, err = fleet.Locate(dir, au.URLs, au.Seen.Created); err != nil {
			return nil, err
		}
	}
	spool, err := fleet.NewSpool()
	save := func() error { return au.Save(state, nil) }
	return &fleet.Mirror{Conn: au.conn, Audit: au.Audit, Save: save, Spool: spool, Poll: time.Second}, err
}
