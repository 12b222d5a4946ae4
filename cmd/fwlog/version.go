package main

import (
	"runtime"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/internal/sys/version"
)

func (a *app) versionCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Print the versions of the program, the log format and the rules",
		Example: "  fwlog version",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			v := struct {
				Version  string `json:"version"`
				Format   int    `json:"format"`
				Engine   int    `json:"engine"`
				Platform string `json:"platform"`
			}{version.Release, events.Version, policy.Engine, runtime.GOOS + "/" + runtime.GOARCH}
			if asJSON {
				return writeJSON(a.stdout, v)
			}
			a.printf("fwlog %s (log format %d, rules %d, %s)\n", v.Version, v.Format, v.Engine, v.Platform)
			return nil
		},
	}
	jsonFlag(cmd, &asJSON)
	return cmd
}
