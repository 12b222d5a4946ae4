package agent

import (
	"path/filepath"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge"
	"github.com/fwlog/fwlog/internal/judge/effect"
	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
)

// Codex reports "ask" as unsupported and runs the tool, so it is never attended.
var codex = adapter{
	title:  "Codex",
	resume: "codex resume",
	kinds: map[string]judge.Kind{
		"SessionStart": judge.SessionStart, "SessionEnd": judge.SessionEnd, "UserPromptSubmit": judge.Prompt,
		"PreToolUse": judge.BeforeTool, "PostToolUse": judge.AfterTool,
		"SubagentStart": judge.SubagentStart, "SubagentStop": judge.SubagentStop, "Stop": judge.TurnEnd,
	},
	complete: completeCodex,
	reply:    replyCodex,
}

var codexTools = func() toolbox {
	box := toolbox{
		"Bash":              shell(),
		"apply_patch":       applyPatch,
		"write_stdin":       codexWriteStdin,
		"view_image":        readFile("path"),
		"web_search":        searchWeb("query"),
		"webrun":            codexWeb,
		"read_mcp_resource": readResource,
		// The prompt and the images go to the model's own provider.
		"image_genimagegen": mayRead("referenced_image_paths"),
		// Its input does not say which of the two files is on this machine.
		"multi_env_copy_file": inscrutable,

		"memoriesread":            readFile("path"),
		"memoriessearch":          codexSearchMemories,
		"memoriesadd_ad_hoc_note": codexAddNote,
	}.
		with(listResources, "list_mcp_resources list_mcp_resource_templates").
		with(bookkeeping, `
			update_plan request_user_input request_user_input_async send_message_to_user_async request_permissions
			tool_search wait sleep clocksleep clockcurr_time get_context_remaining new_context wait_for_environment
			environment_info get_goal create_goal update_goal list_available_plugins_to_install request_plugin_install
			skillslist skillsread memorieslist codex_settingslist`)
	// A tool in a namespace arrives with the two names run together.
	for _, namespace := range []string{"", "collaboration", "multi_agent_v1"} {
		for _, name := range []string{
			"spawn_agent", "wait_agent", "list_agents", "list_agent_models", "send_message", "send_input",
			"followup_task", "interrupt_agent", "resume_agent", "close_agent",
		} {
			box[namespace+name] = bookkeeping
		}
	}
	return box
}()

var wallTime = lazyregexp.New(`\A(Exit code: \d+\n)Wall time: .*\n`)

func completeCodex(ev *Event, p *payload, caller Caller) (err error) {
	ev.ProjectDir = string(p.CodexWorkspace)
	ev.NoExitStatus = true
	if !ev.isTool() {
		return nil
	}
	dir := ev.Dir
	if strings.HasPrefix(string(p.Tool), "memories") { // whose paths lie in the store
		dir = filepath.Join(caller.folder(".codex"), "memories")
	}
	ev.Call, err = newCall(codexTools.lookup(string(p.Tool)), string(p.Tool), p.Input, dir)
	noteRepoServer(&ev.Call, Codex, caller)
	// Only a patch repeats its parent, the shell command that held it. Any other
	// call is news, whatever started it.
	if p.Tool != "apply_patch" {
		ev.ParentCallID = ""
	}
	if ev.Kind == judge.BeforeTool {
		ev.CanRewrite, ev.HasParts = p.Tool == "Bash", ev.Call.Kind == effect.Shell
		return err
	}
	ev.SetResult(p.Response)
	if ev.Call.Kind == effect.Change {
		ev.Output = wallTime.ReplaceAllString(ev.Output, "$1")
	}
	return err
}

func replyCodex(ev Event, answer judge.Answer) (r *reply, err error) {
	r = &reply{SystemMessage: answer.Warning}
	switch {
	case answer.Verdict != events.Allow:
		r.Specific = specific{Event: ev.Name, Decision: "deny", Reason: answer.Reason}
	case answer.Command != "":
		// A rewrite needs "allow", which here skips neither sandbox nor approval.
		r.Specific = specific{Event: ev.Name, Decision: "allow"}
		r.Specific.UpdatedInput, err = rewrittenInput(ev, answer.Command)
	case answer.Result != nil:
		r.Decision, r.Reason = "block", resultAsError(ev, answer.Result)
	}
	return r, err
}

func applyPatch(call *effect.Call, in *toolInput) {
	edits, err := effect.ParsePatch(required[string](in, "command"))
	if err != nil {
		in.failf("is not a patch: %w", err)
	}
	call.Kind, call.Edits = effect.Change, edits
}

// codexWriteStdin types into a running command. Codex 0.177 fires no hook for it;
// should one fire, the text is judged as a command line.
func codexWriteStdin(call *effect.Call, in *toolInput) {
	call.Kind = effect.Bookkeeping
	if call.Command = optional[string](in, "chars"); call.Command != "" {
		call.Kind = effect.Shell
	}
}

// codexNotes is where in its store of memories Codex puts the model's notes.
const codexNotes = "extensions/ad_hoc/notes/"

func codexAddNote(call *effect.Call, in *toolInput) {
	call.Kind = effect.Change
	call.Edits = []effect.Edit{{Path: codexNotes + in.target("filename"), New: optional[string](in, "note"), Whole: true}}
}

func codexSearchMemories(call *effect.Call, _ *toolInput) {
	call.Kind, call.Paths = effect.Read, []string{"*.md", codexNotes + "*.md"}
}

// codexWeb searches, and opens pages by address or by the id of an earlier result.
func codexWeb(call *effect.Call, in *toolInput) {
	type page struct {
		Ref string `json:"ref_id"`
	}
	call.Kind, call.Query = effect.Search, string(in.raw)
	for _, operation := range []string{"open", "find", "screenshot", "click"} {
		for _, p := range optional[[]page](in, operation) {
			if urls := urlsIn(p.Ref); len(urls) > 0 {
				call.Kind, call.URLs = effect.Fetch, append(call.URLs, urls...)
			}
		}
	}
}
