package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/agent"
	"github.com/fwlog/fwlog/internal/agent/install"
	"github.com/fwlog/fwlog/internal/judge"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/ledger"
	"github.com/fwlog/fwlog/projections"
)

type installOptions struct {
	hookSelection
	shadow, managed, print bool
	sandbox, yes           bool
	// unattended is set where no person will ever be, to answer a hold.
	unattended bool
}

func (a *app) installCommand() *cobra.Command {
	var opts installOptions
	cmd := &cobra.Command{
		Use:   "install",
		Short: "Hook fwlog into the coding agents on this machine",
		Long: `Add fwlog's hooks to the settings of Claude Code, Codex, Gemini CLI and Cursor,
whichever are present. All else in those files stays as it is.`,
		Example: `  fwlog install
  fwlog install --shadow                          record only, and stop nothing
  fwlog install --sandbox                         also set up the agents' own sandboxes
  fwlog install --agent claude --dry-run          show the change as a diff
  fwlog install --agent codex --managed --print   for an administrator to deploy`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.install(cmd.Context(), opts) },
	}
	opts.addFlags(cmd, "those present", string(install.User))
	cmd.Flags().BoolVar(&opts.shadow, "shadow", false, "set the policy to record what it would do, and stop nothing")
	cmd.Flags().BoolVar(&opts.managed, "managed", false, "make settings for every user of a machine (needs --print)")
	cmd.Flags().BoolVar(&opts.print, "print", false, "print the managed settings")
	cmd.Flags().BoolVar(&opts.sandbox, "sandbox", false, "also set up each agent's own sandbox from the policy, after a diff")
	cmd.Flags().BoolVar(&opts.yes, "yes", false, "with --sandbox, do not ask about the diff")
	cmd.MarkFlagsMutuallyExclusive("managed", "sandbox")
	cmd.MarkFlagsMutuallyExclusive("shadow", "sandbox")
	cmd.MarkFlagsRequiredTogether("managed", "print")
	cmd.MarkFlagsMutuallyExclusive("managed", "scope")
	cmd.MarkFlagsMutuallyExclusive("managed", "shadow")
	return cmd
}

func (a *app) install(ctx context.Context, opts installOptions) error {
	if opts.scope == "" {
		return usagef("--scope is empty: use user, project or local")
	}
	if opts.sandbox && install.Scope(opts.scope) != install.User {
		return usagef("--sandbox writes your own settings, which apply in every project; leave out --scope")
	}
	site, names, err := opts.resolve()
	if err != nil {
		return err
	}
	if len(names) == 0 {
		names = site.Present()
	}
	if opts.managed {
		return a.printManaged(site, names)
	}
	targets, err := a.installTargets(site, names, opts)
	if err != nil {
		return err
	}
	hook, err := a.pinnedHook(ctx, opts.dryRun)
	if err != nil {
		return err
	}
	if opts.shadow {
		if err := a.enterShadowMode(ctx, opts.dryRun); err != nil {
			return err
		}
	}

	var failure error
	for _, t := range targets {
		if err := a.installTarget(ctx, site, t, hook, opts.dryRun); err != nil {
			a.notef("%s was left alone: %v", t.Agent.Title(), err)
			failure = errReported
		}
	}
	// Unless they are needed now, they wait for a person who sees the list, and can sign it.
	if !opts.dryRun && (opts.sandbox || term.IsTerminal(a.stdin)) {
		a.learnRegistriesOnce(ctx)
	}
	if opts.sandbox {
		failure = cmp.Or(a.installSandboxes(ctx, site, names, opts), failure)
	}
	if failure != nil || opts.dryRun || opts.unattended {
		return failure
	}
	if install.Scope(opts.scope) != install.User {
		a.notef("the hooks name this machine's paths and log, and would block every call elsewhere: keep them out of shared commits")
	}
	a.notef("restart any running agent; 'fwlog doctor' proves that the hooks fire, and 'fwlog tail' shows what they record")
	return a.offerApprover(ctx)
}

func (a *app) installTargets(site install.Site, names []agent.Name, opts installOptions) (targets []install.Target, err error) {
	if len(names) == 0 {
		return nil, errors.New("found no coding agent on PATH or in your home; name one with --agent claude, codex, gemini or cursor")
	}
	for _, name := range names {
		t, ok := site.Target(name, install.Scope(opts.scope))
		switch {
		case ok:
			targets = append(targets, t)
		case len(opts.agents) > 0 || !slices.Contains(names, agent.Claude):
			return nil, usagef("%s has no %s settings; use --scope user or project", name.Title(), opts.scope)
		default:
			a.notef("skipped %s, which has no %s settings", name.Title(), opts.scope)
		}
	}
	return targets, nil
}

