package policy

import (
	"cmp"
	"slices"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/projections"
)

// newTeamJudgement returns the judgement of a member's call, with those that run beside it.
func newTeamJudgement(layers Layers, state *projections.State, session *projections.Session, call Call) *judgement {
	uncleared := *session
	for _, taint := range []*projections.Taint{&uncleared.Untrusted, &uncleared.Sensitive, &uncleared.Unfollowed} {
		taint.Cause = taint.Ever()
	}
	j := judgementOf(layers, state, session, call)
	j.floor = judgementOf(Layers{Own: layers.Team.floor}, state, &uncleared, call)
	j.floor.isFloor, j.locked = true, layers.Team.locked
	if layers.named != nil {
		j.named = judgementOf(Layers{Own: layers.named}, state, session, call)
	}
	return j
}

func (j *judgement) weighInOthers(e events.Effect) {
	for _, other := range []*judgement{j.floor, j.named} {
		if other != nil {
			other.weigh(e)
			j.trail, other.trail = append(append(j.trail, other.trail...), "; "...), other.trail[:0]
		}
	}
}

// adoptOthers takes over what the judgements beside j have come to.
func (j *judgement) adoptOthers() {
	if j.floor == nil {
		return
	}
	j.floor.weighWhole()
	// The team's objections go first, so that no bound on their number leaves one out.
	own := j.objections
	j.objections = nil
	j.adopt(j.floor.objections)
	j.adopt(own)
	j.adoptAnswers(j.floor)
	j.ungrantable = j.ungrantable || len(j.floor.objections) > 0
	if j.named != nil {
		j.named.weighWhole()
		j.adopt(j.named.objections)
		j.adoptAnswers(j.named)
	}
	// A yes renews the team's budget only if that is what the call overspends.
	for i, grant := range j.outcome.Grants {
		j.outcome.Grants[i].Own = grant.Kind == events.GrantBudget && !slices.Contains(j.floor.outcome.Grants, grant)
	}

	taint, forTeam := &j.outcome.IfRun.Taint, j.floor.outcome.IfRun.Untrusted
	if j.locked {
		taint.Untrusted = cmp.Or(taint.Untrusted, forTeam)
		j.outcome.IfRun.Marks = j.floor.outcome.IfRun.Marks // which are more, if the session was cleared
	} else if taint.Untrusted == "" {
		taint.Excused = forTeam
	}
}

// adopt adds the objections that say more than those which j has.
func (j *judgement) adopt(objections []objection) {
	for _, o := range objections {
		said := func(earlier objection) bool {
			return earlier.Rule == o.Rule && earlier.Subject == o.Subject && !o.verdict.Stricter(earlier.verdict)
		}
		if !slices.ContainsFunc(j.objections, said) {
			j.object(o)
		}
	}
}

// adoptAnswers adds the yeses that other has relied on, and those that it would take.
func (j *judgement) adoptAnswers(other *judgement) {
	j.outcome.Grants = appendAllNew(j.outcome.Grants, other.outcome.Grants)
	j.outcome.IfRun.Yeses = appendAllNew(j.outcome.IfRun.Yeses, other.outcome.IfRun.Yeses)
	j.standing, j.allowances = appendAllNew(j.standing, other.standing), appendAllNew(j.allowances, other.allowances)
	j.ungrantable = j.ungrantable || other.ungrantable
}

func appendAllNew[T comparable](list, items []T) []T {
	for _, item := range items {
		list = appendNew(list, item)
	}
	return list
}

// isBeyondApproval reports whether the person's own approval does not answer a rule.
func (j *judgement) isBeyondApproval(rule string) bool {
	verdict := j.policy.Verdicts(mustLookup(rule)).in(j.untrusted)
	return verdict == events.Deny || verdict != events.Allow && j.policy.reviews(rule)
}

// personMayLift reports whether a host that the person names, in a prompt or a flag,
// is an exception to a rule. For the team it is none where their approval would be none.
func (j *judgement) personMayLift(rule string) bool { return !j.isFloor || !j.isBeyondApproval(rule) }

// mayLift reports whether the approval of a call answers a rule for the call's connections.
func (j *judgement) mayLift(approval *projections.Approval, rule string) bool {
	return j.personMayLift(rule) || approval.Reviewer != "" && waits(j.policy.Verdicts(mustLookup(rule)).in(j.untrusted))
}

// whoseYeses returns the session whose yeses can settle a verdict. The team's hold takes
// a signed approval, since the person's own policy can turn anything into a question.
func (j *judgement) whoseYeses(verdict events.Verdict) *projections.Session {
	if j.isFloor && verdict == events.Hold {
		return &projections.Session{ID: j.session.ID}
	}
	return j.session
}

// usage returns how much of its budget for a destination a session has spent.
func (j *judgement) usage(spender *projections.Session, to string) projections.Usage {
	if j.isFloor {
		return spender.TeamUsage(to, j.call.Time)
	}
	return spender.Usage(to)
}
