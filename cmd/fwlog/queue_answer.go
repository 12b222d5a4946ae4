package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/agent"
	"github.com/fwlog/fwlog/internal/approver"
	"github.com/fwlog/fwlog/internal/approver/queue"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/internal/judge/redact"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/projections"
)

// approvalTerms are the flags that approve and review share.
type approvalTerms struct {
	life lifetime
	once bool
}

func approvalFlags(cmd *cobra.Command) *approvalTerms {
	terms := &approvalTerms{life: lifetime(queue.ApprovalLife)}
	cmd.Flags().Var(&terms.life, "for", "how long until the approval expires, at most 7d")
	cmd.Flags().BoolVar(&terms.once, "once", false, "approve the one action, and not its destination too")
	return terms
}

func (a *app) queueApproveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "approve ID",
		Short:             "Let a held action run once, or accept withheld content",
		Example:           "  fwlog queue approve 3f9a1c\n  fwlog queue approve 3f9a1c --once --for 10m",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.completeHolds,
	}
	terms := approvalFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		// This comes first, or the person would be sent to set up an approver who cannot help.
		state, err := a.stateOrEmpty(cmd.Context())
		if err != nil {
			return err
		}
		if hold, err := queue.Find(&state.Queue, args[0], time.Now()); err == nil && hold.Review {
			return leftToReviewer(hold.ID)
		}
		return a.withPerson(approver.MeetApprover, func(ctx context.Context, p *approver.Person) error {
			item, err := a.present(p, args[0], terms)
			if err != nil {
				return err
			}
			return a.approve(ctx, p, item, terms)
		})(cmd, args)
	}
	return cmd
}

func leftToReviewer(id string) error {
	return fmt.Errorf("the team's policy leaves %s to a reviewer; ask one to run 'fwlog fleet queue', or turn it down with 'fwlog queue reject %[1]s'", id)
}

// present shows the person the item that they are about to answer.
func (a *app) present(p *approver.Person, id string, terms *approvalTerms) (*queue.Item, error) {
	item, err := a.wholeItem(p.Shown, id)
	if err != nil {
		return nil, err
	}
	if item.Review {
		return nil, leftToReviewer(item.ID)
	}
	if terms.once {
		item.Narrow()
	}
	if err := item.Write(p, p.Screen, time.Now()); err != nil {
		return nil, err
	}
	if item.Content == "" {
		p.Printf("  expires    in %s\n", &terms.life)
	}
	p.Printf("\n")
	if item.Partial() {
		return nil, fmt.Errorf("%s cannot be approved until all of it can be shown; have the agent try it again", item.ID)
	}
	return item, nil
}

func (a *app) approve(ctx context.Context, p *approver.Person, item *queue.Item, terms *approvalTerms) error {
	if err := p.Unlock(ctx); err != nil {
		return err
	}
	expires := time.Now().Add(time.Duration(terms.life))
	seq, err := p.Submit(ctx, item.Leaf(), item.Approval(expires))
	if err != nil {
		return err
	}
	next := queue.WordsFor(item.Content).Next
	if item.Content != "" {
		a.printf("approved %s in event %d; %s\n", item.ID, seq, next)
		return nil
	}
	a.printf("approved %s in event %d, until %s; %s\n", item.ID, seq, expires.Format(time.DateTime), next)
	if resume := agent.ResumeCommand(agent.Name(item.Agent), item.Session); resume != "" {
		if session := p.Shown.Session(item.Session); session != nil && session.Workspace != "" {
			resume = term.Command("cd", session.Workspace) + " && " + resume
		}
		a.printf("if its session has ended, resume it with:\n  %s\n", resume)
	}
	return nil
}

