package judge

import (
	"path/filepath"
	"strings"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect"
)

// An Input is one thing that happened in a session, in terms that are the same
// for every front end.
type Input struct {
	// ID, when set, becomes that of the event which records this one. Again says
	// that an earlier try may have recorded it already.
	ID    ulid.ULID
	Again bool
	Time  time.Time

	// Agent names whoever is judged, and Name is its own word for the event.
	Agent   string
	Kind    Kind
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
	Process        events.Process
	// Home, Path and TempDirs are the agent's $HOME, $PATH and $TMPDIR, and Env
	// all of its variables that are known.
	Home, Path string
	TempDirs   []string
	Env        []string

	// Attended is set when the front end can put an "ask" to a person, and
	// CanRewrite when it can run [Answer.Command] in place of the call's own.
	Attended, CanRewrite bool
	// ForksInWorkspace is set when the agent forks only sessions of the same workspace.
	ForksInWorkspace bool

	// Source is why a session starts or ends, or which settings changed.
	Source     string
	ConfigPath string
	// Prompt is the whole message, and Typed the part that a person wrote.
	Prompt, Typed string

	Call effect.Call
	// CallID is empty where the agent has no ids. A result then belongs to the
	// earlier call with the same tool, input and directory.
	CallID string
	// HasParts is set when parts of the call may come again as calls of their own.
	// Such a part names the whole in ParentCallID.
	HasParts     bool
	ParentCallID string
	Status       events.Status
	// Output is the text of a result, without what changes from run to run.
	Output string
	// Taint is what [Content] brought into the session.
	Taint events.Taint

	// Recalled is set for an event from the past, of which today's files tell
	// little.
	Recalled *effect.Recalled

	// Invalid says why the front end could not read the event. The rest then holds
	// only what could be told, and Payload describes the bytes.
	Invalid error
	Payload events.Blob
}

// SetEnv gives in the agent's variables, each as NAME=value.
func (in *Input) SetEnv(environ []string) {
	in.Env = environ
	for _, variable := range environ {
		switch name, value, _ := strings.Cut(variable, "="); {
		case name == "PATH":
			in.Path = value
		case name == "HOME" && filepath.IsAbs(value):
			in.Home = filepath.Clean(value)
		case name == "TMPDIR" && filepath.IsAbs(value):
			in.TempDirs = []string{filepath.Clean(value)}
		}
	}
}

// A Kind is a moment in a session.
type Kind int

// The kinds of input.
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
	// Content reached the session otherwise than as the result of a call.
	Content
)

func (k Kind) String() string {
	return [...]string{
		"other", "session start", "session end", "prompt", "before tool", "after tool",
		"subagent start", "subagent stop", "turn end", "config change", "content",
	}[k]
}

// A Ruling is what came of an [Input].
type Ruling struct {
	Answer Answer
	// Event records it, and is zero when it only repeated an earlier one.
	Event events.Event
}

// An Answer is what the front end is to tell the agent.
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
