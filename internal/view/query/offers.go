package query

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/projections"
)

// The bounds on the calls of one rule that are judged again, and on its offers.
const (
	maxRejudged = 200
	maxOffers   = 3
)

// Advice is like [Tally.Summary], and says what would quiet each rule, given what
// state allows already. home is the --home flag that commands need, or "".
func (t *Tally) Advice(since time.Time, state *projections.State, home string) Summary {
	s, byRule := t.Summary(since), t.stopsByRule(since.Truncate(Grain))
	var policies policy.Resolver
	team, _ := policies.Team(state) // Needs fails on the same error, and so offers nothing
	for i := range s.Rules {
		rule, stops := &s.Rules[i], byRule[s.Rules[i].Rule]
		var offers policy.Offers
		// stillAsked are the subjects of the calls that would be stopped again.
		var stillAsked []string
		for _, stop := range stops[max(len(stops)-maxRejudged, 0):] {
			need, err := policies.Needs(state, stop.event())
			if errors.Is(err, policy.ErrPasses) {
				continue
			}
			if stillAsked = append(stillAsked, stop.subject(rule.Rule)); err == nil {
				offers.Add(need)
			}
		}
		rule.Settled, rule.Offers = len(stillAsked) == 0, offers.Best(maxOffers)
		for i, offer := range rule.Offers {
			rule.Offers[i].Command = Command(home, "allow", "add", strconv.FormatUint(offer.Decision, 10))
		}
		if known, ok := policy.Lookup(rule.Rule); ok && !rule.Settled && len(rule.Subjects) > 0 && !slices.Contains(stillAsked, rule.Subjects[0].Name) {
			rule.Quiet = known.QuietFor(stillAsked[len(stillAsked)-1])
		}
		if _, bound := team.Binds(rule.Rule); bound || rule.Settled || len(rule.Offers) > 0 && strings.HasPrefix(rule.Quiet, "[rules]") {
			rule.Quiet = ""
		}
		if rule.Reach = ""; rule.Quiet != "" {
			rule.Reach = policy.Reach(rule.Quiet)
		}
	}
	return s
}

// subject returns the first thing that a rule fired on.
func (s *stop) subject(rule string) string {
	if s.decision != nil {
		for _, reason := range s.decision.Reasons {
			if reason.Rule == rule {
				return reason.Subject
			}
		}
	}
	return ""
}
