package events

import (
	"crypto/sha256"
	"encoding/hex"
	"time"
)

// ApproverEnrol announces the first approver key, which signs it.
type ApproverEnrol struct{}

// ApproverRotate announces a new approver key, and is signed by the old one.
type ApproverRotate struct{}

// ApproverReset replaces a key whose passphrase was forgotten. Only the new key
// signs it, so it voids all that earlier keys granted.
type ApproverReset struct{}

// An Approval lets one held action of the leaf's session run once.
type Approval struct {
	Action Digest `json:"action"`
	Dir    string `json:"dir"`
	// Rules are those that the person was shown.
	Rules   []string  `json:"rules"`
	Expires time.Time `json:"expires"`
	// Grants stand beside the one action, until Expires at the latest.
	Grants []Grant `json:"grants,omitempty"`
	// Content is set when Action names [Withheld] content. Such an approval has no
	// session and does not expire.
	Content ContentKind `json:"content,omitzero"`
}

// A Rejection turns down a held action of the leaf's session.
type Rejection struct {
	Action Digest `json:"action"`
	Reason string `json:"reason,omitzero"`
}

// SessionClear lifts the taint that the leaf's session took on up to the event
// Through, and none that came later.
type SessionClear struct {
	Through uint64 `json:"through"`
}

// SessionStop refuses every call of the leaf's session, or without one of all
// sessions.
type SessionStop struct {
	Reason string `json:"reason,omitzero"`
}

// SessionResume undoes the stop of the leaf's session, or without one all stops.
type SessionResume struct{}

// A Pause has verdicts recorded but not enforced until a time.
type Pause struct {
	Until time.Time `json:"until"`
}

// PauseEnd ends a [Pause] early. It tightens, so it needs no signature.
type PauseEnd struct{}

// HoldID names a held action in the queue. Identical holds share it.
func HoldID(session string, action Digest) string {
	sum := sha256.Sum256(append(action[:], session...))
	return hex.EncodeToString(sum[:5])
}

// EventType implements [Detail].
func (*ApproverEnrol) EventType() Type { return TypeApproverEnrol }

// EventType implements [Detail].
func (*ApproverRotate) EventType() Type { return TypeApproverRotate }

// EventType implements [Detail].
func (*ApproverReset) EventType() Type { return TypeApproverReset }

// EventType implements [Detail].
func (*Approval) EventType() Type { return TypeApproval }

// EventType implements [Detail].
func (*Rejection) EventType() Type { return TypeRejection }

// EventType implements [Detail].
func (*SessionClear) EventType() Type { return TypeSessionClear }

// EventType implements [Detail].
func (*SessionStop) EventType() Type { return TypeSessionStop }

// EventType implements [Detail].
func (*SessionResume) EventType() Type { return TypeSessionResume }

// EventType implements [Detail].
func (*Pause) EventType() Type { return TypePause }

// EventType implements [Detail].
func (*PauseEnd) EventType() Type { return "pause.end" }
