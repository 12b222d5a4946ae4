package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/log/carry"
	"github.com/fwlog/fwlog/internal/log/store"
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
	keys, err := store.LedgerOptions(dir)
	if err != nil {
		return done, err
	}
	origin := remote.OriginOf(cmp.Or(key, site.key))
	if ledger.Check(ctx, string(dir), keys) == nil {
		if origin, err = a.logToRestore(ctx, conn, site, key); err != nil {
			return done, err
		}
	}
	if key == "" && origin == remote.OriginOf(site.key) {
		key = site.key
	}
	commits, err := conn.Fetch(ctx, origin)
	if err != nil {
		return done, withCode(exitUnchecked, err)
	}
	copied := new(projections.State)
	keys.Earlier = carry.Newest(dir, copied).Lineage
	done, err = ledger.Restore(ctx, string(dir), keys, remote.Fold(commits, key, copied), func() ([]events.Draft, error) {
		kit := carry.Newest(dir, copied)
		return kit.Drafts()
	})
	if err != nil {
		return done, fmt.Errorf("%w; nothing was changed", err)
	}
	if done.Successor {
		_, err = a.ensureLog(ctx) // so that the remote learns of it now
	}
	return done, err
}

// restoreSite returns the one remote that can restore the log.
func restoreSite(dir home.Dir, flags *accessFlags, args []string) (copySite, error) {
	sites, err := flags.sites(dir, new(projections.State), args)
	if errors.Is(err, errNoRemote) {
		return copySite{}, usagef("this home remembers no remote; give the URL of the one that holds the copy")
	}
	if err != nil {
		return copySite{}, err
	}
	switch sites = slices.DeleteFunc(sites, func(s copySite) bool { return s.WithholdDetails }); len(sites) {
	case 0:
		return copySite{}, errors.New("that copy is without details, and a log cannot be rebuilt from it; use 'fwlog log recover'")
	case 1:
		return sites[0], nil
	}
	return copySite{}, usagef("say which remote to restore from, such as %s or %s", sites[0].Name, sites[1].Name)
}

// logToRestore returns the origin of the log that is to replace one that is
// intact in itself, if the remote shows a reason.
func (a *app) logToRestore(ctx context.Context, conn *remote.Conn, site copySite, key string) (string, error) {
	state, err := a.state(ctx)
	if err != nil {
		return "", err
	}
	if key != "" && !slices.Contains(state.Keys, key) {
		return remote.OriginOf(key), nil
	}
	log, err := a.openLog()
	if err != nil {
		return "", err
	}
	defer log.Close()
	comparison, err := conn.Compare(ctx, log, state.Keys, site.key)
	switch {
	case err != nil:
		return "", withCode(exitUnchecked, err)
	case comparison.Problem != "":
		return cmp.Or(comparison.Replaced, remote.OriginOf(state.Key())), nil
	case comparison.Copied == 0:
		return "", errors.New("the local log is intact, and the remote holds no copy of it; to replace it with another log, name that with --key")
	}
	return "", errors.New("the local log is intact and holds all that the copy does, so there is nothing to restore")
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
