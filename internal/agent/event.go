// Package agent speaks each coding agent's hook protocol: payload in, reply out.
package agent

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect"
)

// A Name is an agent as fwhook's --agent flag spells it.
type Name string

// The agents.
const (
	Claude Name = "claude"
	Codex  Name = "codex"
	Gemini Name = "gemini"
	Cursor Name = "cursor"
)

// Names lists every agent.
func Names() []Name { return []Name{Claude, Codex, Gemini, Cursor} }

// Title is the agent's name as its maker writes it.
func (n Name) Title() string {
	if a := adapters[n]; a != nil {
		return a.title
	}
	return string(n)
}

// A Caller is what is known of the process that ran the hook.
type Caller struct {
	// Env holds the few variables that fwhook forwards, as NAME=value.
	Env []string
	// Args is the agent's command line, when its process was found.
	Args []string
	// Terminal is set when that process reads from and writes to a terminal.
	Terminal bool
	// Dir is the hook's working directory.
	Dir string
}

// An Event is a hook payload in terms that are the same for every agent.
type Event struct {
	// Agent sent the payload, which may not be the agent whose hook this is.
	Agent Name
	Kind  Kind
	// Name is the agent's own name for the event.
	Name    string
	Session string
	// Once, when set, is the same for each delivery of an event that the agent
	// may deliver more than once. It is an unkeyed digest, so not for the log.
	Once string

	Dir            string
	ProjectDir     string // where the session began, when the agent says
	Transcript     string
	PermissionMode string
	Version        string
	Subagent       events.Subagent
	// Attended is set when the agent is known to show a prompt for "ask".
	Attended bool

	// Source is why a session starts or ends, or which settings changed.
	Source     string
	ConfigPath string
	// Prompt is the whole message, and Typed the part that a person wrote.
	Prompt, Typed string

	Call effect.Call
	// CallID is empty where the agent has no ids. A result then belongs to the
	// earlier call with the same tool, input and directory.
	CallID string
	// ParentCallID names a call, already judged, of which this one is a part.
	ParentCallID string
	Status       events.Status
	// Output is the text of a result, without what changes from run to run.
	Output string

	// rewritable is set when the call's input holds a command that a reply can replace.
	rewritable bool
	// response is the result as the agent sent it, when a reply can replace it.
	response jsontext.Value
}

// CanRewrite reports whether [Answer.Command] would take effect.
func (ev Event) CanRewrite() bool { return ev.rewritable }

// CanMask reports whether [Answer.Mask] would take effect.
func (ev Event) CanMask() bool { return ev.response != nil }

// A Kind is a moment in a session.
type Kind int

// The kinds of event.
const (
	Other Kind = iota
	SessionStart
	SessionEnd
	Prompt
	BeforeTool
	AfterTool
	SubagentStart
	SubagentStop
	TurnEnd
	ConfigChange
)

func (k Kind) String() string {
	return [...]string{
		"other", "session start", "session end", "prompt", "before tool", "after tool",
		"subagent start", "subagent stop", "turn end", "config change",
	}[k]
}

// An Answer is what fwlog has to say about an [Event].
type Answer struct {
	// Verdict applies to a tool call or a config change. Empty means allow.
	Verdict events.Verdict
	Reason  string
	// Warning is shown to the person, and stops nothing.
	Warning string
	// Command, when set, runs in place of the call's shell command.
	Command string
	// Mask, when set, hides secrets in each piece of a result's text.
	Mask func(string) string
}

// A Response is what the hook's process prints and exits with.
type Response struct {
	Stdout, Stderr []byte
	Exit           int
}
