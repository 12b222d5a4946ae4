package transcript

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
)

// Codex's later models call their tools from a script. The script itself reaches
// no hook, and the calls that it makes are saved only as events, when they end.

// A codexItem is something that ended. Rollouts with paginated history save each
// in an "item_completed" event. The others have an event of its own for some.
type codexItem struct {
	Type   string `json:"type"`
	ID     string `json:"id"`
	CallID string `json:"call_id"`
	Kind   string `json:"kind"`
	Status string `json:"status"`

	Message string  `json:"message"`
	Content content `json:"content"`

	Command []string `json:"command"`
	Dir     string   `json:"cwd"`
	Source  string   `json:"source"`
	Output  string   `json:"aggregated_output"`
	Exit    *int     `json:"exit_code"`

	Changes map[string]codexChange `json:"changes"`
	Stdout  string                 `json:"stdout"`
	Path    string                 `json:"path"`

	Query   string         `json:"query"`
	Action  codexWebAction `json:"action"`
	Results jsontext.Value `json:"results"`
}

type codexChange struct {
	Type    string `json:"type"`
	Content string `json:"content"`
	Diff    string `json:"unified_diff"`
	MoveTo  string `json:"move_path"`
}

type codexWebAction struct {
	Query string `json:"query"`
	URL   string `json:"url"`
}

func (f *codexFile) readEvent(payload []byte) bool {
	event, ok := decode[struct {
		Type    string         `json:"type"`
		Item    jsontext.Value `json:"item"`
		Started int64          `json:"started_at_ms"`
	}](payload)
	switch event.Type {
	case "item_completed":
		payload = event.Item
	case "user_message", "patch_apply_end", "mcp_tool_call_end", "web_search_end":
	default:
		return ok
	}
	item, ok := decode[codexItem](payload)
	id := cmp.Or(item.ID, item.CallID)
	fate, output := ranOrFailed(item.Status == "failed"), cmp.Or(item.Output, item.Stdout, string(item.Results))
	if item.Status == "declined" || item.Type == "CommandExecution" && fate == Failed && item.Exit == nil {
		fate = NotRun
	}

	var step Step
	switch item.Type {
	case "UserMessage", "user_message":
		if item.Kind == "" || item.Kind == "plain" { // the first versions had kinds for instructions too
			f.prompt(cmp.Or(item.Message, item.Content.text()))
		}
	case "CommandExecution":
		if item.Source != "user_shell" {
			step = f.program(id, item.Command, item.Dir)
		}
	case "FileChange", "patch_apply_end":
		step = f.step(id, "apply_patch", object("command", patchOf(item.Changes)))
	case "ImageView":
		step = f.step(id, "view_image", object("path", f.resolve(item.Path)))
	case "Extension", "web_search_end":
		// The provider's own searches have this event too, and a response item besides.
		if item.Kind == "web.search" || item.Kind == "" && strings.HasPrefix(id, "exec-") {
			step = f.step(id, "webrun", webRunInput(item))
		}
	case "McpToolCall", "mcp_tool_call_end":
		step, fate, output = f.mcpCall(id, payload)
		f.answer(id, fate, output) // only the event says whether a direct call failed
	default:
		return item.Type != ""
	}
	if ok && step.Call != nil && f.find(id) == nil {
		if started := time.UnixMilli(event.Started).UTC(); event.Started > 0 && started.Before(step.Time) {
			step.Time = started
		}
		f.answer(f.start(step), fate, output)
	}
	return ok
}

var notInToolName = lazyregexp.New(`\W`)

