package transcript

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/fwlog/fwlog/internal/agent"
)

// A claudeFile reads one of Claude Code's transcripts.
type claudeFile struct {
	*group
	path string
	// named is the first session that a line names.
	named string
	last  claudeLine
}

// A claudeLine is the part of one record that matters here.
type claudeLine struct {
	Type      string `json:"type"`
	Session   string `json:"sessionId"`
	Timestamp string `json:"timestamp"`
	Dir       string `json:"cwd"`
	Branch    string `json:"gitBranch"`
	// Sidechain, Meta and Summary mark user messages that no person typed.
	Sidechain bool `json:"isSidechain"`
	Meta      bool `json:"isMeta"`
	Summary   bool `json:"isCompactSummary"`

	Message struct {
		Content content `json:"content"`
	} `json:"message"`
	Attachment struct {
		Type   string  `json:"type"`
		Prompt content `json:"prompt"`
	} `json:"attachment"`
	Worktree struct {
		Path   string `json:"worktreePath"`
		Origin string `json:"originalCwd"`
	} `json:"worktreeSession"`
	Denial     string `json:"toolDenialKind"`
	Permission struct {
		Decision string `json:"decision"`
	} `json:"permissionDecision"`

	time time.Time
}

func (f *claudeFile) sessionID() string { return f.named }

func (f *claudeFile) read(record []byte) bool {
	l, ok := decode[claudeLine](record)
	if !ok {
		return false
	}
	l.time, _ = time.Parse(time.RFC3339, l.Timestamp) // without one, it inherits
	l.Dir, f.named = UnixPath(l.Dir), cmp.Or(f.named, l.Session)
	l.inherit(f.last)
	f.last = l
	return f.add(l)
}

// inherit fills in what l leaves out from the line before it. Time never runs
// back within a file, so that merging files by time keeps each in its order.
func (l *claudeLine) inherit(last claudeLine) {
	if l.Dir == "" {
		l.Dir, l.Branch = last.Dir, cmp.Or(l.Branch, last.Branch)
	}
	l.Session = cmp.Or(l.Session, last.Session)
	conversation := l.Type == "user" || l.Type == "assistant"
	if !conversation || l.time.IsZero() || l.Session == last.Session && l.time.Before(last.time) {
		l.time = last.time
	}
}

// claudeIdle are the records known to hold neither a prompt nor a call of their own.
var claudeIdle = strings.Fields(`
	summary system progress queue-operation file-history-snapshot last-prompt custom-title ai-title tag
	file-history-delta attribution-snapshot content-replacement task-summary fork-context-ref bridge-session
	agent-name agent-color agent-setting mode permission-mode pr-link cost-state tools-used call-started atis-latch
	api-request api-request-blob api-request-route api-request-shape`)

// add takes in a line, and reports whether it was of a known kind.
func (f *claudeFile) add(l claudeLine) bool {
	step := Step{Time: l.time, Dir: l.Dir, Branch: l.Branch}
	var steps []Step
	switch l.Type {
	case "assistant":
		steps = f.callsIn(l, step)
	case "user":
		if steps = f.resultsIn(l, step); len(steps) == 0 {
			steps = promptIn(l, l.Message.Content, step)
		}
	case "attachment":
		if l.Attachment.Type == "queued_command" {
			steps = promptIn(l, l.Attachment.Prompt, step)
		}
	case "worktree-state":
		if l.Worktree.Path != "" {
			session := f.session(agent.Claude, l.Session, f.path)
			session.Worktrees = append(session.Worktrees, UnixPath(l.Worktree.Path), UnixPath(l.Worktree.Origin))
		}
	default:
		return slices.Contains(claudeIdle, l.Type)
	}
	if len(steps) > 0 {
		session := f.session(agent.Claude, l.Session, f.path)
		session.Steps = append(session.Steps, steps...)
	}
	return true
}

func (f *claudeFile) callsIn(l claudeLine, step Step) (steps []Step) {
	for _, b := range l.Message.Content {
		id := key{l.Session, b.ID}
		// A resumed session's file may begin with a copy of the earlier one's.
		copied := b.ID != "" && f.calls[id] != nil && f.calls[id].origin == l.Timestamp
		if b.Type == "tool_use" && !copied {
			step.Call = &Call{ID: b.ID, Tool: b.Name, Input: b.Input}
			f.calls[id] = &openCall{Call: step.Call, origin: l.Timestamp}
			steps = append(steps, step)
		}
	}
	return steps
}

func (f *claudeFile) resultsIn(l claudeLine, step Step) (steps []Step) {
	for _, b := range l.Message.Content {
		call := f.calls[key{l.Session, b.CallID}]
		if b.Type != "tool_result" || call == nil || call.answered {
			continue
		}
		call.answered, call.Output = true, b.Content.text()
		call.Fate = claudeFate(l, b.IsError, call.Output)
		step.Call, step.Returns = call.Call, true
		steps = append(steps, step)
	}
	return steps
}

// claudeEchoes begin the user messages that hold a command's output.
var claudeEchoes = []string{"<bash-stdout>", "<bash-stderr>", "<local-command-"}

func promptIn(l claudeLine, body content, step Step) []Step {
	step.Prompt = body.text()
	if l.Sidechain || l.Meta || l.Summary || step.Prompt == "" || hasPrefix(step.Prompt, claudeEchoes) {
		return nil
	}
	return []Step{step}
}

// Earlier versions mark a call that never ran only by the words of its result.
var (
	claudeInvalid = []string{
		"InputValidationError", "Error: No such tool available",
		"File has not been read yet", "File has been modified since read", "String to replace not found", "No changes to make",
	}
	claudeRefused = []string{
		"<tool_use_error>", "The user doesn't want to", "[Request interrupted by user", "User rejected",
		"Permission to use ", "Permission for this ", "Claude requested permissions", "This command requires approval",
		"PreToolUse:", "Hook PreToolUse:",
	}
)

func claudeFate(l claudeLine, isError bool, output string) Fate {
	switch {
	case l.Denial != "" || l.Permission.Decision == "reject":
		return NotRun
	case !isError:
		return Ran
	case hasPrefix(strings.TrimPrefix(output, "<tool_use_error>"), claudeInvalid):
		return Invalid
	case hasPrefix(output, claudeRefused):
		return NotRun
	}
	return Failed
}
