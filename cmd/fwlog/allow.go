package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/approver"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/internal/view/query"
	"github.com/fwlog/fwlog/projections"
)

func (a *app) allowCommand() *cobra.Command {
	return group("allow", "Let one project's sessions do something without a question", "  fwlog allow add 214\n  fwlog allow list",
		a.allowAddCommand(), a.allowListCommand(), a.allowRemoveCommand())
}

func (a *app) allowAddCommand() *cobra.Command {
	var project string
	var grants []string
	cmd := &cobra.Command{
		Use:     "add SEQ",
		Short:   "Always allow, in its project, what a call was asked about",
		Example: "  fwlog allow add 214\n  fwlog allow add --project ~/src/shop --grant host=web.example",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 1 || (len(args) == 0) == (len(grants) == 0) {
				return usagef("give the number of one call, as 'fwlog report' offers it, or else --project and --grant")
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&project, "project", "", "the `folder` that --grant is for")
	cmd.Flags().StringArrayVar(&grants, "grant", nil, "allow `KIND=TARGET`, as 'fwlog replay --transcripts' offers it")
	cmd.MarkFlagsRequiredTogether("project", "grant")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		var allowance *events.AllowAdd
		if len(args) == 0 {
			allowance, err = typedAllowance(project, grants)
		} else {
			allowance, err = a.numberedAllowance(cmd.Context(), args[0])
		}
		if errors.Is(err, policy.ErrPasses) {
			a.printf("nothing to add: %v\n", policy.ErrPasses)
			return nil
		} else if err != nil {
			return err
		}
		return a.withPerson(approver.Meet, func(ctx context.Context, p *approver.Person) error { return a.allow(ctx, p, allowance) })(cmd, args)
	}
	return cmd
}

func typedAllowance(project string, grants []string) (*events.AllowAdd, error) {
	workspace, err := filepath.Abs(project)
	if err == nil {
		workspace, err = filepath.EvalSymlinks(workspace)
	}
	if err != nil {
		return nil, usagef("--project: %w", err)
	}
	allowance := &events.AllowAdd{Workspace: workspace}
	for _, text := range grants {
		grant, err := policy.ParseGrant(text)
		if err != nil {
			return nil, usagef("--grant %q: %w", text, err)
		}
		allowance.Grants = append(allowance.Grants, grant)
	}
	return allowance, nil
}

func (a *app) numberedAllowance(ctx context.Context, seq string) (*events.AllowAdd, error) {
	n, err := parseSeq(seq)
	if err != nil {
		return nil, usagef("%q is not the number of an event; 'fwlog report' lists the calls worth allowing", seq)
	}
	state, err := a.state(ctx)
	if err != nil {
		return nil, err
	}
	return a.allowanceFor(state, n)
}

// allowanceFor returns the narrowest allowance that would have let the call at seq through.
func (a *app) allowanceFor(state *projections.State, seq uint64) (*events.AllowAdd, error) {
	log, err := a.openLog()
	if err != nil {
		return nil, err
	}
	defer log.Close()
	row, err := query.Get(log, seq)
	if err != nil {
		return nil, lookupError(err)
	}
	allowance, err := new(policy.Resolver).Needs(state, row.Event)
	if err != nil {
		return nil, fmt.Errorf("event %d cannot be allowed for good: %w; see 'fwlog explain %[1]d'", seq, err)
	}
	return allowance, nil
}

func (a *app) allow(ctx context.Context, p *approver.Person, allowance *events.AllowAdd) error {
	p.Printf("In %s, from now on and in every session, allow:\n", term.Escape(allowance.Workspace))
	for _, grant := range allowance.Grants {
		p.Printf("  %s\n", term.Escape(policy.DescribeGrant(grant)))
	}
	seq, err := p.Submit(ctx, events.Leaf{}, allowance)
	if err != nil {
		return err
	}
	a.printf("allowed in event %d; 'fwlog allow remove %[1]d' takes it back\n", seq)
	return nil
}

func (a *app) allowListCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List what is always allowed, and where",
		Example: "  fwlog allow list",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			state, err := a.stateOrEmpty(cmd.Context())
			if err != nil {
				return err
			}
			return a.listAllowances(state.Allowances, asJSON)
		},
	}
	jsonFlag(cmd, &asJSON)
	return cmd
}

func (a *app) listAllowances(all []projections.Allowance, asJSON bool) error {
	table := term.NewTable("ID", "SINCE", "PROJECT", "ALLOWS")
	for _, allowance := range all {
		if asJSON {
			if err := writeJSON(a.stdout, allowance); err != nil {
				return err
			}
		}
		for _, grant := range allowance.Grants {
			table.Add(strconv.FormatUint(allowance.Seq, 10), term.Ago(allowance.Time, time.Now()), allowance.Workspace, policy.DescribeGrant(grant))
		}
	}
	switch {
	case asJSON:
		return nil
	case len(all) == 0:
		a.notef("nothing is allowed for good; 'fwlog report' lists the calls worth allowing")
		return nil
	}
	return table.Write(a.stdout, term.Detect(a.stdout))
}

func (a *app) allowRemoveCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "remove ID",
		Short:   "Take an allowance back; this needs no passphrase",
		Example: "  fwlog allow remove 230",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			state, err := a.state(cmd.Context())
			if err != nil {
				return err
			}
			added, _ := parseSeq(args[0]) // no allowance has the id 0
			if !slices.ContainsFunc(state.Allowances, func(a projections.Allowance) bool { return a.Seq == added }) {
				return fmt.Errorf("there is no allowance %q; see 'fwlog allow list'", args[0])
			}
			seq, err := a.submit(cmd.Context(), events.Leaf{}, &events.AllowRemove{Added: added})
			if err == nil {
				a.printf("removed allowance %d in event %d\n", added, seq)
			}
			return err
		},
	}
}
