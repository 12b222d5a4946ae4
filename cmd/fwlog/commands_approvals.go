package main

import "github.com/spf13/cobra"

func (a *app) approvalCommands() []*cobra.Command { return nil }

func (a *app) sessionControlCommands() []*cobra.Command { return nil }
