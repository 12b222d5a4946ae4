package main

import (
	"context"
	"fmt"

	"github.com/aymanbagabas/go-udiff"
	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/internal/approver"
	"github.com/fwlog/fwlog/internal/approver/queue"
	"github.com/fwlog/fwlog/internal/judge"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/internal/sys/term"
)

func (a *app) policyApplyCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "apply",
		Short: "Show how policy.toml has changed, and put it in force",
		Long: `Show how policy.toml has changed, and put it in force.

Once an approver is enrolled, an edit has no effect until it is applied with the
passphrase. If the file is gone, the built-in policy is applied.`,
		Example: "  fwlog replay --policy ~/.fwlog/policy.toml    which verdicts would change?\n  fwlog policy apply",
		Args:    cobra.NoArgs,
		RunE:    a.withPerson(approver.Meet, a.applyPolicy),
	}
}

func (a *app) applyPolicy(ctx context.Context, p *approver.Person) error {
	path := p.Home.Policy()
	file := judge.ReadPolicy(path)
	text, standing := file.Text, new(policy.Resolver).Standing(p.Shown, file)
	if standing.Broken != nil {
		return fmt.Errorf("%s cannot be applied: %w", path, standing.Broken)
	}
	if !standing.Pending && !standing.Unapplied {
		a.printf("%s is already in force\n", term.Escape(path))
		return nil
	}
	leaf, detail, err := policy.Event(text)
	if err != nil {
		return err
	}
	p.Printf("%s\n", queue.PaintDiff(p.Screen, udiff.Unified("in force", path, p.Shown.Policy.Text, text)))
	if !leaf.Enforced {
		p.Printf("%s\n", p.Screen.Paint(term.Red, "This policy is in shadow mode: it records verdicts and stops nothing."))
	}
	seq, err := p.Submit(ctx, leaf, detail)
	if err != nil {
		return err
	}
	a.printf("policy applied in event %d\n", seq)
	return nil
}
