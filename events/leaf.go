package events

import (
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/oklog/ulid/v2"
)

// A Leaf is the public part of an event, the part that goes into the tree.
// Whatever a verifier needs lives here, because details may be withheld.
type Leaf struct {
	Version    int       `json:"v"`
	Seq        uint64    `json:"seq"`
	ID         ulid.ULID `json:"id"`
	Time       time.Time `json:"time"`
	Type       Type      `json:"type"`
	Session    string    `json:"session,omitzero"`
	Agent      string    `json:"agent,omitzero"`
	DetailHash Hash      `json:"detail"`
	// Prev is the hash of the previous signed head, on a commit's first leaf.
	Prev Hash `json:"prev,omitzero"`
	// Critical marks an event that must not be skipped: a daemon that does not
	// know its type refuses to decide.
	Critical bool `json:"critical,omitzero"`

	// Tool and Call name a tool call, on its decision and on its result.
	Tool string `json:"tool,omitzero"`
	Call string `json:"call,omitzero"`

	Verdict Verdict `json:"verdict,omitzero"`
	// Enforced is false when the verdict was only recorded, in shadow mode or
	// during a pause. On a policy event it says which mode that policy sets.
	Enforced bool     `json:"enforced,omitzero"`
	Rules    []string `json:"rules,omitempty"`
	// Policy is the hash of a policy's text, and zero for the built-in one.
	Policy Hash `json:"policy,omitzero"`

	Genesis *Genesis  `json:"genesis,omitzero"`
	Seal    *Seal     `json:"seal,omitzero"`
	Gap     *Gap      `json:"gap,omitzero"`
	Team    *TeamLeaf `json:"team,omitzero"`
	// Cut is what a prune vouches for.
	Cut Cut `json:"cut,omitzero"`
	// Erases are the events whose details an erasure removes.
	Erases []uint64 `json:"erases,omitempty"`
	// Approver is the public key that an enrolment, rotation or reset announces.
	Approver []byte `json:"approver,omitempty"`
	// Passkey is the one that the event adds or removes.
	Passkey *Passkey `json:"passkey,omitzero"`
	// Signature is the approver's JWS over this event, a passkey's assertion, or the
	// token of a team's [Order].
	Signature string `json:"signature,omitzero"`
}

// ParseLeaf decodes a stored leaf. Names are matched exactly and duplicates
// refused; unknown fields and types are accepted.
func ParseLeaf(stored []byte) (leaf Leaf, err error) {
	if len(stored) > MaxPart {
		return Leaf{}, ErrTooLarge
	}
	if leaf.parsePlain(stored) {
		return leaf, nil
	}
	return parseAnyLeaf(stored)
}

func parseAnyLeaf(stored []byte) (Leaf, error) {
	var leaf Leaf
	if err := json.Unmarshal(stored, &leaf); err != nil {
		return Leaf{}, fmt.Errorf("leaf: %w", err)
	}
	if leaf.Version != Version {
		return Leaf{}, fmt.Errorf("leaf has format version %d, and this fwlog reads version %d", leaf.Version, Version)
	}
	return leaf, nil
}

// A Verdict is the answer to a tool call.
type Verdict string

// The verdicts, from the most lenient to the strictest.
const (
	Allow Verdict = "allow"
	Ask   Verdict = "ask"  // the agent's own prompt decides
	Hold  Verdict = "hold" // refused now, and waiting in the queue
	Deny  Verdict = "deny"
)

// Stricter reports whether v stops more than other does. A verdict from a later
// version counts as the strictest.
func (v Verdict) Stricter(other Verdict) bool { return v.rank() > other.rank() }

func (v Verdict) rank() int {
	switch v {
	case "", Allow:
		return 0
	case Ask:
		return 1
	case Hold:
		return 2
	default:
		return 3
	}
}
