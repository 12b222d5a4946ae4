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
	// Listed are the packages that a file with [TraitManifest] listed before.
	Listed []string `json:"listed,omitempty"`
	// Excluded are the patterns of the files, directly in a folder, that its upload leaves out.
	Excluded []string `json:"excluded,omitempty"`
	// Content describes what a tool writes, or what a file holds now.
	Content Blob `json:"content,omitzero"`

	// Host is in lower case and ASCII, with a port unless it is the scheme's own.
	Host    string  `json:"host,omitzero"`
	Network Network `json:"network,omitzero"`
	Channel Channel `json:"channel,omitzero"`
	// Target is a repository as "host/owner/name", an MCP server, a package or
	// a vault reference.
	Target string `json:"target,omitzero"`
	// Scope is the part of a Host or Target that is acted on: a branch, a database,
	// a cluster and namespace, a cloud service, or an MCP tool and its object.
	Scope string `json:"scope,omitzero"`
	// Recipients are the addresses that mail is sent to, as far as the call shows them.
	Recipients []string `json:"recipients,omitempty"`
	// Act spells out the command and its folder, where the same words will always
	// mean the same thing.
	Act string `json:"act,omitzero"`
	// Push says which commits a git push would send.
	Push Push `json:"push,omitzero"`
	// Bytes counts what leaves the machine: path, query, headers and body.
	Bytes int64 `json:"bytes,omitzero"`
	// Count is how many effects one with [TraitMore] stands for.
	Count int `json:"count,omitzero"`

	// Loss is what a discard, a deletion or a write would destroy. A discard has
	// none if that could not be looked at.
	Loss *Loss `json:"loss,omitzero"`

	Traits []Trait `json:"traits,omitempty"`
	// Note says in a few words what could not be understood, or is unsafe.
	Note string `json:"note,omitzero"`
}

// A Push is the commits in a repository that lead to Tips, and that the remote is not
// Known to have. The ids are as they were before the call.
type Push struct {
	// Repo is the git directory.
	Repo  string   `json:"repo"`
	Tips  []string `json:"tips"`
	Known []string `json:"known,omitempty"`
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
	// EffectScriptedSend is a push, a publish or a change in a cloud or a forge that one of the
	// project's own scripts makes. That is routine, and matters only to what a task allows.
	EffectScriptedSend EffectKind = "scripted-send"
	// EffectConnect is an act of a sandbox's proxy: a connection to Host, a request
	// there whose method and path are the Scope, or dialling the address Target at
	// which Host was found. Count and Bytes are the run's requests and bytes to Host
	// so far, with this act's.
	EffectConnect EffectKind = "connect"
	// EffectInstall installs or runs the package Target, which the project does
	// not list.
	EffectInstall EffectKind = "install"
	// EffectMalware installs or runs the package Target, which the advisory in the
	// Note lists as malicious. With [TraitUnresolved] only some versions are listed,
	// and the one that would be installed may be. Path is the file that names it, if any.
	EffectMalware EffectKind = "malware"
	// EffectLookalike installs or runs the package Target, whose name is a near miss
	// of the one in the Note.
	EffectLookalike EffectKind = "lookalike"
	// EffectInlineCode runs code that shows a connection, a subprocess, a write
	// outside the workspace or obfuscation. It is on the command line, or in the
	// file at Path, which the session wrote.
	EffectInlineCode EffectKind = "inline-code"
	// EffectRunStream runs a download or decoded text as the program.
	EffectRunStream EffectKind = "run-stream"
	// EffectStartAgent starts another coding agent.
	EffectStartAgent EffectKind = "start-agent"
	// EffectDiscard throws away work that git holds, in the repository at Path.
	EffectDiscard EffectKind = "discard"
	// EffectDestroy removes infrastructure.
	EffectDestroy EffectKind = "destroy"
	// EffectErase destroys data that is kept in no file of this machine's: in a
	// database, a volume, a backup or a service. The Note says how.
	EffectErase EffectKind = "erase"
	// EffectIrreversible is another act that cannot be taken back. The Note says which.
	EffectIrreversible EffectKind = "irreversible"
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
	// EffectSample is the MCP server Target asking to prompt its client's model.
	EffectSample EffectKind = "sample"
	// EffectUnknownTool is an agent's tool that fwlog does not know.
	EffectUnknownTool EffectKind = "unknown-tool"
	// EffectUnparsable is a call that could not be understood.
	EffectUnparsable EffectKind = "unparsable"
	// EffectOversize is a call past a stated limit.
	EffectOversize EffectKind = "oversize"
	// EffectUnseen is a part of a call that could not be looked at, because of a
	// limit or an error. The Note says which.
	EffectUnseen EffectKind = "unseen"
)

