package agent

import (
	"regexp"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge"
	"github.com/fwlog/fwlog/internal/judge/effect"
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
	}.
		with(listResources, "list_mcp_resources list_mcp_resource_templates").
		with(bookkeeping, `
			update_plan request_user_input request_user_input_async send_message_to_user_async request_permissions
			tool_search wait sleep clocksleep clockcurr_time get_context_remaining new_context wait_for_environment
			environment_info get_goal create_goal update_goal list_available_plugins_to_install
			skillslist skillsread memorieslist memoriesread memoriessearch`)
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

var wallTime = regexp.MustCompile(`\A(Exit code: \d+\n)Wall time: .*\n`)

func completeCodex(ev *Event, p *payload, caller Caller) (err error) {
	ev.ProjectDir = string(p.CodexWorkspace)
	if !ev.isTool() {
		return nil
	}
	ev.Call, err = newCall(codexTools.lookup(string(p.Tool)), string(p.Tool), p.Input, ev.Dir)
	noteRepoServer(&ev.Call, ".codex/config.toml", caller)
	// Only a patch repeats its parent, the shell command that held it. Any other
	// call is news, whatever started it.
	if p.Tool != "apply_patch" {
		ev.ParentCallID = ""
	}
	if ev.Kind == judge.BeforeTool {
		ev.CanRewrite, ev.HasParts = p.Tool == "Bash", ev.Call.Kind == effect.Shell
		return err
	}
	ev.Output, ev.response = outputText(p.Response, ev.Call.Kind), p.Response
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
	case answer.Mask != nil:
		if r.Reason, err = maskAsText(ev, answer.Mask); r.Reason != "" {
			r.Decision = "block"
		}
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
