package events

// An Inventory lists start-up files of one folder: the settings, hooks, MCP servers,
// skills and instructions through which a repository acts on an agent. A long one
// takes several events.
type Inventory struct {
	Dir   string        `json:"dir"`
	Files []StartupFile `json:"files"`
}

// A StartupFile is one file of an [Inventory].
type StartupFile struct {
	// Path is relative to the workspace.
	Path string `json:"path"`
	Kind string `json:"kind,omitzero"`
	// Content is zero for a file that is gone.
	Content Digest `json:"content,omitzero"`
	// Added is set in a drift, for a file that was not there before.
	Added bool `json:"added,omitzero"`
	// Serious are the rules of its serious findings.
	Serious []string `json:"serious,omitempty"`
}

// WorkspaceScan records a folder's whole [Inventory], when the log first meets it.
type WorkspaceScan Inventory

// WorkspaceDrift records those files of a folder that have come, changed or gone since.
type WorkspaceDrift Inventory

// EventType implements [Detail].
func (*WorkspaceScan) EventType() Type { return TypeWorkspaceScan }

// EventType implements [Detail].
func (*WorkspaceDrift) EventType() Type { return TypeWorkspaceDrift }
