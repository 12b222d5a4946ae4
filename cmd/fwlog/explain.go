package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/internal/judge/replay"
	"github.com/fwlog/fwlog/internal/log/store"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/internal/view/query"
)

func (a *app) explainCommand() *cobra.Command {
	var asJSON bool
	var from sourceFlags
	cmd := &cobra.Command{
		Use:   "explain [RULE|SEQ]",
		Short: "Explain a rule, or the chain of events that led to a verdict",
		Example: `  fwlog explain         list the rules
  fwlog explain send    one rule, and the policy line that quiets it
  fwlog explain 214     why event 214 got its verdict`,
		Args: cobra.MaximumNArgs(1),
		ValidArgsFunction: func(*cobra.Command, []string, string) (ids []string, _ cobra.ShellCompDirective) {
			for _, rule := range policy.Rules() {
				ids = append(ids, cobra.CompletionWithDesc(rule.ID, rule.Reason))
			}
			return ids, cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return a.listRules(asJSON)
			}
			what := strings.ToLower(strings.Trim(args[0], "#[] "))
			if seq, err := strconv.ParseUint(what, 10, 64); err == nil {
				return a.explainEvent(cmd.Context(), from, seq, asJSON)
			}
			return a.explainRule(cmd.Context(), what, asJSON)
		},
	}
	jsonFlag(cmd, &asJSON)
	from.add(cmd)
	return cmd
}

func (a *app) listRules(asJSON bool) error {
	table := term.NewTable("RULE", "CLEAN", "UNTRUSTED", "APPLIES TO A CALL THAT")
	for _, rule := range policy.Rules() {
		table.Add(rule.ID, string(rule.Clean), string(rule.Untrusted), rule.Reason)
		if asJSON {
			if err := writeJSON(a.stdout, rule); err != nil {
				return err
			}
		}
	}
	if asJSON {
		return nil
	}
	return table.Write(a.stdout, term.Detect(a.stdout))
}

func (a *app) explainRule(ctx context.Context, id string, asJSON bool) error {
	rule, known := policy.Lookup(id)
	if !known {
		if near, ok := policy.NearRule(id); ok {
			return usagef("there is no rule %q; did you mean %q?", id, near)
		}
		return usagef("%q is neither a rule nor the number of an event; 'fwlog explain' lists the rules", id)
	}
	floor, bound := a.teamsFloor(ctx, rule)
	if bound {
		rule.Quiet = ""
	}
	if asJSON {
		return writeJSON(a.stdout, struct {
			policy.Rule
			Team policy.Floor `json:"team,omitzero"`
		}{rule, floor})
	}
	a.printObjection(term.Detect(a.stdout), id, nil)
	a.printQuiet(rule, nil)
	switch {
	case rule.Clean == "":
		a.printf("  verdict:  as the policy sets it; see 'fwlog policy show'\n")
	case rule.Fixed:
		a.printf("  verdict:  %s, and no policy can change that\n", rule.Clean)
	default:
		a.printf("  verdict:  by default %s in a clean session, and %s in an untrusted one\n", rule.Clean, rule.Untrusted)
	}
	if bound {
		a.printf("  team:     %s; nothing on this machine goes below that\n", floor)
	}
	return nil
}

// teamsFloor returns what the team demands of a rule. The rule itself can be explained
// without a log, so a fault there is only noted.
func (a *app) teamsFloor(ctx context.Context, rule policy.Rule) (floor policy.Floor, bound bool) {
	state, err := a.stateOrEmpty(ctx)
	var team *policy.Team
	if err == nil {
		team, err = new(policy.Resolver).Team(state)
	}
	if err != nil {
		a.notef("a team's policy, if there is one, is left out: %v", err)
	}
	return team.Binds(rule.ID)
}

// A chainLink is an event that bears on a verdict.
type chainLink struct {
	Seq     uint64      `json:"seq"`
	Time    time.Time   `json:"time"`
	Type    events.Type `json:"type"`
	Session string      `json:"session,omitzero"`
	What    string      `json:"what"`
	Why     string      `json:"why"`
	// Unsealed is that of the event's [query.Row].
	Unsealed bool `json:"unsealed,omitzero"`
}

func linkOf(row query.Row, why string) chainLink {
	return chainLink{row.Seq, row.Time, row.Type, row.Session, strings.TrimSpace(row.Tool + " " + query.Describe(row.Event)), why, row.Unsealed}
}

func (a *app) explainEvent(ctx context.Context, from sourceFlags, seq uint64, asJSON bool) error {
	src, err := a.openSource(ctx, from)
	if err != nil {
		return err
	}
	defer src.Close()
	row, err := query.Get(src, seq)
	if result, ok := row.Detail.(*events.Result); ok && result.Decision != 0 {
		row, err = query.Get(src, result.Decision)
	}
	switch {
	case err != nil:
		return lookupError(err)
	case row.Type != events.TypeDecision:
		return fmt.Errorf("event %d is a %s event, which has no verdict; see 'fwlog log show %d'", seq, row.Type, seq)
	case row.Erased:
		return fmt.Errorf("the detail of event %d was erased, and with it the reasons for its verdict; 'fwlog verify' says when and why", row.Seq)
	}
	links, err := replay.Explain(a.replayed(ctx, src, row.Seq), row.Event)
	if err != nil {
		return err
	}
	var chain []chainLink
	for _, link := range links {
		earlier, err := query.Get(src, link.Seq)
		if err != nil && !errors.Is(err, query.ErrNoEvent) {
			return store.ReadError(err)
		}
		earlier.Seq = link.Seq // also for one that a bundle leaves out
		if chain = append(chain, linkOf(earlier, link.Why)); link.Seq < query.Pruned(src) {
			chain[len(chain)-1].What = "(pruned)"
		}
	}
	if asJSON {
		return writeJSON(a.stdout, struct {
			Seq      uint64 `json:"seq"`
			Session  string `json:"session"`
			Unsealed bool   `json:"unsealed,omitzero"`
			decisionReport
			Chain []chainLink `json:"chain"`
		}{row.Seq, row.Session, row.Unsealed, reportOfDecision(row.Event), chain})
	}
	a.printChain(append(chain, linkOf(row, "this call")))
	a.printf("\nVerdict: ")
	return a.printDecision(row.Event, false)
}

func (a *app) printChain(chain []chainLink) {
	screen, now := term.Detect(a.stdout), time.Now()
	width := len(strconv.FormatUint(chain[len(chain)-1].Seq, 10))
	for _, link := range chain {
		if link.Unsealed {
			link.Why += " (unsealed)"
		}
		a.printf("%*d  %s  %s\n", width, link.Seq, screen.Paint(term.Dim, term.Time(link.Time, now)), term.Escape(link.Why))
		a.printf("%*s  %s\n", width, "", screen.Paint(term.Dim, term.Truncate(term.Escape(link.What), 300)))
	}
}
