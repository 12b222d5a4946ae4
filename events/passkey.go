package events

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
)

// A Passkey is the public half of a WebAuthn credential.
type Passkey struct {
	// Name is what the person calls it.
	Name string `json:"name"`
	// Credential is the id by which its authenticator knows it.
	Credential []byte `json:"credential"`
	// Key is a COSE_Key.
	Key []byte `json:"key"`
	// Origin is the one web origin at which it signs, such as
	// "https://laptop.example". Its host is the relying party's id.
	Origin string `json:"origin"`
}

// ID returns the short name of a passkey, which covers its key.
func (p Passkey) ID() string {
	sum := sha256.Sum256(slices.Concat(p.Key, p.Credential))
	return hex.EncodeToString(sum[:8])
}

// An Assertion is a passkey's answer to a challenge, as a browser returns it.
type Assertion struct {
	Credential        []byte `json:"credential"`
	AuthenticatorData []byte `json:"authenticator_data"`
	ClientData        []byte `json:"client_data"`
	Signature         []byte `json:"signature"`
}
