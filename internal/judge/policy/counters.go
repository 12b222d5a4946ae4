package policy

import (
	"fmt"
	"slices"

	"github.com/fwlog/fwlog/events"
)

// checkBudgets objects if the call's requests, all together, would overspend.
func (j *judgement) checkBudgets() {
	budget := noBudget
	for _, layer := range j.limits {
		budget = budget.within(layer.Budget(j.untrusted))
	}
	type tally struct{ bytes, requests int64 }
	tallies := map[string]tally{}
	total := j.session.UntrustedBytes
	for _, spend := range j.outcome.IfRun.Spend {
		t, counted := tallies[spend.To]
		if !counted {
			used := j.session.Usage(spend.To)
			t = tally{used.Bytes, int64(used.Requests(j.call.Time))}
		}
		t = tally{t.bytes + spend.Bytes, t.requests + 1}
		tallies[spend.To] = t
		total += spend.Bytes

		switch {
		case t.bytes > budget.HostBytes:
			j.overspend(spend.To, fmt.Sprintf("more than %s to %s", formatSize(budget.HostBytes), spend.To))
		case t.requests > budget.Requests:
			j.overspend(spend.To, fmt.Sprintf("more than %d requests to %s in ten minutes", budget.Requests, spend.To))
		}
		if j.untrusted && total > budget.TotalBytes {
			j.overspend("", fmt.Sprintf("more than %s in all", formatSize(budget.TotalBytes)))
		}
	}
}

func (j *judgement) overspend(to, subject string) {
	j.raise(events.Effect{}, concern{rule: RuleBudget, subject: subject, cause: j.session.Untrusted.Cause.Seq})
	if slices.ContainsFunc(j.objections, func(o objection) bool { return o.Rule == RuleBudget }) {
		j.outcome.Grants = appendNew(j.outcome.Grants, events.Grant{Kind: events.GrantBudget, Target: to})
	}
}

// loopLength is how many equal results make the next try a loop.
const loopLength = 8

func (j *judgement) checkLoop() {
	if n, first := j.session.Repeats(j.call.Facts.Action, j.call.Time); n >= loopLength && !j.onlyWaits() {
		j.raise(events.Effect{}, concern{rule: RuleLoop, subject: fmt.Sprintf("%d times in ten minutes", n), cause: first})
	}
}

// waitingTools ask an agent about its own background work.
var waitingTools = []string{"TaskOutput", "BashOutput", "AgentOutputTool", "TaskList", "TaskGet"}

// onlyWaits reports whether the call is the pause between two polls, whose
// result never changes.
func (j *judgement) onlyWaits() bool {
	effects := j.call.Facts.Effects
	return slices.Contains(waitingTools, j.call.Tool) ||
		len(effects) == 1 && effects[0].Kind == events.EffectRun && effects[0].By == "sleep"
}
