package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/internal/log/store"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/internal/view/query"
)

func (a *app) reportCommand() *cobra.Command {
	var (
		since  string
		from   sourceFlags
		asJSON bool
	)
	cmd := &cobra.Command{
		Use:     "report",
		Short:   "Sum up what waits for you, and what keeps interrupting",
		Example: "  fwlog report\n  fwlog report --since 7d",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			opts := query.ReportOptions{Now: time.Now(), Home: a.homeFlag, Bundle: from.bundle != ""}
			if since != "" {
				if opts.Since, err = query.ParseSince(since, opts.Now); err != nil {
					return usagef("--since: %w", err)
				}
			}
			src, err := a.openSource(cmd.Context(), from)
			if err != nil {
				return err
			}
			defer src.Close()
			progress := term.NewProgress(a.stderr, "reading")
			opts.Progress = progress.Update
			report, err := query.NewReport(cmd.Context(), src, opts)
			progress.Clear()
			switch {
			case err != nil:
				return store.ReadError(err)
			case asJSON:
				return writeJSON(a.stdout, report)
			}
			return report.Write(a.stdout, term.Detect(a.stdout))
		},
	}
	cmd.Flags().StringVar(&since, "since", "", "count only calls from this `time` on: 2h, 3d, 2026-12-01 or RFC 3339")
	jsonFlag(cmd, &asJSON)
	from.add(cmd)
	return cmd
}
