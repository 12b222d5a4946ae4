package desk

import (
	"context"
	"fmt"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/approver/queue"
	"github.com/fwlog/fwlog/internal/daemon/client"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/projections"
	"github.com/fwlog/fwlog/signer"
)

// Approver is the person of a home's passkeys.
const Approver = "approver"

// Home is the [Desk] of one machine's own approver.
type Home struct {
	Dir home.Dir
	// Update takes in the log's new events, Read calls f with its state, and Event reads one event.
	Update func(context.Context)
	Read   func(f func(*projections.State) error) error
	Event  func(seq uint64) (events.Event, error)
}

// Keys implements [Desk].
func (h Home) Keys(ctx context.Context) (keys []Key, err error) {
	h.Update(ctx)
	err = h.Read(func(state *projections.State) error {
		for _, key := range state.Authority.Passkeys {
			keys = append(keys, Key{key, Approver, true})
		}
		return nil
	})
	return keys, err
}

// Case implements [Desk].
func (h Home) Case(_ context.Context, _ string, _ Source, id string) (*Case, error) {
	var hold projections.Hold
	err := h.Read(func(state *projections.State) error {
		found, err := queue.Find(&state.Queue, id, time.Now())
		if err == nil {
			hold = *found
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	attempt, err := h.Event(hold.Seq)
	if err != nil {
		return nil, err
	}
	c := new(Case)
	if hold.Review {
		c.Barred = "only one of the team's reviewers can approve this"
	}
	err = h.Read(func(state *projections.State) (err error) {
		c.Always, _ = new(policy.Resolver).Needs(state, attempt) // without one, it is not offered
		c.Item, err = queue.NewItem(state, &hold, attempt)
		return err
	})
	if err != nil {
		return nil, err
	}
	return c, c.Complete(h.Dir)
}

// Draft implements [Desk].
func (h Home) Draft(_ context.Context, _ string, act Act, c *Case) (*Draft, error) {
	var draft events.Draft
	var terms signer.Terms
	var outcome string
	err := h.Read(func(state *projections.State) (err error) {
		if draft, outcome, err = homeEvent(state, act, c); err == nil {
			terms, err = signer.PasskeyTerms(draft, state.Authority.Origin, state.Size-1)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return &Draft{terms, func(ctx context.Context, token string) (string, error) {
		// The log's clock is the time of recording, which the terms leave open.
		draft.Leaf.Signature, draft.Leaf.Time = token, events.Stamp(time.Now())
		_, err := client.Submit(ctx, h.Dir, draft)
		return outcome, err
	}}, nil
}

// homeEvent returns the event of an act, and what to say once that is recorded.
func homeEvent(state *projections.State, act Act, c *Case) (draft events.Draft, outcome string, err error) {
	switch act.Verb {
	case Stop:
		session := state.Session(act.Session)
		if session == nil {
			return draft, "", fmt.Errorf("there is no session %q", act.Session)
		}
		draft, err = events.NewDraft(events.Leaf{Session: session.ID, Agent: session.Agent}, &events.SessionStop{Reason: act.Reason})
		return draft, "Stopped. Commands that are already running go on.", err
	case Reject:
		draft, err = events.NewDraft(c.Leaf(), &events.Rejection{Action: c.Action, Reason: act.Reason})
		return draft, "Rejected.", err
	}
	approval := &events.PasskeyApproval{Approval: *c.Approval(time.Now().Add(queue.ApprovalLife))}
	if act.Verb == Always {
		approval.Always = c.Always
	}
	draft, err = events.NewDraft(c.Leaf(), approval)
	return draft, "Approved: " + queue.WordsFor(c.Content).Next + ".", err
}
