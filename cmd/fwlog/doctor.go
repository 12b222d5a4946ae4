package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/internal/agent/install"
	"github.com/fwlog/fwlog/internal/run/sandbox"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/internal/view/health"
)

func (a *app) doctorCommand() *cobra.Command {
	var asJSON, fix bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Prove that the hooks fire, or say why they do not",
		Long: `Run each installed hook with a probe, and check the programs, permissions, log,
policy and remotes, and every setting that turns an agent's hooks off. Run it in
a project to check that project's settings too. It exits 1 if a check fails.`,
		Example: "  fwlog doctor\n  fwlog doctor --fix",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			findings, err := a.examine(cmd.Context())
			if err == nil && fix && a.repair(cmd.Context(), findings) {
				findings, err = a.examine(cmd.Context())
			}
			if err != nil {
				return err
			}
			for _, f := range findings {
				if !asJSON {
					a.printFinding(f)
				} else if err := writeJSON(a.stdout, f); err != nil {
					return err
				}
			}
			if health.Failed(findings) {
				return errReported
			}
			return nil
		},
	}
	jsonFlag(cmd, &asJSON)
	cmd.Flags().BoolVar(&fix, "fix", false, "restore damaged hooks and tighten permissions")
	return cmd
}

func (a *app) examine(ctx context.Context) ([]health.Finding, error) {
	site, err := install.Here()
	if err != nil {
		return nil, err
	}
	subject := health.Subject{Site: site, Now: time.Now(), ProbeSandbox: sandbox.Probe}
	if subject.Home, err = a.home(); err != nil {
		return nil, err
	}
	subject.Program, subject.ProgramErr = install.FindProgram(os.Args[0])
	subject.State, subject.StateErr = a.state(ctx)
	subject.Reinstall = func(ctx context.Context, t install.Target) error {
		hook, err := a.pinnedHook(ctx, false)
		if err == nil {
			_, err = a.installHook(ctx, site, t, hook, subject.State)
		}
		return err
	}
	return health.Examine(ctx, subject), ctx.Err()
}

// repair applies the safe fixes, and reports whether there were any.
func (a *app) repair(ctx context.Context, findings []health.Finding) (tried bool) {
	for _, f := range findings {
		if f.Repair == nil {
			continue
		}
		tried = true
		if err := f.Repair(ctx); err != nil {
			a.notef("could not fix that %s: %v", f.Message, err)
		} else {
			a.notef("fixed: %s", f.Message)
		}
	}
	return tried
}

func (a *app) printFinding(f health.Finding) {
	style := map[health.Status]term.Style{health.OK: term.Green, health.Warn: term.Yellow, health.Fail: term.Red}[f.Status]
	message := f.Message
	if f.Agent != "" {
		message = string(f.Agent) + ": " + message
	}
	status := term.Detect(a.stdout).Paint(style, fmt.Sprintf("%-4s", f.Status))
	a.printf("%s  %-11s  %s\n", status, f.Check, term.Escape(message))
	if f.Repair != nil {
		f.Fix += " (or: fwlog doctor --fix)"
	}
	if f.Fix != "" {
		a.printf("%19s%s\n", "", term.Escape(f.Fix))
	}
}
