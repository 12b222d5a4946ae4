// Package teamtest signs a team's events, for tests that need no cluster.
package teamtest

import (
	"crypto/ed25519"
	"crypto/sha256"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/signer"
)

// The machine that joins, the reviewer who owns it, and another reviewer.
const (
	Machine  = "laptop"
	Owner    = "owner"
	Reviewer = "reviewer"
)

// Key returns the key of a reviewer, or for "" the team's. It is the same in every run.
func Key(name string) ed25519.PrivateKey {
	seed := sha256.Sum256([]byte(name))
	return ed25519.NewKeyFromSeed(seed[:])
}

func public(name string) []byte { return Key(name)[ed25519.SeedSize:] }

// Join returns the event by which [Machine] joins.
func Join() (events.Leaf, events.Detail) {
	return events.Leaf{Team: &events.TeamLeaf{Member: &events.Member{Team: public(""), Name: Machine}}}, &events.TeamJoin{}
}

// Reviewers returns the event that names [Owner] and [Reviewer].
func Reviewers(revision uint64) (events.Leaf, events.Detail) {
	return Sign(events.Order{Type: events.TypeTeamReviewers, Revision: revision, Reviewers: []events.Reviewer{
		{Name: Owner, Key: public(Owner), Machines: []string{Machine}}, {Name: Reviewer, Key: public(Reviewer)},
	}}), &events.TeamReviewers{}
}

// Policy returns the event that puts a team's policy in force.
func Policy(revision uint64, text string) (events.Leaf, events.Detail) {
	return Sign(events.Order{Type: events.TypeTeamPolicy, Revision: revision, Policy: sha256.Sum256([]byte(text))}), &events.TeamPolicy{Text: text}
}

// Request returns the event that asks for the review of a session's action.
func Request(session string, action events.Digest, rules ...string) (events.Leaf, events.Detail) {
	terms := events.ReviewTerms{Preview: sha256.Sum256(action[:]), Action: action}
	return events.Leaf{Session: session, Rules: rules, Team: &events.TeamLeaf{Request: &terms}}, &events.ReviewRequest{}
}

// Approval returns [Reviewer]'s yes to a request in the log called origin, unsigned.
func Approval(origin string, request signer.Request, expires time.Time) events.Order {
	return events.Order{
		Type: events.TypeTeamApproval, By: Reviewer, Machine: Machine, Origin: origin,
		Session: request.Session, Request: request.ReviewTerms, Rules: request.Rules, Expires: expires,
	}
}

// Sign returns the leaf of an order, signed by whom it names.
func Sign(order events.Order) events.Leaf { return SignAs(order.By, order) }

// SignAs returns the leaf of an order, signed with the [Key] of name.
func SignAs(name string, order events.Order) events.Leaf {
	if order.Team == nil {
		order.Team = public("")
	}
	token, err := signer.SignOrder(Key(name), order)
	if err != nil {
		panic(err)
	}
	leaf := signer.OrderLeaf(order, token)
	leaf.Type = order.Type
	return leaf
}
