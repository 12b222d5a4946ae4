package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/internal/log/store"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/ledger"
)

func (a *app) initCommand() *cobra.Command {
	var place string
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Begin a log, and print its verifier key",
		Long: `init begins a log in the home, unless there is one. The first hook call and
'fwlog install' do the same, so init is needed only to choose where the log key
is kept.

A key in a file works unattended. One in the keychain is harder to copy, but while
the keychain is locked the daemon cannot start, and every tool call is blocked.`,
		Example: "  fwlog init > fwlog.vkey\n  fwlog init --keystore keychain",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if place = strings.ToLower(place); place != store.KeyInFile && place != store.KeyInKeychain {
				return usagef("--keystore is file or keychain, not %q", place)
			}
			dir, err := a.home()
			if err != nil {
				return err
			}
			log, err := a.openLog()
			if errors.Is(err, ledger.ErrNoLog) {
				return a.beginLog(cmd.Context(), dir, place)
			}
			if err != nil {
				return err
			}
			defer log.Close()
			if is := store.KeyPlace(dir); cmd.Flags().Changed("keystore") && is != place {
				return fmt.Errorf("%s already holds a log, whose key is in a %s; to begin another, name a new --home", dir, is)
			}
			a.notef("%s already holds a log", dir)
			a.printf("%s\n", log.Key())
			return nil
		},
	}
	cmd.Flags().StringVar(&place, "keystore", store.KeyInFile, "where to keep the log key: file or keychain")
	_ = cmd.RegisterFlagCompletionFunc("keystore", cobra.FixedCompletions([]string{store.KeyInFile, store.KeyInKeychain}, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func (a *app) beginLog(ctx context.Context, dir home.Dir, place string) error {
	if err := store.ChooseKeyPlace(dir, place); err != nil {
		return fmt.Errorf("%w; unlock or set up the keychain, or use --keystore file", err)
	}
	opts, err := store.LedgerOptions(dir)
	if err != nil {
		return err
	}
	log, err := ledger.Open(ctx, string(dir), opts)
	if err != nil {
		return err
	}
	key := log.Key()
	if err := log.Close(); err != nil {
		return err
	}
	a.notef("began a log in %s; keep its key somewhere else, and next run 'fwlog install'", dir)
	a.printf("%s\n", key)
	return nil
}
