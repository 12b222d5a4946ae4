package main

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/agent"
	"github.com/fwlog/fwlog/internal/agent/install"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/ledger"
	"github.com/fwlog/fwlog/projections"
)

func (a *app) uninstallCommand() *cobra.Command {
	var selection hookSelection
	var onlySandbox bool
	cmd := &cobra.Command{
		Use:   "uninstall",
		Short: "Take fwlog's hooks out of the agents' settings",
		Long: `Remove fwlog's hooks from your settings, this project's, and any other file that
the log says they are in. What 'install --sandbox' and 'mcp install' wrote goes too,
and nothing else. The log and the vault stay; 'fwlog vault get' and 'fwlog vault
export' take values out of that.`,
		Example: "  fwlog uninstall\n  fwlog uninstall --agent codex --scope project --dry-run",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if onlySandbox {
				return a.uninstallSandboxes(cmd.Context(), selection)
			}
			return a.uninstall(cmd.Context(), selection)
		},
	}
	selection.addFlags(cmd, "all", "")
	cmd.Flags().BoolVar(&onlySandbox, "sandbox", false, "take out only what 'install --sandbox' wrote")
	cmd.MarkFlagsMutuallyExclusive("sandbox", "scope")
	return cmd
}

func (a *app) uninstall(ctx context.Context, selection hookSelection) error {
	site, names, err := selection.resolve()
	if err != nil {
		return err
	}
	// Nothing that is wrong with the log or the daemon may keep a person from leaving.
	state, logErr := a.state(ctx)
	if logErr != nil {
		state = &projections.State{}
	}
	found, failure := a.uninstallOthers(ctx, selection, names)
	for _, t := range selection.targets(site, names, state.Agents.Installs) {
		i := slices.IndexFunc(state.Agents.Installs, func(i projections.Install) bool { return i.Path == t.Path })
		plan, err := site.Uninstall(t)
		if err == nil && len(plan) == 0 && i < 0 {
			continue
		}
		found = true
		if err == nil && selection.dryRun {
			a.printDiff(plan)
			continue
		}
		if err == nil {
			err = plan.Check()
		}
		// The event comes first, or a running Claude Code would refuse the change.
		if err == nil && logErr == nil {
			logErr = a.recordUninstall(ctx, t)
		}
		if err == nil {
			err = plan.Apply()
		}
		if err != nil {
			a.notef("%s was left alone: %v", t.Agent.Title(), err)
			failure = errReported
			continue
		}
		a.printf("%s: removed from %s\n", t.Agent.Title(), term.Escape(t.Path))
	}
	switch {
	case !found:
		a.notef("found no hooks of fwlog's to remove")
	case selection.dryRun || errors.Is(logErr, ledger.ErrNoLog):
	case logErr != nil:
		a.notef("the removal is not in the log: %v", logErr)
	default:
		a.notef("the log is kept; restart any running agent")
	}
	a.mentionVault()
	return failure
}

// uninstallOthers takes back all but the hooks.
func (a *app) uninstallOthers(ctx context.Context, selection hookSelection, names []agent.Name) (found bool, failure error) {
	scope, recorded := install.Scope(selection.scope), a.recordedEdits(ctx)
	if scope == "" || scope == install.User {
		found, failure = a.removeSandboxes(ctx, names, selection.dryRun, recorded)
	}
	if scope == install.Local {
		return found, failure
	}
	unwrapped, err := a.unwrapServers(ctx, serverSelection{clients: selection.agents, scope: selection.scope, dryRun: selection.dryRun}, recorded)
	return found || unwrapped, cmp.Or(failure, err)
}

func (a *app) uninstallSandboxes(ctx context.Context, selection hookSelection) error {
	_, names, err := selection.resolve()
	if err != nil {
		return err
	}
	found, err := a.removeSandboxes(ctx, names, selection.dryRun, a.recordedEdits(ctx))
	if !found {
		a.notef("the log knows of no sandbox that fwlog set up")
	}
	return err
}

// mentionVault tells a person who is leaving how to take their secrets along.
func (a *app) mentionVault() {
	if items, _ := (&vaultAccess{app: a}).items(); len(items) > 0 {
		a.notef("the vault still holds %s, perhaps the only copy; before you delete fwlog's home, take them out:\n"+
			"'fwlog vault get NAME' prints one, 'fwlog vault export' all, and 'fwlog vault export --into .env' puts them back in a file",
			term.Count(len(items), "value"))
	}
}

func (a *app) recordUninstall(ctx context.Context, t install.Target) error {
	record := events.Uninstall{Scope: string(t.Scope), Path: t.Path, AgentVersion: install.Version(ctx, t.Agent)}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	_, err := a.submit(ctx, events.Leaf{Agent: string(t.Agent)}, &record)
	return err
}

// A hookSelection holds the flags that install and uninstall share.
type hookSelection struct {
	agents []string
	scope  string
	dryRun bool
}

var hookScopes = []string{string(install.User), string(install.Project), string(install.Local)}

func (s *hookSelection) addFlags(cmd *cobra.Command, defaultAgents, defaultScope string) {
	cmd.Flags().StringSliceVar(&s.agents, "agent", nil, "the `agents`: claude, codex, gemini, cursor (default "+defaultAgents+")")
	cmd.Flags().StringVar(&s.scope, "scope", defaultScope, "whose `settings`: user, project, or local (Claude Code's personal file in a project)")
	cmd.Flags().BoolVar(&s.dryRun, "dry-run", false, "print the changes as a diff, and make none")
	var names []string
	for _, name := range agent.Names() {
		names = append(names, string(name))
	}
	cobra.CheckErr(errors.Join(
		cmd.RegisterFlagCompletionFunc("agent", cobra.FixedCompletions(names, cobra.ShellCompDirectiveNoFileComp)),
		cmd.RegisterFlagCompletionFunc("scope", cobra.FixedCompletions(hookScopes, cobra.ShellCompDirectiveNoFileComp))))
}

// resolve checks the flags, and returns the agents that they name.
func (s hookSelection) resolve() (site install.Site, names []agent.Name, err error) {
	if s.scope != "" && !slices.Contains(hookScopes, s.scope) {
		return site, nil, usagef("unknown scope %q: use user, project or local", s.scope)
	}
	for _, word := range s.agents {
		name := agent.Name(strings.ToLower(strings.TrimSpace(word)))
		if !slices.Contains(agent.Names(), name) {
			return site, nil, usagef("unknown agent %q: use claude, codex, gemini or cursor", word)
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	site, err = install.Here()
	return site, names, err
}

// targets returns the selected files that may hold hooks: those that apply here,
// and, unless one scope is asked for, those elsewhere that the log knows of.
func (s hookSelection) targets(site install.Site, names []agent.Name, recorded []projections.Install) (targets []install.Target) {
	for _, name := range agent.Names() {
		targets = append(targets, site.Targets(name)...)
	}
	for _, record := range recorded {
		known := slices.ContainsFunc(targets, func(t install.Target) bool { return t.Path == record.Path })
		t := install.Target{Agent: agent.Name(record.Agent), Scope: install.Scope(record.Scope), Path: record.Path}
		if !known && (s.scope == "" || t.Scope == install.User) {
			targets = append(targets, t)
		}
	}
	return slices.DeleteFunc(targets, func(t install.Target) bool {
		return t.Scope == install.Managed || s.scope != "" && string(t.Scope) != s.scope || len(names) > 0 && !slices.Contains(names, t.Agent)
	})
}
