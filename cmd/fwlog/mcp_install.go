package main

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/agent/install"
	"github.com/fwlog/fwlog/internal/sys/term"
)

func (a *app) mcpInstallCommand() *cobra.Command {
	var selection serverSelection
	cmd := &cobra.Command{
		Use:   "install [SERVER...]",
		Short: "Put the MCP servers in your clients' settings behind the gateway",
		Long: `Change each MCP server in the settings of Claude Code, Codex, Gemini CLI, Cursor,
Claude Desktop and VS Code, or only those named, to start through 'fwlog mcp wrap'.
All else in those files stays as it is. Run it again after you add a server.`,
		Example: `  fwlog mcp install --dry-run          show the change as a diff
  fwlog mcp install
  fwlog mcp install --client vscode --scope project github`,
		RunE: func(cmd *cobra.Command, names []string) error {
			if selection.names = names; selection.scope == "" {
				return usagef("--scope is empty: use user or project")
			}
			return a.wrapServers(cmd.Context(), selection)
		},
	}
	selection.addFlags(cmd, string(install.User))
	return cmd
}

func (a *app) mcpUninstallCommand() *cobra.Command {
	var selection serverSelection
	cmd := &cobra.Command{
		Use:   "uninstall [SERVER...]",
		Short: "Let MCP servers start directly again",
		Long: `Take the gateway out of your clients' settings, this project's, and any other file
that the log says it is in: for every server, or only those named.`,
		Example: "  fwlog mcp uninstall\n  fwlog mcp uninstall --client codex memory --dry-run",
		RunE: func(cmd *cobra.Command, names []string) error {
			selection.names = names
			found, err := a.unwrapServers(cmd.Context(), selection, a.recordedEdits(cmd.Context()))
			switch {
			case err != nil:
			case !found && len(names) > 0:
				return errors.New("found no wrapped server named " + strings.Join(names, " or ") + "; 'fwlog mcp status' lists them")
			case !found:
				a.notef("found no wrapped servers")
			case !selection.dryRun:
				a.notef("restart any running client")
			}
			return err
		},
	}
	selection.addFlags(cmd, "")
	return cmd
}

// A serverSelection holds the arguments that mcp install and uninstall share.
type serverSelection struct {
	names, clients []string
	scope          string
	dryRun         bool
}

func (s *serverSelection) addFlags(cmd *cobra.Command, defaultScope string) {
	cmd.Flags().StringSliceVar(&s.clients, "client", nil, "the `clients`: "+strings.Join(clientNames(), ", ")+" (default all)")
	cmd.Flags().StringVar(&s.scope, "scope", defaultScope, "whose `settings`: user or project")
	cmd.Flags().BoolVar(&s.dryRun, "dry-run", false, "print the changes as a diff, and make none")
	cobra.CheckErr(errors.Join(
		cmd.RegisterFlagCompletionFunc("client", cobra.FixedCompletions(clientNames(), cobra.ShellCompDirectiveNoFileComp)),
		cmd.RegisterFlagCompletionFunc("scope", cobra.FixedCompletions(serverScopes, cobra.ShellCompDirectiveNoFileComp))))
}

var serverScopes = []string{string(install.User), string(install.Project)}

func clientNames() (names []string) {
	for _, client := range install.Clients() {
		names = append(names, string(client))
	}
	return names
}

// files returns the selected files: those that apply here and, unless one scope is
// asked for, those elsewhere that are recorded.
func (s serverSelection) files(recorded []events.SettingsEdit) ([]install.ServerFile, error) {
	if s.scope != "" && !slices.Contains(serverScopes, s.scope) {
		return nil, usagef("unknown scope %q: use user or project", s.scope)
	}
	var clients []install.Client
	for _, word := range s.clients {
		client := install.Client(strings.ToLower(strings.TrimSpace(word)))
		if !slices.Contains(install.Clients(), client) {
			return nil, usagef("unknown client %q: use %s", word, strings.Join(clientNames(), ", "))
		}
		clients = append(clients, client)
	}
	site, err := install.Here()
	if err != nil {
		return nil, err
	}
	files := site.ServerFiles()
	for _, edit := range recorded {
		if edit.Purpose == events.ForGateway && !slices.ContainsFunc(files, func(f install.ServerFile) bool { return f.Path == edit.Path }) {
			files = append(files, install.ServerFile{Client: install.Client(edit.Program), Path: edit.Path})
		}
	}
	return slices.DeleteFunc(files, func(f install.ServerFile) bool {
		return s.scope != "" && string(f.Scope) != s.scope || len(clients) > 0 && !slices.Contains(clients, f.Client)
	}), nil
}

func (a *app) wrapServers(ctx context.Context, selection serverSelection) error {
	recorded := a.recordedEdits(ctx)
	files, err := selection.files(recorded)
	if err != nil {
		return err
	}
	hook, err := a.pinnedHook(ctx, selection.dryRun)
	if err != nil {
		return err
	}
	var failure error
	var seen []string
	changed := false
	for _, f := range files {
		plan, servers, err := f.Wrap(hook, selection.names)
		if err == nil && selection.dryRun {
			a.printRedactedDiff(plan)
		} else if err == nil {
			err = a.applyWrapping(ctx, f, plan, recorded)
		}
		if err != nil {
			a.notef("%s was left alone: %v", f.Client.Title(), err)
			failure = errReported
			continue
		}
		changed = changed || len(plan) > 0 && !selection.dryRun
		for _, s := range servers {
			seen = append(seen, s.Name)
			a.reportWrapped(s, selection.dryRun)
		}
	}
	if missing := slices.DeleteFunc(selection.names, func(name string) bool { return slices.Contains(seen, name) }); len(missing) > 0 {
		return errors.New("found no server named " + strings.Join(missing, " or ") + " in the " + selection.scope + " settings; 'fwlog mcp status' lists them")
	}
	if len(seen) == 0 && failure == nil {
		a.notef("found no MCP servers in the %s settings; 'fwlog mcp status' looks in yours and the project's", selection.scope)
	}
	if changed && install.Scope(selection.scope) == install.Project {
		a.notef("those servers now name this machine's paths, and would not start elsewhere: keep that out of shared commits")
	}
	if changed {
		a.notef("restart any running client")
		// The gateway cannot ask, so each of its questions waits for an approver.
		return cmp.Or(a.offerApprover(ctx), failure)
	}
	return failure
}

