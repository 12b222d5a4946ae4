package agent

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge"
	"github.com/fwlog/fwlog/internal/judge/effect"
	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
)

var gemini = adapter{
	title:  "Gemini CLI",
	resume: "gemini --resume",
	kinds: map[string]judge.Kind{
		"SessionStart": judge.SessionStart, "SessionEnd": judge.SessionEnd, "BeforeAgent": judge.Prompt,
		"BeforeTool": judge.BeforeTool, "AfterTool": judge.AfterTool, "AfterAgent": judge.TurnEnd,
	},
	complete: completeGemini,
	reply:    replyGemini,
}

var geminiTools = toolbox{
	"run_shell_command":   shell("dir_path"),
	"read_file":           readFile("file_path"),
	"read_many_files":     geminiReadMany,
	"grep_search":         searchFiles("dir_path", "include_pattern"),
	"search_file_content": searchFiles("dir_path", "include_pattern"),
	"glob":                listFiles("dir_path"),
	"list_directory":      listFiles("dir_path"),
	"write_file":          writeFile("file_path"),
	"replace":             editFile("file_path"),
	"web_fetch":           geminiFetch,
	"google_web_search":   searchWeb("query"),
	"list_mcp_resources":  listResources,
	"read_mcp_resource":   readResource,
}.with(bookkeeping, `
	ask_user write_todos update_topic activate_skill get_internal_docs enter_plan_mode exit_plan_mode
	invoke_agent complete_task codebase_investigator cli_help generalist
	list_background_processes read_background_output
	tracker_create_task tracker_update_task tracker_get_task tracker_list_tasks tracker_add_dependency tracker_visualize`)

func completeGemini(ev *Event, p *payload, caller Caller) (err error) {
	ev.ProjectDir = caller.getenv("GEMINI_PROJECT_DIR")
	ev.Attended = geminiPrompts(caller)
	ev.CompactsUnseen = true         // PreCompress fires before every turn, and nothing after
	if ev.Kind == judge.SessionEnd { // it fires up to three times on one exit
		const toTheMinute = len("2006-01-02T15:04")
		ev.Once = once(ev.Session, ev.Name, ev.Source, string(p.GeminiTime[:min(len(p.GeminiTime), toTheMinute)]))
	}
	if !ev.isTool() {
		return nil
	}
	ev.Call, err = newCall(geminiTool(p), string(p.Tool), p.Input, ev.Dir)
	noteRepoServer(&ev.Call, Gemini, caller)
	if ev.Kind == judge.BeforeTool {
		ev.CanRewrite = ev.Call.Kind == effect.Shell
	} else {
		readGeminiResult(ev, p.Response)
	}
	return err
}

func geminiTool(p *payload) tool {
	server := peek[struct {
		Name string `json:"server_name"`
		Tool string `json:"tool_name"`
	}](p.GeminiServer)
	if server.Name != "" {
		return mcpTool(server.Name, cmp.Or(server.Tool, string(p.Tool)))
	}
	if rest, ok := strings.CutPrefix(string(p.Tool), "mcp_"); ok {
		if server, name, ok := strings.Cut(rest, "_"); ok {
			return mcpTool(server, name)
		}
	}
	return geminiTools[string(p.Tool)]
}

// geminiPrompts reports whether Gemini CLI is known to show a prompt for "ask".
// Without its interface it would wait for an answer for ever, and nothing in the
// payload tells.
func geminiPrompts(caller Caller) bool {
	name, args := program(caller.Args)
	if name != Gemini || !caller.Terminal || caller.getenv("CI") != "" || caller.getenv("GITHUB_ACTIONS") != "" {
		return false
	}
	return !slices.ContainsFunc(args, func(arg string) bool {
		flag, value, _ := strings.Cut(arg, "=")
		if short := !strings.HasPrefix(flag, "--") && strings.HasPrefix(flag, "-"); short {
			return strings.ContainsAny(flag, "py")
		}
		return value == "yolo" || slices.Contains([]string{"yolo", "--yolo", "--prompt", "--acp", "--experimental-acp"}, flag)
	})
}

// untrustedTag opens a result. It names a source for curl, wget, gh and ssh.
var untrustedTag = lazyregexp.New(`\A<untrusted_context[^>\n]*>\n`)

// shellTrailer is what Gemini CLI adds below a command's output.
var shellTrailer = lazyregexp.New(`(\nExit Code: -?\d+)?(\nSignal: .*)?(?:\nBackground PIDs: .*)?(?:\nProcess Group PGID: .*)?\z`)

func readGeminiResult(ev *Event, response jsontext.Value) {
	result := peek[struct {
		Content jsontext.Value `json:"llmContent"`
		Error   jsontext.Value `json:"error"`
	}](response)
	if result.Content != nil {
		response = result.Content
	}
	ev.SetResult(response)
	output := strings.TrimSuffix(ev.Output[len(untrustedTag.FindString(ev.Output)):], "\n</untrusted_context>")
	if len(result.Error) > 0 && result.Error.Kind() != 'n' {
		ev.Status = events.Failed
	}
	if ev.Call.Kind == effect.Shell {
		const longestTrailer = 512
		cut := max(len(output)-longestTrailer, 0)
		trailer := shellTrailer.FindStringSubmatch(output[cut:])
		exit, signal := trailer[1], trailer[2]
		// A command that was cancelled, or sent to the background, gets other words.
		text, ended := strings.CutPrefix(output[:len(output)-len(trailer[0])], "Output: ")
		output = text + exit + signal
		if signal != "" || exit != "" && !strings.HasSuffix(exit, " 0") {
			ev.Status = events.Failed
		}
		if ev.Status == events.Failed {
			ev.Exit = judge.ExitFailure
		} else if ended && strings.Contains(trailer[0], "PGID") {
			ev.Exit = judge.ExitSuccess
		}
	}
	ev.Output = output
}

func replyGemini(ev Event, answer judge.Answer) (r *reply, err error) {
	r = &reply{SystemMessage: answer.Warning}
	switch {
	case answer.Verdict == events.Ask: // the prompt shows the message, not the reason
		r.Decision, r.Reason = "ask", answer.Reason
		r.SystemMessage = strings.TrimSpace(answer.Reason + "\n" + answer.Warning)
	case answer.Verdict == events.Deny:
		r.Decision, r.Reason = "deny", answer.Reason
	case answer.Result != nil:
		r.Decision, r.Reason = "deny", resultAsError(ev, answer.Result)
	}
	if answer.Command != "" {
		r.Specific.Event = ev.Name
		r.Specific.ToolInput, err = rewrittenInput(ev, answer.Command)
	}
	return r, err
}

func geminiReadMany(call *effect.Call, in *toolInput) {
	call.Kind, call.Paths = effect.Read, required[[]string](in, "include", "paths")
}

// geminiFetch finds the addresses in the prompt, where the tool itself looks.
func geminiFetch(call *effect.Call, in *toolInput) {
	call.Kind, call.Query = effect.Fetch, optional[string](in, "prompt")
	call.URLs = urlsIn(call.Query)
	if url := optional[string](in, "url"); url != "" {
		call.URLs = append(call.URLs, url)
	}
	if len(call.URLs) == 0 {
		in.failf("names no address")
	}
}

// urlsIn returns the words of s that hold an address, without the prose around it.
func urlsIn(s string) (urls []string) {
	for word := range strings.FieldsFuncSeq(s, func(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' }) {
		if strings.Contains(word, "://") {
			urls = append(urls, strings.TrimRight(strings.TrimLeft(word, `"'(<[`+"`"), `"')>,.;`+"`"))
		}
	}
	return urls
}
