package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/approver"
	"github.com/fwlog/fwlog/internal/daemon/wire"
	"github.com/fwlog/fwlog/internal/judge/effect"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/internal/judge/task"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/internal/sys/textfile"
	"github.com/fwlog/fwlog/projections"
)

func (a *app) taskCommand() *cobra.Command {
	evidence := group("evidence", "Give an artifact or your word as evidence", "  fwlog task evidence add screenshot --artifact shot.png", a.taskEvidenceCommand())
	return group("task", "Keep agents to a task, and prove it done", "  fwlog task init\n  fwlog task start\n  fwlog task status",
		a.taskInitCommand(), a.taskCheckCommand(), a.taskStartCommand(), a.taskStatusCommand(), a.taskVerifyCommand(), evidence, a.taskEndCommand())
}

// contractFile returns the file that args name, or else the usual one.
func contractFile(args []string) string {
	if len(args) == 0 {
		return effect.ContractFile
	}
	return args[0]
}

func (a *app) taskInitCommand() *cobra.Command {
	var toStdout bool
	cmd := &cobra.Command{
		Use:     "init [FILE]",
		Short:   "Write a contract that explains every key",
		Example: "  fwlog task init",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			file := contractFile(args)
			if toStdout || isStdio(file) {
				a.printf("%s", policy.ContractTemplate)
				return nil
			}
			if _, err := os.Lstat(file); err == nil {
				return fmt.Errorf("%s exists and was left alone; edit it, or see a fresh one with 'fwlog task init --print'", file)
			}
			err := writeWhole(file, false, func(w io.Writer) error {
				_, err := io.WriteString(w, policy.ContractTemplate)
				return err
			})
			if err == nil {
				a.printf("wrote %s; edit it, and then run: %s\n", term.Escape(file), term.Escape(term.Command("fwlog", "task", "start", file)))
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&toStdout, "print", false, "print it, and write nothing")
	return cmd
}

// readContract returns a contract's text, with what is wrong with it.
func readContract(file string) (string, policyReport, error) {
	text, err := textfile.ReadFile(file, policy.MaxText)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", policyReport{}, withCode(exitUnchecked, fmt.Errorf("there is no file %q; 'fwlog task init' writes a contract to start from", file))
	case err != nil && !errors.Is(err, textfile.ErrTooLong): // which is reported as a fault of the contract
		return "", policyReport{}, unreadable(file, err)
	}
	faults := policy.ContractFaults(text)
	return text, policyReport{file, len(faults) == 0, faults}, nil
}

func (a *app) taskCheckCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "check [FILE]",
		Short:   "Find the mistakes in a contract, and show what an agent would be told",
		Example: "  fwlog task check",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			text, report, err := readContract(contractFile(args))
			if err == nil {
				err = a.printPolicyReport(report, asJSON)
			}
			if err != nil || !report.OK {
				return cmp.Or(err, errReported)
			}
			contract, err := policy.ParseContract(text)
			if err != nil || asJSON {
				return err
			}
			a.printf("In %s mode. An agent is told:\n\n%s\n", contract.Mode(), term.EscapeLines(task.Audience{Fwlog: "fwlog"}.Brief(contract), ""))
			workspace, err := workspaceFlag("").path()
			if err == nil {
				a.noteSurprises(workspace, contract)
			}
			return err
		},
	}
	jsonFlag(cmd, &asJSON)
	return cmd
}

// workspaceFlag names the workspace whose task a command is about.
type workspaceFlag string

func (f *workspaceFlag) add(cmd *cobra.Command) {
	cmd.Flags().StringVar((*string)(f), "workspace", "", "the task's `folder` (default: the repository that you are in)")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error { return refuseEmptyFlags(cmd, "workspace") }
}

func (f workspaceFlag) path() (string, error) {
	dir, err := filepath.Abs(string(f))
	return task.WorkspaceOf(dir), err
}

var errNoContract = errors.New("'fwlog task start' starts one")