func (a *app) reportWrapped(s install.Server, dryRun bool) {
	switch {
	case s.Obstacle != "":
		a.notef("warning: %s's server %s in %s still bypasses the gateway: %s", s.Client.Title(), s.Name, s.Path, s.Obstacle)
	case dryRun:
	case s.Route == install.Wrapped:
		a.printf("%s: %s is already wrapped in %s\n", s.Client.Title(), term.Escape(s.Name), term.Escape(s.Path))
	default:
		a.printf("%s: wrapped %s in %s\n", s.Client.Title(), term.Escape(s.Name), term.Escape(s.Path))
		if s.Host != "" {
			a.printf("  if you signed in to it through %s, sign in again: %s --url ADDRESS\n",
				s.Client.Title(), term.Command("fwlog", "mcp", "login", "--name", s.Name))
		}
	}
}

func (a *app) unwrapServers(ctx context.Context, selection serverSelection, recorded []events.SettingsEdit) (found bool, failure error) {
	files, err := selection.files(recorded)
	if err != nil {
		return false, err
	}
	for _, f := range files {
		plan, _, err := f.Unwrap(selection.names)
		if err == nil && selection.dryRun {
			a.printRedactedDiff(plan)
		} else if err == nil {
			err = a.applyWrapping(ctx, f, plan, recorded)
		}
		switch found = found || err != nil || len(plan) > 0; {
		case err != nil:
			a.notef("%s was left alone: %v", f.Client.Title(), err)
			failure = errReported
		case len(plan) > 0 && !selection.dryRun:
			a.printf("%s: unwrapped servers in %s\n", f.Client.Title(), term.Escape(f.Path))
		}
	}
	return found, failure
}

// applyWrapping changes a file, and records whether it now holds a wrapped server.
func (a *app) applyWrapping(ctx context.Context, f install.ServerFile, plan install.Plan, recorded []events.SettingsEdit) error {
	if err := plan.Apply(); err != nil {
		return err
	}
	edit := events.SettingsEdit{Purpose: events.ForGateway, Program: string(f.Client), Path: f.Path, Removed: !f.HoldsWrapped()}
	a.recordEdit(ctx, edit, len(plan) > 0, recorded)
	return nil
}

func (a *app) mcpStatusCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "List the MCP servers in your clients' settings, and which bypass the gateway",
		Long: `status reads your settings and this project's. Of a server it shows only the name
of its program, or its host. It exits 1 if a file cannot be read, or a wrapped
server cannot start.`,
		Example: "  fwlog mcp status\n  fwlog mcp status --json | jq 'select(.route == \"bypasses\")'",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			files, err := serverSelection{}.files(a.recordedEdits(cmd.Context()))
			if err != nil {
				return err
			}
			var all []install.Server
			var failure error
			for _, f := range files {
				servers, err := f.Servers()
				if err != nil {
					a.notef("cannot tell which servers %s has: %v", f.Client.Title(), err)
				}
				if err != nil || slices.ContainsFunc(servers, func(s install.Server) bool { return s.Route == install.Broken }) {
					failure = errReported
				}
				all = append(all, servers...)
			}
			if len(all) == 0 && failure == nil {
				a.notef("found no MCP servers in your settings or this project's")
			}
			return cmp.Or(a.printServers(all, asJSON), failure)
		},
	}
	jsonFlag(cmd, &asJSON)
	return cmd
}

func (a *app) printServers(servers []install.Server, asJSON bool) error {
	if asJSON || len(servers) == 0 {
		for _, s := range servers {
			if err := writeJSON(a.stdout, s); err != nil {
				return err
			}
		}
		return nil
	}
	table := term.NewTable("CLIENT", "SERVER", "ROUTE", "TO", "SETTINGS")
	var fixes []string
	for _, s := range servers {
		where := s.Path
		if s.Project != "" {
			where += ", for " + s.Project
		}
		style := map[install.Route]term.Style{install.Bypasses: term.Yellow, install.Broken: term.Red}[s.Route]
		table.AddCells(term.Cell{Text: string(s.Client)}, term.Cell{Text: s.Name}, term.Cell{Text: string(s.Route), Style: style},
			term.Cell{Text: cmp.Or(s.Program, s.Host, "unknown")}, term.Cell{Text: where})
		switch fix := "to wrap those in " + s.Path + ", run: " + s.WrapCommand(); {
		case s.Route == install.Bypasses && s.Obstacle != "":
			fixes = append(fixes, s.Name+" cannot be wrapped: "+s.Obstacle)
		case style != term.Plain && !slices.Contains(fixes, fix):
			fixes = append(fixes, fix)
		}
	}
	err := table.Write(a.stdout, term.Detect(a.stdout))
	for _, fix := range fixes {
		a.notef("%s", fix)
	}
	return err
}
