package main

import (
	"slices"

	"github.com/spf13/cobra"
)

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "fwlog",
		Short: "A flight recorder and a brake for AI coding agents",
		Example: `  fwlog demo       see it work, in a scratch folder
  fwlog install    hook it into the agents on this machine
  fwlog tail       what did they do?
  fwlog verify     prove that the record is whole`,
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			if err := cmd.ValidateRequiredFlags(); err != nil {
				return err
			}
			if err := cmd.ValidateFlagGroups(); err != nil {
				return err
			}
			a.started = true
			return nil
		},
	}
	root.PersistentFlags().StringVar(&a.homeFlag, "home", "", "the `folder` that holds the log (default $FWLOG_HOME, else ~/.fwlog)")

	section := func(title string, commands ...[]*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, cmd := range slices.Concat(commands...) {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	session := group("session", "List, inspect, stop and clear sessions", "  fwlog session list",
		slices.Concat(a.sessionViewCommands(), a.sessionControlCommands())...)
	log := group("log", "Read, prove and export the log (the word 'log' may be left out)", "  fwlog log tail -n 50",
		a.logCommands()...)
	section("Set up:", a.setupCommands(), a.coreCommands())
	section("See what happened:", []*cobra.Command{log, session}, a.viewCommands())
	section("Decide:", a.policyCommands(), a.approvalCommands(), a.vaultCommands())
	section("Keep it off the machine:", a.remoteCommands(), a.witnessCommands())

	for _, cmd := range a.logCommands() {
		cmd.Hidden = true
		root.AddCommand(cmd)
	}
	return root
}

func (a *app) logCommands() []*cobra.Command {
	return slices.Concat(a.readCommands(), a.checkCommands(), a.exportCommands(), []*cobra.Command{a.recoverCommand()})
}
