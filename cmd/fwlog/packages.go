package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/packages"
	"github.com/fwlog/fwlog/internal/judge/packages/osv"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/internal/view/query"
)

func (a *app) packagesCommand() *cobra.Command {
	return group("packages", "Keep agents from installing malicious packages", "  fwlog packages update",
		a.packagesUpdateCommand(),
		a.packagesForgetCommand(),
		a.packagesCooldownCommand(),
		a.packagesRegistriesCommand(),
	)
}

func (a *app) packagesUpdateCommand() *cobra.Command {
	var from string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "update",
		Short: "Build the index of malicious packages from OSV's advisories",
		Long: `Download OSV's advisories for npm, PyPI, crates.io, Go and RubyGems, and index those about malware.
The new index replaces the old one, which stays in force if anything fails. Once there is an approver, they sign for it.`,
		Example: "  fwlog packages update\n  fwlog packages update --from ~/Downloads/all.zip",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := refuseEmptyFlags(cmd, "from"); err != nil {
				return err
			}
			index, err := a.updatePackages(cmd.Context(), from)
			if err != nil {
				return fmt.Errorf("the index was not updated: %w", err)
			}
			if asJSON {
				return writeJSON(a.stdout, index)
			}
			a.printf("%s\n", term.Escape(query.DescribeIndex(index)))
			return nil
		},
	}
	cmd.Flags().StringVar(&from, "from", osv.Exports, "a zip or JSON file, a folder of them, or an address: the `source` of the advisories")
	jsonFlag(cmd, &asJSON)
	return cmd
}

func (a *app) updatePackages(ctx context.Context, from string) (*events.PackageIndex, error) {
	dir, err := a.home()
	if err == nil {
		_, err = a.ensureLog(ctx)
	}
	if err != nil {
		return nil, err
	}
	progress := term.NewProgress(a.stderr, "updating")
	defer progress.Clear()
	update := osv.Update{Store: packages.NewStore(string(dir)), From: from, Progress: progress.Show}
	update.Record = func(index *events.PackageIndex) error {
		progress.Clear()
		return a.submitSigned(ctx, index, "From now on, "+query.DescribeIndex(index)+".")
	}
	return update.Run(ctx)
}

func (a *app) packagesForgetCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "forget",
		Short:   "Stop checking for malicious packages, and delete the index (signed by the approver)",
		Example: "  fwlog packages forget",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			dir, err := a.home()
			if err != nil {
				return err
			}
			state, err := a.stateOrEmpty(cmd.Context())
			if err != nil {
				return err
			}
			if state.PackageIndex.Digest == (events.Hash{}) {
				a.printf("there is no index to forget\n")
				return nil
			}
			err = osv.Remove(packages.NewStore(string(dir)), func(none *events.PackageIndex) error {
				return a.submitSigned(cmd.Context(), none, "From now on, "+query.DescribeIndex(none)+".")
			})
			if err == nil {
				a.printf("forgot the index; 'fwlog packages update' builds another\n")
			}
			return err
		},
	}
}
