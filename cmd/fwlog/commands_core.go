package main

import "github.com/spf13/cobra"

func (a *app) coreCommands() []*cobra.Command {
	return []*cobra.Command{a.statusCommand(), a.initCommand(), a.daemonCommand(), a.versionCommand()}
}
