package main

import "github.com/spf13/cobra"

func (a *app) checkCommands() []*cobra.Command { return nil }
