package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/internal/ui"
)

func (a *app) uiCommand() *cobra.Command {
	var (
		port   uint16
		bundle string
	)
	cmd := &cobra.Command{
		Use:   "ui",
		Short: "Serve a read-only dashboard to a browser on this machine",
		Long: `Serve a read-only dashboard to a browser on this machine.

It listens on 127.0.0.1 and prints its address, which holds a token: whoever has
that can read the log until the dashboard is stopped with Ctrl-C.`,
		Example: "  fwlog ui\n  fwlog ui --port 7411    for 'ssh -L 7411:127.0.0.1:7411 HOST'\n  fwlog ui --bundle laptop.jsonl --key VKEY",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			dir, err := a.home()
			if err != nil {
				return err
			}
			reader, err := a.openLog()
			if err != nil {
				return err
			}
			defer reader.Close()
			server, err := ui.Listen(port, ui.HomeLog(dir, reader), ui.Options{Home: a.homeFlag, Bundle: bundle})
			if err != nil {
				return fmt.Errorf("%w; choose another --port, or leave it out", err)
			}
			a.printf("%s\n", server.URL())
			a.notef("open that address in a browser; Ctrl-C stops the dashboard")
			return server.Serve(cmd.Context())
		},
	}
	cmd.Flags().Uint16Var(&port, "port", 0, "listen on this `port` (default: any that is free)")
	bundleFlag(cmd, &bundle)
	return cmd
}
