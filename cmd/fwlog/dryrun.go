package main

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/daemon"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/internal/view/query"
)

type dryRunOptions struct {
	session, policy                        string
	untrusted, sensitive, unattended, json bool
}

func (a *app) dryRunCommand() *cobra.Command {
	var opts dryRunOptions
	cmd := &cobra.Command{
		Use:   "check [flags] -- COMMAND",
		Short: "Say what would happen to a shell command, without running or recording it",
		Long: "Say what would happen to a shell command in this directory, without running or recording it.\n" +
			"Exits 0 if it would be allowed, and 1 if not.",
		Example: "  fwlog check -- git reset --hard\n  fwlog check --untrusted -- 'make && git push'",
		Args: func(_ *cobra.Command, args []string) error {
			if strings.TrimSpace(strings.Join(args, "")) == "" {
				return usagef("give a command after --, as in: fwlog check -- git push")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			decision, err := a.dryRun(cmd.Context(), commandLine(args), opts)
			if err == nil {
				err = a.printDecision(decision, opts.json)
			}
			if err == nil && decision.Verdict != events.Allow {
				return errReported
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.StringVar(&opts.session, "session", "", "judge it in the session `ID` as that stands, not in a new one")
	flags.BoolVar(&opts.untrusted, "untrusted", false, "as if the session had read outside content")
	flags.BoolVar(&opts.sensitive, "sensitive", false, "as if the session had read a secret")
	flags.BoolVar(&opts.unattended, "unattended", false, "as if nobody could be asked")
	flags.StringVar(&opts.policy, "policy", "", "judge it by the policy in `FILE`")
	jsonFlag(cmd, &opts.json)
	return cmd
}

// commandLine takes one argument as a whole command line. Of several, it quotes
// again those that can only have been quoted.
func commandLine(args []string) string {
	if len(args) == 1 {
		return args[0]
	}
	words := make([]string, len(args))
	for i, word := range args {
		if word == "" || strings.ContainsAny(word, " \t\n'\"") {
			word = term.Quote(word)
		}
		words[i] = word
	}
	return strings.Join(words, " ")
}

func (a *app) dryRun(ctx context.Context, command string, opts dryRunOptions) (decision events.Event, err error) {
	dir, err := a.home()
	if err != nil {
		return decision, err
	}
	state, err := a.stateOrEmpty(ctx)
	if err != nil {
		return decision, err
	}
	run := daemon.DryRun{Command: command, Environ: os.Environ(), Attended: !opts.unattended, Doubt: func(err error) { a.notef("%v", err) }}
	if run.Dir, err = os.Getwd(); err != nil {
		return decision, err
	}
	if opts.session != "" {
		if run.Session, err = sessionNamed(state, opts.session); err != nil {
			return decision, err
		}
	}
	if run.Policy, err = a.policyToTry(opts.policy, state); err != nil {
		return decision, err
	}
	if opts.untrusted {
		run.Taint.Untrusted = "--untrusted"
	}
	if opts.sensitive {
		run.Taint.Sensitive = "--sensitive"
	}
	return run.Judge(ctx, dir, state)
}

// A decisionReport is a decision as `check` and `explain` give it.
type decisionReport struct {
	Verdict  events.Verdict  `json:"verdict"`
	Enforced bool            `json:"enforced"`
	Rules    []string        `json:"rules"`
	Tool     string          `json:"tool"`
	Command  string          `json:"command"`
	Reasons  []events.Reason `json:"reasons"`
	Effects  []events.Effect `json:"effects"`
	// Taints is what running the call does to its session.
	Taints events.Taint `json:"taints"`
	// TeamPolicy is the hash of the team's policy, and Review is set on a hold for a reviewer.
	TeamPolicy events.Hash `json:"team_policy,omitzero"`
	Review     bool        `json:"review,omitzero"`
}

func reportOfDecision(ev events.Event) decisionReport {
	d, _ := ev.Detail.(*events.Decision)
	d = cmp.Or(d, new(events.Decision))
	return decisionReport{ev.Verdict, ev.Enforced, ev.Rules, ev.Tool, d.Command, d.Reasons, d.Effects, d.IfRun.Taint, d.TeamPolicy, d.Review}
}

func (a *app) printDecision(ev events.Event, asJSON bool) error {
	report := reportOfDecision(ev)
	if asJSON {
		return writeJSON(a.stdout, report)
	}
	screen := term.Detect(a.stdout)
	a.printf("%s", screen.Paint(query.VerdictStyle(ev.Leaf), term.Escape(string(ev.Verdict))))
	if !ev.Enforced && ev.Verdict != events.Allow {
		a.printf(", but only recorded: shadow mode or a pause lets it run")
	} else if report.Review {
		a.printf(", for one of the team's reviewers")
	}
	a.printf("\n")
	for _, id := range ev.Rules {
		if rule, known := a.printObjection(screen, id, report.Reasons); slices.Contains(policy.TeamsRules(report.Reasons), id) {
			a.printf("  set by:   the team's policy; no setting, allowance or pause on this machine lifts it\n")
		} else if known {
			a.printQuiet(rule, report.Reasons)
		}
	}
	if len(report.Effects) == 0 {
		return nil
	}
	a.printf("\nWhat it does:\n")
	table := term.Table{Indent: "  "}
	for _, e := range report.Effects {
		table.Add(string(e.Kind), describeEffect(e))
	}
	if what := report.Taints.Untrusted; what != "" {
		table.Add("taint", "makes the session untrusted: "+what)
	}
	if what := report.Taints.Sensitive; what != "" {
		table.Add("taint", "makes the session sensitive: "+what)
	}
	return table.Write(a.stdout, screen)
}

func (a *app) printObjection(screen term.Screen, id string, reasons []events.Reason) (rule policy.Rule, known bool) {
	a.printf("\n%s", screen.Paint(term.Bold, term.Escape(id)))
	if rule, known = policy.Lookup(id); !known {
		a.printf(": a rule of another version of fwlog\n")
		return rule, false
	}
	a.printf(": it %s\n", rule.Reason)
	for _, reason := range reasons {
		if reason.Rule == id && reason.Subject != "" {
			a.printf("  on:       %s\n", term.Escape(reason.Subject))
		}
	}
	a.printf("  instead:  %s\n", rule.Instead)
	return rule, true
}

func (a *app) printQuiet(rule policy.Rule, reasons []events.Reason) {
	subject := ""
	for _, reason := range reasons {
		if reason.Rule == rule.ID {
			subject = cmp.Or(subject, reason.Subject)
		}
	}
	if quiet := rule.QuietFor(subject); quiet != "" {
		a.printf("  to quiet: %s\n            (%s)\n", strings.TrimSpace(term.EscapeLines(quiet, "            ")), policy.Reach(quiet))
	}
}

func describeEffect(e events.Effect) string {
	if e.Kind == events.EffectRun {
		return term.Command(e.Args...)
	}
	var notes []string
	for _, note := range []string{string(e.Zone), string(e.Role), string(e.Channel), string(e.Network), e.Note} {
		if note != "" {
			notes = append(notes, note)
		}
	}
	for _, trait := range e.Traits {
		notes = append(notes, string(trait))
	}
	if e.Bytes > 0 {
		notes = append(notes, term.Size(e.Bytes))
	}
	what := cmp.Or(e.Path, e.Target, e.Host, e.By)
	if len(notes) == 0 {
		return what
	}
	return strings.TrimSpace(what + " (" + strings.Join(notes, ", ") + ")")
}
