package events

// A StartSource says how a session came to start.
type StartSource string

// The sources that change a session's trust. Agents may report others.
const (
	SourceStartup StartSource = "startup"
	SourceClear   StartSource = "clear"
	SourceResume  StartSource = "resume"
	SourceCompact StartSource = "compact"
	SourceFork    StartSource = "fork"
	// SourceUnseen marks a start that fwlog inferred from a later event.
	SourceUnseen StartSource = "unseen"
)

// SessionStart records where and as whom a session runs.
type SessionStart struct {
	Source         StartSource `json:"source"`
	Dir            string      `json:"dir"`
	Workspace      string      `json:"workspace"`
	Home           string      `json:"home,omitzero"`
	Machine        string      `json:"machine,omitzero"`
	User           string      `json:"user,omitzero"`
	PermissionMode string      `json:"permission_mode,omitzero"`
	Transcript     string      `json:"transcript,omitzero"`
	GitRemote      string      `json:"git_remote,omitzero"`
	GitCommit      string      `json:"git_commit,omitzero"`
	GitBranch      string      `json:"git_branch,omitzero"`
	AgentVersion   string      `json:"agent_version,omitzero"`
	Process        Process     `json:"process,omitzero"`
	// Job is that of a runner in a team's pool.
	Job string `json:"job,omitzero"`
	// Bare is set when the workspace was scanned, and has no start-up files.
	Bare bool `json:"bare,omitzero"`
	// Taint is what the session may have read before the log met it.
	Taint
}

// A Process identifies an agent's process, even after its id is used again.
type Process struct {
	PID int `json:"pid"`
	// Start is when it began, in the system's own units.
	Start uint64 `json:"start"`
}

// SessionEnd records that an agent closed a session. It may still be resumed.
type SessionEnd struct {
	Reason string `json:"reason,omitzero"`
}

// A Prompt records a message to the model, but never its text.
type Prompt struct {
	Length int `json:"length"`
	// Hosts are those that the person named.
	Hosts []string `json:"hosts,omitempty"`
	// Typed is set when a person wrote some of it. Requests are what that part asks
	// for, and Refusals what it says not to do.
	Typed    bool          `json:"typed,omitzero"`
	Requests []Request     `json:"requests,omitempty"`
	Refusals []RequestKind `json:"refusals,omitempty"`
	Scope    Scope         `json:"scope,omitzero"`
	// PermissionMode can change from turn to turn, and Claude Code names none at the start.
	PermissionMode string `json:"permission_mode,omitzero"`
}

// A Subagent is a helper that shares its session's state.
type Subagent struct {
	ID   string `json:"id,omitzero"`
	Kind string `json:"kind,omitzero"`
	// Parent is set when the subagent is a session of its own, that of the event. It
	// is a session that may have started it, and the two share their taint.
	Parent string `json:"parent,omitzero"`
}

// SubagentStart records that a [Subagent] began.
type SubagentStart Subagent

// SubagentStop records that a [Subagent] finished.
type SubagentStop Subagent

// TurnEnd records that the agent stopped and waits for the person.
type TurnEnd struct{}

// ConfigChange records that an agent's settings changed under a session.
type ConfigChange struct {
	Source string `json:"source,omitzero"`
	Path   string `json:"path,omitzero"`
	// Blocked says why the change was refused, if it was.
	Blocked string `json:"blocked,omitzero"`
}

// WorkspaceAdd records folders that the person gave a session to work in, beside
// the one where it began. They count until the agent is started again.
type WorkspaceAdd struct {
	Dirs []string `json:"dirs"`
}

// A Notice records a hook event of a kind that fwlog has no use for.
type Notice struct {
	Name string `json:"name"`
}

// Malformed records input that could not be understood, and was refused.
type Malformed struct {
	Reason string `json:"reason"`
	Input  Blob   `json:"input"`
}

// A Blob stands for content that the log does not hold.
type Blob struct {
	Size   int64  `json:"size"`
	Digest Digest `json:"digest,omitzero"`
}

// EventType implements [Detail].
func (*SessionStart) EventType() Type { return TypeSessionStart }

// EventType implements [Detail].
func (*SessionEnd) EventType() Type { return TypeSessionEnd }

// EventType implements [Detail].
func (*Prompt) EventType() Type { return TypePrompt }

// EventType implements [Detail].
func (*SubagentStart) EventType() Type { return TypeSubagentStart }

// EventType implements [Detail].
func (*SubagentStop) EventType() Type { return TypeSubagentStop }

// EventType implements [Detail].
func (*TurnEnd) EventType() Type { return TypeTurnEnd }

// EventType implements [Detail].
func (*ConfigChange) EventType() Type { return TypeConfigChange }

// EventType implements [Detail].
func (*WorkspaceAdd) EventType() Type { return TypeWorkspaceAdd }

// EventType implements [Detail].
func (*Notice) EventType() Type { return TypeNotice }

// EventType implements [Detail].
func (*Malformed) EventType() Type { return TypeMalformed }
