package main

import "github.com/spf13/cobra"

func (a *app) approvalCommands() []*cobra.Command {
	return []*cobra.Command{a.queueCommand(), a.approverCommand(), a.pauseCommand()}
}

func (a *app) sessionControlCommands() []*cobra.Command {
	return []*cobra.Command{a.sessionClearCommand(), a.sessionStopCommand(), a.sessionResumeCommand()}
}
