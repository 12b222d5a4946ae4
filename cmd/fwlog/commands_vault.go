package main

import "github.com/spf13/cobra"

func (a *app) vaultCommands() []*cobra.Command {
	return []*cobra.Command{a.vaultCommand(), a.runCommand()}
}
