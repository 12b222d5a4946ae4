package events

import "strings"

// SandboxAgent is the agent of a sandbox's own events. A run of a sandbox is a
// session, whose id is the run's.
const SandboxAgent = "sandbox"

// runMark joins a session's id to its run's. No hook's id can hold it.
const runMark = "@"

// InRun returns the log's id for a session that an agent began inside a sandbox.
// Any program there can make up a session's id, so each belongs to one run.
func InRun(session, run string) string { return session + runMark + run }

// SplitRun is the inverse of [InRun]. run is empty for a session outside a sandbox.
func SplitRun(id string) (session, run string) {
	session, run, _ = strings.Cut(id, runMark)
	return session, run
}

// SandboxStart records a program and its limits, before it starts in a sandbox.
type SandboxStart struct {
	// Command is redacted, as a decision's is.
	Command   string `json:"command"`
	Dir       string `json:"dir"`
	Workspace string `json:"workspace"`
	Home      string `json:"home,omitzero"`
	Machine   string `json:"machine,omitzero"`
	User      string `json:"user,omitzero"`
	GitRemote string `json:"git_remote,omitzero"`
	// Engine is what enforces the limits: "bubblewrap" or "seatbelt".
	Engine string `json:"engine"`
	// Process is the `fwlog run` that looks after the sandbox, which ends with it.
	Process Process `json:"process,omitzero"`

	// Only the Writable paths can be changed, less the ReadOnly ones within them.
	// The Hidden ones cannot be read.
	Writable []string `json:"writable,omitempty"`
	ReadOnly []string `json:"read_only,omitempty"`
	Hidden   []string `json:"hidden,omitempty"`
	// Withheld names the variables that the program does not get.
	Withheld []string `json:"withheld,omitempty"`
	// Hosts are admitted beside those of the policy.
	Hosts []SandboxHost `json:"hosts,omitempty"`
	// Errands are the hosts that the agent contacts by itself, and can do without.
	Errands []string `json:"errands,omitempty"`
}

// A SandboxHost is a host that a sandbox admits from its start.
type SandboxHost struct {
	// Host may end in a colon and a port.
	Host string `json:"host"`
	// Why says where it came from.
	Why string `json:"why,omitzero"`
}

// The reasons for which a sandbox admits a host.
const (
	HostModel  = "model"  // the agent's model
	HostLogin  = "login"  // where the agent renews its login
	HostOrigin = "origin" // git's remote of that name
	HostFlag   = "flag"   // the person named it for this run
	HostSecret = "secret" // a secret of the run is bound to it
)

// SandboxBlocked records writes that a sandbox refused. They are hints: the paths
// come from the memory of the program that tried, which can mislead.
type SandboxBlocked struct {
	Writes []BlockedWrite `json:"writes"`
}

// A BlockedWrite is a path that a program in a sandbox tried to change.
type BlockedWrite struct {
	Path    string `json:"path"`
	Program string `json:"program,omitzero"`
}

// SandboxExit records that a sandbox is gone, with all that ran in it.
type SandboxExit struct {
	// Code is the program's exit code, unless a Signal ended it, or a Failure kept
	// it from starting.
	Code    int    `json:"code"`
	Signal  string `json:"signal,omitzero"`
	Failure string `json:"failure,omitzero"`
	// Lost is set when `fwlog run` was found gone without a word. Code is then -1, and
	// nothing else is known.
	Lost bool `json:"lost,omitzero"`
	// Unlisted counts the blocked writes that the log lacks, as there were too many.
	Unlisted int `json:"unlisted,omitzero"`
	// Unwatched says why blocked writes could not be seen, if they could not.
	Unwatched string `json:"unwatched,omitzero"`
	// Appeared are the start-up files that came or changed during the run, which programs
	// outside will load. MoreAppeared counts those that are not listed.
	Appeared     []string `json:"appeared,omitempty"`
	MoreAppeared int      `json:"more_appeared,omitzero"`
}

// EventType implements [Detail].
func (*SandboxStart) EventType() Type { return TypeSandboxStart }

// EventType implements [Detail].
func (*SandboxBlocked) EventType() Type { return TypeSandboxBlocked }

// EventType implements [Detail].
func (*SandboxExit) EventType() Type { return TypeSandboxExit }
