package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/approver"
	"github.com/fwlog/fwlog/internal/sys/home"
)

// A meeting is [approver.Meet] or [approver.MeetApprover].
type meeting func(context.Context, home.Dir) (*approver.Person, error)

// withPerson returns a command's body that runs with a person present.
func (a *app) withPerson(meet meeting, run func(context.Context, *approver.Person) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, _ []string) error {
		dir, err := a.home()
		if err != nil {
			return err
		}
		p, err := meet(cmd.Context(), dir)
		if err != nil {
			return err
		}
		defer p.Close()
		return run(cmd.Context(), p)
	}
}

// submitSigned is [approver.Propose] for one event.
func (a *app) submitSigned(ctx context.Context, detail events.Detail, summary string) error {
	dir, err := a.home()
	if err != nil {
		return err
	}
	draft, err := events.NewDraft(events.Leaf{}, detail)
	if err != nil {
		return err
	}
	return approver.Propose(ctx, dir, summary, draft)
}
