package transcript

import (
	"bytes"
	"cmp"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/fwlog/fwlog/internal/agent"
	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
	"github.com/fwlog/fwlog/internal/sys/term"
)

// A codexFile reads one of Codex's rollouts. It holds what the model was sent
// and answered ("response_item"), and what the person was shown ("event_msg").
type codexFile struct {
	thread
	// savesCommands is set when each command that a script ran has an event.
	savesCommands bool
	// scripts holds the ids of the commands found in each script, by the script's id.
	scripts map[string][]string
	// running holds the commands that outlasted their call, by Codex's number for
	// the process. polls holds the one that each poll waits for, by the poll's id.
	running, polls map[string]*Call
}

func newCodexFile(g *group, file string) *codexFile {
	return &codexFile{
		thread:  thread{group: g, path: file, agent: agent.Codex},
		scripts: map[string][]string{}, running: map[string]*Call{}, polls: map[string]*Call{},
	}
}

// codexIdle are the records and response items known to hold no call. A
// "message" of the user may be instructions or context, so prompts are taken
// from the events.
var codexIdle = strings.Fields(`
	compacted world_state token_usage_record inter_agent_communication inter_agent_communication_metadata
	message agent_message reasoning additional_tools compaction compaction_summary context_compaction ghost_snapshot
	image_generation_call`)

func (f *codexFile) read(record []byte) bool {
	line, ok := decode[struct {
		Type      string         `json:"type"`
		Timestamp string         `json:"timestamp"`
		Payload   jsontext.Value `json:"payload"`
	}](record)
	if !ok {
		return false
	}
	f.advance(line.Timestamp)
	switch line.Type {
	case "session_meta":
		return f.readMeta(line.Payload)
	case "turn_context":
		turn, ok := decode[struct {
			Dir string `json:"cwd"`
		}](line.Payload)
		f.now.Dir = f.resolve(turn.Dir)
		return ok
	case "response_item":
		return f.readResponse(line.Payload)
	case "event_msg":
		return f.readEvent(line.Payload)
	}
	return slices.Contains(codexIdle, line.Type)
}

func (f *codexFile) readMeta(payload []byte) bool {
	meta, ok := decode[struct {
		Thread  string         `json:"id"`
		Session string         `json:"session_id"`
		Dir     string         `json:"cwd"`
		Source  jsontext.Value `json:"source"`
		History string         `json:"history_mode"`
		Git     struct {
			Branch string `json:"branch"`
		} `json:"git"`
	}](payload)
	if !ok || f.id != "" {
		return ok // a later one begins a copy of the parent's history
	}
	source, _ := decode[struct {
		Subagent jsontext.Value `json:"subagent"`
	}](meta.Source)
	subagent, _ := decode[struct {
		Spawn struct {
			Parent string `json:"parent_thread_id"`
		} `json:"thread_spawn"`
	}](source.Subagent)
	f.id, f.subagent = cmp.Or(meta.Session, subagent.Spawn.Parent, meta.Thread), source.Subagent != nil
	f.now.Dir, f.now.Branch, f.savesCommands = f.resolve(meta.Dir), meta.Git.Branch, meta.History == "paginated"
	if session := f.own(); session.Dir == "" {
		session.Dir = f.now.Dir
	}
	return true
}

// resolve returns a path or a file URL as seen from the working directory.
func (f *codexFile) resolve(name string) string {
	if address, err := url.Parse(name); err == nil && address.Scheme == "file" {
		if name = address.Path; drivePath.MatchString(strings.TrimPrefix(name, "/")) {
			name = name[1:]
		}
	}
	if name = UnixPath(name); path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(f.now.Dir, name)
}

