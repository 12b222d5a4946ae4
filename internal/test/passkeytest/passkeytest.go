// Package passkeytest is an authenticator in software, for tests that need no browser
// or need an assertion that no browser would make.
package passkeytest

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/url"
	"slices"

	"github.com/go-webauthn/webauthn/protocol"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/signer"
)

// An Authenticator holds one synced passkey, whose counter stays at 0. To have it
// misbehave, change a copy.
type Authenticator struct {
	Passkey events.Passkey
	// Origin, RelyingParty, Ceremony, Framed and Flags go into its assertions.
	Origin, RelyingParty string
	Ceremony             protocol.CeremonyType
	Framed               bool
	Flags                protocol.AuthenticatorFlags

	key ed25519.PrivateKey
}

// New returns an authenticator whose key follows from name.
func New(name, origin string) Authenticator {
	seed := sha256.Sum256([]byte(name))
	key := ed25519.NewKeyFromSeed(seed[:])
	// The CBOR of {kty: OKP, alg: EdDSA, crv: Ed25519, x: the 32 bytes that follow}.
	cose := append([]byte{0xa4, 0x01, 0x01, 0x03, 0x27, 0x20, 0x06, 0x21, 0x58, 0x20}, key[ed25519.SeedSize:]...)
	address, err := url.Parse(origin)
	if err != nil {
		panic(err)
	}
	return Authenticator{
		Passkey: events.Passkey{Name: name, Credential: []byte("credential of " + name), Key: cose, Origin: origin},
		Origin:  origin, RelyingParty: address.Hostname(), Ceremony: protocol.AssertCeremony,
		Flags: protocol.FlagUserPresent | protocol.FlagUserVerified | protocol.FlagBackupEligible | protocol.FlagBackupState,
		key:   key,
	}
}

// Assert answers a challenge.
func (a Authenticator) Assert(challenge events.Hash) events.Assertion {
	client := fmt.Appendf(nil, `{"type":%q,"challenge":%q,"origin":%q,"crossOrigin":%t}`,
		a.Ceremony, base64.RawURLEncoding.EncodeToString(challenge[:]), a.Origin, a.Framed)
	party, clientHash := sha256.Sum256([]byte(a.RelyingParty)), sha256.Sum256(client)
	data := append(party[:], byte(a.Flags), 0, 0, 0, 0)
	return events.Assertion{
		Credential: a.Passkey.Credential, AuthenticatorData: data, ClientData: client,
		Signature: ed25519.Sign(a.key, slices.Concat(data, clientHash[:])),
	}
}

// Sign returns the token with which the passkey agrees to terms.
func (a Authenticator) Sign(terms signer.Terms) string {
	return terms.Asserted(a.Assert(terms.Challenge()))
}
