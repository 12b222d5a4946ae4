package main

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/internal/agent/install"
	"github.com/fwlog/fwlog/internal/agent/install/managers"
	"github.com/fwlog/fwlog/internal/sys/term"
)

func (a *app) packagesCooldownCommand() *cobra.Command {
	var dryRun, yes bool
	cmd := &cobra.Command{
		Use:   "cooldown DAYS|off",
		Short: "Have your package managers pass over releases that are only days old",
		Long: `Set the minimum release age in your own settings for npm, pnpm, Yarn, Bun, pip, uv,
Poetry and Bundler, whichever are installed and new enough. It shows the change,
and asks. 'off' takes the setting out.`,
		Example: "  fwlog packages cooldown 3d\n  fwlog packages cooldown off --yes",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			days, err := parseCooldown(args[0])
			if err != nil {
				return err
			}
			return a.setCooldown(cmd.Context(), days, dryRun, yes)
		},
	}
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "print the changes as a diff, and make none")
	cmd.Flags().BoolVar(&yes, "yes", false, "do not ask about the diff")
	return cmd
}

// parseCooldown takes whole days, the one unit that every manager can count in.
func parseCooldown(text string) (int, error) {
	const longest = 365
	word := strings.ToLower(strings.TrimSpace(text))
	if word == "off" {
		return 0, nil
	}
	days, err := strconv.Atoi(strings.TrimSuffix(word, "d"))
	if err != nil || days < 1 || days > longest {
		return 0, usagef("%q is not a cooldown: give whole days, from 1d to %dd, or off", text, longest)
	}
	return days, nil
}

func (a *app) setCooldown(ctx context.Context, days int, dryRun, yes bool) (failure error) {
	site, err := install.Here()
	if err != nil {
		return err
	}
	var plan install.Plan
	var served []string
	for _, c := range personAt(site).Cooldowns(ctx, days) {
		if c.Err == nil {
			plan, served = append(plan, c.Plan...), append(served, c.Manager)
			continue
		}
		a.notef("%s was left alone: %v", c.Manager, c.Err)
		if _, tooOld := errors.AsType[managers.TooOldError](c.Err); !tooOld {
			failure = errReported
		}
	}
	if len(served) == 0 {
		return errors.New("found no package manager on PATH that can be given a minimum release age")
	}
	if a.printRedactedDiff(plan); dryRun {
		return failure
	}
	if err := a.confirmChange(ctx, yes || len(plan) == 0); err != nil {
		return err
	}
	if err := plan.Apply(); err != nil {
		return err
	}
	if days == 0 {
		a.printf("no minimum release age is set in your settings for: %s\n", strings.Join(served, ", "))
	} else {
		a.printf("a release must be %s old for: %s\n", term.Count(days, "day"), strings.Join(served, ", "))
	}
	return failure
}
