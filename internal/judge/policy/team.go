package policy

import (
	"cmp"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
)

// A Team is a team's parsed policy. It is safe for concurrent use.
//
// It bears on a call in two ways. Its settings are the defaults beneath each member's
// own policy, which is how it allows things. And the call is judged a second time by its
// floor, in which nothing that the member has set, granted or cleared counts.
type Team struct {
	text string
	// alone is the policy of a member who has none of their own.
	alone *Policy
	// floor is alone, with every rule that the team leaves to its members allowed.
	floor *Policy
	// locked is set when it leaves none to them.
	locked bool
	// enforces rules out shadow mode and pauses, and scans the scanner's mode "log".
	enforces, scans bool
}

// The keys that only a team's policy has.
const (
	lockKey   = "team.lock"
	reviewKey = "review.rules"
)

// teamKeys are the keys, and the tables, that a team may set. The others are about
// one person's machine, and notify would run a program on everyone's.
var teamKeys = strings.Fields("mode hosts paths mcp packages send prompts scan undo.always_ask budgets team review")

// safeguards are part of every floor, since a call that fwlog cannot look at, or that
// removes fwlog, would get past all the others.
var safeguards = []string{RuleGuard, RuleOversize, RuleUnseen}

// listRules are raised by a policy's lists alone, so in a floor by the team's alone.
var listRules = []string{RuleDeniedHost, RuleDeniedPath, RuleDeniedServer, RuleHostLimit}

// ParseTeam reads a team's policy. The error joins an [*Error] for each fault.
func ParseTeam(text string) (*Team, error) {
	r := read(text, byTeam)
	if err := r.err(); err != nil {
		return nil, err
	}
	t := &Team{text: text, alone: r.Policy, floor: r.floor(), locked: r.locked}
	t.enforces = r.locked || r.stated["mode"]
	t.scans = (r.locked || r.stated["scan.mode"]) && !r.scanOnlyLogs
	return t, nil
}

// TeamFaults lists all that keeps a text from being published as a team's policy.
func TeamFaults(text string) []*Error { return read(text, byTeam).allFaults() }

// IsForTeam reports whether a text uses a key that only a team's policy has.
func IsForTeam(text string) bool {
	entries, _ := readDocument(asRead(text)) // one that does not parse uses none
	return slices.ContainsFunc(entries, func(e entry) bool { return isTeamOnly(e.key) })
}

func isTeamOnly(key string) bool { return key == lockKey || key == reviewKey }

func teamMaySet(key string) bool {
	table, _, _ := strings.Cut(key, ".")
	return slices.Contains(teamKeys, key) || slices.Contains(teamKeys, table)
}

// floor returns the team's policy as far as it binds the members.
func (r *reader) floor() *Policy {
	if r.locked {
		return r.Policy
	}
	// A key that makes a rule apply more often binds that rule.
	bound := map[string]bool{RuleFetch: r.noDefaultHosts, RuleUnasked: r.holdsUnasked, RuleDiscard: r.alwaysAsk}
	for _, id := range slices.Concat(safeguards, listRules, r.review) {
		bound[id] = true
	}
	floor, budgetRule := *r.Policy, r.verdicts[RuleBudget]
	// Unless it names the rule, a team that sets one budget leaves the others to its members.
	namesClean, namesUntrusted := bound[RuleBudget] || budgetRule.Clean != "", bound[RuleBudget] || budgetRule.Untrusted != ""
	if !namesClean {
		floor.cleanBudget = r.statedOf("budgets.clean.", r.cleanBudget)
	}
	if !namesUntrusted {
		floor.untrustedBudget = r.statedOf("budgets.untrusted.", r.untrustedBudget)
	}
	bound[RuleBudget] = true
	floor.verdicts = r.namedVerdicts(bound)
	return &floor
}

// statedOf returns the parts of a budget that the text sets, and no limit for the others.
func (r *reader) statedOf(table string, b Budget) Budget {
	part := func(key string, limit int64) int64 {
		if r.stated[table+key] {
			return limit
		}
		return Unlimited
	}
	return Budget{part("host_bytes", b.HostBytes), part("total_bytes", b.TotalBytes), part("requests", b.Requests)}
}

