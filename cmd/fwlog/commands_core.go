package main

import "github.com/spf13/cobra"

func (a *app) coreCommands() []*cobra.Command { return nil }