// runningTask returns the task that binds a workspace, and the state that it is part of.
func (a *app) runningTask(ctx context.Context, in workspaceFlag) (*projections.Task, *projections.State, error) {
	workspace, err := in.path()
	if err != nil {
		return nil, nil, err
	}
	state, err := a.stateOrEmpty(ctx)
	if err != nil {
		return nil, nil, err
	}
	t := state.Contract(workspace)
	if state.Size == 0 && os.Getenv(wire.RunVariable) != "" {
		return nil, nil, errLogHidden
	}
	if t == nil {
		return nil, nil, fmt.Errorf("%s has no contract in force; %w", workspace, errNoContract)
	}
	return t, state, nil
}

func (a *app) outsideAgents(ctx context.Context) error {
	dir, err := a.home()
	if err != nil {
		return err
	}
	return approver.OutsideAgents(ctx, dir)
}

func (a *app) taskStartCommand() *cobra.Command {
	var in workspaceFlag
	cmd := &cobra.Command{
		Use:   "start [FILE]",
		Short: "Bind this workspace's sessions to a contract; this needs no passphrase",
		Long: "start puts the contract's text in the log. It binds every session in this workspace,\n" +
			"running or later, until 'fwlog task end'. Editing the file changes nothing.",
		Example: "  fwlog task start\n  fwlog task start rounding.toml",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			text, report, err := readContract(contractFile(args))
			if err != nil {
				return err
			}
			if !report.OK {
				return cmp.Or(a.printPolicyReport(report, false), errReported)
			}
			workspace, err := in.path()
			if err != nil {
				return err
			}
			if info, err := os.Stat(workspace); err != nil || !info.IsDir() {
				return usagef("--workspace: there is no folder %s", workspace)
			}
			return a.startTask(cmd.Context(), workspace, text)
		},
	}
	in.add(cmd)
	return cmd
}

func (a *app) startTask(ctx context.Context, workspace, text string) error {
	contract, err := policy.ParseContract(text)
	if err = cmp.Or(err, a.outsideAgents(ctx)); err != nil {
		return err
	}
	seq, err := a.submit(ctx, events.Leaf{Enforced: contract.Enforce, Policy: policy.Hash(text)}, &events.TaskStart{Workspace: workspace, Text: text})
	if err != nil {
		return err
	}
	a.printf("event %d binds the sessions in %s to the contract, until 'fwlog task end'\n", seq, term.Escape(workspace))
	if !contract.Enforce {
		a.notef(`it is in shadow mode, so all is recorded and nothing stops; a contract with mode = "enforce" is enforced`)
	}
	a.noteSurprises(workspace, contract)
	return nil
}

// noteSurprises points out what is valid in a contract, but may not be meant.
func (a *app) noteSurprises(workspace string, contract *policy.Contract) {
	for _, glob := range task.Unfounded(workspace, contract.Scope) {
		a.notef("scope: %s has no folder for %q yet; a scope's paths begin at the workspace's root", workspace, glob)
	}
	if len(contract.Evidence) == 0 {
		a.notef("it asks for no evidence, so no agent is sent back and 'fwlog task status' always exits 0; add [[evidence]] to change that")
	}
}

func (a *app) taskEndCommand() *cobra.Command {
	var in workspaceFlag
	cmd := &cobra.Command{
		Use:     "end",
		Short:   "Release this workspace from its contract",
		Long:    "end records what evidence is missing, and lifts the contract. That loosens, so it needs\nthe approver's passphrase once there is an approver.",
		Example: "  fwlog task end",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			if err := a.outsideAgents(ctx); err != nil {
				return err
			}
			t, _, err := a.runningTask(ctx, in)
			if err != nil {
				return err
			}
			// A contract must be able to end, even if its workspace is gone or its text cannot be read.
			files, unread := task.Fingerprint(ctx, t.Workspace)
			status, unparsed := task.StatusOf(t, files)
			verdict := status.Verdict()
			if err := cmp.Or(unparsed, unread); err != nil {
				verdict = "how it stood is not known: " + err.Error()
			}
			end := &events.TaskEnd{Task: t.Started.Seq, Missing: status.Missing(), Files: files}
			if err := a.submitSigned(ctx, end, fmt.Sprintf("End the contract in %s: %s (%s)", t.Workspace, status.Objective, verdict)); err != nil {
				return err
			}
			a.printf("ended the task of event %d; %s\n", end.Task, term.Escape(verdict))
			return nil
		},
	}
	in.add(cmd)
	return cmd
}
