package signer

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-webauthn/webauthn/protocol"

	"github.com/fwlog/fwlog/events"
)

// ErrUnknownPasskey reports an assertion by a passkey that was never enrolled, or was removed.
var ErrUnknownPasskey = errors.New("the passkey is not enrolled")

// CheckAssertion returns nil if key signed challenge on a top-level page of its own
// origin, after verifying its user.
//
// It ignores the signature counter, which a synced passkey leaves at 0. So the caller
// must see to it that a challenge counts once.
func CheckAssertion(key events.Passkey, assertion events.Assertion, challenge events.Hash) error {
	if !bytes.Equal(assertion.Credential, key.Credential) {
		return ErrUnknownPasskey
	}
	origin, err := url.Parse(key.Origin)
	if err != nil {
		return fmt.Errorf("the passkey's origin: %w", err)
	}
	var response protocol.CredentialAssertionResponse
	response.Type, response.ID, response.RawID = string(protocol.PublicKeyCredentialType), base64url.EncodeToString(key.Credential), key.Credential
	response.AssertionResponse.ClientDataJSON = assertion.ClientData
	response.AssertionResponse.AuthenticatorData = assertion.AuthenticatorData
	response.AssertionResponse.Signature = assertion.Signature
	parsed, err := response.Parse()
	if err != nil {
		return fmt.Errorf("the assertion is malformed: %w", err)
	}
	const crossOrigin, userVerified, userPresent = false, true, true
	err = parsed.Verify(base64url.EncodeToString(challenge[:]), origin.Hostname(), "", []string{key.Origin}, nil, nil,
		protocol.TopOriginExplicitVerificationMode, crossOrigin, userVerified, userPresent, key.Key, protocol.SignaturePolicy{})
	if refusal, ok := errors.AsType[*protocol.Error](err); ok && refusal.Details == protocol.ErrVerification.Details {
		err = errors.New(refusal.DevInfo) // the details say only that something failed
	}
	if err != nil {
		return fmt.Errorf("the passkey's assertion does not hold: %w", err)
	}
	return nil
}

var base64url = base64.RawURLEncoding

// assertedPrefix begins what [Terms.Asserted] returns. No JWS begins so.
const assertedPrefix = "webauthn."

// Terms are claims, encoded for a passkey to sign. A passkey cannot make a JWS, so
// their hash is its challenge, and the assertion is the signature.
type Terms []byte

type typedClaims[Claims any] struct {
	Type   string `json:"typ"`
	Claims Claims `json:"claims"`
}

// newTerms encodes claims. Each kind of statement needs its own typ, as for [SignJWS].
func newTerms[Claims any](typ string, claims Claims) (Terms, error) {
	terms, err := json.Marshal(typedClaims[Claims]{typ, claims}, json.Deterministic(true))
	if err != nil {
		return nil, fmt.Errorf("encode %s: %w", typ, err)
	}
	return terms, nil
}

// Challenge returns what a passkey must answer to agree to t.
func (t Terms) Challenge() events.Hash { return sha256.Sum256(t) }

// Asserted joins t and the answer to its challenge into a token, which goes where a JWS would.
func (t Terms) Asserted(a events.Assertion) string {
	var parts []string
	for _, part := range [][]byte{t, a.Credential, a.AuthenticatorData, a.ClientData, a.Signature} {
		parts = append(parts, base64url.EncodeToString(part))
	}
	return assertedPrefix + strings.Join(parts, ".")
}

// IsAsserted reports whether a token claims to be a passkey's, and so is no JWS.
func IsAsserted(token string) bool { return strings.HasPrefix(token, assertedPrefix) }

// verifyAsserted returns the claims of a token that [Terms.Asserted] made with this
// typ, and the one of keys that signed it.
func verifyAsserted[Claims any](keys []events.Passkey, typ, token string) (none Claims, by events.Passkey, err error) {
	terms, assertion, ok := splitAsserted(token)
	if !ok {
		return none, by, errors.New("the signature is not a passkey's assertion")
	}
	key, enrolled := findPasskey(keys, assertion.Credential)
	if !enrolled {
		return none, by, ErrUnknownPasskey
	}
	if err := CheckAssertion(key, assertion, terms.Challenge()); err != nil {
		return none, by, err
	}
	var signed typedClaims[Claims]
	if err := json.Unmarshal(terms, &signed); err != nil {
		return none, by, fmt.Errorf("the signed claims are malformed: %w", err)
	}
	if signed.Type != typ {
		return none, by, fmt.Errorf("the signature has type %q, not %q", signed.Type, typ)
	}
	return signed.Claims, key, nil
}

func splitAsserted(token string) (terms Terms, a events.Assertion, ok bool) {
	parts := []*[]byte{(*[]byte)(&terms), &a.Credential, &a.AuthenticatorData, &a.ClientData, &a.Signature}
	rest, ok := strings.CutPrefix(token, assertedPrefix)
	texts := strings.Split(rest, ".")
	if !ok || len(texts) != len(parts) {
		return nil, a, false
	}
	for i, text := range texts {
		var err error
		if *parts[i], err = base64url.DecodeString(text); err != nil {
			return nil, a, false
		}
	}
	return terms, a, true
}
