package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/log/store"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/view/ui"
	"github.com/fwlog/fwlog/internal/view/ui/door"
)

func (a *app) uiCommand() *cobra.Command {
	var (
		site siteFlags
		from sourceFlags
	)
	cmd := &cobra.Command{
		Use:   "ui",
		Short: "Serve the dashboard to a browser on this machine, or to a phone",
		Long: `Serve the dashboard to a browser on this machine, or to a phone.

It listens on 127.0.0.1 and prints its address, which holds a token: whoever has
that can read the log until the dashboard is stopped with Ctrl-C. With --public-url
there is no token, and signing in takes a passkey.

It is read-only until 'fwlog approver passkey add' has enrolled a passkey. That then
signs each approval, rejection and stop.`,
		Example: "  fwlog ui\n  fwlog ui --port 7411    for 'ssh -L 7411:127.0.0.1:7411 HOST'\n  fwlog ui --public-url https://laptop.example    behind a reverse proxy\n  fwlog ui --bundle laptop.jsonl --key VKEY",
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
			return a.serveDashboard(cmd, &site, homePasskeys(cmd.Context(), opts.Dir), func(port uint16, site door.Site) (*ui.Server, error) {
				opts.Site = site
				return ui.Listen(port, log, opts)
			})
		},
	}
	site.add(cmd)
	from.add(cmd)
	cmd.MarkFlagsMutuallyExclusive("bundle", "public-url")
	return cmd
}

// homePasskeys returns those that can be learnt quickly, to choose a port by.
func homePasskeys(ctx context.Context, dir home.Dir) []events.Passkey {
	if dir == "" {
		return nil
	}
	// A long log with no snapshot, or a damaged one, must not keep the dashboard from starting.
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	state, err := store.State(ctx, dir)
	if err != nil {
		return nil
	}
	return state.Authority.Passkeys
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
