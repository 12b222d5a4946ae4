package main

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/approver"
	"github.com/fwlog/fwlog/internal/judge/policy"
)

func (a *app) pauseCommand() *cobra.Command {
	life := lifetime(time.Hour)
	var end bool
	cmd := &cobra.Command{
		Use:     "pause",
		Short:   "Record verdicts without enforcing them, for a while",
		Example: "  fwlog pause --for 1h\n  fwlog pause --end",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			if end {
				return a.endPause(cmd.Context())
			}
			return a.withPerson(approver.MeetApprover, func(ctx context.Context, p *approver.Person) error { return a.pause(ctx, p, life) })(cmd, args)
		},
	}
	cmd.Flags().Var(&life, "for", "how long to pause, at most 7d")
	cmd.Flags().BoolVar(&end, "end", false, "end the pause now; this needs no passphrase")
	cmd.MarkFlagsMutuallyExclusive("for", "end")
	return cmd
}

func (a *app) pause(ctx context.Context, p *approver.Person, life lifetime) error {
	team, err := new(policy.Resolver).Team(p.Shown)
	holding := "Only 'fwlog session stop' still holds."
	switch {
	case err != nil:
		return err
	case team.Enforces():
		return errors.New("the team's policy rules out pauses; 'fwlog policy show' prints it")
	case team != nil:
		holding = "Only the team's rules and 'fwlog session stop' still hold."
	}
	p.Printf("For %s, every call of every session will be recorded and let through, even one that\nwould be denied. %s\n", &life, holding)
	if err := p.Unlock(ctx); err != nil {
		return err
	}
	until := time.Now().Add(time.Duration(life))
	seq, err := p.Submit(ctx, events.Leaf{}, &events.Pause{Until: until.UTC()})
	if err != nil {
		return err
	}
	a.printf("paused in event %d, until %s; 'fwlog pause --end' ends it early\n", seq, until.Format(time.DateTime))
	return nil
}

func (a *app) endPause(ctx context.Context) error {
	state, err := a.state(ctx)
	if err != nil {
		return err
	}
	if !time.Now().Before(state.Pause.Until) {
		a.printf("there is no pause to end\n")
		return nil
	}
	seq, err := a.submit(ctx, events.Leaf{}, &events.PauseEnd{})
	if err != nil {
		return err
	}
	a.printf("the pause ended in event %d\n", seq)
	return nil
}
