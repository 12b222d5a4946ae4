package events

import "time"

// PackageIndex puts an index of malicious packages in force. The zero value
// puts none in force.
type PackageIndex struct {
	Digest Hash `json:"digest,omitzero"`
	// Source is the file, folder or address that the advisories came from.
	Source string `json:"source,omitzero"`
	// Newest is when any of them was last modified.
	Newest time.Time `json:"newest,omitzero"`
	// Packages counts those that it lists, by ecosystem.
	Packages map[string]int `json:"packages,omitempty"`
}

// EventType implements [Detail].
func (*PackageIndex) EventType() Type { return TypePackageIndex }
