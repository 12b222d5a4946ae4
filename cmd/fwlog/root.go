package main

import (
	"fmt"
	"strings"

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

	log := group("log", "Read, prove and export the log (the word 'log' may be left out)", "  fwlog log tail -n 50",
		a.logCommands()...)
	session := group("session", "List, inspect, stop and clear sessions", "  fwlog session list",
		a.sessionListCommand(), a.sessionShowCommand(), a.sessionClearCommand(), a.sessionStopCommand(), a.sessionResumeCommand())
	policy := group("policy", "Write, check, show and apply the policy", "  fwlog policy init",
		a.policyInitCommand(), a.policyShowCommand(), a.policyCheckCommand(), a.policyApplyCommand())

	job := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	job("Set up", a.demoCommand(), a.installCommand(), a.uninstallCommand(), a.doctorCommand(),
		a.statusCommand(), a.initCommand(), a.daemonCommand())
	job("Find what happened", a.tailCommand(), a.showEventCommand(), a.explainCommand(), a.changesCommand(),
		a.reportCommand(), a.replayCommand(), a.uiCommand())
	job("Prove and export", a.verifyCommand(), a.keyCommand(), a.headCommand(), a.exportCommand(), a.proveCommand(),
		a.anchorCommand(), a.witnessCommand(), a.feedCommand())
	job("Run with secrets", a.vaultCommand(), a.runCommand())
	job("Answer and step in", a.queueCommand(), a.allowCommand(), session, a.undoCommand(), a.pauseCommand(), a.approverCommand())
	job("Set the rules", policy, a.taskCommand(), a.dryRunCommand())
	job("Guard what comes in", a.scanCommand(), a.mcpCommand(), a.packagesCommand(), a.decoyCommand())
	job("Look after the log", log, a.appendCommand(), a.backupCommand(), a.restoreCommand(), a.recoverCommand(),
		a.pruneCommand(), a.eraseCommand())
	job("Work as a team", a.teamCommand(), a.fleetCommand(), a.remoteCommand())
	root.AddCommand(a.versionCommand(), a.tunnelCommand())

	commandHelp := root.HelpFunc()
	root.SetHelpFunc(func(cmd *cobra.Command, args []string) {
		if cmd == root {
			fmt.Fprint(cmd.OutOrStdout(), overview(root))
		} else {
			commandHelp(cmd, args)
		}
	})
	return root
}

// overview is the help of fwlog itself. It gives each job a line, where cobra would
// give one to each command, so that it fits on one screen.
func overview(root *cobra.Command) string {
	var jobs strings.Builder
	for _, job := range root.Groups() {
		var names []string
		for _, cmd := range root.Commands() {
			if cmd.GroupID == job.ID {
				names = append(names, cmd.Name())
			}
		}
		fmt.Fprintf(&jobs, "  %-21s%s\n", job.Title, strings.Join(names, ", "))
	}
	return root.Short + `

Start here:
` + root.Example + `

Commands, by job:
` + jobs.String() + `
'fwlog help COMMAND' explains each, with examples; see also version, completion.
The log is in the folder that --home names, else $FWLOG_HOME, else ~/.fwlog.
`
}

// logCommands are the commands of 'fwlog log'. Each is also listed under its job.
func (a *app) logCommands() []*cobra.Command {
	return []*cobra.Command{
		a.tailCommand(), a.feedCommand(), a.showEventCommand(), a.verifyCommand(), a.headCommand(), a.keyCommand(),
		a.exportCommand(), a.proveCommand(), a.anchorCommand(), a.backupCommand(), a.restoreCommand(), a.recoverCommand(),
		a.pruneCommand(), a.eraseCommand(),
		a.appendCommand(),
	}
}
