package events

// A Decision records a tool call, all that was seen of it, and what followed.
// The verdict and the rules are in the leaf.
type Decision struct {
	Facts
	Outcome
}

// Facts are the observations behind a decision. None depends on the policy
// but for what was saved, so the decision can be made again from the log alone,
// under any policy.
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
	// PartOf is the seq of the decision on the call that this act belongs to, where
	// a hook has seen that too.
	PartOf uint64 `json:"part_of,omitzero"`
	// SentElsewhere is how many bytes a sandbox's proxy has sent to other hosts, within
	// its budgets, that the log does not hold yet.
	SentElsewhere int64 `json:"sent_elsewhere,omitzero"`
	// Saved stands for the copies of what the call was about to change.
	Saved Saved `json:"saved,omitzero"`

	// Schedules identifies a prompt that the call has the agent send to itself later.
	Schedules Digest `json:"schedules,omitzero"`

	// Leaks are known secrets found in what the call would send.
	Leaks []Leak `json:"leaks,omitempty"`
	// Unscanned is set when the call sends more than could be scanned in time.
	Unscanned   bool `json:"unscanned,omitzero"`
	VaultLocked bool `json:"vault_locked,omitzero"`

	// Unaccepted is the hold under which the definition of an MCP tool waits.
	Unaccepted string `json:"unaccepted,omitzero"`

	// Attended is set when the agent is known to show a prompt for "ask".
	Attended bool `json:"attended,omitzero"`
	// Unwritable is set when the log could not be written at the time.
	Unwritable bool `json:"unwritable,omitzero"`
	// Late is set when the agent had stopped waiting for the answer.
	Late bool `json:"late,omitzero"`
	// RepoPolicy is the hash of the repository's own policy, if it has one.
	RepoPolicy Hash `json:"repo_policy,omitzero"`
	// TeamPolicy is the hash of the team's policy that was in force, if one was.
	TeamPolicy Hash `json:"team_policy,omitzero"`
	// Task is the seq of the contract that binds the session, if one does.
	Task uint64 `json:"task,omitzero"`
	// Engine is the version of the rules that judged these facts.
	Engine int `json:"engine"`
}

// An Outcome is what a decision does to the state. It is recorded rather than
// derived, so that an upgrade of the rules cannot change the past.
type Outcome struct {
	Reasons []Reason `json:"reasons,omitempty"`
	// OffTask says how the call strays from its contract, or from what the prompts have
	// named, whether or not that is enforced.
	OffTask []Reason `json:"off_task,omitempty"`
	// Approval is the seq of the approval that this decision spent.
	Approval uint64 `json:"approval,omitzero"`
	// Opens are the hosts that this approval lets the call reach from a sandbox. On a
	// hold for review, they are those that the reviewer is asked to open.
	Opens []string `json:"opens,omitempty"`
	// Grants are what a yes to this call stands for.
	Grants []Grant `json:"grants,omitempty"`
	// Grantable is set when those Grants, had they stood, would have let it through.
	Grantable bool `json:"grantable,omitzero"`
	// Review is set on a hold that only one of the team's reviewers can approve.
	Review bool `json:"review,omitzero"`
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
	// Team is set when the team's policy demands it, whatever the person's own says.
	Team bool `json:"team,omitzero"`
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
	// Yeses stand from now on, since the person had asked for the call in a prompt.
	Yeses []Grant `json:"yeses,omitempty"`
}

// Taint says, in words, what a session read that lowers trust in it. It is
// recorded at every such read, not only the first.
type Taint struct {
	// Untrusted names content that others wrote.
	Untrusted string `json:"untrusted,omitzero"`
	// Sensitive names a secret.
	Sensitive string `json:"sensitive,omitzero"`
	// Excused names content that others wrote, and that only the person's own word lets
	// pass. For a team's rules it makes the session untrusted.
	Excused string `json:"excused,omitzero"`
	// ExcusedSecret is to Sensitive what Excused is to Untrusted.
	ExcusedSecret string `json:"excused_secret,omitzero"`
}

// A Spend is one request counted against a budget.
type Spend struct {
	// To is a host, or "mcp:" and the name of a server.
	To    string `json:"to"`
	Bytes int64  `json:"bytes,omitzero"`
	// More counts further requests, whose bytes are included.
	More int `json:"more,omitzero"`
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
	// MoreSecrets is set when the output held more than Secrets has room for.
	MoreSecrets bool `json:"more_secrets,omitzero"`
	// Findings are what the scanner found in the output, and SuspectMail counts the
	// messages that it would withhold. Each that it did withhold is an event of its own.
	Findings    []Finding `json:"findings,omitempty"`
	SuspectMail int       `json:"suspect_mail,omitzero"`
	// Decoys are the paths of those whose values the output showed.
	Decoys []string `json:"decoys,omitempty"`
	// Links identify the addresses that a search listed.
	Links []Digest `json:"links,omitempty"`
	// Page is the host that a browser says it has come to.
	Page string `json:"page,omitzero"`
	// Unaccepted name the [Withheld] files behind the taint, which a person lifts by
	// accepting them all.
	Unaccepted []Digest `json:"unaccepted,omitempty"`
	// Marks are the decision's marks, with the content that the call left.
	Marks []Mark `json:"marks,omitempty"`
}

// Undelivered records that the hook had given up, and blocked its call, by the
// time that a decision to let the call through was stored.
type Undelivered struct {
	Decision uint64 `json:"decision"`
}

// EventType implements [Detail].
func (*Undelivered) EventType() Type { return TypeUndelivered }

// EventType implements [Detail].
func (*Decision) EventType() Type { return TypeDecision }

// EventType implements [Detail].
func (*Result) EventType() Type { return TypeResult }
