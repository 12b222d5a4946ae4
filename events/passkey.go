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

// PasskeyAdd enrols the leaf's passkey, on the approver's word.
type PasskeyAdd struct{}

// PasskeyRemove ends the leaf's passkey, and the approvals that it gave. It tightens,
// so it needs no signature.
type PasskeyRemove struct{}

// A PasskeyApproval is an [Approval] that a passkey signed. It has a type of its own
// because a format-1 verifier demands the approver's key on that one.
type PasskeyApproval struct {
	Approval
	// Always is set if the person also allowed such calls for good.
	Always *AllowAdd `json:"always,omitzero"`
}

// ApprovalIn returns the approval that a detail is or holds, or nil.
func ApprovalIn(detail Detail) *Approval {
	switch d := detail.(type) {
	case *Approval:
		return d
	case *PasskeyApproval:
		return &d.Approval
	}
	return nil
}

// EventType implements [Detail].
func (*PasskeyAdd) EventType() Type { return TypePasskeyAdd }

// EventType implements [Detail].
func (*PasskeyRemove) EventType() Type { return TypePasskeyRemove }

// EventType implements [Detail].
func (*PasskeyApproval) EventType() Type { return TypePasskeyApproval }
