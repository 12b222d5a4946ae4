package main

import "github.com/spf13/cobra"

func (a *app) vaultCommands() []*cobra.Command { return nil }
