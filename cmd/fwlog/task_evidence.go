package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/approver"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/internal/judge/task"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/projections"
)

func (a *app) taskVerifyCommand() *cobra.Command {
	var in workspaceFlag
	cmd := &cobra.Command{
		Use:   "verify [NAME...]",
		Short: "Run the contract's commands, and record how they ended",
		Long: "verify runs the commands of the contract's evidence, or only those named, with bash in\n" +
			"the workspace's root. Their output goes to stderr. It exits 1 if one fails or does not count.",
		Example: "  fwlog task verify\n  fwlog task verify tests",
		Args:    cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, names []string) error {
			t, state, err := a.runningTask(cmd.Context(), in)
			if err != nil {
				return err
			}
			needs, err := task.ToVerify(t, names)
			if err != nil {
				return err
			}
			return a.verifyTask(cmd.Context(), t, needs, state.Size-1)
		},
	}
	in.add(cmd)
	return cmd
}

func (a *app) verifyTask(ctx context.Context, t *projections.Task, needs []policy.Requirement, last uint64) (failure error) {
	for _, need := range needs {
		a.notef("running %s", need.Command.Text)
		shown, err := task.Verify(ctx, t, need, last, a.stderr)
		if err != nil {
			return err
		}
		if last, err = a.submit(ctx, events.Leaf{}, shown); err != nil {
			return fmt.Errorf("%s ran, but was not recorded: %w; if this is a sandbox, the person can run 'fwlog task verify' outside it", need.Name, err)
		}
		outcome := "passed"
		if shown.Failed {
			outcome, failure = "failed", errReported
		} else if shown.Doubt != "" {
			outcome, failure = "does not count: "+shown.Doubt, errReported
		}
		a.printf("%s %s (event %d)\n", term.Escape(need.Name), outcome, last)
	}
	return failure
}

func (a *app) taskEvidenceCommand() *cobra.Command {
	var (
		in             workspaceFlag
		artifact, word string
	)
	cmd := &cobra.Command{
		Use:   "add NAME",
		Short: "Record a file's hash, or your own word, as evidence",
		Long: "An artifact stands for evidence that has no command. Your word stands for any, so it needs\n" +
			"a terminal of your own, and the approver's passphrase once there is an approver.",
		Example: "  fwlog task evidence add screenshot --artifact shot.png\n  fwlog task evidence add review --word \"Looks right\"",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			if err := refuseEmptyFlags(cmd, "artifact", "word"); err != nil {
				return err
			}
			t, state, err := a.runningTask(ctx, in)
			if err != nil {
				return err
			}
			if artifact != "" {
				shown, err := task.WithArtifact(ctx, t, args[0], artifact, state.Size-1)
				if err != nil {
					return err
				}
				seq, err := a.submit(ctx, events.Leaf{}, shown)
				if err == nil {
					a.printf("%s: an artifact with the SHA-256 %s (event %d)\n", term.Escape(shown.Name), shown.Artifact.SHA256, seq)
				}
				return err
			}
			attest, err := task.WithWord(ctx, t, args[0], strings.TrimSpace(word), state.Size-1)
			if err != nil {
				return err
			}
			return a.withPerson(approver.Meet, func(ctx context.Context, p *approver.Person) error {
				p.Printf("In %s, your word is to stand for %s.\n", term.Escape(t.Workspace), term.Escape(attest.Name))
				seq, err := p.Submit(ctx, events.Leaf{}, attest)
				if err == nil {
					a.printf("%s: your word (event %d)\n", term.Escape(attest.Name), seq)
				}
				return err
			})(cmd, args)
		},
	}
	in.add(cmd)
	cmd.Flags().StringVar(&artifact, "artifact", "", "the `file` to hash")
	cmd.Flags().StringVar(&word, "word", "", "the `text` of what you have seen for yourself")
	cmd.MarkFlagsOneRequired("artifact", "word")
	cmd.MarkFlagsMutuallyExclusive("artifact", "word")
	return cmd
}
