package policy

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/projections"
)

// ForThePerson begins the line of a refusal that holds a command which agents
// may not run. Commands that they may run, and only those, are in backquotes.
const ForThePerson = "For the person, in their own terminal (not for the agent): "

// maxRulesSaid keeps a refusal short. The decision itself has every rule.
const maxRulesSaid = 3

// Refusal puts an ask, a hold or a deny into words for the agent and the
// person. state is that of the decision's time. Other events give "".
func Refusal(decision events.Event, state *projections.State) string {
	detail, ok := decision.Detail.(*events.Decision)
	if !ok || decision.Verdict == events.Allow || len(decision.Rules) == 0 {
		return ""
	}
	var clauses []string
	for _, id := range decision.Rules[:min(len(decision.Rules), maxRulesSaid)] {
		clauses = append(clauses, clause(id, detail.Reasons))
	}
	lines := []string{fmt.Sprintf("fwlog %s: it %s.", opening(decision.Verdict), strings.Join(clauses, "; it "))}
	if rules := TeamsRules(detail.Reasons); len(rules) > 0 {
		lines = append(lines, "This is the team's rule ["+plain(strings.Join(rules, ", "))+"], and no setting, allowance or pause on this machine lifts it.")
	}
	if session := state.Session(decision.Session); session != nil {
		lines = append(lines, causes(session, detail.Reasons)...)
	}
	if rule, known := Lookup(decision.Rules[0]); known {
		lead := "Instead, "
		if decision.Verdict == events.Ask {
			lead = "If the answer is no, "
		}
		lines = append(lines, lead+instead(rule, detail)+".")
	}
	return strings.Join(append(lines, wayOn(decision, detail, state)...), "\n")
}

// TeamsRules returns the rules among reasons that are the team's.
func TeamsRules(reasons []events.Reason) (rules []string) {
	for _, reason := range reasons {
		if reason.Team {
			rules = appendNew(rules, reason.Rule)
		}
	}
	return rules
}

func opening(verdict events.Verdict) string {
	switch verdict {
	case events.Ask:
		return "asks about this call"
	case events.Hold:
		return "holds this call for approval"
	}
	return "denied this call"
}

// clause says what one rule objects to.
func clause(id string, reasons []events.Reason) string {
	text := "breaks a rule"
	if rule, known := Lookup(id); known {
		text = rule.Reason
	}
	var subjects []string
	for _, reason := range reasons {
		if reason.Rule == id && reason.Subject != "" {
			subjects = appendNew(subjects, plain(reason.Subject))
		}
	}
	if len(subjects) > 0 {
		text += " (" + strings.Join(subjects, ", ") + ")"
	}
	return text + " [" + plain(id) + "]"
}

// causes names the earlier events that made the rules apply.
func causes(session *projections.Session, reasons []events.Reason) []string {
	var untrusted, sensitive bool
	var lines []string
	for _, reason := range reasons {
		switch {
		case reason.Rule == RuleSensitiveRequest:
			untrusted, sensitive = true, true
		case reason.Cause == 0:
		case reason.Rule == RuleRunMarked:
			untrusted = true
			lines = appendNew(lines, fmt.Sprintf("The file dates from event %d.", reason.Cause))
		case reason.Rule == RuleSecretLeak:
			lines = appendNew(lines, fmt.Sprintf("The session saw that secret in event %d.", reason.Cause))
		case reason.Cause == session.Untrusted.Cause.Seq:
			untrusted = true
		case reason.Team && reason.Cause == session.Untrusted.Ever().Seq:
			lines = appendNew(lines, fmt.Sprintf("For the team's rules the session is untrusted since event %d, whatever was cleared or trusted here: %s.",
				reason.Cause, plain(session.Untrusted.Ever().What)))
		}
	}
	if cause := session.Untrusted.Cause; untrusted && !cause.IsZero() {
		lines = append(lines, fmt.Sprintf("The session is untrusted since event %d: %s.", cause.Seq, plain(cause.What)))
	}
	if cause := session.Sensitive.Cause; sensitive && !cause.IsZero() {
		lines = append(lines, fmt.Sprintf("It read a secret in event %d: %s.", cause.Seq, plain(cause.What)))
	}
	return lines
}

