package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/internal/run/proxy"
)

func (a *app) tunnelCommand() *cobra.Command {
	return &cobra.Command{
		Use:     proxy.TunnelCommand + " HOST PORT",
		Short:   "Join the standard input and output to a host, through a sandbox's proxy",
		Example: "  ssh -o ProxyCommand='fwlog tunnel %h %p' git@git.example",
		Args:    cobra.ExactArgs(2),
		Hidden:  true,
		RunE: func(cmd *cobra.Command, args []string) error {
			return proxy.Tunnel(cmd.Context(), os.Environ(), args[0], args[1], a.stdin, a.stdout)
		},
	}
}
