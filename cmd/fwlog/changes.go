package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/internal/judge/task"
	"github.com/fwlog/fwlog/internal/log/book"
	"github.com/fwlog/fwlog/internal/log/store"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/internal/view/changes"
	"github.com/fwlog/fwlog/internal/view/query"
	"github.com/fwlog/fwlog/projections"
)

func (a *app) changesCommand() *cobra.Command {
	var (
		terms                  query.Terms
		diff, asJSON, markdown bool
	)
	cmd := &cobra.Command{
		Use:   "changes",
		Short: "List the files that agents made, changed and deleted",
		Long: `changes lists the files, with the commits, pushes, hosts and stops of the same
calls. A number under UNDO is what 'fwlog undo' takes. It does not see what a script
or a program changes by itself. A diff is from the file as the calls first found it
to the file as it is now.`,
		Example: `  fwlog changes --since 2h
  fwlog changes --session 3f2a --diff --path src
  fwlog changes --session 3f2a --markdown | gh pr comment --body-file -`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := refuseEmptyFlags(cmd, "session", "since", "path"); err != nil {
				return err
			}
			report, err := a.readChanges(cmd.Context(), terms, diff)
			switch {
			case err != nil:
				return err
			case asJSON:
				return writeJSON(a.stdout, report)
			case markdown:
				return report.WriteMarkdown(a.stdout)
			}
			return report.Write(a.stdout, term.Detect(a.stdout))
		},
	}
	cmd.Flags().StringVar(&terms.Session, "session", "", "only the session with this `id` (a prefix will do)")
	cmd.Flags().StringVar(&terms.Since, "since", "", "only calls from this `time` on: 2h, 3d, 2026-12-01 or RFC 3339")
	cmd.Flags().StringVar(&terms.Path, "path", "", "only this file or folder (a `path`, a name or a glob)")
	cmd.Flags().BoolVar(&diff, "diff", false, "show how each file changed, without its secrets")
	cmd.Flags().BoolVar(&markdown, "markdown", false, "write a summary for a pull request, with the log's signed head")
	jsonFlag(cmd, &asJSON)
	cmd.MarkFlagsMutuallyExclusive("json", "markdown")
	return cmd
}

func (a *app) readChanges(ctx context.Context, terms query.Terms, diff bool) (*changes.Report, error) {
	state, err := a.state(ctx)
	if err != nil {
		return nil, err
	}
	log, err := a.openLog()
	if err != nil {
		return nil, err
	}
	defer log.Close()
	span, now := query.Span{To: log.Head().Size}, time.Now()
	if terms.Session != "" {
		if terms.Session, err = sessionNamed(state, terms.Session); err != nil {
			return nil, err
		}
		span.From = state.RunOf(state.Session(terms.Session)).First.Seq
	}
	opts := changes.Options{WorkspaceOf: func(id string) string {
		if session := state.Session(id); session != nil {
			return session.Workspace
		}
		return ""
	}}
	if opts.Filter, err = (query.Terms{Session: terms.Session, Since: terms.Since, Type: "decision,sandbox"}).Filter(now); err != nil {
		return nil, usagef("--since: %w", err)
	}
	opts.Filter.WholeSession = terms.Session != ""
	if opts.Paths, err = (query.Terms{Path: terms.Path}).Filter(now); err != nil {
		return nil, usagef("--path: %w", err)
	}
	if opts.Copies, err = a.openCopies(); err != nil {
		return nil, err
	}
	defer opts.Copies.Close()
	report, err := changes.Read(ctx, log, span, opts)
	if err != nil {
		return nil, store.ReadError(err)
	}
	opts.Copies.Complete(report, book.New(state).Read, diff)
	return report, report.AddTasks(state, func(t *projections.Task) (task.Status, error) {
		status, err := task.Current(ctx, t)
		if err == nil {
			return status, nil
		}
		a.notef("%v; its evidence is shown as the log last knew it", err)
		return task.Logged(t)
	})
}

func (a *app) openCopies() (*changes.Copies, error) {
	dir, err := a.home()
	if err != nil {
		return nil, err
	}
	return changes.OpenCopies(dir)
}
