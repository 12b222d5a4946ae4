package events

import "slices"

// A Cut is what a home keeps in place of its oldest events.
type Cut struct {
	// Before is the first event that stays.
	Before uint64 `json:"before"`
	// Kept is the hash of the commits before it that a verifier still needs.
	Kept Hash `json:"kept"`
	// State is the hash of the snapshot of the state before it, and Fold the version
	// of the fold that made the snapshot.
	State Hash `json:"state"`
	Fold  int  `json:"fold"`
}

// A Prune records that a person had the events from From up to its leaf's [Cut]
// taken out of the home, and which copy was verified to hold them.
type Prune struct {
	From uint64 `json:"from,omitzero"`
	// Archive is the path of a bundle, and Remote the name of a remote. One is set.
	Archive string `json:"archive,omitzero"`
	Remote  string `json:"remote,omitzero"`
}

// An Expiry is a [Prune] that the policy in force asked for.
type Expiry Prune

// EventType implements [Detail].
func (*Prune) EventType() Type { return TypePrune }

// EventType implements [Detail].
func (*Expiry) EventType() Type { return TypeExpiry }

// Prunes reports whether events of type t vouch for a [Cut].
func (t Type) Prunes() bool { return t == TypePrune || t == TypeExpiry }

// routine is a closed list, so that a prune keeps the events of a new type.
var routine = []Type{
	TypeSnapshot, TypeSessionStart, TypeSessionEnd, TypePrompt, TypeDecision, TypeResult, TypeUndelivered,
	TypeSubagentStart, TypeSubagentStop, TypeTurnEnd, TypeConfigChange, TypeWorkspaceAdd, TypeNotice, TypeMalformed,
	TypeSandboxStart, TypeSandboxBlocked, TypeSandboxTraffic, TypeSandboxExit, TypeWorkspaceScan, TypeWorkspaceDrift,
	TypeWithheld, TypeUndo, TypeVaultUse, TypeTaskEvidence, TypeTaskStop, TypeHeartbeat,
}

// Routine reports whether the event only records the course of work, so that no
// verifier follows it. A prune keeps the hash of such an event, and any other whole.
func (l *Leaf) Routine() bool {
	return !l.Critical && l.Signature == "" && (slices.Contains(routine, l.Type) || l.Type.IsExternal())
}