// namedVerdicts returns the verdicts that p sets, and those of the rules in also. Every
// other rule is allowed.
func (p *Policy) namedVerdicts(also map[string]bool) map[string]Verdicts {
	verdicts := make(map[string]Verdicts, len(catalogue))
	for _, rule := range catalogue {
		set := p.verdicts[rule.ID]
		if !also[rule.ID] {
			set = Verdicts{cmp.Or(set.Clean, events.Allow), cmp.Or(set.Untrusted, events.Allow)}
		}
		verdicts[rule.ID] = set
	}
	return verdicts
}

// Layers returns what a member's calls are judged by. A nil team has no say.
func (t *Team) Layers(own *Policy) Layers {
	if t == nil {
		return Layers{Own: own}
	}
	r := newReader()
	r.read(t.text, byTeam)
	// More limits for a host would widen the member's own. The floor has the team's.
	r.hostLimits = nil
	r.read(own.text, byPerson)
	r.shadow = r.shadow && !t.enforces
	r.ignoresRequests = r.ignoresRequests || t.alone.ignoresRequests
	r.scanOnlyLogs, r.alwaysScans = r.scanOnlyLogs && !t.scans, t.scans
	layers := Layers{Own: r.Policy, Team: t}
	if len(own.verdicts) > 0 {
		named := *own
		named.verdicts, named.custom = own.namedVerdicts(nil), slices.DeleteFunc(slices.Clone(own.custom), customRule.stops)
		layers.named = &named
	}
	return layers
}

// A Floor is the least that a team demands of a rule.
type Floor struct {
	ID string `json:"id"`
	Verdicts
	// Review is set when only a reviewer may approve what it holds.
	Review bool `json:"review,omitzero"`
}

func (f Floor) String() string {
	words := func(verdict events.Verdict) string {
		if verdict == events.Allow {
			return "left to you"
		}
		return demand{verdict, f.Review && verdict == events.Hold}.String()
	}
	if f.Clean == f.Untrusted {
		return words(f.Clean)
	}
	return words(f.Clean) + " in a clean session, and " + words(f.Untrusted) + " in an untrusted one"
}

// Floors lists the rules by which the team's policy can stop a call, whatever a member does.
func (t *Team) Floors() (floors []Floor) {
	if t == nil {
		return nil
	}
	p := t.floor
	add := func(id string, v Verdicts) {
		floors = appendNew(floors, Floor{id, Verdicts{p.demand(id, v.Clean).verdict, p.demand(id, v.Untrusted).verdict}, p.reviews(id)})
	}
	idle := map[string]bool{
		RuleDeniedHost: len(p.deniedHosts) == 0, RuleDeniedPath: len(p.deniedPaths) == 0, RuleDeniedServer: len(p.deniedServers) == 0,
		RuleHostLimit: len(p.hostLimits) == 0, RuleBudget: p.cleanBudget == noBudget && p.untrustedBudget == noBudget, RuleUnasked: !p.holdsUnasked,
		RuleTaskForbid: true, RuleTaskAsk: true, RuleTaskScope: true, // a contract is the person's own
	}
	for _, rule := range catalogue {
		if verdicts := p.Verdicts(rule); verdicts.object() && !idle[rule.ID] {
			add(rule.ID, verdicts)
		}
	}
	for _, rule := range p.custom {
		if rule.stops() {
			add(rule.id, Verdicts{rule.verdict, rule.verdict})
		}
	}
	return floors
}

// Binds returns the floor of a rule, if it has one. A nil team binds none.
func (t *Team) Binds(id string) (Floor, bool) {
	floors := t.Floors()
	if i := slices.IndexFunc(floors, func(f Floor) bool { return f.ID == id }); i >= 0 {
		return floors[i], true
	}
	return Floor{}, false
}

// Enforces reports whether the team rules out shadow mode and pauses.
func (t *Team) Enforces() bool { return t != nil && t.enforces }
