package main

import (
	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/events"
)

func (a *app) headCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "head",
		Short: "Print the latest signed head, a C2SP checkpoint",
		Example: `  fwlog log head
  fwlog log head --json | jq .size`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			log, err := a.openLog()
			if err != nil {
				return err
			}
			defer log.Close()
			head := log.Head()
			if !asJSON {
				_, err := a.stdout.Write(head.Note)
				return err
			}
			return writeJSON(a.stdout, struct {
				Origin string      `json:"origin"`
				Size   uint64      `json:"size"`
				Root   events.Hash `json:"root"`
				Head   string      `json:"head"`
			}{head.Origin, head.Size, head.Root, string(head.Note)})
		},
	}
	jsonFlag(cmd, &asJSON)
	return cmd
}
