package main

import "github.com/spf13/cobra"

func (a *app) policyCommands() []*cobra.Command {
	policy := group("policy", "Write, check and show the policy", "  fwlog policy init",
		a.policyInitCommand(), a.policyShowCommand(), a.policyCheckCommand())
	return []*cobra.Command{policy, a.dryRunCommand(), a.explainCommand(), a.replayCommand()}
}

func (a *app) sessionViewCommands() []*cobra.Command {
	return []*cobra.Command{a.sessionListCommand(), a.sessionShowCommand()}
}