func (a *app) queueRejectCommand() *cobra.Command {
	var reason string
	var all bool
	cmd := &cobra.Command{
		Use:     "reject ID",
		Short:   "Turn a held action down; this needs no passphrase",
		Example: "  fwlog queue reject 3f9a1c --reason \"releases are made by CI\"\n  fwlog queue reject --all",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 1 || all == (len(args) == 1) {
				return usagef("give one ID from 'fwlog queue list', or --all")
			}
			return checkReason(reason)
		},
		ValidArgsFunction: a.completeHolds,
		RunE: func(cmd *cobra.Command, args []string) error {
			state, err := a.state(cmd.Context())
			if err != nil {
				return err
			}
			holds := state.Queue.Pending(time.Now())
			if !all {
				hold, err := queue.Find(&state.Queue, args[0], time.Now())
				if err != nil {
					return err
				}
				holds = []*projections.Hold{hold}
			} else if len(holds) == 0 {
				a.notef("nothing is waiting")
			}
			for _, hold := range holds {
				if err := a.reject(cmd.Context(), hold, reason); err != nil {
					return err
				}
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&reason, "reason", "", "the `text` that the agent is told when it tries again")
	cmd.Flags().BoolVar(&all, "all", false, "turn down everything that waits")
	return cmd
}

func checkReason(reason string) error {
	if err := queue.CheckReason(reason); err != nil {
		return usagef("%w", err)
	}
	return nil
}

func (a *app) reject(ctx context.Context, hold *projections.Hold, reason string) error {
	leaf := events.Leaf{Session: hold.Session, Agent: hold.Agent}
	seq, err := a.submit(ctx, leaf, &events.Rejection{Action: hold.Action, Reason: redact.Text(reason)})
	if err != nil {
		return err
	}
	a.printf("rejected %s in event %d\n", hold.ID, seq)
	return nil
}

func (a *app) queueReviewCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "review",
		Short:   "Walk through all pending items, on one passphrase",
		Example: "  fwlog queue review",
		Args:    cobra.NoArgs,
	}
	terms := approvalFlags(cmd)
	cmd.RunE = a.withPerson(approver.MeetApprover, func(ctx context.Context, p *approver.Person) error { return a.review(ctx, p, terms) })
	return cmd
}

func (a *app) review(ctx context.Context, p *approver.Person, terms *approvalTerms) error {
	pending := p.Shown.Queue.Pending(time.Now())
	if len(pending) == 0 {
		a.notef("nothing is waiting")
		return nil
	}
	for i, hold := range pending {
		// Agents go on working while a person reads, so each item is read afresh.
		if err := p.Refresh(ctx); err != nil {
			return err
		}
		p.Printf("\n%d of %d: ", i+1, len(pending))
		item, err := a.present(p, hold.ID, terms)
		if err != nil {
			p.Printf("skipped: %s\n", term.Escape(err.Error()))
			continue
		}
		if more, err := a.answer(ctx, p, item, terms); err != nil || !more {
			return err
		}
	}
	return nil
}

// answer asks what to do with item and does it. more is false to end the review.
func (a *app) answer(ctx context.Context, p *approver.Person, item *queue.Item, terms *approvalTerms) (more bool, err error) {
	others := "r: reject, q: quit"
	if item.Stands() {
		others = "o: only this once, " + others
	}
	always, _ := a.allowanceFor(p.Shown, item.Seq) // without one, the key is not offered
	if always != nil {
		others = "a: always, in this project, " + others
		p.Printf("'a' allows, in %s: %s\n", term.Escape(always.Workspace), term.Escape(policy.DescribeGrants(always.Grants)))
	}
	for {
		choice, err := p.Line(ctx, "Approve ("+others+")? [y/N] ")
		if err != nil {
			return false, err
		}
		switch strings.ToLower(choice) {
		case "", "n", "no":
			return true, nil
		case "q", "quit":
			return false, nil
		case "o", "once":
			item.Narrow()
			return true, a.approve(ctx, p, item, terms)
		case "y", "yes":
			return true, a.approve(ctx, p, item, terms)
		case "a", "always":
			if always == nil {
				continue
			}
			if err := a.allow(ctx, p, always); err != nil {
				return false, err
			}
			item.Narrow() // so that taking the allowance back leaves nothing
			return true, a.approve(ctx, p, item, terms)
		case "r", "reject":
			reason, err := p.Line(ctx, "Reason, for the agent: ")
			if err != nil {
				return false, err
			}
			if err := checkReason(reason); err != nil {
				p.Printf("%v\n", err)
				continue
			}
			return true, a.reject(ctx, &item.Hold, reason)
		}
	}
}
