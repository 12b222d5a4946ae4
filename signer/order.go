package signer

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/fwlog/fwlog/events"
)

const orderType = "fwlog.order+jws"

// SignOrder returns the token of an order, under the team's key or a reviewer's.
func SignOrder(key ed25519.PrivateKey, order events.Order) (string, error) {
	return SignJWS(key, orderType, order)
}

// OrderTerms returns what a reviewer's passkey signs in place of [SignOrder].
func OrderTerms(order events.Order) (Terms, error) { return newTerms(orderType, order) }

// PeekOrder returns what a token claims, and checks no signature. That is enough
// for a leaf that an [Authority] has admitted.
func PeekOrder(token string) (events.Order, error) {
	var signed typedClaims[events.Order]
	// The claims are the second part of a JWS, and of a passkey's token too.
	parts := strings.SplitN(token, ".", 3)
	if len(parts) < 3 {
		return events.Order{}, errors.New("the order is not a signed token")
	}
	payload, err := base64url.DecodeString(parts[1])
	switch {
	case err != nil:
	case IsAsserted(token):
		err = json.Unmarshal(payload, &signed)
	default:
		err = json.Unmarshal(payload, &signed.Claims)
	}
	if err != nil {
		return events.Order{}, fmt.Errorf("the order is malformed: %w", err)
	}
	return signed.Claims, nil
}

// VerifyOrder returns the order in a token that is signed as its type demands: by
// the team's key, or by the one of reviewers whom it names.
func VerifyOrder(team ed25519.PublicKey, reviewers []events.Reviewer, token string) (events.Order, error) {
	claimed, err := PeekOrder(token)
	if err != nil {
		return events.Order{}, err
	}
	if !bytes.Equal(claimed.Team, team) {
		return events.Order{}, errors.New("the order is another team's")
	}
	// The team's key also signs a stop again, when its reviewer retires.
	order, err := VerifyJWS[events.Order](team, orderType, token)
	if claimed.Type == events.TypeTeamReviewers || claimed.Type == events.TypeTeamPolicy || claimed.Type == events.TypeTeamStop && err == nil {
		return order, err
	}
	i := slices.IndexFunc(reviewers, func(r events.Reviewer) bool { return r.Name == claimed.By })
	if i < 0 {
		return events.Order{}, fmt.Errorf("%q is not one of the team's reviewers", claimed.By)
	}
	if IsAsserted(token) {
		order, _, err = verifyAsserted[events.Order](reviewers[i].Passkeys, orderType, token)
		return order, err
	}
	return VerifyJWS[events.Order](reviewers[i].Key, orderType, token)
}

// OrderLeaf returns the leaf of the event that records a token.
func OrderLeaf(order events.Order, token string) events.Leaf {
	leaf := events.Leaf{Signature: token, Policy: order.Policy, Team: &events.TeamLeaf{By: order.By, Revision: order.Revision}}
	// A stop may name a session that this machine has never seen, and must not begin it.
	if order.Origin != "" {
		leaf.Session = order.Session
	}
	return leaf
}

// Owns reports whether a machine is the reviewer's own.
func Owns(reviewer events.Reviewer, machine string) bool {
	return reviewer.Name == machine || slices.Contains(reviewer.Machines, machine)
}