// A codexResponse is a call of the model's, or what the model was told of one.
type codexResponse struct {
	Type      string `json:"type"`
	ID        string `json:"id"`
	CallID    string `json:"call_id"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Arguments is JSON within a string, except in a search for tools.
	Arguments jsontext.Value `json:"arguments"`
	Input     string         `json:"input"`
	Action    jsontext.Value `json:"action"`
	Output    content        `json:"output"`
}

func (f *codexFile) readResponse(payload []byte) bool {
	r, ok := decode[codexResponse](payload)
	if !ok {
		return false
	}
	id := cmp.Or(r.CallID, r.ID)
	switch r.Type {
	case "function_call":
		arguments, _ := decode[string](r.Arguments)
		if tool := codexToolName(r.Namespace, r.Name); tool != "write_stdin" || !f.startPoll(id, []byte(arguments)) {
			f.start(f.function(id, tool, []byte(arguments)))
		}
	case "local_shell_call":
		f.start(f.function(id, "shell", r.Action))
	case "custom_tool_call":
		tool := codexToolName(r.Namespace, r.Name)
		if tool == "exec" {
			return f.startScript(id, r.Input)
		}
		f.start(f.function(id, tool, object("input", r.Input)))
	case "tool_search_call":
		f.start(f.step(id, "tool_search", r.Arguments))
	case "web_search_call":
		// The provider searches and opens pages by itself, and keeps what it found.
		action, _ := decode[codexWebAction](r.Action)
		f.answer(f.start(f.step(id, "web_search", object("query", cmp.Or(action.Query, action.URL)))), Ran, "")
	case "function_call_output", "custom_tool_call_output", "tool_search_output":
		f.readOutput(id, r.Output.text())
	default:
		return slices.Contains(codexIdle, r.Type)
	}
	return true
}

// startPoll reports whether a call of write_stdin types nothing, and only waits
// for more of a command's output. The hook gets one result, and no call for these.
func (f *codexFile) startPoll(id string, arguments []byte) bool {
	args, ok := decode[struct {
		Process jsontext.Value `json:"session_id"`
		Typed   string         `json:"chars"`
	}](arguments)
	if !ok || args.Typed != "" {
		return false
	}
	f.polls[id] = f.running[string(args.Process)]
	return true
}

func (f *codexFile) readOutput(id, told string) {
	fate, output := codexOutcome(told)
	if command := f.polls[id]; command != nil {
		if command.Output += output; fate == Failed {
			command.Fate = Failed
		}
	}
	delete(f.polls, id)
	process := codexRunning.FindStringSubmatch(codexHeader.FindString(told))
	if call := f.find(id); process != nil && call != nil && call.Tool == "Bash" && !call.answered {
		f.running[process[1]] = call.Call
	}
	f.answer(id, fate, output)
	f.endScript(id, output)
}

// codexToolName returns the name under which a tool in a namespace reaches the hook.
func codexToolName(namespace, name string) string {
	switch {
	case namespace == "functions", namespace == "goals", namespace == "message_user":
		return name
	case strings.HasPrefix(namespace, "mcp__"):
		return strings.TrimRight(namespace, "_") + "__" + strings.TrimLeft(name, "_")
	}
	return namespace + name
}

func (f *codexFile) step(id, tool string, input []byte) Step {
	step := f.now
	step.Call = &Call{ID: id, Tool: tool, Input: input}
	return step
}

// start adds a call, unless it is a subagent's copy of one of its parent's, and
// returns the id under which to answer it.
func (f *codexFile) start(step Step) string {
	id := cmp.Or(step.Call.ID, string(step.Call.Input))
	if earlier := f.find(id); earlier == nil || earlier.origin == f.path || !bytes.Equal(earlier.Input, step.Call.Input) {
		f.open(id, step)
	}
	return id
}

// function turns a call into what the hook gets, for which every shell tool is "Bash".
func (f *codexFile) function(id, tool string, arguments []byte) Step {
	args, _ := decode[struct {
		Cmd      *string        `json:"cmd"`
		Command  jsontext.Value `json:"command"`
		Workdir  string         `json:"workdir"`
		LocalDir string         `json:"working_directory"`
		Patch    string         `json:"input"`
	}](arguments)
	switch tool {
	case "apply_patch":
		return f.step(id, tool, object("command", args.Patch))
	case "exec_command", "shell_command", "shell", "container.exec":
		dir := cmp.Or(args.Workdir, args.LocalDir)
		if args.Cmd != nil {
			return f.shell(id, *args.Cmd, dir)
		}
		if command, ok := decode[string](args.Command); ok {
			return f.shell(id, command, dir)
		}
		if words, ok := decode[[]string](args.Command); ok {
			return f.program(id, words, dir)
		}
	}
	return f.step(id, tool, arguments)
}

func (f *codexFile) shell(id, command, dir string) Step {
	step := f.step(id, "Bash", object("command", command))
	step.Dir = f.resolve(dir)
	return step
}

var shellProgram = lazyregexp.New(`(?:^|[/\\])(?:(?:ba|z|da)?sh|pwsh|powershell)(?:\.exe)?$`)

// program is [codexFile.shell] for a command that is saved as its words.
func (f *codexFile) program(id string, words []string, dir string) Step {
	switch n := len(words); {
	case n == 2 && words[0] == "apply_patch":
		step := f.step(id, words[0], object("command", words[1]))
		step.Dir = f.resolve(dir)
		return step
	case n >= 3 && shellProgram.MatchString(words[0]) && slices.Contains([]string{"-c", "-lc", "-Command"}, words[n-2]):
		return f.shell(id, words[n-1], dir)
	}
	return f.shell(id, term.Command(words...), dir)
}

// A rollout marks a call that never ran only by the words of its result.
var (
	codexInvalid = []string{
		"failed to parse function arguments", "unsupported call", "unsupported custom tool call",
		"apply_patch verification failed: invalid",
	}
	codexRefused = []string{
		"Command blocked by PreToolUse hook", "Tool call blocked by PreToolUse hook",
		"exec_command failed", "exec command rejected", "patch rejected", "rejected by user", "aborted",
		"approval request failed", "approval policy is", "This action was rejected", "apply_patch verification failed",
		"user rejected MCP tool call", "user cancelled MCP tool call",
	}
)

var (
	// codexHeader is what Codex puts above the output of a call that ran.
	codexHeader  = lazyregexp.New(`\A(?:(?:Chunk ID|Wall time|Exit code|Process|Original token count|Total output lines)\b.*\n)+Output:\n?`)
	codexRunning = lazyregexp.New(`Process running with session ID (\d+)`)
	codexFailed  = lazyregexp.New(`(?m)^(?:Exit code:|Process exited with code) -?[1-9]`)
)

// codexOutcome reads what the model was told of a call.
func codexOutcome(told string) (Fate, string) {
	early, _ := decode[struct {
		Output   string `json:"output"`
		Metadata struct {
			Exit *int `json:"exit_code"`
		} `json:"metadata"`
	}]([]byte(told))
	switch header := codexHeader.FindString(told); {
	case header != "":
		return ranOrFailed(codexFailed.MatchString(header)), told[len(header):]
	case early.Metadata.Exit != nil: // the first versions wrote JSON
		return ranOrFailed(*early.Metadata.Exit != 0), early.Output
	case hasPrefix(told, codexInvalid):
		return Invalid, told
	case hasPrefix(told, codexRefused):
		return NotRun, told
	}
	return Ran, told
}

func ranOrFailed(failed bool) Fate {
	if failed {
		return Failed
	}
	return Ran
}
