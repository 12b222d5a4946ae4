package query

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/policy"
)

// A Sum adds up the tallies of any number of logs.
type Sum struct {
	since time.Time
	total Summary
	rules map[string]*ruleSum
}

type ruleSum struct {
	RuleSummary
	subjects map[string]int
}

// NewSum returns a sum of the calls from since on, which is rounded down to a [Grain].
func NewSum(since time.Time) *Sum {
	return &Sum{since: since.Truncate(Grain), rules: make(map[string]*ruleSum)}
}

// Add takes in one log.
func (s *Sum) Add(t *Tally) {
	for grain, counts := range t.grains {
		if grain >= s.since.Unix() {
			s.total.Verdicts = s.total.Verdicts.Plus(counts)
		}
	}
	for _, last := range t.lastCall {
		if !last.Before(s.since) {
			s.total.Sessions++
		}
	}
	for _, stop := range t.stops {
		if !stop.enforced && !stop.time.Before(s.since) {
			s.total.Shadowed++
		}
	}
	for rule, stops := range t.stopsByRule(s.since) {
		if s.rules[rule] == nil {
			s.rules[rule] = &ruleSum{RuleSummary{Rule: rule}, make(map[string]int)}
		}
		s.rules[rule].add(stops, &t.Fates)
	}
}

func (r *ruleSum) add(stops []*stop, fates *Fates) {
	sessions := make(map[string]bool)
	for _, s := range stops {
		r.Verdicts, r.Last = r.Verdicts.Plus(countOf(s.verdict)), s.seq
		sessions[s.session] = true
		if s.enforced && s.verdict == events.Ask && fates.ran(s.seq) {
			r.Yeses++
		}
		for _, reason := range cmp.Or(s.decision, new(events.Decision)).Reasons {
			if reason.Rule == r.Rule && reason.Subject != "" {
				r.subjects[reason.Subject]++
			}
		}
	}
	r.Sessions += len(sessions)
	r.Logs++
}

// Summary returns what has been added.
func (s *Sum) Summary() Summary {
	summary := s.total
	for _, rule := range s.rules {
		summary.Rules = append(summary.Rules, rule.summary())
	}
	slices.SortFunc(summary.Rules, func(a, b RuleSummary) int {
		return cmp.Or(b.Verdicts.Calls()-a.Verdicts.Calls(), cmp.Compare(a.Rule, b.Rule))
	})
	return summary
}

func (r *ruleSum) summary() RuleSummary {
	const topSubjects = 3
	summary := r.RuleSummary
	names := slices.SortedFunc(maps.Keys(r.subjects), func(a, b string) int {
		return cmp.Or(r.subjects[b]-r.subjects[a], cmp.Compare(a, b))
	})
	for _, name := range names[:min(len(names), topSubjects)] {
		summary.Subjects = append(summary.Subjects, Subject{name, r.subjects[name]})
	}
	if known, ok := policy.Lookup(r.Rule); ok {
		summary.Meaning, summary.Quiet = known.Reason, known.QuietFor(cmp.Or(names...))
	}
	if summary.Quiet != "" {
		summary.Reach = policy.Reach(summary.Quiet)
	}
	return summary
}
