package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
)

// reviews reports whether only a reviewer may approve what the rule stops.
func (p *Policy) reviews(id string) bool { return slices.Contains(p.review, id) }

func (r *reader) readReview() {
	if !r.stated[reviewKey] {
		return
	}
	if fault := readList(&r.review, r.reviewEntry, r.reviewable); fault != nil {
		r.faults = append(r.faults, fault)
	}
}

// reviewable returns the id of the rule with that name. It refuses one that would never
// reach a reviewer, since the team would believe in a review that does not happen.
func (r *reader) reviewable(name string) (string, error) {
	i, builtIn := catalogueIndex[strings.ToLower(name)]
	if !builtIn {
		return r.reviewableCustom(name)
	}
	id, verdicts := catalogue[i].ID, r.Verdicts(catalogue[i])
	switch {
	case id == RuleTaskAsk || id == RuleTaskScope:
		return "", errors.New("this rule is for a task's contract, which is the person's own")
	case id == RuleUnasked && !r.holdsUnasked:
		return "", errors.New("this rule applies only with hold_unasked = true under [prompts]")
	case waits(verdicts.Clean) || waits(verdicts.Untrusted):
		return id, nil
	case catalogue[i].Fixed:
		return "", errors.New("this rule always denies, and nobody can approve that")
	}
	return "", fmt.Errorf(`this rule never asks or holds, so there is nothing to review; add %s = "hold" under [rules]`, id)
}

func (r *reader) reviewableCustom(name string) (string, error) {
	id, names, defined := r.customID(name), ruleIDs(), false
	for _, rule := range r.custom {
		if rule.id == id && waits(rule.verdict) {
			return id, nil
		}
		names, defined = append(names, strings.TrimPrefix(rule.id, teamPrefix)), defined || rule.id == id
	}
	if defined {
		return "", errors.New(`this rule never asks or holds, so there is nothing to review; give it verdict = "hold"`)
	}
	if near, ok := nearest(name, names); ok {
		return "", fmt.Errorf("no such rule; did you mean %q?", near)
	}
	return "", errors.New("no such rule; give one that 'fwlog explain' lists, or the id of a [[custom]] rule in this file")
}

// waits reports whether a verdict leaves the call to somebody's answer.
func waits(verdict events.Verdict) bool { return verdict == events.Ask || verdict == events.Hold }
