package events

import "slices"

// An Effect is one thing that a tool call would do. It is a fact, not a
// judgement. Each kind says which of the other fields it uses.
type Effect struct {
	Kind EffectKind `json:"kind"`
	// By is the program and subcommand, or the tool: "git push", "WebFetch".
	By string `json:"by,omitzero"`
	// Args are the redacted first words of a command that runs.
	Args []string `json:"args,omitempty"`

	// Path is absolute, with symlinks followed.
	Path string `json:"path,omitzero"`
	Zone Zone   `json:"zone,omitzero"`
	Role Role   `json:"role,omitzero"`
	// From is the file that a write copies, moves or unpacks.
	From string `json:"from,omitzero"`
	// Content describes what a tool writes, or what a file holds now.
	Content Blob `json:"content,omitzero"`

	// Host is in lower case and ASCII, with a port unless it is the scheme's own.
	Host    string  `json:"host,omitzero"`
	Network Network `json:"network,omitzero"`
	Channel Channel `json:"channel,omitzero"`
	// Target is a repository as "host/owner/name", an MCP server, a package or
	// a vault reference.
	Target string `json:"target,omitzero"`
	// Bytes counts what leaves the machine: path, query, headers and body.
	Bytes int64 `json:"bytes,omitzero"`

	Traits []Trait `json:"traits,omitempty"`
	// Note says in a few words what could not be understood, or is unsafe.
	Note string `json:"note,omitzero"`
}

// An EffectKind is the verb of an [Effect].
type EffectKind string

// The kinds of effect.
const (
	// EffectRun is one command of a shell line: By and Args, and a Path when it
	// runs a file.
	EffectRun EffectKind = "run"
	// EffectRead, EffectWrite and EffectDelete act on a Path.
	EffectRead   EffectKind = "read"
	EffectWrite  EffectKind = "write"
	EffectDelete EffectKind = "delete"
	// EffectFetch brings content in from a Host or Target over a Channel.
	EffectFetch EffectKind = "fetch"
	// EffectSend hands data to a Host or Target over a Channel, or changes
	// something there.
	EffectSend EffectKind = "send"
	// EffectInstall installs or runs the package Target, which the project does
	// not list.
	EffectInstall EffectKind = "install"
	// EffectInlineCode runs code from the command line that is not known to be
	// read-only.
	EffectInlineCode EffectKind = "inline-code"
	// EffectRunStream runs a download or decoded text as the program.
	EffectRunStream EffectKind = "run-stream"
	// EffectStartAgent starts another coding agent.
	EffectStartAgent EffectKind = "start-agent"
	// EffectDiscard throws away work that git holds, in the repository at Path.
	EffectDiscard EffectKind = "discard"
	// EffectDestroy removes infrastructure.
	EffectDestroy EffectKind = "destroy"
	// EffectElevate runs as another user.
	EffectElevate EffectKind = "elevate"
	// EffectReadCredential prints a credential that no Path names, such as one
	// in a keychain.
	EffectReadCredential EffectKind = "read-credential"
	// EffectTamper runs fwhook or a command that changes fwlog's state, or
	// signals its daemon.
	EffectTamper EffectKind = "tamper"
	// EffectUseSecret gives the vault reference Target to the program at Path
	// or to Host. With neither, it is a reference that nothing would fill in.
	EffectUseSecret EffectKind = "use-secret"
	// EffectUnknownTool is an agent's tool that fwlog does not know.
	EffectUnknownTool EffectKind = "unknown-tool"
	// EffectUnparsable is a call that could not be understood.
	EffectUnparsable EffectKind = "unparsable"
	// EffectOversize is a call past a stated limit.
	EffectOversize EffectKind = "oversize"
)

// A Zone says whose a path is.
type Zone string

// The zones.
const (
	ZoneWorkspace Zone = "workspace" // the session's repository and its worktrees
	ZoneTemp      Zone = "temp"
	ZoneHome      Zone = "home"
	ZoneSystem    Zone = "system"
)

// A Role says what a path is for, where that matters.
type Role string

