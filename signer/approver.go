package signer

import (
	"crypto/ed25519"
	"crypto/rand"
	"errors"

	"github.com/fwlog/fwlog/events"
)

const approverPurpose = "approver key"

// An Approver holds the key with which a person signs what loosens. An
// [Authority] checks its signatures.
type Approver struct {
	key    ed25519.PrivateKey
	secret [32]byte
}

// NewApprover returns an approver with a new key.
func NewApprover() *Approver {
	var p Approver
	rand.Read(p.secret[:])
	return p.Rotated()
}

// Rotated returns an approver with a new key and the same [Approver.Secret].
func (p *Approver) Rotated() *Approver {
	seed := make([]byte, ed25519.SeedSize)
	rand.Read(seed)
	return &Approver{ed25519.NewKeyFromSeed(seed), p.secret}
}

// Secret returns random bytes that are sealed with the key. What is encrypted
// under them needs no rewriting when the passphrase changes.
func (p *Approver) Secret() [32]byte { return p.secret }

// OpenApprover returns the approver that [Approver.Seal] put in box.
func OpenApprover(box Box, passphrase string) (*Approver, error) {
	plain, err := box.Open(passphrase, approverPurpose)
	if err != nil {
		return nil, err
	}
	if len(plain) != ed25519.SeedSize+len(Approver{}.secret) {
		return nil, errors.New("the sealed approver key has the wrong length")
	}
	seed, secret := plain[:ed25519.SeedSize], plain[ed25519.SeedSize:]
	return &Approver{ed25519.NewKeyFromSeed(seed), [32]byte(secret)}, nil
}

// Seal returns the approver's key under a passphrase, for keeping.
func (p *Approver) Seal(passphrase string) (Box, error) {
	return SealBox(passphrase, approverPurpose, append(p.key.Seed(), p.secret[:]...))
}

// Public returns the key that an enrolment announces in Leaf.Approver.
func (p *Approver) Public() ed25519.PublicKey { return p.key.Public().(ed25519.PublicKey) }

// Sign returns draft with a signature that counts once, in the log of origin.
// shown is the last event of that log that the person could have seen.
func (p *Approver) Sign(draft events.Draft, origin string, shown uint64) (events.Draft, error) {
	claims, err := newStatement(draft, origin, shown)
	if err != nil {
		return events.Draft{}, err
	}
	draft.Leaf.Signature, err = SignJWS(p.key, statementType(draft.Leaf.Type), claims)
	return draft, err
}

func newStatement(draft events.Draft, origin string, shown uint64) (statement, error) {
	event, err := draft.Event(0)
	if err != nil {
		return statement{}, err
	}
	claims := statement{
		Origin:   origin,
		Nonce:    rand.Text(),
		Shown:    shown,
		Session:  event.Session,
		Detail:   event.DetailHash,
		Policy:   event.Policy,
		Enforced: event.Enforced,
		Approver: event.Approver,
		Team:     pinnedTeam(&event.Leaf),
		Passkey:  event.Passkey,
		Cut:      event.Cut,
		Erases:   event.Erases,
	}
	if approval := events.ApprovalIn(event.Detail); approval != nil {
		claims.Action, claims.Rules = approval.Action, approval.Rules
		if approval.Content == "" {
			claims.Expires = approval.Expires.Unix()
		}
	}
	return claims, nil
}
