package main

import "github.com/spf13/cobra"

func (a *app) viewCommands() []*cobra.Command {
	return []*cobra.Command{a.reportCommand(), a.uiCommand(), a.demoCommand()}
}

func (a *app) readCommands() []*cobra.Command {
	return []*cobra.Command{a.tailCommand(), a.showEventCommand()}
}
