package transcript

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/fwlog/fwlog/internal/agent"
	"github.com/fwlog/fwlog/internal/judge/effect"
	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
)

// A geminiFile reads one of Gemini CLI's chats: a header, and then each message
// again whenever it changes. Earlier versions saved one object with all of them.
type geminiFile struct {
	thread
	// projectHash is the SHA-256 of the project's path.
	projectHash string
	// prompts holds the texts so far, and repeats the steps that say one again.
	// Those wait, since a rewrite of the history saves old prompts as new ones.
	prompts map[string]bool
	repeats []Step
}

func newGeminiFile(g *group, file string) *geminiFile {
	return &geminiFile{thread: thread{group: g, path: file, agent: agent.Gemini}, prompts: map[string]bool{}}
}

type geminiRecord struct {
	Session     string          `json:"sessionId"`
	ProjectHash string          `json:"projectHash"`
	Kind        string          `json:"kind"`
	Dirs        []string        `json:"directories"`
	Messages    []geminiMessage `json:"messages"`

	geminiMessage

	// The rest change what the model remembers, and not what happened.
	Set *struct {
		Messages []geminiMessage `json:"messages"`
	} `json:"$set"`
	Patch *struct {
		Removed []string `json:"removeIds"`
	} `json:"$patch"`
	Rewind string `json:"$rewindTo"`
}

type geminiMessage struct {
	ID        string       `json:"id"`
	Type      string       `json:"type"`
	Timestamp string       `json:"timestamp"`
	Content   geminiParts  `json:"content"`
	Calls     []geminiCall `json:"toolCalls"`
}

type geminiCall struct {
	ID        string         `json:"id"`
	Name      string         `json:"name"`
	Title     string         `json:"displayName"`
	Args      jsontext.Value `json:"args"`
	Status    string         `json:"status"`
	Timestamp string         `json:"timestamp"`
	Result    geminiParts    `json:"result"`
}

// geminiParts are saved as one text, one part or a list of parts.
type geminiParts []geminiPart

type geminiPart struct {
	Text   string `json:"text"`
	Result *struct {
		ID       string `json:"id"`
		Response struct {
			Output string `json:"output"`
			Error  string `json:"error"`
		} `json:"response"`
	} `json:"functionResponse"`
}

// UnmarshalJSON implements [json.Unmarshaler].
func (p *geminiParts) UnmarshalJSON(data []byte) error {
	list, ok := decode[[]jsontext.Value](data)
	if !ok {
		list = []jsontext.Value{data}
	}
	for _, value := range list {
		part, ok := decode[geminiPart](value)
		if !ok && value.Kind() == '"' {
			part.Text, _ = decode[string](value)
		}
		*p = append(*p, part)
	}
	return nil
}

func (f *geminiFile) read(record []byte) bool {
	r, ok := decode[geminiRecord](record)
	switch {
	case !ok:
		return false
	case r.Session != "":
		f.readHeader(r)
	case r.Type != "":
		return f.readMessage(r.geminiMessage)
	case r.Set != nil:
		r.Messages = r.Set.Messages
	case r.Patch == nil && r.Rewind == "":
		return false
	}
	for _, message := range r.Messages {
		ok = f.readMessage(message) && ok
	}
	if r.Set != nil && r.Messages != nil || r.Patch != nil && r.Patch.Removed != nil {
		f.repeats = nil // they were copies
	}
	return ok
}

func (f *geminiFile) readHeader(r geminiRecord) {
	if f.id != "" {
		return
	}
	f.id, f.projectHash, f.subagent = r.Session, r.ProjectHash, r.Kind == "subagent"
	chats := filepath.Dir(f.path)
	if f.subagent && filepath.Base(chats) != "chats" {
		f.id, chats = filepath.Base(chats), filepath.Dir(chats) // the folder is named after the parent
	}
	if filepath.Base(chats) == "chats" {
		f.noteDir(firstLine(filepath.Join(filepath.Dir(chats), ".project_root")))
	}
	if len(r.Dirs) > 0 {
		f.noteDir(r.Dirs[0])
	}
}

// noteDir takes dir for the project, unless that is known. No call names it.
func (f *geminiFile) noteDir(dir string) {
	if session, dir := f.own(), UnixPath(dir); session.Dir == "" && path.IsAbs(dir) {
		session.Dir = path.Clean(dir)
	}
}

var absolutePath = lazyregexp.New(`"(/[^"\\]{1,1000})"`)

// findDir looks for the project above the paths in a call's input, for a chat
// that has only the project's hash.
func (f *geminiFile) findDir(input []byte) {
	for _, match := range absolutePath.FindAllSubmatch(input, -1) {
		for dir := path.Clean(string(match[1])); dir != "/" && f.own().Dir == ""; dir = path.Dir(dir) {
			if sum := sha256.Sum256([]byte(dir)); hex.EncodeToString(sum[:]) == f.projectHash {
				f.noteDir(dir)
			}
		}
	}
}

