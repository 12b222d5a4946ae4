package desk

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/approver/queue"
	"github.com/fwlog/fwlog/internal/team"
	"github.com/fwlog/fwlog/signer"
)

// Team is the [Desk] of a team's reviewers. A passkey cannot decrypt, so items are
// opened with the key of the seat from which the dashboard runs.
//
// It returns the team as it stands now, and what waits for its reviewers.
type Team func() (team.Desk, []team.Waiting)

// Keys implements [Desk].
func (t Team) Keys(context.Context) (keys []Key, err error) {
	boards, _ := t()
	if boards.Membership == nil {
		return nil, errors.New("the team's members are not known")
	}
	for _, member := range boards.Membership.Members {
		if member.Active() && member.Role.Audits() {
			for _, key := range member.Passkeys {
				keys = append(keys, Key{key, member.Name, member.Role.Reviews()})
			}
		}
	}
	return keys, nil
}

// Case implements [Desk].
func (t Team) Case(ctx context.Context, person string, from Source, hold string) (*Case, error) {
	boards, waiting := t()
	i := slices.IndexFunc(waiting, func(w team.Waiting) bool {
		return Source{w.Machine, w.Origin} == from && events.HoldID(w.Session, w.Action) == hold
	})
	if i < 0 {
		return nil, errors.New("that no longer waits for a reviewer")
	}
	reviews, err := boards.Reviews(ctx, waiting[i:i+1])
	if err != nil {
		return nil, err
	}
	review := reviews[0]
	c := &Case{Request: &review.Waiting}
	if review.Item != nil {
		c.Item = *review.Item
	}
	_, refusal := boards.Prepare(review.Approval(time.Time{}), person)
	switch answer := review.Answer; {
	case answer != nil && answer.Type == events.TypeTeamRejection:
		c.Barred = answer.By + " has rejected this, and its machine has yet to record that"
	case answer != nil && time.Now().Before(answer.Expires):
		c.Barred = answer.By + " has approved this, and its machine has yet to record that"
	case review.Item == nil:
		c.Barred = "the dashboard cannot show this: " + review.Unseen
	case refusal != nil:
		c.Barred = refusal.Error()
	}
	return c, nil
}

// Draft implements [Desk].
func (t Team) Draft(_ context.Context, person string, act Act, c *Case) (*Draft, error) {
	var order events.Order
	var outcome string
	switch {
	case act.Verb == Stop && (act.Machine == "" || act.Session == ""):
		return nil, errors.New("a stop from the dashboard is for one session of one machine")
	case act.Verb == Stop:
		order, outcome = team.Stop(act.Machine, act.Session, act.Reason), "The stop"
	case act.Verb == Reject:
		order, outcome = c.Request.Rejection(act.Reason), "The rejection"
	default:
		order, outcome = c.Request.Approval(time.Now().Add(queue.ApprovalLife)), "The approval"
	}
	boards, _ := t()
	if !boards.Seat.Role.Reviews() {
		return nil, errors.New("this dashboard runs from an auditor's seat, which cannot send answers")
	}
	order, err := boards.Prepare(order, person)
	if err != nil {
		return nil, err
	}
	terms, err := signer.OrderTerms(order)
	if err != nil {
		return nil, err
	}
	return &Draft{terms, func(ctx context.Context, token string) (string, error) {
		boards, _ := t() // the reviewers may have changed meanwhile
		return fmt.Sprintf("%s is sent. It counts once %s has recorded it.", outcome, act.Machine), boards.Send(ctx, token)
	}}, nil
}
