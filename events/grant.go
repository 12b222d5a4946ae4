package events

// A Grant is something that a session need not ask about again.
type Grant struct {
	Kind   GrantKind `json:"kind"`
	Target string    `json:"target"`
	// Own is set on a [GrantBudget] that renews the person's budget, and not their team's.
	Own bool `json:"own,omitzero"`
}

// A GrantKind says what a [Grant] covers, and so what its target is.
type GrantKind string

// The kinds of grant.
const (
	GrantFetch    GrantKind = "fetch"    // fetches from a host
	GrantPush     GrantKind = "push"     // topic pushes to a remote
	GrantBranch   GrantKind = "branch"   // pushes to one other branch
	GrantForge    GrantKind = "forge"    // comments and edits in a repository
	GrantHost     GrantKind = "host"     // commands on a machine, and copies to it
	GrantLook     GrantKind = "look"     // commands that only look at a machine
	GrantService  GrantKind = "service"  // requests of a web or cloud service, or changes in a namespace
	GrantDatabase GrantKind = "database" // queries and changes in a database
	GrantTool     GrantKind = "tool"     // one kind of MCP call, on one object
	GrantEdit     GrantKind = "edit"     // edits of a file
	GrantRun      GrantKind = "run"      // runs of a script
	GrantPackage  GrantKind = "package"  // installing and running a package
	GrantAgent    GrantKind = "agent"    // starting an agent
	GrantCommit   GrantKind = "commit"   // adding and committing a secret file

	GrantConnect   GrantKind = "connect"   // a sandbox's connections to a host or an address
	GrantSecret    GrantKind = "secret"    // a sandbox's requests with a secret, to one host
	GrantOverspend GrantKind = "overspend" // a sandbox's going over its budget for a host

	// GrantResend is one act that sends something, done again, and GrantRepeat is
	// any other. An approval stands for neither, since it is for one run.
	GrantResend GrantKind = "resend"
	GrantRepeat GrantKind = "repeat"

	// GrantBudget does not stand: it renews the budget of a [Spend]'s
	// destination, or with an empty target the session's total, once.
	GrantBudget GrantKind = "budget"

	// GrantMCP is in the logs of v0.1.0, for all of a server's writes. It covers nothing.
	GrantMCP GrantKind = "mcp"
)

// Outward reports whether a secret could leave the machine under a grant of this
// kind. A yes to such a thing ends when its session learns a new secret.
func (k GrantKind) Outward() bool { return k != GrantRepeat && k != GrantPackage && k != GrantCommit }

// A Request is something that the person asked for in a prompt.
type Request struct {
	Kind   RequestKind `json:"kind"`
	Target string      `json:"target,omitzero"`
}

// A RequestKind says what a [Request] is for, and so what its target is.
type RequestKind string

// The kinds of request.
const (
	RequestPush    RequestKind = "push"         // a topic branch, to the origin
	RequestPull    RequestKind = "pull-request" // opening or answering one at the origin
	RequestTracker RequestKind = "tracker"      // writing to a tracker, or with no target to the origin's issues
	RequestPackage RequestKind = "package"
	RequestLook    RequestKind = "look" // reading on a host
)

// AllowAdd lets the sessions of one project do something without a question.
type AllowAdd struct {
	Workspace string  `json:"workspace"`
	Grants    []Grant `json:"grants"`
	// Decision is the seq of the call that the grants were made to fit.
	Decision uint64 `json:"decision"`
}

// AllowRemove takes back an [AllowAdd]. It tightens, so it needs no signature.
type AllowRemove struct {
	Added uint64 `json:"added"`
}

// EventType implements [Detail].
func (*AllowAdd) EventType() Type { return TypeAllowAdd }

// EventType implements [Detail].
func (*AllowRemove) EventType() Type { return TypeAllowRemove }
