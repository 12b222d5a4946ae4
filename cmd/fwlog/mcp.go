package main

import "github.com/spf13/cobra"

func (a *app) mcpCommand() *cobra.Command {
	return group("mcp", "Put MCP servers behind fwlog", "  fwlog mcp wrap --name memory -- mcp-server-memory",
		a.mcpWrapCommand(), a.mcpLoginCommand(), a.mcpPinsCommand(),
		a.mcpInstallCommand(), a.mcpUninstallCommand(), a.mcpStatusCommand(),
	)
}
