package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/internal/judge/replay"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/internal/view/query"
	"github.com/fwlog/fwlog/projections"
)

func (a *app) sessionListCommand() *cobra.Command {
	var asJSON, all bool
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List sessions, the most recently active first",
		Example: "  fwlog session list\n  fwlog session list --json | jq 'select(.untrusted)'",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			state, err := a.state(cmd.Context())
			if err != nil {
				return err
			}
			return a.listSessions(state, time.Now(), asJSON, all)
		},
	}
	jsonFlag(cmd, &asJSON)
	cmd.Flags().BoolVar(&all, "all", false, "list more than a screenful at a terminal")
	return cmd
}

func (a *app) sessionShowCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "show ID",
		Short:   "Show what a session has read, may do and has sent",
		Example: "  fwlog session show 3f2a    the start of an id will do",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			state, err := a.state(cmd.Context())
			if err != nil {
				return err
			}
			return a.showSession(state, args[0], time.Now(), asJSON)
		},
	}
	jsonFlag(cmd, &asJSON)
	return cmd
}

// sessionNamed finds a session for a command that reads. Too little of an id is a
// fault of usage there.
func sessionNamed(state *projections.State, name string) (string, error) {
	id, err := query.FindSession(state.SessionIDs(), name)
	if errors.Is(err, query.ErrAmbiguous) {
		err = withCode(exitUsage, err)
	}
	return id, err
}

func (a *app) listSessions(state *projections.State, now time.Time, asJSON, all bool) error {
	const screenful = 30
	sessions := state.Sessions()
	if len(sessions) == 0 {
		a.notef("no agent has called yet; 'fwlog doctor' checks the hooks")
		return nil
	}
	if !asJSON && !all && len(sessions) > screenful && term.IsTerminal(a.stdout) {
		defer a.notef("these are the latest %d of %d; 'fwlog session list --all' has them all", screenful, len(sessions))
		sessions = sessions[:screenful]
	}
	table := term.NewTable("SESSION", "AGENT", "LAST SEEN", "CALLS", "STOPS", "FILES", "STATE", "BRANCH", "WORKSPACE")
	for _, session := range sessions {
		s := replay.Summarise(state, session, now)
		if asJSON {
			if err := writeJSON(a.stdout, s); err != nil {
				return err
			}
			continue
		}
		table.AddCells(
			term.Cell{Text: query.ShortID(s.ID)}, term.Cell{Text: s.Agent}, term.Cell{Text: term.Ago(s.Last, now)},
			term.Cell{Text: term.Number(s.Calls), Right: true},
			term.Cell{Text: term.Number(s.Asked + s.Held + s.Denied), Right: true},
			term.Cell{Text: term.Number(s.Files), Right: true},
			standingOf(s), term.Cell{Text: s.Branch}, term.Cell{Text: s.Workspace})
	}
	if asJSON {
		return nil
	}
	return table.Write(a.stdout, term.Detect(a.stdout))
}

func standingOf(s replay.Summary) term.Cell {
	cell := term.Cell{Text: "clean", Style: term.Green}
	if s.Untrusted {
		cell = term.Cell{Text: "untrusted", Style: term.Yellow}
	}
	if s.Sensitive {
		cell.Text += ", sensitive"
	}
	if s.Stopped {
		cell.Text, cell.Style = cell.Text+", stopped", term.Red
	}
	return cell
}

func (a *app) showSession(state *projections.State, prefix string, now time.Time, asJSON bool) error {
	id, err := sessionNamed(state, prefix)
	if err != nil {
		return err
	}
	s := replay.Summarise(state, state.Session(id), now)
	if asJSON {
		return writeJSON(a.stdout, s)
	}
	var table term.Table
	row := func(name string, values ...string) {
		for _, value := range values {
			if value != "" {
				table.AddCells(term.Cell{Text: name, Style: term.Dim}, term.Cell{Text: value})
				name = ""
			}
		}
	}
	since := func(cause projections.Cause) string {
		if cause.IsZero() {
			return ""
		}
		return strings.TrimSuffix(fmt.Sprintf("since event %d at %s: %s", cause.Seq, term.Time(cause.Time, now), cause.What), ": ")
	}
	row("session", s.ID)
	row("agent", s.Agent)
	row("workspace", s.Workspace)
	row("branch", s.Branch)
	row("active", term.Time(s.First, now)+" to "+term.Time(s.Last, now))
	row("calls", fmt.Sprintf("%s: %d asked, %d held, %d denied", term.Number(s.Calls), s.Asked, s.Held, s.Denied))
	row("untrusted", cmp.Or(since(s.UntrustedCause), "no"))
	row("sensitive", cmp.Or(since(s.SensitiveCause), "no"))
	row("stopped", since(s.StopCause))
	row("named hosts", strings.Join(s.NamedHosts, ", "))
	row("yes stands", describeGrants(s.Grants)...)
	row("waiting", s.Holds...)
	row("budget used", describeTraffic(state, s)...)
	screen := term.Detect(a.stdout)
	screen.Width = 0 // a cause is worth wrapping
	return table.Write(a.stdout, screen)
}

func describeGrants(grants []events.Grant) (lines []string) {
	for _, grant := range grants {
		lines = append(lines, "for "+policy.DescribeGrant(grant))
	}
	return lines
}

func describeTraffic(state *projections.State, s replay.Summary) (lines []string) {
	inForce, err := new(policy.Resolver).InForce(state, events.Facts{})
	if err != nil {
		return []string{"unknown, as this fwlog cannot read the policy in force"}
	}
	budget := inForce.Budget(s.Untrusted)
	of := func(limit int64, format func(int64) string) string {
		if limit == policy.Unlimited {
			return ""
		}
		return " of " + format(limit)
	}
	for _, to := range slices.Sorted(maps.Keys(s.Traffic)) {
		t := s.Traffic[to]
		lines = append(lines, fmt.Sprintf("%s: %s%s, and %d%s requests in ten minutes (%s in all)", to,
			term.Size(t.BudgetBytes), of(budget.HostBytes, term.Size), t.RecentRequests, of(budget.Requests, term.Number), term.Number(t.Requests)))
	}
	if s.Untrusted && len(lines) > 0 {
		lines = append(lines, "all together: "+term.Size(s.UntrustedBytes)+of(budget.TotalBytes, term.Size))
	}
	return lines
}
