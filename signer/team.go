package signer

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/fwlog/fwlog/events"
)

// ErrOutdated reports an order that is already recorded, or that later ones have
// overtaken. A cluster delivers orders again and again, so that is no fault.
var ErrOutdated = errors.New("the order is outdated")

// A Team is the part of an [Authority] that follows a team's word in one log. The
// zero value is that of a log which has joined none.
//
// Its lists are replaced and never changed, so a copy of the value is safe to keep.
type Team struct {
	events.Member
	Reviewers []events.Reviewer `json:"reviewers,omitempty"`
	// These are the revisions in force. Only a higher one counts.
	ReviewersRevision uint64 `json:"reviewers_revision,omitzero"`
	PolicyRevision    uint64 `json:"policy_revision,omitzero"`
	// Requests wait for a reviewer. An answer counts only while its request is here,
	// and takes it away, which is what spends it once.
	Requests []Request `json:"requests,omitempty"`
	Stops    []Stop    `json:"stops,omitempty"`
	// Resumed names the stops that have ended, so that none can be played again.
	Resumed []string `json:"resumed,omitempty"`
}

// A Request is a held call that waits for a reviewer, as far as its leaf shows it.
type Request struct {
	events.ReviewTerms
	Seq     uint64    `json:"seq"`
	Time    time.Time `json:"time"`
	Session string    `json:"session"`
	Agent   string    `json:"agent"`
	Tool    string    `json:"tool"`
	Rules   []string  `json:"rules"`
}

// A Stop is a reviewer's kill switch that is in force, and the event that recorded it.
type Stop struct {
	events.Order
	Seq uint64 `json:"seq"`
}

// Joined reports whether the log belongs to a team.
func (t *Team) Joined() bool { return len(t.Team) > 0 }

// admit takes in a leaf of the log called origin, or says why that does not count.
func (t *Team) admit(leaf *events.Leaf, origin string) (err error) {
	next := *t
	switch {
	case leaf.Type == events.TypeTeamJoin:
		err = next.join(leaf)
	case !t.Joined():
		err = errors.New("the log has joined no team")
	case leaf.Type == events.TypeHeartbeat:
	case leaf.Type == events.TypeTeamLeave && len(t.Stops) > 0:
		err = errors.New("the team has stopped this machine, or one of its sessions")
	case leaf.Type == events.TypeTeamLeave:
		next = Team{}
	case leaf.Type == events.TypeReviewRequest, leaf.Type == events.TypeReviewWithdraw:
		err = next.request(leaf)
	default:
		err = next.obey(leaf, origin)
	}
	if err == nil {
		*t = next
	}
	return err
}

func pinnedTeam(leaf *events.Leaf) []byte {
	if leaf.Team == nil || leaf.Team.Member == nil {
		return nil
	}
	return leaf.Team.Member.Team
}

// join keeps the revisions and stops when the same member joins again.
func (t *Team) join(leaf *events.Leaf) error {
	if len(pinnedTeam(leaf)) != ed25519.PublicKeySize || leaf.Team.Member.Name == "" {
		return errors.New("the event names no team's key and member")
	}
	member := *leaf.Team.Member
	if t.Joined() && (!bytes.Equal(t.Team, member.Team) || t.Name != member.Name) {
		return fmt.Errorf("the log has already joined a team, as %q", t.Name)
	}
	t.Member = member
	for _, order := range leaf.Team.Stops {
		_ = t.stop(leaf.Seq, order) // one that is outdated changes nothing
	}
	return nil
}

func (t *Team) request(leaf *events.Leaf) error {
	if leaf.Team == nil || leaf.Team.Request == nil {
		return errors.New("the event names no request")
	}
	terms := *leaf.Team.Request
	t.take(terms)
	if leaf.Type == events.TypeReviewRequest {
		t.Requests = append(slices.Clip(t.Requests), Request{terms, leaf.Seq, leaf.Time, leaf.Session, leaf.Agent, leaf.Tool, leaf.Rules})
	}
	return nil
}