// instead fits a rule's advice to the call.
func instead(rule Rule, detail *events.Decision) string {
	if rule.ID != RuleVaultReference {
		return rule.Instead
	}
	for _, e := range detail.Effects {
		switch {
		case e.Kind != events.EffectUseSecret:
		case e.Has(events.TraitUnsafe):
			return "make one plain request, with the reference in a header or the body"
		case e.Host == "" && e.Path == "":
			return strings.Replace(rule.Instead, "vault://REF", quote(e.Target), 1)
		}
	}
	return rule.Instead
}

// wayOn says what the person can do to let the call through.
func wayOn(decision events.Event, detail *events.Decision, state *projections.State) []string {
	if detail.Review {
		return []string{"It waits for one of the team's reviewers, and nobody on this machine can approve it. Once a reviewer has, make exactly the same call again."}
	}
	if decision.Verdict == events.Hold {
		approve := "fwlog queue approve " + events.HoldID(decision.Session, detail.Action)
		if !state.Authority.Enrolled() {
			return []string{
				"Once it is approved, make exactly the same call again. There is no approver yet; the first command sets one up.",
				ForThePerson + "fwlog approver init", ForThePerson + approve,
			}
		}
		return []string{"Once it is approved, make exactly the same call again.", ForThePerson + approve}
	}
	if decision.Verdict == events.Ask && len(detail.Grants) > 0 {
		return []string{"In this session, a yes also stands for " + plain(DescribeGrants(detail.Grants)) + "."}
	}
	var lines []string
	if slices.Contains(decision.Rules, RuleStopped) {
		if _, byTeam := state.TeamStop(state.Session(decision.Session)); byTeam {
			return []string{"The team has stopped it, and only one of its reviewers can resume it."}
		}
		if state.Switch.Stop.Seq == detail.Reasons[0].Cause {
			return []string{ForThePerson + "fwlog session resume --all"}
		}
		return []string{ForThePerson + "fwlog session resume " + quote(decision.Session)}
	}
	if slices.Contains(decision.Rules, RuleVaultLocked) {
		lines = append(lines, ForThePerson+"fwlog vault unlock --for 8h")
	}
	if slices.Contains(decision.Rules, RuleVaultUnbound) {
		for _, e := range detail.Effects {
			binding := bindingFor(e.Target, e)
			if _, bound := state.Vault.Find(binding); e.Kind == events.EffectUseSecret && e.Host+e.Path != "" && !bound && len(lines) < maxRulesSaid {
				lines = appendNew(lines, ForThePerson+bindCommand(binding))
			}
		}
	}
	return lines
}

// News tells a session how the person has answered its held calls, or is "".
func News(state *projections.State, id string, now time.Time) string {
	const most = 20
	session := state.Session(id)
	if session == nil || len(session.Unheard) == 0 {
		return ""
	}
	lines := []string{"fwlog: the person has answered calls that were held."}
	for _, answer := range session.Unheard[:min(len(session.Unheard), most)] {
		line := "Rejected, so carry on without it"
		switch {
		case answer.Approved && state.Queue.Approval(id, answer.Action, now) == nil:
			line = "Approved, but that has run out"
		case answer.Approved:
			line = "Approved, so make exactly this call again"
		case answer.Reason != "":
			line += " (" + plain(answer.Reason) + ")"
		}
		lines = append(lines, line+": "+plain(answer.What))
	}
	if more := len(session.Unheard) - most; more > 0 {
		lines = append(lines, fmt.Sprintf("There are %d more; `fwlog log tail` lists them.", more))
	}
	return strings.Join(lines, "\n")
}

func bindCommand(b events.Binding) string {
	command := "fwlog vault allow " + quote(b.Name)
	switch {
	case b.Host == "":
		return command + " --process " + quote(b.Process)
	case b.Plain:
		return command + " --host " + quote("http://"+b.Host)
	}
	return command + " --host " + quote(b.Host)
}

// plain makes logged text safe in a refusal, where it must not pass for a
// suggested command.
func plain(s string) string { return strings.ReplaceAll(term.Escape(s), "`", "'") }

// quote makes logged text one word of a command.
func quote(s string) string { return term.Quote(plain(clip(s))) }
