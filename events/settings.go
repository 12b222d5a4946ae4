package events

// SettingsEdit records that fwlog changed another program's settings, other than
// to add hooks. It replaces any earlier one with the same Purpose and Path.
type SettingsEdit struct {
	Purpose EditPurpose `json:"purpose"`
	// Program is the agent or MCP client that reads the file at Path.
	Program string `json:"program"`
	Path    string `json:"path"`
	// Removed is set when the file no longer holds any such change.
	Removed bool `json:"removed,omitzero"`
	// Settings are what it takes to put the file back, where it does not say so itself.
	Settings []Setting `json:"settings,omitempty"`
}

// An EditPurpose says what a [SettingsEdit] is for.
type EditPurpose string

// The purposes.
const (
	ForGateway EditPurpose = "gateway" // MCP servers start through the gateway
	ForSandbox EditPurpose = "sandbox" // the agent's own sandbox enforces the policy
)

// A Setting is one value that was changed. Before and After are JSON, or empty for none.
type Setting struct {
	Key    []string `json:"key"`
	Before string   `json:"before,omitzero"`
	After  string   `json:"after,omitzero"`
}

// EventType implements [Detail].
func (*SettingsEdit) EventType() Type { return TypeSettingsEdit }