// take removes a request, and returns it.
func (t *Team) take(terms events.ReviewTerms) (Request, bool) {
	i := slices.IndexFunc(t.Requests, func(r Request) bool { return r.ReviewTerms == terms })
	if i < 0 {
		return Request{}, false
	}
	request := t.Requests[i]
	t.Requests = slices.Concat(t.Requests[:i], t.Requests[i+1:])
	return request, true
}

func (t *Team) obey(leaf *events.Leaf, origin string) error {
	order, err := VerifyOrder(t.Team, t.Reviewers, leaf.Signature)
	if err != nil {
		return err
	}
	want := OrderLeaf(order, leaf.Signature)
	switch {
	case leaf.Type != order.Type || leaf.Team == nil || leaf.Team.By != order.By || leaf.Team.Revision != order.Revision ||
		leaf.Policy != want.Policy || leaf.Session != want.Session:
		return errors.New("the event is not the one that was signed")
	case order.Machine != "" && order.Machine != t.Name:
		return fmt.Errorf("the order is for another machine, %q", order.Machine)
	}
	switch order.Type {
	case events.TypeTeamReviewers:
		t.Reviewers = order.Reviewers
		t.end(order.Ended...)
		return raise(&t.ReviewersRevision, order.Revision)
	case events.TypeTeamPolicy:
		return raise(&t.PolicyRevision, order.Revision)
	case events.TypeTeamStop:
		return t.stop(leaf.Seq, order)
	case events.TypeTeamResume:
		return t.resume(order)
	default:
		return t.answer(order, origin)
	}
}

func raise(inForce *uint64, revision uint64) error {
	if revision <= *inForce {
		return fmt.Errorf("%w: it is revision %d, and %d is in force", ErrOutdated, revision, *inForce)
	}
	*inForce = revision
	return nil
}

func (t *Team) stop(seq uint64, order events.Order) error {
	if slices.Contains(t.Resumed, order.StopName()) || slices.ContainsFunc(t.Stops, func(s Stop) bool { return s.SameStop(order) }) {
		return fmt.Errorf("%w: the stop is in force, or has been ended", ErrOutdated)
	}
	t.Stops = append(slices.Clip(t.Stops), Stop{order, seq})
	return nil
}

func (t *Team) resume(order events.Order) error {
	switch {
	case slices.Contains(t.Resumed, order.StopName()):
		return fmt.Errorf("%w: the stop has been ended", ErrOutdated)
	case order.Machine != "" && t.isOwn(order.By): // a stop of the whole fleet is any reviewer's to end
		return fmt.Errorf("%s cannot end a stop of their own machine", order.By)
	}
	t.end(order.StopName())
	return nil
}

func (t *Team) end(stops ...string) {
	t.Stops = slices.DeleteFunc(slices.Clone(t.Stops), func(s Stop) bool { return slices.Contains(stops, s.StopName()) })
	t.Resumed = slices.Compact(slices.Sorted(slices.Values(slices.Concat(t.Resumed, stops))))
}

func (t *Team) answer(order events.Order, origin string) error {
	request, waits := t.take(order.Request)
	switch {
	case order.Origin != origin:
		return fmt.Errorf("the answer is for another log, %q", order.Origin)
	case !waits:
		return fmt.Errorf("%w: its request does not wait", ErrOutdated)
	case order.Session != request.Session || !slices.Equal(order.Rules, request.Rules):
		return errors.New("the answer is not to the request as it was made")
	case order.Type == events.TypeTeamApproval && t.isOwn(order.By):
		return fmt.Errorf("%s cannot approve a call of their own machine", order.By)
	}
	return nil
}

func (t *Team) isOwn(reviewer string) bool {
	return slices.ContainsFunc(t.Reviewers, func(r events.Reviewer) bool { return r.Name == reviewer && Owns(r, t.Name) })
}
