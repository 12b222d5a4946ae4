package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/internal/approver/queue"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/internal/view/query"
	"github.com/fwlog/fwlog/projections"
)

func (a *app) queueCommand() *cobra.Command {
	return group("queue", "See and answer the calls and the content that are held for you", "  fwlog queue list\n  fwlog queue review",
		a.queueListCommand(), a.queueShowCommand(), a.queueApproveCommand(), a.queueRejectCommand(), a.queueReviewCommand())
}

func (a *app) queueListCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the pending items, the oldest first",
		Example: "  fwlog queue list --json | jq -r .id",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.listQueue(cmd.Context(), asJSON) },
	}
	jsonFlag(cmd, &asJSON)
	return cmd
}

func (a *app) listQueue(ctx context.Context, asJSON bool) error {
	state, err := a.state(ctx)
	if err != nil {
		return err
	}
	now := time.Now()
	items, err := a.queueItems(state, state.Queue.Pending(now)...)
	if err != nil {
		return err
	}
	if asJSON {
		for _, item := range items {
			if err := writeJSON(a.stdout, item); err != nil {
				return err
			}
		}
		return nil
	}
	if len(items) == 0 {
		a.notef("nothing is waiting")
		return nil
	}
	table := term.NewTable("ID", "HELD", "TRIES", "SESSION", "RULES", "TOOL", "ACTION")
	for _, item := range items {
		table.Add(item.ID, term.Ago(item.First, now), term.Number(item.Attempts), query.ShortID(item.Session),
			strings.Join(item.Rules, ","), item.Title(), item.Command)
	}
	return table.Write(a.stdout, term.Detect(a.stdout))
}

func (a *app) queueShowCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:               "show ID",
		Short:             "Show a held action in full, with its rules and the session's taint",
		Example:           "  fwlog queue show 3f9a1c",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.completeHolds,
		RunE: func(cmd *cobra.Command, args []string) error {
			state, err := a.state(cmd.Context())
			if err != nil {
				return err
			}
			item, err := a.wholeItem(state, args[0])
			if err != nil {
				return err
			}
			if asJSON {
				return writeJSON(a.stdout, item)
			}
			return item.Write(a.stdout, term.Detect(a.stdout), time.Now())
		},
	}
	jsonFlag(cmd, &asJSON)
	return cmd
}

// queueItems describes holds from the log alone.
func (a *app) queueItems(state *projections.State, holds ...*projections.Hold) ([]queue.Item, error) {
	log, err := a.openLog()
	if err != nil {
		return nil, err
	}
	defer log.Close()
	items := make([]queue.Item, len(holds))
	for i, hold := range holds {
		row, err := query.Get(log, hold.Seq)
		if err != nil {
			return nil, fmt.Errorf("read the held call: %w", err)
		}
		if items[i], err = queue.NewItem(state, hold, row.Event); err != nil {
			return nil, err
		}
	}
	return items, nil
}

// wholeItem returns the pending item that id names, with its preview.
func (a *app) wholeItem(state *projections.State, id string) (*queue.Item, error) {
	hold, err := queue.Find(&state.Queue, id, time.Now())
	if err != nil {
		return nil, err
	}
	items, err := a.queueItems(state, hold)
	if err != nil {
		return nil, err
	}
	dir, err := a.home()
	if err != nil {
		return nil, err
	}
	return &items[0], items[0].Complete(dir)
}

func (a *app) completeHolds(cmd *cobra.Command, args []string, _ string) (ids []cobra.Completion, _ cobra.ShellCompDirective) {
	if state, err := a.state(cmd.Context()); err == nil && len(args) == 0 {
		for _, hold := range state.Queue.Pending(time.Now()) {
			ids = append(ids, cobra.CompletionWithDesc(hold.ID, term.Escape(strings.Join(hold.Rules, ", "))))
		}
	}
	return ids, cobra.ShellCompDirectiveNoFileComp
}
