package policy

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/fwlog/fwlog/events"
)

// checkBudgets objects if the call's requests, all together, would overspend.
func (j *judgement) checkBudgets() { j.checkSpending(j.outcome.IfRun.Spend) }

func (j *judgement) checkSpending(spends []events.Spend) {
	budget := noBudget
	for _, layer := range j.limits {
		budget = budget.within(layer.Budget(j.untrusted))
	}
	type tally struct{ bytes, requests int64 }
	tallies := map[string]tally{}
	spender := j.state.RunOf(j.session)
	total := spender.UntrustedBytes + j.call.Facts.SentElsewhere
	if j.isFloor {
		total += spender.ExcusedBytes
	}
	for _, spend := range spends {
		t, counted := tallies[spend.To]
		if !counted {
			used := j.usage(spender, spend.To)
			t = tally{used.Bytes, int64(used.Requests(j.call.Time))}
		}
		t = tally{t.bytes + spend.Bytes, t.requests + 1 + int64(spend.More)}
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
	c := concern{rule: RuleBudget, subject: subject, cause: j.session.Untrusted.Cause.Seq}
	if j.session.Run != "" || j.isRun() {
		// A yes from inside a sandbox could be made up. And a fresh budget would not do
		// there: the proxy would cut a larger upload at the same place each time.
		c.signed, c.consent = true, grantOf(events.GrantOverspend, cmp.Or(to, allDestinations))
		j.raise(events.Effect{}, c)
		return
	}
	j.raise(events.Effect{}, c)
	if slices.ContainsFunc(j.objections, func(o objection) bool { return o.Rule == RuleBudget }) {
		j.outcome.Grants = appendNew(j.outcome.Grants, events.Grant{Kind: events.GrantBudget, Target: to})
	}
}

// loopLength is how many equal results make the next try a loop.
const loopLength = 8

func (j *judgement) checkLoop() {
	repeats := j.session.Repeats
	if j.isFloor {
		repeats = j.session.TeamRepeats
	}
	if n, first := repeats(j.call.Facts.Action, j.call.Time); n >= loopLength && !j.onlyWaits() {
		j.raise(events.Effect{}, concern{rule: RuleLoop, subject: fmt.Sprintf("%d times in ten minutes", n), cause: first})
	}
}

// waitingTools ask an agent about its own background work.
var waitingTools = []string{"TaskOutput", "BashOutput", "AgentOutputTool", "TaskList", "TaskGet"}

// onlyWaits reports whether the call is a poll or the pause between two, whose
// result stays the same until what it waits for is done.
func (j *judgement) onlyWaits() bool {
	return slices.Contains(waitingTools, j.call.Tool) || slices.ContainsFunc(j.call.Facts.Effects, func(e events.Effect) bool {
		return e.Kind == events.EffectRun && (e.By == "sleep" || e.By == "gh run watch")
	})
}