func (f *geminiFile) readMessage(m geminiMessage) bool {
	f.advance(m.Timestamp)
	switch m.Type {
	case "user":
		f.readPrompt(m)
	case "gemini":
		f.readCalls(m)
	default:
		return slices.Contains([]string{"info", "warning", "error"}, m.Type)
	}
	return true
}

var (
	// geminiContext begins the user messages that Gemini CLI writes by itself.
	geminiContext = []string{
		"<session_context>", "This is the Gemini CLI. ", "<state_snapshot>", "<scratchpad>", "System: ",
		"I ran the following shell command:", "Here is the user's editor context", "Here is a summary of changes in the user's editor context",
	}
	geminiProject = lazyregexp.New(`(?:Workspace Directories:\*\*\n +- |currently working in the directory: )(.+)`)
)

func (f *geminiFile) readPrompt(m geminiMessage) {
	var whole strings.Builder
	for _, part := range m.Content {
		if part.Result != nil {
			return // the call has it too
		}
		whole.WriteString(part.Text)
	}
	text, id := whole.String(), key{f.id, m.ID}
	switch {
	case hasPrefix(strings.TrimSpace(text), geminiContext), text == "Please continue.":
		if match := geminiProject.FindStringSubmatch(text); match != nil {
			f.noteDir(match[1])
		}
	case f.messages[id] && m.ID != "", f.subagent, text == "":
	case f.prompts[text]:
		step := f.now
		step.Prompt = text
		f.repeats = append(f.repeats, step)
	default:
		f.addRepeats()
		f.prompt(text)
	}
	f.messages[id], f.prompts[text] = true, true
}

func (f *geminiFile) addRepeats() {
	for _, step := range f.repeats {
		f.add(step)
	}
	f.repeats = nil
}

// geminiServer finds an MCP tool and its server in the name that is shown. The
// name that the model uses may have neither, or both run together.
var geminiServer = lazyregexp.New(`\A(\S+) \((.+) MCP Server\)\z`)

func (f *geminiFile) readCalls(m geminiMessage) {
	for _, c := range m.Calls {
		if id := m.ID + " " + c.ID; f.find(id) == nil {
			step := f.now
			step.Call = &Call{ID: c.ID, Tool: c.Name, Input: currentArgs(c.Name, c.Args)}
			if match := geminiServer.FindStringSubmatch(c.Title); match != nil {
				step.Call.Server = effect.Server{Name: match[2], Tool: match[1]}
			}
			f.addRepeats()
			f.findDir(c.Args)
			f.open(id, step)
		}
	}
	for _, c := range m.Calls {
		if c.Status == "success" || c.Status == "error" || c.Status == "cancelled" {
			id := m.ID + " " + c.ID
			call, _ := f.own().describe(f.find(id).Call, "/")
			fate, output := c.outcome(call.Kind)
			f.advance(c.Timestamp)
			f.answer(id, fate, output)
		}
	}
}

// renamedArgs has the present names of arguments, by tool and earlier name.
var renamedArgs = map[string]map[string]string{
	"read_file":           {"absolute_path": "file_path"},
	"run_shell_command":   {"directory": "dir_path"},
	"list_directory":      {"path": "dir_path"},
	"glob":                {"path": "dir_path"},
	"search_file_content": {"path": "dir_path", "include": "include_pattern"},
	"grep_search":         {"include": "include_pattern"},
}

func currentArgs(tool string, input []byte) []byte {
	if renamedArgs[tool] == nil {
		return input
	}
	args, _ := decode[map[string]jsontext.Value](input)
	for earlier, present := range renamedArgs[tool] {
		if args[earlier] != nil && args[present] == nil {
			args[present] = args[earlier]
			delete(args, earlier)
			input, _ = json.Marshal(args, lenient, json.Deterministic(true)) // it was JSON a moment ago
		}
	}
	return input
}

// A call that never ran has the status "error", as one that failed does.
var (
	geminiInvalid = []string{"params must ", "params/", `Tool "`, "Path not in workspace"}
	geminiRefused = []string{"Tool execution blocked", "Tool execution denied", `Tool execution for "`, "Agent execution stopped by hook"}
)

func (c geminiCall) outcome(kind effect.Kind) (Fate, string) {
	var pieces []string
	for _, part := range c.Result {
		// A result may be saved with those of the other calls of its turn.
		if part.Result == nil {
			pieces = append(pieces, part.Text)
		} else if cmp.Or(part.Result.ID, c.ID) == c.ID {
			pieces = append(pieces, cmp.Or(part.Result.Response.Error, part.Result.Response.Output))
		}
	}
	output, failed := agent.SavedGeminiResult(kind, strings.Join(pieces, "\n"))
	switch isError := c.Status == "error"; {
	case c.Status == "cancelled", isError && hasPrefix(output, geminiRefused):
		return NotRun, output
	case isError && hasPrefix(output, geminiInvalid):
		return Invalid, output
	default:
		return ranOrFailed(isError || failed), output
	}
}
