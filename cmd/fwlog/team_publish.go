package main

import (
	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/internal/team"
)

func (a *app) teamPublishCommand() *cobra.Command {
	var flags officeFlags
	cmd := &cobra.Command{
		Use:     "publish FILE",
		Short:   "Sign a revision of the team's policy",
		Example: "  fwlog team publish team.toml",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			text, _, err := trialPolicy(args[0])
			if err != nil {
				return err
			}
			return a.inOffice(cmd.Context(), flags, func(office *team.Office) error { return office.Publish(cmd.Context(), text) })
		},
	}
	flags.add(cmd)
	return cmd
}
