package signer

import (
	"bytes"
	"errors"
	"slices"

	"github.com/fwlog/fwlog/events"
)

// PasskeyTerms returns what an enrolled passkey must sign for draft to count once, in
// the log of origin. They are the claims that [Approver.Sign] makes.
func PasskeyTerms(draft events.Draft, origin string, shown uint64) (Terms, error) {
	claims, err := newStatement(draft, origin, shown)
	if err != nil {
		return nil, err
	}
	return newTerms(termsType(draft.Leaf.Type), claims)
}

func termsType(t events.Type) string { return "fwlog." + string(t) + "+webauthn" }

// byPasskey reports whether leaf counts only if a passkey signed it. A rejection or a
// stop needs no signature, but one that claims a passkey's must have it.
func byPasskey(leaf *events.Leaf) bool {
	return leaf.Type == events.TypePasskeyApproval ||
		(leaf.Type == events.TypeRejection || leaf.Type == events.TypeSessionStop) && IsAsserted(leaf.Signature)
}

// CredentialOf returns the credential that a passkey's token names, and nil for a JWS.
// It checks nothing.
func CredentialOf(token string) []byte {
	_, assertion, _ := splitAsserted(token)
	return assertion.Credential
}

// HasPasskey reports whether a credential is enrolled: for one of the team's reviewers,
// or with no name for the approver.
func (a *Authority) HasPasskey(reviewer string, credential []byte) bool {
	keys := a.Passkeys
	if reviewer != "" {
		i := slices.IndexFunc(a.Team.Reviewers, func(r events.Reviewer) bool { return r.Name == reviewer })
		if i < 0 {
			return false
		}
		keys = a.Team.Reviewers[i].Passkeys
	}
	_, found := findPasskey(keys, credential)
	return found
}

func findPasskey(keys []events.Passkey, credential []byte) (events.Passkey, bool) {
	for _, key := range keys {
		if bytes.Equal(key.Credential, credential) {
			return key, true
		}
	}
	return events.Passkey{}, false
}

// checkPasskeyChange refuses an addition or a removal that makes no sense.
func (a *Authority) checkPasskeyChange(leaf *events.Leaf) error {
	if leaf.Type != events.TypePasskeyAdd && leaf.Type != events.TypePasskeyRemove {
		return nil
	}
	if leaf.Passkey == nil || len(leaf.Passkey.Credential) == 0 {
		return errors.New("the event names no passkey")
	}
	if leaf.Type == events.TypePasskeyAdd && a.HasPasskey("", leaf.Passkey.Credential) {
		return errors.New("the passkey is already enrolled")
	}
	return nil
}

// followPasskeys never changes the list in place, since copies of a share it.
func (a *Authority) followPasskeys(leaf *events.Leaf) {
	switch leaf.Type {
	case events.TypePasskeyAdd:
		a.Passkeys = append(slices.Clip(a.Passkeys), *leaf.Passkey)
	case events.TypePasskeyRemove:
		a.Passkeys = slices.DeleteFunc(slices.Clone(a.Passkeys), func(key events.Passkey) bool {
			return bytes.Equal(key.Credential, leaf.Passkey.Credential)
		})
	case events.TypeApproverReset:
		a.Passkeys = nil
	}
}
