package policy

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/projections"
)

// ErrPasses says that a call needs no allowance.
var ErrPasses = errors.New("such a call is let through already")

// momentary are the rules that are about a call's moment, and not about what it does.
var momentary = []string{RuleTaskForbid, RuleTaskAsk, RuleTaskScope, RuleUnasked, RuleBudget, RuleLoop, RuleRejected, RuleStopped, RuleLate, RuleUnwritable, RuleSecretLeak, RuleVaultLocked}

// Needs returns the narrowest allowance that would have let a recorded call
// through. It leaves out what the policy and the allowances of state permit by now.
func (r *Resolver) Needs(state *projections.State, ev events.Event) (*events.AllowAdd, error) {
	decision, ok := ev.Detail.(*events.Decision)
	session := state.Session(ev.Session)
	switch {
	case ev.Type != events.TypeDecision:
		return nil, fmt.Errorf("it is a %s event, and no call", ev.Type)
	case !ok || session == nil || session.Workspace == "":
		return nil, errors.New("the log does not say what the call did, or in which project")
	case len(ev.Rules) == 0:
		return nil, ErrPasses
	}
	if at := slices.IndexFunc(ev.Rules, func(rule string) bool { return slices.Contains(momentary, rule) }); at >= 0 {
		return nil, fmt.Errorf("no allowance lifts the rule %s", ev.Rules[at])
	}
	facts := decision.Facts
	facts.Task = 0 // an allowance outlasts any contract
	layers, err := r.InForce(state, facts)
	if err != nil {
		return nil, err
	}
	ruling := Decide(layers, asNew(state, session, ev.Seq), Call{Session: ev.Session, Tool: ev.Tool, Time: ev.Time, Facts: facts})
	switch {
	case ruling.Verdict == events.Allow:
		return nil, ErrPasses
	case len(TeamsRules(ruling.Outcome.Reasons)) > 0:
		return nil, fmt.Errorf("no allowance lifts a rule of the team's policy (%s)", strings.Join(TeamsRules(ruling.Outcome.Reasons), ", "))
	case !ruling.Outcome.Grantable:
		return nil, fmt.Errorf("no allowance lifts all of its rules (%s)", strings.Join(ruling.Rules, ", "))
	}
	return &events.AllowAdd{Workspace: session.Workspace, Grants: ruling.Outcome.Grants, Decision: ev.Seq}, nil
}

// asNew returns a state in which a session has only begun, with the taint that it
// had at seq. Its yeses are gone, since no later session will have them.
func asNew(state *projections.State, session *projections.Session, seq uint64) *projections.State {
	before := func(taint projections.Taint) string {
		if first := cmp.Or(taint.Cleared, taint.Cause); first.Seq < seq {
			return first.What
		}
		return ""
	}
	trial := &projections.State{Allowances: state.Allowances, Marks: state.Marks, Vault: state.Vault}
	leaf := events.Leaf{Seq: session.First.Seq, Type: events.TypeSessionStart, Session: session.ID}
	trial.Apply(events.Event{Leaf: leaf, Detail: &events.SessionStart{
		Workspace: session.Workspace, Home: session.Home, GitRemote: session.GitRemote,
		Taint: events.Taint{Untrusted: before(session.Untrusted), Sensitive: before(session.Sensitive)},
	}})
	leaf.Type = events.TypePrompt
	trial.Apply(events.Event{Leaf: leaf, Detail: &events.Prompt{Hosts: session.NamedHosts}})
	return trial
}

// An Offer is an allowance that would have spared some questions.
type Offer struct {
	events.AllowAdd
	Calls int `json:"calls"`
	// Covers says what the grants stand for, and Command is what gives them.
	Covers  string `json:"covers"`
	Command string `json:"command"`
}

// Offers gathers the allowances that calls needed. The zero value is ready for use.
type Offers map[string]*Offer

// Add counts one call. The latest is the one that an offer names.
func (all *Offers) Add(need *events.AllowAdd) {
	if *all == nil {
		*all = Offers{}
	}
	key := fmt.Sprintf("%q %#v", need.Workspace, need.Grants)
	offer := cmp.Or((*all)[key], new(Offer))
	offer.AllowAdd, offer.Covers = *need, DescribeGrants(need.Grants)
	offer.Calls++
	(*all)[key] = offer
}

// Best returns the n offers that would have spared the most.
func (all *Offers) Best(n int) (best []Offer) {
	for _, offer := range *all {
		best = append(best, *offer)
	}
	slices.SortFunc(best, func(a, b Offer) int {
		return cmp.Or(b.Calls-a.Calls, cmp.Compare(b.Decision, a.Decision), cmp.Compare(a.Workspace+a.Covers, b.Workspace+b.Covers))
	})
	return best[:min(len(best), n)]
}

// NamesCall reports whether a grant is for one call by its digest, which means
// nothing under another home's key.
func NamesCall(grant events.Grant) bool { return strings.Contains(grant.Target, ": "+thisCall) }

// ParseGrant reads a grant that is written as KIND=TARGET.
func ParseGrant(text string) (events.Grant, error) {
	kind, target, _ := strings.Cut(text, "=")
	grant := events.Grant{Kind: events.GrantKind(strings.ToLower(strings.TrimSpace(kind))), Target: strings.TrimSpace(target)}
	known := grantPhrases[grant.Kind] != "" && grant.Kind != events.GrantMCP || grant.Kind == events.GrantRepeat || grant.Kind == events.GrantResend
	if !known || grant.Target == "" || len(grant.Target) > maxTarget {
		return grant, errors.New("want KIND=TARGET as 'fwlog replay --transcripts' offers it, such as host=web.example")
	}
	return grant, nil
}
