package main

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/internal/offsite"
	"github.com/fwlog/fwlog/internal/offsite/remote"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/ledger"
	"github.com/fwlog/fwlog/projections"
)

func (a *app) remoteRestoreCommand() *cobra.Command {
	var (
		flags  accessFlags
		key    string
		asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "restore [NAME | URL]",
		Short: "Rebuild a lost, damaged or rolled-back log from its copy",
		Long: `Rebuild the log from a copy with details. The copy is verified first, and whatever
log the home holds is then moved aside untouched.

The log keeps its origin if the copy reaches the home's last head and the home
holds its seal key. Otherwise a successor begins, as after 'fwlog log recover',
and the copy is kept beside the evidence.

A home remembers its remotes even without its log. On a new machine, give the URL.
` + loginHelp,
		Example: `  fwlog remote restore
  fwlog remote restore tls://n1.example --nkey laptop.nk --key laptop.vkey`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if cmd.Flags().Changed("key") {
				if key, err = verifierKey(key); err != nil {
					return err
				}
			}
			done, err := a.restore(cmd.Context(), &flags, args, key)
			switch {
			case err != nil:
				return err
			case asJSON:
				return writeJSON(a.stdout, done)
			}
			a.printRestored(done)
			return nil
		},
	}
	cmd.Flags().StringVar(&key, "key", "", "the verifier `key` of the log to restore, or a file that holds it (default the one last copied)")
	flags.add(cmd)
	jsonFlag(cmd, &asJSON)
	return cmd
}

func (a *app) restore(ctx context.Context, flags *accessFlags, args []string, key string) (done ledger.Recovery, err error) {
	dir, err := a.home()
	if err != nil {
		return done, err
	}
	site, err := restoreSite(dir, flags, args)
	if err != nil {
		return done, err
	}
	conn, err := remote.Dial(ctx, site.Access)
	if err != nil {
		return done, withCode(exitUnchecked, err)
	}
	defer conn.Close()
	// Its closing seal may yet complete the copy.
	if err := a.stopDaemon(ctx, dir); err != nil {
		return done, err
	}
	return offsite.Restore(ctx, dir, conn, key, site.LastCopied)
}

// restoreSite returns the one remote that can restore the log.
func restoreSite(dir home.Dir, flags *accessFlags, args []string) (remote.Site, error) {
	sites, err := flags.sites(dir, new(projections.State), args)
	if errors.Is(err, remote.ErrNone) {
		return remote.Site{}, usagef("this home remembers no remote; give the URL of the one that holds the copy")
	}
	if err != nil {
		return remote.Site{}, err
	}
	switch sites = slices.DeleteFunc(sites, func(s remote.Site) bool { return s.WithholdDetails }); len(sites) {
	case 0:
		return remote.Site{}, errors.New("that copy is without details, and a log cannot be rebuilt from it; use 'fwlog log recover'")
	case 1:
		return sites[0], nil
	}
	return remote.Site{}, usagef("say which remote to restore from, such as %s or %s", sites[0].Name, sites[1].Name)
}

func (a *app) printRestored(done ledger.Recovery) {
	if done.Successor {
		a.printf("fetched    %s\n", term.Count(done.Intact, "event"))
		a.printf("successor  %s\n", done.Key)
		a.printf("because    %s\n", term.Escape(done.Reason))
	} else {
		a.printf("restored   %s, under the same origin\n", term.Count(done.Intact, "event"))
		a.printf("key        %s\n", done.Key)
	}
	if done.Evidence != "" {
		a.printf("evidence   %s\n", term.Escape(done.Evidence))
	}
	if done.Successor {
		a.notef("sessions from before are untrusted and approvals are void; read the old log with '%s'",
			term.Command("fwlog", "tail", "--home", done.Evidence+"/copy"))
	}
}
