package events

// Policy puts a policy in force. Its leaf holds the hash of Text.
type Policy struct {
	// Text is empty for the built-in policy.
	Text string `json:"text"`
}

// RepoPolicy keeps a repository's policy for the decisions that name it. Its
// leaf holds the hash of Text.
type RepoPolicy struct {
	Path string `json:"path"`
	Text string `json:"text"`
}

// Install records that hooks were added to the leaf's agent.
type Install struct {
	Scope        string `json:"scope"`
	Path         string `json:"path"`
	AgentVersion string `json:"agent_version,omitzero"`
	// Command is the hook's command line, without the shell around it.
	Command string `json:"command,omitzero"`
	// Revision says which of the agent's events were hooked. It rises when a release
	// of fwlog hooks more of them.
	Revision int `json:"revision,omitzero"`
}

// Uninstall records that hooks were removed from the leaf's agent.
type Uninstall Install

// EventType implements [Detail].
func (*Policy) EventType() Type { return TypePolicy }

// EventType implements [Detail].
func (*RepoPolicy) EventType() Type { return TypeRepoPolicy }

// EventType implements [Detail].
func (*Install) EventType() Type { return TypeInstall }

// EventType implements [Detail].
func (*Uninstall) EventType() Type { return TypeUninstall }