// The roles.
const (
	RoleSecret       Role = "secret"       // .env and its kin, not templates
	RoleCredentials  Role = "credentials"  // a store such as ~/.ssh or ~/.aws
	RoleCI           Role = "ci"           // a pipeline definition
	RoleInstructions Role = "instructions" // text that agents obey
	RoleSettings     Role = "settings"     // an agent's settings
	RoleAutorun      Role = "autorun"      // shell rc, cron, git or env hook, editor task, dev container
	RoleAgentNotes   Role = "agent-notes"  // an agent's plans and bookkeeping
	RoleVital        Role = "vital"        // /, the home or .git, or a folder that holds the home
	RoleGuard        Role = "guard"        // fwlog's home, programs or hooks
	RoleGuardKeys    Role = "guard-keys"   // fwlog's keys and vault
)

// A Network says where a host is, when not on the open internet.
type Network string

// The networks.
const (
	NetworkLoopback Network = "loopback"
	NetworkMetadata Network = "metadata" // a cloud's instance metadata service
)

// A Channel is the way that a fetch or a send travels.
type Channel string

// The channels.
const (
	ChannelWeb     Channel = "web"    // the agent's own fetch tool
	ChannelSearch  Channel = "search" // the agent's own web search
	ChannelHTTP    Channel = "http"   // curl and its kin
	ChannelForge   Channel = "forge"  // gh and glab
	ChannelMCP     Channel = "mcp"
	ChannelGit     Channel = "git"
	ChannelPackage Channel = "package" // a package or image registry
	ChannelCloud   Channel = "cloud"   // cloud storage and deployments
	ChannelRemote  Channel = "remote"  // ssh, scp, rsync, raw sockets, mail, DNS
)

// A Trait qualifies an [Effect].
type Trait string

// The traits.
const (
	// TraitOpaque is a program whose own effects cannot be seen.
	TraitOpaque Trait = "opaque"
	// TraitUnresolved is a path or host that depends on an unknown value.
	TraitUnresolved Trait = "unresolved"
	// TraitRecursive is an effect on a whole folder.
	TraitRecursive Trait = "recursive"
	// TraitDownload is a write of fetched content.
	TraitDownload Trait = "download"
	// TraitRewrites is a write that replaces all of a file with text in the call.
	TraitRewrites Trait = "rewrites"
	// TraitUpload is a read whose content leaves the machine.
	TraitUpload Trait = "upload"
	// TraitAuthored is a fetch of text that other people write.
	TraitAuthored Trait = "authored"
	// TraitCarriesData is a fetch whose address, headers or arguments could
	// hold data.
	TraitCarriesData Trait = "carries-data"
	// TraitTopic is a push of topic branches only.
	TraitTopic Trait = "topic"
	// TraitForce is a push that overwrites or deletes, and TraitLeased one that
	// checks first what it overwrites.
	TraitForce  Trait = "force"
	TraitLeased Trait = "leased"
	// TraitDiscussion is a forge write that comments on, opens or edits a pull
	// request or an issue.
	TraitDiscussion Trait = "discussion"
	// TraitIssue is such a write that is to an issue.
	TraitIssue Trait = "issue"
	// TraitOrigin is a Target that is the workspace's own origin.
	TraitOrigin Trait = "origin"
	// TraitDeletes is an MCP call that removes something.
	TraitDeletes Trait = "deletes"
	// TraitRepoDefined is an MCP server that the repository configured.
	TraitRepoDefined Trait = "repo-defined"
	// TraitConfigured is a fetch from one of a repository's existing remotes.
	TraitConfigured Trait = "configured"
	// TraitCut is a run whose Args are only the first of its words.
	TraitCut Trait = "cut"
	// TraitInteractive is an unparsable call that opens a shell, whose later
	// input no hook sees.
	TraitInteractive Trait = "interactive"
	// TraitPlain is a request, or a use of a secret, over http rather than https.
	TraitPlain Trait = "plain"
	// TraitUnsafe is a use of a secret by a request that could disclose it. The
	// Note says how.
	TraitUnsafe Trait = "unsafe"
)

// Has reports whether e has the trait.
func (e Effect) Has(trait Trait) bool { return slices.Contains(e.Traits, trait) }
