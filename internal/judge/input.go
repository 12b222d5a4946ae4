package judge

import (
	"path/filepath"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/oklog/ulid/v2"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect"
	"github.com/fwlog/fwlog/internal/sys/regular"
)

// An Input is one thing that happened in a session, in terms that are the same
// for every front end.
type Input struct {
	// ID, when set, becomes that of the event which records this one. Again says
	// that an earlier try may have recorded it already.
	ID    ulid.ULID
	Again bool
	Time  time.Time
	// Abandoned, when set, reports whether the agent has stopped waiting for the
	// answer, and has been refused the call. It must not block.
	Abandoned func() bool

	// Agent names whoever is judged, and Name is its own word for the event.
	Agent   string
	Kind    Kind
	Name    string
	Session string
	// Once, when set, is the same for each delivery of an event that the agent
	// may deliver more than once. It is an unkeyed digest, so not for the log.
	Once string

	Dir        string
	ProjectDir string // where the session began, when the agent says
	// Root is the workspace, when the agent states it in a way that no repository can set.
	Root string
	// AddedDirs are folders that the person gave the session to work in.
	AddedDirs      []string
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

	// View is set for an event from a sandbox, in which its paths have their meaning.
	View regular.View

	// Attended is set when the front end can put an "ask" to a person, and
	// CanRewrite when it can run [Answer.Command] in place of the call's own.
	Attended, CanRewrite bool
	// ForksInWorkspace is set when the agent forks only sessions of the same workspace.
	ForksInWorkspace bool
	// UnlinkedSubagents is set when a subagent looks like a session of its own,
	// which names no parent and has no start.
	UnlinkedSubagents bool
	// NoExitStatus is set when the agent never says how a shell command ended, and
	// CompactsUnseen when no event follows its compaction of a session's history.
	NoExitStatus, CompactsUnseen bool

	// Source is why a session starts or ends, or which settings changed.
	Source     string
	ConfigPath string
	// Prompt is the whole message, and Typed the part that a person wrote.
	Prompt, Typed string
	// LastMessage is what the agent said as its turn ended. Cancelled is set when the
	// person or an error ended it.
	LastMessage string
	Cancelled   bool

	Call effect.Call
	// Observed, when set, are the effects of a call that the front end sees take place,
	// so that they need not be worked out. The judge finds the hook's call that they
	// are part of, as [events.Facts.PartOf].
	Observed []events.Effect
	// Elsewhere are a proxy's totals for the other hosts that share a budget with this act's.
	Elsewhere []events.HostTraffic
	// CallID is empty where the agent has no ids. A result then belongs to the
	// earlier call with the same tool, input and directory.
	CallID string
	// ComesAgain is set when the agent announces the call once more before it runs,
	// and more fully, provided that all of its hooks are installed.
	ComesAgain bool
	// HasParts is set when parts of the call may come again as calls of their own.
	// Such a part names the whole in ParentCallID.
	HasParts     bool
	ParentCallID string
	// Relayed is set for what the gateway reports. Its results name their Decision.
	Relayed  bool
	Decision uint64
	Status   events.Status
	// Exit is set only when a shell command is known to have run to its end.
	Exit Exit
	// Output is the text of a result, without what changes from run to run.
	Output string
	// Result is all of it as JSON, where the front end has that. CanReplace is set
	// when the model can be given [Answer.Result] in its place.
	Result     jsontext.Value
	CanReplace bool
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

// SetResult gives in the result of its call, as one that the front end can replace.
func (in *Input) SetResult(result jsontext.Value) {
	in.Result, in.CanReplace, in.Output = result, result != nil, OutputText(result, in.Call.Kind)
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

// An Exit says how a shell command ended.
type Exit int

// The ways to end.
const (
	ExitUnknown Exit = iota
	ExitSuccess
	ExitFailure
)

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
	// WorkspaceAdd brings nothing but [Input.AddedDirs].
	WorkspaceAdd
	// Content reached the session otherwise than as the result of a call.
	Content
)

func (k Kind) String() string {
	return [...]string{
		"other", "session start", "session end", "prompt", "before tool", "after tool",
		"subagent start", "subagent stop", "turn end", "config change", "workspace add", "content",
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
	// News is for the model, at the start of a session or with a prompt.
	News string
	// SendBack, when set, keeps the agent from ending its turn, and tells the model why.
	SendBack string
	// Command, when set, runs in place of the call's shell command.
	Command string
	// Result, when set, is what the model gets in place of [Input.Result]: the same
	// shape, without the vault's values, hidden text and withheld mail.
	Result jsontext.Value
}
