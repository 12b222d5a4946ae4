package door

import (
	"errors"
	"net/http"
	"slices"

	"github.com/fwlog/fwlog/internal/approver/desk"
)

// A begunAct waits for a passkey of person to sign it.
type begunAct struct {
	desk.Act
	person string
	draft  *desk.Draft
}

// beginAct returns the challenge of an act, which is the hash of its terms.
func (d *Door) beginAct(_ http.ResponseWriter, r *http.Request, act desk.Act) (request, error) {
	visitor := VisitorOf(r)
	if len(visitor.Signers) == 0 {
		return request{}, errors.New("you have no passkey that may give answers here")
	}
	// Some terms name the person, so that must be known before any key has signed.
	person := visitor.Signers[0].Person
	if slices.ContainsFunc(visitor.Signers, func(key desk.Key) bool { return key.Person != person }) {
		return request{}, errors.New("several people have a passkey here, so sign in with yours first: open this address in a private window")
	}
	draft, err := desk.Prepare(r.Context(), d.desk, person, act)
	if err != nil {
		return request{}, err
	}
	ask := request{Challenge: draft.Terms.Challenge()}
	for _, key := range visitor.Signers {
		ask.Credentials = append(ask.Credentials, key.Credential)
	}
	d.acts.add(ask.Challenge, begunAct{act, person, draft}, ceremonyLife)
	return ask, nil
}

func (d *Door) finishAct(_ http.ResponseWriter, r *http.Request, answer response) (outcome string, err error) {
	key, err := answer.signedBy(VisitorOf(r).Signers)
	if err != nil {
		return "", err
	}
	begun, ok := d.acts.take(answer.Challenge)
	if !ok || begun.person != key.Person {
		return "", errTooLate
	}
	// Somebody else may have answered while the browser's prompt was open.
	if _, err := desk.Check(r.Context(), d.desk, begun.person, begun.Act); err != nil {
		return "", err
	}
	return begun.draft.Submit(r.Context(), begun.draft.Terms.Asserted(answer.Assertion))
}
