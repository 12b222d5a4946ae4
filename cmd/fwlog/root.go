package main

import "github.com/spf13/cobra"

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

	section := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	log := group("log", "Read, prove and export the log (the word 'log' may be left out)", "  fwlog log tail -n 50",
		a.logCommands()...)
	session := group("session", "List, inspect, stop and clear sessions", "  fwlog session list",
		a.sessionListCommand(), a.sessionShowCommand(), a.sessionClearCommand(), a.sessionStopCommand(), a.sessionResumeCommand())
	policy := group("policy", "Write, check, show and apply the policy", "  fwlog policy init",
		a.policyInitCommand(), a.policyShowCommand(), a.policyCheckCommand(), a.policyApplyCommand())

	section("Set up:", a.installCommand(), a.uninstallCommand(), a.doctorCommand(),
		a.statusCommand(), a.initCommand(), a.daemonCommand(), a.versionCommand())
	section("See what happened:", log, session, a.changesCommand(), a.undoCommand(), a.reportCommand(), a.uiCommand(), a.demoCommand())
	section("Decide:", policy, a.taskCommand(), a.dryRunCommand(), a.scanCommand(), a.explainCommand(), a.replayCommand(),
		a.queueCommand(), a.allowCommand(), a.approverCommand(), a.pauseCommand(), a.vaultCommand(), a.runCommand(),
		a.mcpCommand())
	section("Guard against what comes from outside:", a.packagesCommand(), a.decoyCommand())
	section("Keep it off the machine:", a.remoteCommand(), a.teamCommand(), a.fleetCommand(), a.witnessCommand())

	for _, cmd := range a.logCommands() {
		cmd.Hidden = true
		root.AddCommand(cmd)
	}
	root.AddCommand(a.tunnelCommand())
	return root
}

func (a *app) logCommands() []*cobra.Command {
	return []*cobra.Command{
		a.tailCommand(), a.feedCommand(), a.showEventCommand(), a.verifyCommand(), a.headCommand(), a.keyCommand(),
		a.exportCommand(), a.proveCommand(), a.anchorCommand(), a.backupCommand(), a.restoreCommand(), a.recoverCommand(),
		a.pruneCommand(), a.eraseCommand(),
		a.appendCommand(),
	}
}
