package main

import (
	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/internal/view/demo"
)

func (a *app) demoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Play a short session in a scratch folder, undo a deletion, and catch a changed byte",
		Long: `Play a short session through the daemon in a scratch folder, and show its
timeline. Then bring back a file that it deleted, run a script in the sandbox if
this machine can make one, verify the log, and catch a changed byte in a copy.
The session's commands are only judged, never run. Your own home and agents are
left alone.`,
		Example: "  fwlog demo",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return demo.Run(cmd.Context(), a.stdout, term.Detect(a.stdout))
		},
	}
}
