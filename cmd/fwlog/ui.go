package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/internal/view/ui"
)

func (a *app) uiCommand() *cobra.Command {
	var (
		port uint16
		from sourceFlags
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
			log, err := a.openDashboardLog(cmd.Context(), from)
			if err != nil {
				return err
			}
			defer log.Close()
			opts := ui.Options{Home: a.homeFlag, Bundle: string(from.bundle)}
			if from.bundle == "" {
				opts.Dir, _ = a.home() // its log has just been opened
			}
			server, err := ui.Listen(port, log, opts)
			if err != nil {
				return fmt.Errorf("%w; choose another --port, or leave it out", err)
			}
			a.printf("%s\n", server.URL())
			a.notef("open that address in a browser; Ctrl-C stops the dashboard")
			return server.Serve(cmd.Context())
		},
	}
	cmd.Flags().Uint16Var(&port, "port", 0, "listen on this `port` (default: any that is free)")
	from.add(cmd)
	return cmd
}

// openDashboardLog is openSource for a reader that shows faults, and so opens a
// log in spite of them.
func (a *app) openDashboardLog(ctx context.Context, from sourceFlags) (ui.Log, error) {
	trust, err := from.options()
	if err != nil {
		return nil, err
	}
	if from.bundle != "" {
		bundle, err := a.checkBundle(ctx, string(from.bundle), trust)
		return ui.BundleLog(bundle, trust), err
	}
	dir, err := a.home()
	if err != nil {
		return nil, err
	}
	return ui.OpenHome(ctx, dir, trust.Key)
}