func (f *codexFile) mcpCall(id string, item []byte) (step Step, fate Fate, output string) {
	type invocation struct {
		Server    string         `json:"server"`
		Tool      string         `json:"tool"`
		Arguments jsontext.Value `json:"arguments"`
	}
	type result struct {
		Content content `json:"content"`
		IsError bool    `json:"isError"`
	}
	// An item has its members inline, and the older event has them wrapped.
	saved, _ := decode[struct {
		invocation
		Wrapped invocation `json:"invocation"`
		Result  struct {
			result
			Ok  result `json:"Ok"`
			Err string `json:"Err"`
		} `json:"result"`
		Error struct {
			Message string `json:"message"`
		} `json:"error"`
	}](item)
	call, answer := saved.invocation, saved.Result.result
	if call.Server == "" {
		call, answer = saved.Wrapped, saved.Result.Ok
	}
	if call.Arguments.Kind() != '{' {
		call.Arguments = nil
	}
	step = f.step(id, notInToolName.ReplaceAllString(codexToolName("mcp__"+call.Server, call.Tool), "_"), call.Arguments)
	fault := cmp.Or(saved.Error.Message, saved.Result.Err)
	if hasPrefix(fault, codexRefused) {
		return step, NotRun, fault
	}
	return step, ranOrFailed(answer.IsError || fault != ""), cmp.Or(fault, answer.Content.text())
}

// webRunInput rebuilds the input of the tool that searches and opens pages.
func webRunInput(item codexItem) []byte {
	if item.Action.URL != "" {
		return fmt.Appendf(nil, `{"open":[%s]}`, object("ref_id", item.Action.URL))
	}
	return fmt.Appendf(nil, `{"search_query":[%s]}`, object("q", item.Query))
}

// patchOf rebuilds a patch from the changes that it made.
func patchOf(changes map[string]codexChange) string {
	var patch strings.Builder
	patch.WriteString("*** Begin Patch\n")
	for _, file := range slices.Sorted(maps.Keys(changes)) {
		switch change := changes[file]; change.Type {
		case "add":
			fmt.Fprintf(&patch, "*** Add File: %s\n", file)
			for line := range strings.Lines(change.Content) {
				fmt.Fprintf(&patch, "+%s\n", strings.TrimSuffix(line, "\n"))
			}
		case "delete":
			fmt.Fprintf(&patch, "*** Delete File: %s\n", file)
		default:
			fmt.Fprintf(&patch, "*** Update File: %s\n", file)
			if change.MoveTo != "" {
				fmt.Fprintf(&patch, "*** Move to: %s\n", change.MoveTo)
			}
			fmt.Fprintln(&patch, strings.TrimSuffix(change.Diff, "\n"))
		}
	}
	return patch.String() + "*** End Patch"
}

const jsString = `("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|` + "`[^`\\\\$]*`)"

var (
	scriptCall    = lazyregexp.New(`\btools\.(?:exec_command|shell_command)\(`)
	scriptCommand = lazyregexp.New(`\A\s*\{[^{}]*?\b(?:cmd|command)"?\s*:\s*` + jsString + `\s*[,}]`)
	scriptDir     = lazyregexp.New(`\bworkdir"?\s*:\s*` + jsString)
)

// startScript adds the commands that a script spells out, if the rollout saves no
// events for them. It reports whether it found them all.
func (f *codexFile) startScript(id, script string) bool {
	if f.savesCommands {
		return true
	}
	calls := scriptCall.Split(script, -1)[1:]
	var found []string
	for i, call := range calls {
		if command, ok := jsLiteral(scriptCommand, call); ok {
			dir, _ := jsLiteral(scriptDir, call)
			found = append(found, f.start(f.shell(fmt.Sprintf("%s-%d", id, i+1), command, dir)))
		}
	}
	f.scripts[id] = found
	return len(found) == len(calls)
}

// endScript gives the commands that startScript found the whole script's output.
func (f *codexFile) endScript(id, output string) {
	fate := Ran
	if _, fault, failed := strings.Cut(output, "Script error:\n"); hasPrefix(cmp.Or(fault, output), codexRefused) {
		fate = NotRun
	} else if failed {
		fate = Failed
	}
	for _, command := range f.scripts[id] {
		f.answer(command, fate, output)
	}
	delete(f.scripts, id)
}

var asJSONString = strings.NewReplacer(`\\`, `\\`, `\'`, `'`, `\"`, `\"`, `"`, `\"`, "\n", `\n`, "\t", `\t`)

// jsLiteral returns the value of the JavaScript string that pattern finds in code.
func jsLiteral(pattern *lazyregexp.Regexp, code string) (value string, ok bool) {
	match := pattern.FindStringSubmatch(code)
	if match == nil {
		return "", false
	}
	return decode[string]([]byte(`"` + asJSONString.Replace(match[1][1:len(match[1])-1]) + `"`))
}
