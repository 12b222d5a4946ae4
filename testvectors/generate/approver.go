package main

import (
	"crypto/ed25519"
	"crypto/rand"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/test/forge"
)

// A statement is an approver's JWS before it is signed.
type statement struct {
	key      ed25519.PrivateKey
	alg, typ string

	Origin   string      `json:"origin"`
	Nonce    string      `json:"nonce"`
	Shown    uint64      `json:"shown"`
	Detail   events.Hash `json:"detail"`
	Session  string      `json:"session,omitzero"`
	Policy   events.Hash `json:"policy,omitzero"`
	Enforced bool        `json:"enforced,omitzero"`
	Approver []byte      `json:"approver,omitempty"`
}

// sign appends draft to l with key's signature, which is right but for edits.
func sign(l *forge.Log, key ed25519.PrivateKey, draft events.Draft, edits ...func(*statement)) *forge.Log {
	leaf := must(draft.Event(0)).Leaf
	claims := statement{
		key: key, alg: "EdDSA", typ: "fwlog." + string(leaf.Type) + "+jws",
		Origin: l.Key.Origin(), Nonce: rand.Text(), Shown: l.Head().Size - 1,
		Detail: leaf.DetailHash, Session: leaf.Session, Policy: leaf.Policy, Enforced: leaf.Enforced, Approver: leaf.Approver,
	}
	for _, edit := range edits {
		edit(&claims)
	}
	draft.Leaf.Signature = jws(claims.key, claims.alg, claims.typ, claims)
	return l.Append(draft)
}

func announce(key ed25519.PrivateKey, detail events.Detail) events.Draft {
	return forge.Draft(events.Leaf{Approver: key.Public().(ed25519.PublicKey)}, detail)
}

// enrolled returns a log whose event 1 enrols key.
func enrolled(key ed25519.PrivateKey) *forge.Log {
	return sign(forge.New(), key, announce(key, &events.ApproverEnrol{}))
}

// void adds a log whose last event does not count.
func (s checkSet) void(name, description string, l *forge.Log) {
	size := l.Head().Size
	s.log(name, description, l, result{Intact: size, BadSignatures: []uint64{size - 1}})
}

func successor() *forge.Log {
	l := forge.New()
	return l.Successor(l.Key.Private())
}

func (s checkSet) addApprovers() {
	first, second, third := newKey(), newKey(), newKey()
	pause, policy := forge.Draft(events.Leaf{}, &events.Pause{}), forge.Draft(events.Leaf{}, &events.Policy{})
	carry := announce(first, &events.ApproverCarry{})
	rotate, reset := announce(second, &events.ApproverRotate{}), announce(third, &events.ApproverReset{})

	l := sign(successor().Append(policy).Append(carry), first, rotate)
	s.log("sound.approvers", "A policy needs no signature until an approver is carried over. The key is then rotated and reset, and signs a policy.",
		sign(sign(l, third, reset), third, policy), result{Intact: 6})

	s.void("first-approver.enrol", "Event 2 enrols a second approver.", sign(enrolled(first), second, announce(second, &events.ApproverEnrol{})))
	s.void("first-approver.carry", "Event 2 carries over a second approver.", successor().Append(carry).Append(announce(second, &events.ApproverCarry{})))
	s.void("has-approver.reset", "Event 1 resets an approver that was never enrolled.", sign(forge.New(), third, reset))
	s.void("has-approver.pause", "Event 1 is a pause, with no approver to sign it.", forge.New().Append(pause))
	s.void("approver-key", "Event 2 rotates to a key of 31 bytes.",
		sign(enrolled(first), first, forge.Draft(events.Leaf{Approver: rotate.Leaf.Approver[:31]}, &events.ApproverRotate{})))
	s.void("carry", "Event 1 carries over an approver, in a log that is no successor.", forge.New().Append(carry))
	s.void("jws.absent", "Event 2 is a policy without a signature, after an enrolment.", enrolled(first).Append(policy))
	s.void("jws.enrol", "Event 1 enrols one key, and is signed by another.", sign(forge.New(), second, announce(first, &events.ApproverEnrol{})))
	s.void("jws.rotate", "Event 2 is a rotation that is signed by the new key.", sign(enrolled(first), second, rotate))
	s.void("jws.reset", "Event 2 is a reset that is signed by the old key.", sign(enrolled(first), first, reset))
	s.void("jws.retired", "Event 3 is signed by the key that event 2 replaced.", sign(sign(enrolled(first), first, rotate), first, pause))
}

func (s checkSet) addClaims() {
	key := newKey()
	policy := forge.Draft(events.Leaf{Session: "s1", Policy: otherHash, Enforced: true}, &events.Policy{})
	add := func(name, has string, edit func(*statement)) {
		s.void(name, "The approver's signature on event 2 has "+has+".", sign(enrolled(key), key, policy, edit))
	}
	add("jws-alg", "the alg ES256, though it is made with Ed25519", func(c *statement) { c.alg = "ES256" })
	add("jws-typ", "the typ of a pause", func(c *statement) { c.typ = "fwlog.pause+jws" })
	add("claim-origin", "another log's origin", func(c *statement) { c.Origin = forge.New().Key.Origin() })
	add("claim-nonce", "an empty nonce", func(c *statement) { c.Nonce = "" })
	add("claim-shown", "its own seq as the last one shown", func(c *statement) { c.Shown = 2 })
	add("claim-since", "an event before the enrolment as the last one shown", func(c *statement) { c.Shown = 0 })
	add("claim-detail", "another detail", func(c *statement) { c.Detail = otherHash })
	add("claim-session", "no session", func(c *statement) { c.Session = "" })
	add("claim-policy", "no policy", func(c *statement) { c.Policy = events.Hash{} })
	add("claim-enforced", "the wrong mode", func(c *statement) { c.Enforced = false })
	add("claim-approver", "a key that the leaf lacks", func(c *statement) { c.Approver = otherHash[:] })

	once := func(c *statement) { c.Nonce = "once" }
	s.void("claim-fresh", "Event 3 is signed with the nonce of event 2.", sign(sign(enrolled(key), key, policy, once), key, policy, once))
}
