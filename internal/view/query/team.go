package query

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/signer"
)

// describeTeam needs no detail, since a team's events say all in their leaves.
func describeTeam(leaf events.Leaf) string {
	switch team := leaf.Team; {
	case leaf.Type == events.TypeTeamLeave:
		return "left the team"
	case team == nil:
		return "(it lacks its team's part)"
	case team.Member != nil:
		return "joined a team as " + team.Member.Name + after(", for the job ", team.Member.Job)
	case team.Heartbeat != nil:
		return describePulse(team.Heartbeat)
	case team.Request == nil:
		return describeOrder(leaf.Signature)
	case leaf.Type == events.TypeReviewWithdraw:
		return "hold " + events.HoldID(leaf.Session, team.Request.Action) + " no longer waits for a reviewer"
	default:
		return "asked the team's reviewers about hold " + events.HoldID(leaf.Session, team.Request.Action)
	}
}

func describePulse(pulse *events.Pulse) string {
	hooks := make([]string, len(pulse.Hooks))
	for i, hook := range pulse.Hooks {
		hooks[i] = hook.Agent + " " + string(hook.State)
	}
	return fmt.Sprintf("fwlog %s, policy revision %d, hooks: %s", pulse.Version, pulse.Revision, cmp.Or(strings.Join(hooks, ", "), "no agent found"))
}

func describeOrder(token string) string {
	order, err := signer.PeekOrder(token)
	if err != nil {
		return err.Error()
	}
	hold, whom := events.HoldID(order.Session, order.Request.Action), "all sessions"
	if order.Session != "" {
		whom = "session " + ShortID(order.Session)
	}
	switch order.Type {
	case events.TypeTeamReviewers:
		names := make([]string, len(order.Reviewers))
		for i, reviewer := range order.Reviewers {
			names[i] = reviewer.Name
		}
		return "the team's reviewers: " + cmp.Or(strings.Join(names, ", "), "none")
	case events.TypeTeamPolicy:
		return fmt.Sprintf("revision %d of the team's policy applies (%.12s)", order.Revision, order.Policy)
	case events.TypeTeamApproval:
		return fmt.Sprintf("%s approved hold %s until %s", order.By, hold, stamp(order.Expires))
	case events.TypeTeamRejection:
		return phrase(order.By+" rejected hold "+hold, order.Reason)
	case events.TypeTeamStop:
		return phrase(order.By+" stopped "+whom, order.Reason)
	case events.TypeTeamResume:
		return order.By + " ended the team's stop of " + whom
	}
	return "an order of the type " + string(order.Type)
}
