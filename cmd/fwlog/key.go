package main

import (
	"fmt"

	"github.com/spf13/cobra"
)

func (a *app) keyCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "key",
		Short: "Print the log's public verifier key",
		Long: `Print the log's verifier key, in signed-note form. It is no secret. Keep a copy
off this machine: only against that copy does 'fwlog verify' show that the log
is the same one, and was not replaced.`,
		Example: `  fwlog log key > laptop.vkey
  fwlog verify --key laptop.vkey`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			log, err := a.openLog()
			if err != nil {
				return err
			}
			defer log.Close()
			if !asJSON {
				_, err := fmt.Fprintln(a.stdout, log.Key())
				return err
			}
			return writeJSON(a.stdout, struct {
				Origin string `json:"origin"`
				Key    string `json:"key"`
			}{log.Head().Origin, log.Key()})
		},
	}
	jsonFlag(cmd, &asJSON)
	return cmd
}
