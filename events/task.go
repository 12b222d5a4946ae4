package events

// TaskStart binds the sessions of a workspace to a contract, until a [TaskEnd]. A
// task is known by the seq of this event. It counts for nothing while the
// workspace has another.
type TaskStart struct {
	Workspace string `json:"workspace"`
	// Text is the contract, in TOML.
	Text string `json:"text"`
}

// TaskEnd releases a workspace from its contract.
type TaskEnd struct {
	Task uint64 `json:"task"`
	// Missing names the evidence that was not there and fresh.
	Missing []string `json:"missing,omitempty"`
	// Files is the fingerprint of the workspace's files, if they could be read.
	Files Hash `json:"files,omitzero"`
}

// TaskEvidence records a run of a contract's command, or an artifact.
type TaskEvidence struct {
	Task uint64 `json:"task"`
	Name string `json:"name"`
	// After is the last event before the command began, or the file was read. In a
	// session it is the call's decision.
	After uint64 `json:"after"`
	// Files is the fingerprint of the workspace's files afterwards.
	Files  Hash `json:"files,omitzero"`
	Failed bool `json:"failed,omitzero"`
	// Doubt says why the run shows neither success nor failure.
	Doubt    string   `json:"doubt,omitzero"`
	Artifact Artifact `json:"artifact,omitzero"`
}

// An Artifact is a file that is given as evidence. Its hash has no key, so that
// whoever is handed the file can compare it.
type Artifact struct {
	Path   string `json:"path"`
	Size   int64  `json:"size"`
	SHA256 Hash   `json:"sha256"`
}

// TaskAttest records a person's word in place of a piece of evidence.
type TaskAttest struct {
	Task uint64 `json:"task"`
	Name string `json:"name"`
	Word string `json:"word"`
	// After and Files are as in [TaskEvidence].
	After uint64 `json:"after"`
	Files Hash   `json:"files,omitzero"`
}

// TaskStop records how a task stood when an agent wanted to stop.
type TaskStop struct {
	Task    uint64      `json:"task"`
	Outcome TaskOutcome `json:"outcome"`
	// Missing and Files are as in [TaskEnd].
	Missing []string `json:"missing,omitempty"`
	Files   Hash     `json:"files,omitzero"`
}

// A TaskOutcome says what came of an agent's stop.
type TaskOutcome string

// The outcomes.
const (
	TaskComplete   TaskOutcome = "complete"
	TaskSentBack   TaskOutcome = "sent-back"
	TaskWaiting    TaskOutcome = "waiting" // for the person's answer, or on a hold
	TaskIncomplete TaskOutcome = "incomplete"
)

// A Scope is what a prompt names as the task.
type Scope struct {
	// Paths are globs, relative to the workspace.
	Paths []string `json:"paths,omitempty"`
	// Acts are those that it asks for, and Barred those that it says not to do.
	Acts   []Act `json:"acts,omitempty"`
	Barred []Act `json:"barred,omitempty"`
}

// An Act is a kind of thing that a call does, as a person would name it.
type Act string

// The acts.
const (
	ActDelete  Act = "delete"
	ActInstall Act = "install"
	ActNetwork Act = "network"
	ActSend    Act = "send"
	ActPush    Act = "push"
	ActPublish Act = "publish"
	ActDeploy  Act = "deploy"
	// ActPushDefault is a push to anything but a topic branch, or the merge of a pull request.
	ActPushDefault Act = "push-default"
)

// EventType implements [Detail].
func (*TaskStart) EventType() Type { return TypeTaskStart }

// EventType implements [Detail].
func (*TaskEnd) EventType() Type { return TypeTaskEnd }

// EventType implements [Detail].
func (*TaskEvidence) EventType() Type { return TypeTaskEvidence }

// EventType implements [Detail].
func (*TaskAttest) EventType() Type { return TypeTaskAttest }

// EventType implements [Detail].
func (*TaskStop) EventType() Type { return TypeTaskStop }
