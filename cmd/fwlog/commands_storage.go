package main

import "github.com/spf13/cobra"

func (a *app) checkCommands() []*cobra.Command {
	return []*cobra.Command{a.verifyCommand(), a.headCommand(), a.keyCommand()}
}
