package signer

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
)

// ErrNoApprover reports an event that needs an approver where there is none.
var ErrNoApprover = errors.New("no approver is enrolled")

// An Authority follows who may approve in one log, and says which of the events
// that loosen count. It needs leaves only. The zero value is ready for event 0,
// and its JSON form is all of its state.
type Authority struct {
	Origin string `json:"origin,omitzero"`
	// Successor is set in a log that carries on from another, and so may take
	// over its approver unsigned.
	Successor bool `json:"successor,omitzero"`
	// Key is the approver's public key, and Since the event that announced it.
	Key   ed25519.PublicKey `json:"key,omitempty"`
	Since uint64            `json:"since,omitzero"`
	// Nonces holds the event that used each nonce under Key. Those of earlier
	// keys need no keeping: their signatures name an event before Since.
	Nonces map[string]uint64 `json:"nonces,omitempty"`
	Team   Team              `json:"team,omitzero"`
	// Passkeys may approve too. They outlast a rotation, but not a reset.
	Passkeys []events.Passkey `json:"passkeys,omitempty"`
}

// Enrolled reports whether the log has an approver.
func (a *Authority) Enrolled() bool { return len(a.Key) > 0 }

// Needs reports whether an event of type t would count only if signed.
func (a *Authority) Needs(t events.Type) bool {
	signing := t.Signing()
	return signing == events.AlwaysSigned || signing == events.SignedOnceEnrolled && a.Enrolled()
}

// Admit takes in the log's next leaf, and returns nil if its event counts. An
// event that does not count changes nothing.
func (a *Authority) Admit(leaf events.Leaf) error {
	if leaf.Seq == 0 && leaf.Genesis != nil {
		origin, _, _ := strings.Cut(leaf.Genesis.Key, "+")
		*a = Authority{Origin: origin, Successor: leaf.Genesis.Predecessor != nil}
		return nil
	}
	nonce, err := a.verify(&leaf)
	if err == nil && leaf.Type.ConcernsTeam() {
		err = a.Team.admit(&leaf, a.Origin)
	}
	switch {
	case err != nil:
		return err
	case announcesKey(leaf.Type):
		a.Key, a.Since, a.Nonces = leaf.Approver, leaf.Seq, nil
	case nonce != "":
		if a.Nonces == nil {
			a.Nonces = make(map[string]uint64)
		}
		a.Nonces[nonce] = leaf.Seq
	}
	a.followPasskeys(&leaf)
	return nil
}

// Check returns what [Authority.Admit] would, and changes nothing. leaf.Seq
// must be the place that the event would take.
func (a *Authority) Check(leaf events.Leaf) error {
	_, err := a.verify(&leaf)
	if team := a.Team; err == nil && leaf.Type.ConcernsTeam() {
		err = team.admit(&leaf, a.Origin)
	}
	return err
}

// verify returns the nonce of leaf's signature, or none if it needs none.
func (a *Authority) verify(leaf *events.Leaf) (nonce string, err error) {
	if err := a.checkPasskeyChange(leaf); err != nil {
		return "", err
	}
	signed, err := a.statementOf(leaf)
	if err != nil || signed == nil {
		return "", err
	}
	if first, used := a.Nonces[signed.Nonce]; used {
		return "", fmt.Errorf("the signature was already used by event %d", first)
	}
	switch {
	case signed.Origin != a.Origin:
		return "", fmt.Errorf("the signature is for another log, %q", signed.Origin)
	case !signed.covers(leaf):
		return "", errors.New("the event is not the one that was signed")
	case signed.Nonce == "":
		return "", errors.New("the signature has no nonce")
	case signed.Shown >= leaf.Seq:
		return "", fmt.Errorf("the signature names event %d, which had not happened yet", signed.Shown)
	case signed.Shown < a.Since:
		return "", fmt.Errorf("the signature is older than the approver's key, from event %d", a.Since)
	}
	return signed.Nonce, nil
}

// statementOf returns what was signed for leaf by a key that may, or nil if it needs no signature.
func (a *Authority) statementOf(leaf *events.Leaf) (*statement, error) {
	if byPasskey(leaf) {
		signed, _, err := verifyAsserted[statement](a.Passkeys, termsType(leaf.Type), leaf.Signature)
		return &signed, err
	}
	if !a.Needs(leaf.Type) && !announcesKey(leaf.Type) {
		return nil, nil
	}
	key, err := a.signingKey(leaf)
	if err != nil || key == nil {
		return nil, err
	}
	if leaf.Signature == "" {
		return nil, errors.New("the approver's signature is missing")
	}
	signed, err := VerifyJWS[statement](key, statementType(leaf.Type), leaf.Signature)
	return &signed, err
}

// signingKey returns the key that must have signed leaf, if any must.
func (a *Authority) signingKey(leaf *events.Leaf) (ed25519.PublicKey, error) {
	carries := leaf.Type == events.TypeApproverCarry
	first := carries || leaf.Type == events.TypeApproverEnrol
	switch {
	case first && a.Enrolled():
		return nil, errors.New("an approver is already enrolled")
	case !first && !a.Enrolled():
		return nil, ErrNoApprover
	case announcesKey(leaf.Type) && len(leaf.Approver) != ed25519.PublicKeySize:
		return nil, errors.New("the event announces no Ed25519 key")
	case carries && !a.Successor:
		return nil, errors.New("only a successor log can carry an approver over")
	case carries:
		return nil, nil
	case first, leaf.Type == events.TypeApproverReset:
		return leaf.Approver, nil
	default:
		return a.Key, nil
	}
}

func announcesKey(t events.Type) bool {
	switch t {
	case events.TypeApproverEnrol, events.TypeApproverCarry, events.TypeApproverRotate, events.TypeApproverReset:
		return true
	}
	return false
}

// A statement is the payload of an approver's JWS. The detail's salted hash
// binds what is private, such as a directory, without showing it.
type statement struct {
	Origin string `json:"origin"`
	Nonce  string `json:"nonce"`
	// Shown is the last event that the person could have seen.
	Shown    uint64      `json:"shown"`
	Session  string      `json:"session,omitzero"`
	Detail   events.Hash `json:"detail"`
	Policy   events.Hash `json:"policy,omitzero"`
	Enforced bool        `json:"enforced,omitzero"`
	Approver []byte      `json:"approver,omitempty"`
	// Team is the key that a team.join pins.
	Team    []byte          `json:"team,omitempty"`
	Passkey *events.Passkey `json:"passkey,omitzero"`
	Cut     events.Cut      `json:"cut,omitzero"`
	Erases  []uint64        `json:"erases,omitempty"`

	// An approval repeats these for auditors from whom details are withheld.
	Action  events.Digest `json:"action,omitzero"`
	Rules   []string      `json:"rules,omitempty"`
	Expires int64         `json:"exp,omitzero"`
}

func statementType(t events.Type) string { return "fwlog." + string(t) + "+jws" }

func (s *statement) covers(leaf *events.Leaf) bool {
	return s.Session == leaf.Session && s.Detail == leaf.DetailHash && s.Policy == leaf.Policy &&
		s.Enforced == leaf.Enforced && bytes.Equal(s.Approver, leaf.Approver) && bytes.Equal(s.Team, pinnedTeam(leaf)) &&
		reflect.DeepEqual(s.Passkey, leaf.Passkey) && s.Cut == leaf.Cut && slices.Equal(s.Erases, leaf.Erases)
}
