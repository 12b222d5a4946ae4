package events

import "time"

// Genesis is what event 0 announces.
type Genesis struct {
	// Key is the log's verifier key in signed-note form. Its name is the origin.
	Key string `json:"key"`
	// SealKey is the first Ed25519 seal key, from which the origin derives.
	SealKey []byte `json:"seal_key"`
	// Machine is the host name, for auditors who see no details.
	Machine     string       `json:"machine,omitzero"`
	Predecessor *Predecessor `json:"predecessor,omitzero"`
}

// A Predecessor is the log that a successor carries on from.
type Predecessor struct {
	// Keys are the verifier keys of all earlier logs, the latest last.
	Keys []string `json:"keys"`
	// Head is the last good signed head of the latest, if one is left.
	Head string `json:"head,omitzero"`
}

// A Seal closes the history before it. The key that signed it is then erased.
type Seal struct {
	Size      uint64 `json:"size"`
	Root      Hash   `json:"root"`
	NextKey   []byte `json:"next_key"`
	Signature []byte `json:"signature"`
}

// A Gap is a span of time from which events may be missing.
type Gap struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
	// Lost counts the missing events, and is zero when that is not known.
	Lost int `json:"lost,omitzero"`
}

// GenesisDetail is the detail of event 0.
type GenesisDetail struct {
	// Reason says why a successor was begun.
	Reason string `json:"reason,omitzero"`
}

// SealDetail is the detail of a seal, which has nothing to hide.
type SealDetail struct{}

// GapDetail says what caused a [Gap] and whom it may touch.
type GapDetail struct {
	Reason string `json:"reason"`
	// Sessions lost events. When empty, any session may have.
	Sessions []string `json:"sessions,omitempty"`
}

// A TornWrite records that an unacknowledged write was found incomplete.
type TornWrite struct {
	Bytes int `json:"bytes"`
	// Kept is the file that holds those bytes, relative to the home.
	Kept string `json:"kept"`
}

// A Snapshot vouches for a cached copy of the state after Size events.
type Snapshot struct {
	Size uint64 `json:"size"`
	Fold int    `json:"fold"`
	Hash Hash   `json:"hash"`
}

// EventType implements [Detail].
func (*GenesisDetail) EventType() Type { return TypeGenesis }

// EventType implements [Detail].
func (*SealDetail) EventType() Type { return TypeSeal }

// EventType implements [Detail].
func (*GapDetail) EventType() Type { return TypeGap }

// EventType implements [Detail].
func (*TornWrite) EventType() Type { return TypeTornWrite }

// EventType implements [Detail].
func (*Snapshot) EventType() Type { return TypeSnapshot }
