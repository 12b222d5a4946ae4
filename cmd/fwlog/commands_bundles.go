package main

import "github.com/spf13/cobra"

func (a *app) witnessCommands() []*cobra.Command { return nil }

func (a *app) exportCommands() []*cobra.Command { return nil }