// A Zone says whose a path is.
type Zone string

// The zones.
const (
	ZoneWorkspace Zone = "workspace" // the session's repository, its worktrees and added folders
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
	RoleDecoy        Role = "decoy"        // planted, worthless credentials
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
	NetworkPrivate  Network = "private"  // a home's or an office's; only a proxy tells this
)

// A Channel is the way that a fetch or a send travels.
type Channel string

// The channels.
const (
	ChannelWeb      Channel = "web"    // the agent's own fetch tool
	ChannelSearch   Channel = "search" // the agent's own web search
	ChannelHTTP     Channel = "http"   // curl and its kin
	ChannelForge    Channel = "forge"  // gh and glab
	ChannelMCP      Channel = "mcp"
	ChannelGit      Channel = "git"
	ChannelPackage  Channel = "package" // a package or image registry
	ChannelCloud    Channel = "cloud"   // cloud storage and deployments
	ChannelRemote   Channel = "remote"  // ssh, scp, rsync, raw sockets, mail, DNS
	ChannelDatabase Channel = "database"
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
	// TraitNew is a write to a path at which there is nothing yet, and
	// TraitAbsent a deletion at one.
	TraitNew    Trait = "new"
	TraitAbsent Trait = "absent"
	// TraitIgnored is a change to an untracked path that git ignores, or that holds a tool's
	// cache or report. It is looked for only where a task has a use for it.
	TraitIgnored Trait = "ignored"
	// TraitUpload is a read whose content leaves the machine, or a request with a body.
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
	// TraitIssue is such a write that is to an issue or a forum's thread.
	TraitIssue Trait = "issue"
	// TraitOrigin is a Target that is the workspace's own origin or, for a read from a
	// forge, the parent of which that is a fork.
	TraitOrigin Trait = "origin"
	// TraitDeletes is an MCP call that removes something.
	TraitDeletes Trait = "deletes"
	// TraitRepoDefined is an MCP server that the repository configured.
	TraitRepoDefined Trait = "repo-defined"
	// TraitUnnamed is an MCP server that the agent did not identify.
	TraitUnnamed Trait = "unnamed"
	// TraitConfigured is a fetch from one of a repository's existing remotes.
	TraitConfigured Trait = "configured"
	// TraitCut is a run whose Args are only the first of its words.
	TraitCut Trait = "cut"
	// TraitInteractive is an unparsable call that opens a shell, whose later
	// input no hook sees.
	TraitInteractive Trait = "interactive"
	// TraitPlain is a request, or a use of a secret, over http rather than https.
	TraitPlain Trait = "plain"
	// TraitUnsafe is a use of a secret by a request that could disclose it, or a
	// connection that is used to ask for another host. The Note says how.
	TraitUnsafe Trait = "unsafe"
	// TraitInspected is a connection whose requests the proxy reads, and
	// TraitConnected an act on one that it has been let make.
	TraitInspected Trait = "inspected"
	TraitConnected Trait = "connected"
	// TraitUnshown is a read or a request whose content the agent does not get to see.
	TraitUnshown Trait = "unshown"
	// TraitHandedOn is such a read of a credential that another program is given.
	TraitHandedOn Trait = "handed-on"
	// TraitListed is a fetch of an address just as a search result listed it.
	TraitListed Trait = "listed"
	// TraitReadOnly is a command for another machine that only looks at things there.
	TraitReadOnly Trait = "read-only"
	// TraitNavigates is a fetch that takes a browser to a page.
	TraitNavigates Trait = "navigates"
	// TraitManifest is an untrusted session's first write of a list of packages.
	TraitManifest Trait = "manifest"
	// TraitMore sums up Count further effects, each of which was judged just as an
	// earlier one of the call. Its Path is the folder that holds them all.
	TraitMore Trait = "more"
)

// Has reports whether e has the trait.
func (e Effect) Has(trait Trait) bool { return slices.Contains(e.Traits, trait) }

// ReadsOutside reports whether e is a request whose answer is a page, a search's
// results or an MCP server's, from beyond this machine's own files and servers.
func (e Effect) ReadsOutside() bool {
	answered := e.Channel == ChannelWeb || e.Channel == ChannelSearch || e.Channel == ChannelHTTP || e.Channel == ChannelMCP
	return (answered || e.Has(TraitAuthored)) && e.Network != NetworkLoopback && !e.Has(TraitUnshown)
}
