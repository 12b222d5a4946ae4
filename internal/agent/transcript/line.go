package transcript

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A line is the part of one transcript record that matters here.
type line struct {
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

// content is a message's body, which is saved as one text or a list of blocks.
type content []block

type block struct {
	Type string `json:"type"`
	Text string `json:"text"`

	ID    string         `json:"id"`
	Name  string         `json:"name"`
	Input jsontext.Value `json:"input"`

	CallID  string  `json:"tool_use_id"`
	Content content `json:"content"`
	IsError bool    `json:"is_error"`
}

// UnmarshalJSONFrom implements [json.UnmarshalerFrom].
func (c *content) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	const maxDepth = 8 // a result's blocks lie at 5
	switch kind := dec.PeekKind(); {
	case kind == '"':
		*c = content{{Type: "text"}}
		return json.UnmarshalDecode(dec, &(*c)[0].Text)
	case kind == '[' && dec.StackDepth() < maxDepth:
		return json.UnmarshalDecode(dec, (*[]block)(c))
	}
	return dec.SkipValue()
}

func (c content) text() string {
	var pieces []string
	for _, b := range c {
		if b.Type == "text" {
			pieces = append(pieces, b.Text)
		}
	}
	return strings.Join(pieces, "\n")
}

// JavaScript leaves lone surrogates where it cuts a string.
var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

func parseLine(text []byte) (line, bool) {
	var l line
	if json.Unmarshal(text, &l, lenient) != nil {
		return line{}, false
	}
	l.time, _ = time.Parse(time.RFC3339, l.Timestamp) // without one, it inherits
	l.Dir = UnixPath(l.Dir)
	return l, true
}

// inherit fills in what l leaves out from the line before it. Time never runs
// back within a file, so that merging files by time keeps each in its order.
func (l *line) inherit(last line) {
	if l.Dir == "" {
		l.Dir, l.Branch = last.Dir, cmp.Or(l.Branch, last.Branch)
	}
	l.Session = cmp.Or(l.Session, last.Session)
	conversation := l.Type == "user" || l.Type == "assistant"
	if !conversation || l.time.IsZero() || l.Session == last.Session && l.time.Before(last.time) {
		l.time = last.time
	}
}

// idleTypes are the records known to hold neither a prompt nor a call of their own.
var idleTypes = strings.Fields(`
	summary system progress queue-operation file-history-snapshot last-prompt custom-title ai-title tag
	file-history-delta attribution-snapshot content-replacement task-summary fork-context-ref bridge-session
	agent-name agent-color agent-setting mode permission-mode pr-link cost-state tools-used call-started atis-latch
	api-request api-request-blob api-request-route api-request-shape`)

// A group gathers the sessions in files that belong together.
type group struct {
	sessions []*Session
	byID     map[string]*Session
	// calls holds the latest call with each id.
	calls map[callKey]*openCall
}

type callKey struct{ session, id string }

type openCall struct {
	*Call
	timestamp string
	answered  bool
}

// add takes in a line, and reports whether it was of a known kind.
func (g *group) add(file string, l line) bool {
	step := Step{Time: l.time, Dir: l.Dir, Branch: l.Branch}
	var steps []Step
	switch l.Type {
	case "assistant":
		steps = g.callsIn(l, step)
	case "user":
		if steps = g.resultsIn(l, step); len(steps) == 0 {
			steps = promptIn(l, l.Message.Content, step)
		}
	case "attachment":
		if l.Attachment.Type == "queued_command" {
			steps = promptIn(l, l.Attachment.Prompt, step)
		}
	case "worktree-state":
		if l.Worktree.Path != "" {
			session := g.session(l.Session, file)
			session.Worktrees = append(session.Worktrees, UnixPath(l.Worktree.Path), UnixPath(l.Worktree.Origin))
		}
	default:
		return slices.Contains(idleTypes, l.Type)
	}
	if len(steps) > 0 {
		session := g.session(l.Session, file)
		session.Steps = append(session.Steps, steps...)
	}
	return true
}

func (g *group) session(id, file string) *Session {
	if g.byID == nil {
		g.byID = map[string]*Session{}
	}
	if g.byID[id] == nil {
		g.byID[id] = &Session{ID: id, File: file}
		g.sessions = append(g.sessions, g.byID[id])
	}
	return g.byID[id]
}

func (g *group) callsIn(l line, step Step) (steps []Step) {
	if g.calls == nil {
		g.calls = map[callKey]*openCall{}
	}
	for _, b := range l.Message.Content {
		key := callKey{l.Session, b.ID}
		// A resumed session's file may begin with a copy of the earlier one's.
		copied := b.ID != "" && g.calls[key] != nil && g.calls[key].timestamp == l.Timestamp
		if b.Type == "tool_use" && !copied {
			step.Call = &Call{ID: b.ID, Tool: b.Name, Input: b.Input}
			g.calls[key] = &openCall{Call: step.Call, timestamp: l.Timestamp}
			steps = append(steps, step)
		}
	}
	return steps
}

func (g *group) resultsIn(l line, step Step) (steps []Step) {
	for _, b := range l.Message.Content {
		call := g.calls[callKey{l.Session, b.CallID}]
		if b.Type != "tool_result" || call == nil || call.answered {
			continue
		}
		call.answered, call.Output = true, b.Content.text()
		call.Fate = fateOf(l, b.IsError, call.Output)
		step.Call, step.Returns = call.Call, true
		steps = append(steps, step)
	}
	return steps
}

// echoes begin the user messages that hold a command's output.
var echoes = []string{"<bash-stdout>", "<bash-stderr>", "<local-command-"}

func promptIn(l line, body content, step Step) []Step {
	step.Prompt = body.text()
	if l.Sidechain || l.Meta || l.Summary || step.Prompt == "" || hasPrefix(step.Prompt, echoes) {
		return nil
	}
	return []Step{step}
}

// Earlier versions mark a call that never ran only by the words of its result.
var (
	invalid = []string{
		"InputValidationError", "Error: No such tool available",
		"File has not been read yet", "File has been modified since read", "String to replace not found", "No changes to make",
	}
	refused = []string{
		"<tool_use_error>", "The user doesn't want to", "[Request interrupted by user", "User rejected",
		"Permission to use ", "Permission for this ", "Claude requested permissions", "This command requires approval",
		"PreToolUse:", "Hook PreToolUse:",
	}
)

func fateOf(l line, isError bool, output string) Fate {
	switch {
	case l.Denial != "" || l.Permission.Decision == "reject":
		return NotRun
	case !isError:
		return Ran
	case hasPrefix(strings.TrimPrefix(output, "<tool_use_error>"), invalid):
		return Invalid
	case hasPrefix(output, refused):
		return NotRun
	}
	return Failed
}

func hasPrefix(s string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(s, prefix) })
}
