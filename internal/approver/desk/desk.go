// Package desk says what a person can answer from a browser, and turns an answer into
// terms for their passkey to sign. A home fills it with its own queue, and a team with
// what waits for its reviewers.
//
// A desk holds no authority. Whoever is to act on an answer checks the signature again.
package desk

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/approver/queue"
	"github.com/fwlog/fwlog/internal/judge/redact"
	"github.com/fwlog/fwlog/internal/team"
	"github.com/fwlog/fwlog/signer"
)

// A Desk is where answers are given.
type Desk interface {
	// Keys returns the passkeys that are enrolled now.
	Keys(ctx context.Context) ([]Key, error)
	// Case returns all that there is to show person of a hold that waits in a log.
	Case(ctx context.Context, person string, from Source, hold string) (*Case, error)
	// Draft returns the terms of an act by person. c is its case, and nil for a stop.
	Draft(ctx context.Context, person string, act Act, c *Case) (*Draft, error)
}

// A Key is a passkey, and whose it is.
type Key struct {
	events.Passkey
	Person string
	// Reviews is set for one who sees details and gives answers. The others are auditors.
	Reviews bool
}

// A Verb is a kind of act.
type Verb string

// The verbs.
const (
	Approve Verb = "approve" // the action, and what it stands for
	Once    Verb = "once"    // the one action alone
	Always  Verb = "always"  // the one action, and such calls in its project for good
	Reject  Verb = "reject"
	Stop    Verb = "stop"
)

// A Source names a log among a fleet's. A home has but one, and ignores it.
type Source struct {
	Machine string `json:"machine"`
	Origin  string `json:"origin"`
}

// An Act is what a person asks for with a button.
type Act struct {
	Verb Verb `json:"verb"`
	Source
	Session string `json:"session"`
	Hold    string `json:"hold"`
	// Shown is the [Case.Digest] of the hold as the page showed it.
	Shown  string `json:"shown"`
	Reason string `json:"reason"`
}

// A Case is a held item, and what a yes to it can cover.
type Case struct {
	queue.Item
	// Always is the allowance that would let such calls through, if there is one.
	Always *events.AllowAdd `json:"always"`
	// Request is set if it waits for a team's reviewers.
	Request *team.Waiting `json:"request"`
	// Barred says why this person cannot approve it, if they cannot.
	Barred string `json:"-"`
}

// Digest changes with whatever a yes would cover, and not with a mere further attempt.
func (c *Case) Digest() string {
	covered := Case{Item: c.Item, Request: c.Request}
	covered.Seq, covered.Attempts, covered.Expires = 0, 0, time.Time{}
	if c.Always != nil {
		covered.Always = &events.AllowAdd{Workspace: c.Always.Workspace, Grants: c.Always.Grants}
	}
	hash := sha256.New()
	_ = json.MarshalWrite(hash, covered, json.Deterministic(true), jsontext.AllowInvalidUTF8(true)) // all of it came from JSON or is text
	return fmt.Sprintf("%x", hash.Sum(nil))
}

// A Draft is an act that lacks only its signature.
type Draft struct {
	Terms signer.Terms
	// Submit takes the token of the signed terms, and says in a sentence what came of it.
	Submit func(ctx context.Context, token string) (string, error)
}

// Prepare returns the draft of an act, if that can be done as the person saw it.
func Prepare(ctx context.Context, d Desk, person string, act Act) (*Draft, error) {
	if err := queue.CheckReason(act.Reason); err != nil {
		return nil, err
	}
	act.Reason = redact.Text(act.Reason)
	c, err := Check(ctx, d, person, act)
	if err != nil {
		return nil, err
	}
	if act.Verb == Once || act.Verb == Always {
		c.Narrow() // for Always, so that taking the allowance back leaves nothing
	}
	return d.Draft(ctx, person, act, c)
}

// Check returns the case that an act answers, unless that has changed or been settled.
func Check(ctx context.Context, d Desk, person string, act Act) (*Case, error) {
	switch act.Verb {
	case Stop:
		return nil, nil
	case Approve, Once, Always, Reject:
	default:
		return nil, fmt.Errorf("there is no such act as %q", act.Verb)
	}
	c, err := d.Case(ctx, person, act.Source, act.Hold)
	switch {
	case err != nil || act.Verb == Reject:
		return c, err
	case c.Barred != "":
		return nil, errors.New(c.Barred)
	case c.Partial():
		return nil, errors.New("this cannot be approved until all of it can be shown; have the agent try it again")
	case c.Digest() != act.Shown:
		return nil, errors.New("this has changed since the page showed it; read it again")
	case act.Verb == Always && c.Always == nil:
		return nil, errors.New("no allowance would let such a call through")
	}
	return c, nil
}
