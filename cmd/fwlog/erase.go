package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/internal/approver"
	"github.com/fwlog/fwlog/internal/judge/redact"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/internal/view/query"
)

// The limits of one erasure, which keep it within an event.
const (
	maxErased      = 500
	maxEraseReason = 500
)

func (a *app) eraseCommand() *cobra.Command {
	var (
		reason string
		dryRun bool
	)
	cmd := &cobra.Command{
		Use:   "erase SEQ... --reason TEXT",
		Short: "Take the details of some events out of the home, for good",
		Long: `Remove the details of events, such as a command that holds a secret, from the
blocks, the snapshot, the previews and the saved files. Their leaves and every
proof stay, and 'fwlog verify' always shows the erasure with its reason.

What made later verdicts stricter stays in force, so the paths and hosts that
the state needs remain, and are listed. An event that the state cannot do
without is refused. Once an approver is enrolled, this asks for the passphrase.

Copies elsewhere are named, and not changed. Replace a secret that has leaked.`,
		Example: `  fwlog log erase 4711 --reason "a customer's password" --dry-run
  fwlog log erase 4711 4712 --reason "a customer's password"`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			seqs, err := parseErased(args)
			if err != nil {
				return err
			}
			if reason = strings.TrimSpace(reason); reason == "" || len(reason) > maxEraseReason {
				return usagef("--reason takes up to %d bytes that say why, and do not repeat the text", maxEraseReason)
			}
			ctx, cancel := context.WithTimeout(cmd.Context(), rewriteTime)
			defer cancel()
			return a.erase(ctx, seqs, redact.Text(reason), dryRun)
		},
	}
	cmd.Flags().StringVar(&reason, "reason", "", "why, in a `text` that the log keeps for good")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "say what would go and what would stay, and change nothing")
	return cmd
}

func parseErased(args []string) (seqs []uint64, err error) {
	for _, arg := range args {
		seq, err := strconv.ParseUint(strings.Trim(arg, "#, "), 10, 64)
		if err != nil {
			return nil, usagef("%q is not the number of an event; 'fwlog tail' shows those", arg)
		}
		seqs = append(seqs, seq)
	}
	slices.Sort(seqs)
	if seqs = slices.Compact(seqs); len(seqs) > maxErased {
		return nil, usagef("erase at most %d events at a time", maxErased)
	}
	return seqs, nil
}

func (a *app) erase(ctx context.Context, seqs []uint64, reason string, dryRun bool) error {
	h, err := a.openRetention(ctx)
	if err != nil {
		return err
	}
	erasure, err := h.PlanErasure(seqs, reason)
	if err != nil {
		return fmt.Errorf("%w; nothing was erased", err)
	}
	var shown []string
	for _, ev := range erasure.Events {
		shown = append(shown, term.Truncate(term.Escape(fmt.Sprint(ev.Seq, " ", ev.Type, " ", query.Describe(ev))), 200))
	}
	what := "the details of " + query.DescribeSeqs(seqs)
	summary := "Erase " + what + ", for good:\n  " + strings.Join(shown, "\n  ")
	if dryRun {
		a.printf("would erase %s:\n  %s\n", what, strings.Join(shown, "\n  "))
	} else if err := approver.Propose(ctx, h.Dir, summary, erasure.Draft); err != nil {
		return err
	} else {
		a.printf("erased %s\n", what)
	}
	list := func(title string, lines []string) {
		if len(lines) > 0 {
			a.printf("%s\n", title)
		}
		for _, line := range lines {
			a.printf("  %s\n", term.Escape(line))
		}
	}
	list("These stay, as the state needs them:", erasure.Stays)
	list("Copies are not changed:", erasure.Copies)
	return nil
}
