package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/approver"
	"github.com/fwlog/fwlog/internal/log/store"
)

func (a *app) keyCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "key",
		Short: "Print the log's public verifier key",
		Long: `Print the log's verifier key, in signed-note form. It is no secret. Keep a copy
off this machine: only against that copy does 'fwlog verify' show that the log
is the same one, and was not replaced.`,
		Example: `  fwlog log key > laptop.vkey
  fwlog verify --key laptop.vkey`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			log, err := a.openLog()
			if err != nil {
				return err
			}
			defer log.Close()
			if !asJSON {
				_, err := fmt.Fprintln(a.stdout, log.Key())
				return err
			}
			return writeJSON(a.stdout, struct {
				Origin string `json:"origin"`
				Key    string `json:"key"`
			}{log.Head().Origin, log.Key()})
		},
	}
	jsonFlag(cmd, &asJSON)
	cmd.AddCommand(a.keyMoveCommand())
	return cmd
}

func (a *app) keyMoveCommand() *cobra.Command {
	var place string
	cmd := &cobra.Command{
		Use:   "move --keystore PLACE",
		Short: "Move the log's private key between a file and the keychain",
		Long: `Move the log's private key between a file and the keychain. The key and the log stay the same.
While a keychain that holds the key is locked, the daemon cannot start, and every tool call is blocked.`,
		Example: "  fwlog key move --keystore file",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			if place = strings.ToLower(place); place != store.KeyInFile && place != store.KeyInKeychain {
				return usagef("--keystore takes file or keychain")
			}
			if _, err := a.state(cmd.Context()); err != nil {
				return err
			}
			return a.withPerson(approver.Meet, func(ctx context.Context, p *approver.Person) error { return a.moveKey(ctx, p, place) })(cmd, args)
		},
	}
	cmd.Flags().StringVar(&place, "keystore", "", "the `place` to keep the log key: file or keychain")
	return cmd
}

func (a *app) moveKey(ctx context.Context, p *approver.Person, place string) error {
	if store.KeyPlace(p.Home) == place {
		a.printf("the log's key is in a %s already\n", place)
		return nil
	}
	p.Printf("Move the log's private key to a %s.\n", place)
	if _, err := p.Submit(ctx, events.Leaf{}, &events.KeyMove{Key: "log", To: place}); err != nil {
		return err
	}
	if err := store.MoveKey(p.Home, place); err != nil {
		return fmt.Errorf("the move did not finish, and the log's key is in a %s: %w", store.KeyPlace(p.Home), err)
	}
	a.printf("the log's key is now in a %s\n", place)
	// The running daemon would look in the old place if it had to open the log again.
	return a.stopDaemon(ctx, p.Home)
}
