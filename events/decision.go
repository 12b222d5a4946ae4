package events

// A Decision records a tool call, all that was seen of it, and what followed.
// The verdict and the rules are in the leaf.
type Decision struct {
	Facts
	Outcome
}

// Facts are the observations behind a decision. None depends on the policy, so
// the decision can be made again from the log alone, under any policy.
type Facts struct {
	// Command is the redacted shell command. For other tools it is the path,
	// address or arguments that say what the call is about.
	Command string `json:"command,omitzero"`
	// Cut describes the whole command when only its beginning fitted.
	Cut Blob   `json:"cut,omitzero"`
	Dir string `json:"dir,omitzero"`
	// Action identifies the tool, its whole unredacted input and the directory.
	Action   Digest   `json:"action"`
	Subagent string   `json:"subagent,omitzero"`
	Effects  []Effect `json:"effects,omitempty"`

	// Leaks are known secrets found in what the call would send.
	Leaks []Leak `json:"leaks,omitempty"`
	// Unscanned is set when the call sends more than could be scanned in time.
	Unscanned   bool `json:"unscanned,omitzero"`
	VaultLocked bool `json:"vault_locked,omitzero"`

	// Attended is set when the agent is known to show a prompt for "ask".
	Attended bool `json:"attended,omitzero"`
	// Unwritable is set when the log could not be written at the time.
	Unwritable bool `json:"unwritable,omitzero"`
	// RepoPolicy is the hash of the repository's own policy, if it has one.
	RepoPolicy Hash `json:"repo_policy,omitzero"`
	// Engine is the version of the rules that judged these facts.
	Engine int `json:"engine"`
}

// An Outcome is what a decision does to the state. It is recorded rather than
// derived, so that an upgrade of the rules cannot change the past.
type Outcome struct {
	Reasons []Reason `json:"reasons,omitempty"`
	// Approval is the seq of the approval that this decision spent.
	Approval uint64 `json:"approval,omitzero"`
	// Grants are what a yes to this call stands for.
	Grants []Grant `json:"grants,omitempty"`
	// IfRun takes effect with the decision when that lets the call through,
	// and with its result when the person was asked.
	IfRun Consequences `json:"if_run,omitzero"`
}

// A Reason is one rule's objection to a call.
type Reason struct {
	Rule string `json:"rule"`
	// Subject is the path, host or program that the rule fired on.
	Subject string `json:"subject,omitzero"`
	// Cause is the seq of the earlier event that made the rule apply.
	Cause uint64 `json:"cause,omitzero"`
}

// Consequences are what running a call does to its session.
type Consequences struct {
	Taint
	Spend []Spend `json:"spend,omitempty"`
	// Edits is set when the call changes files, which breaks a loop.
	Edits bool `json:"edits,omitzero"`
	// Temp are the temporary files and folders that the call writes.
	Temp  []string `json:"temp,omitempty"`
	Marks []Mark   `json:"marks,omitempty"`
}

// Taint says, in words, what a session read that lowers trust in it. It is
// recorded at every such read, not only the first.
type Taint struct {
	// Untrusted names content that others wrote.
	Untrusted string `json:"untrusted,omitzero"`
	// Sensitive names a secret.
	Sensitive string `json:"sensitive,omitzero"`
}

// A Spend is one request counted against a budget.
type Spend struct {
	// To is a host, or "mcp:" and the name of a server.
	To    string `json:"to"`
	Bytes int64  `json:"bytes,omitzero"`
}

// A Mark follows a file that was downloaded, or that an untrusted session wrote
// outside its workspace, into other sessions.
type Mark struct {
	Path       string `json:"path"`
	Downloaded bool   `json:"downloaded,omitzero"`
	// Folder is set when the mark covers all that lies under Path.
	Folder bool `json:"folder,omitzero"`
	// Copy is set for a copy of a file that bears no mark. Its content is not
	// followed, or the original would bear one too.
	Copy bool `json:"copy,omitzero"`
	// Content is known once the call has run.
	Content Blob `json:"content,omitzero"`
}

// A Grant is something that a session need not ask about again.
type Grant struct {
	Kind   GrantKind `json:"kind"`
	Target string    `json:"target"`
}

// A GrantKind says what a [Grant] covers, and so what its target is.
type GrantKind string

// The kinds of grant.
const (
	GrantFetch GrantKind = "fetch" // fetches from a host
	GrantPush  GrantKind = "push"  // topic pushes to a remote
	GrantForge GrantKind = "forge" // comments and edits in a repository
	GrantMCP   GrantKind = "mcp"   // a server's writes other than deletes
	GrantEdit  GrantKind = "edit"  // edits of a file
	// GrantBudget does not stand: it renews the budget of a [Spend]'s
	// destination, or with an empty target the session's total, once.
	GrantBudget GrantKind = "budget"
)

// A Status says how a call that ran ended.
type Status string

// The statuses.
const (
	Succeeded   Status = "ok"
	Failed      Status = "failed"
	Interrupted Status = "interrupted"
)

// A Result records that a call ran, but never its output. After an "ask" it is
// also the record of the person's yes.
type Result struct {
	// Decision is the seq of the call's decision, or zero if none was seen.
	Decision uint64 `json:"decision,omitzero"`
	Status   Status `json:"status"`
	Output   Blob   `json:"output"`
	// Unread is set when the output was too large to look at.
	Unread bool `json:"unread,omitzero"`
	Taint
	Secrets []SeenSecret `json:"secrets,omitempty"`
	// Marks are the decision's marks, with the content that the call left.
	Marks []Mark `json:"marks,omitempty"`
}

// EventType implements [Detail].
func (*Decision) EventType() Type { return TypeDecision }

// EventType implements [Detail].
func (*Result) EventType() Type { return TypeResult }