// pinnedHook returns the hook for this program and home. It begins the log, unless
// this is a dry run.
func (a *app) pinnedHook(ctx context.Context, dryRun bool) (hook install.Hook, err error) {
	dir, err := a.home()
	if err != nil {
		return hook, err
	}
	hook.Home = string(dir)
	if hook.Program, err = install.FindProgram(os.Args[0]); err != nil {
		return hook, err
	}
	if !dryRun {
		status, err := a.ensureLog(ctx)
		hook.Key = status.Key
		return hook, err
	}
	log, err := a.openLog()
	if errors.Is(err, ledger.ErrNoLog) {
		hook.Key = "KEY-OF-THE-NEW-LOG"
		return hook, nil
	} else if err != nil {
		return hook, err
	}
	defer log.Close()
	hook.Key = log.Key()
	return hook, nil
}

// installTarget sets up one file, and says what came of it.
func (a *app) installTarget(ctx context.Context, site install.Site, t install.Target, hook install.Hook, dryRun bool) error {
	if dryRun {
		plan, err := site.Install(t, hook)
		a.printDiff(plan)
		if err == nil && len(plan) == 0 {
			a.notef("%s is up to date", t.Path)
		}
		return err
	}
	state, err := a.state(ctx)
	if err != nil {
		return err
	}
	earlier := site.Inspect(t, nil).Hook
	plan, err := a.installHook(ctx, site, t, hook, state)
	if err != nil {
		return err
	}
	verb := "installed"
	if len(plan) == 0 {
		verb = "already installed"
	}
	a.printf("%s: %s in %s\n", t.Agent.Title(), verb, term.Escape(t.Path))
	switch t.Agent {
	case agent.Codex:
		a.printf("  marked these hooks, and no others, as trusted in %s\n", term.Escape(site.TrustFile()))
	case agent.Cursor:
		a.printf("  unverified: this follows Cursor's documentation, and has not been run with Cursor\n")
	}
	switch {
	case earlier == nil || earlier.Key == "" || earlier.Key == hook.Key:
	case slices.Contains(state.Keys, earlier.Key):
		a.notef("those hooks now pin the successor of the damaged log")
	default:
		a.notef("those hooks pinned another log until now, which this home does not hold: %s", earlier.Key)
	}
	for _, problem := range slices.Concat(site.Inspect(t, nil).Problems, site.Switches(t.Agent), site.Overlaps(t.Agent)) {
		a.notef("warning: %s; %s", problem.What, problem.Fix)
	}
	return nil
}

// installHook puts hook in a file, and records that unless the log already says so.
func (a *app) installHook(ctx context.Context, site install.Site, t install.Target, hook install.Hook, state *projections.State) (install.Plan, error) {
	record := events.Install{
		Scope: string(t.Scope), Path: t.Path, Command: hook.Command(t.Agent),
		AgentVersion: install.Version(ctx, t.Agent), Revision: install.Revision,
	}
	plan, err := site.Install(t, hook)
	if err == nil {
		err = plan.Apply()
	}
	recorded := slices.ContainsFunc(state.Agents.Installs, func(i projections.Install) bool { return i.Install == record })
	if err != nil || recorded && len(plan) == 0 {
		return plan, err
	}
	if _, err := a.submit(ctx, events.Leaf{Agent: string(t.Agent)}, &record); err != nil {
		a.notef("warning: the install in %s is not in the log: %v", t.Path, err)
	}
	return plan, nil
}

func (a *app) enterShadowMode(ctx context.Context, dryRun bool) error {
	dir, err := a.home()
	if err != nil {
		return err
	}
	file := judge.ReadPolicy(dir.Policy())
	text, err := file.Text, file.Err
	if err == nil {
		text, err = policy.WithShadow(text)
	}
	if err != nil {
		return fmt.Errorf("cannot set shadow mode in %s: %w", dir.Policy(), err)
	}
	plan, err := install.Rewrite(dir.Policy(), text)
	if err != nil || dryRun {
		a.printDiff(plan)
		return err
	}
	if err := plan.Apply(); err != nil {
		return err
	}
	state, err := a.state(ctx)
	if err != nil {
		return err
	}
	if judge.PolicyStanding(dir.Policy(), state).Unapplied {
		a.printf("Shadow mode is set in %s, and starts once you run 'fwlog policy apply'.\n", term.Escape(dir.Policy()))
	} else {
		a.printf("Shadow mode: calls are recorded, and none is stopped. To enforce, remove the mode from %s.\n", term.Escape(dir.Policy()))
	}
	return nil
}

// printManaged prints nothing but the file when there is just one, so that it can
// be redirected.
func (a *app) printManaged(site install.Site, names []agent.Name) error {
	program, err := install.FindProgram(os.Args[0])
	if err != nil {
		return err
	}
	if len(names) == 0 {
		names = agent.Names()
	}
	for _, name := range names {
		content, err := install.ManagedSettings(name, program)
		if err != nil {
			return err
		}
		if t, _ := site.Target(name, install.Managed); len(names) > 1 {
			a.printf("==> %s <==\n%s\n", t.Path, content)
		} else {
			a.printf("%s", content)
			a.notef("merge this into %s", t.Path)
		}
	}
	a.notef("each machine needs fwhook at %s, with fwlog beside it; each user's log is in ~/.fwlog", program)
	return nil
}
