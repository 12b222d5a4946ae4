package agent

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge"
	"github.com/fwlog/fwlog/internal/judge/effect"
)

// The adapter for Cursor follows its documentation and has not met the real
// program. Cursor does not enforce "ask" on preToolUse, so it is never attended.
var cursor = adapter{
	title:  "Cursor",
	resume: "cursor-agent --resume",
	kinds: map[string]judge.Kind{
		"sessionStart": judge.SessionStart, "sessionEnd": judge.SessionEnd, "beforeSubmitPrompt": judge.Prompt,
		"preToolUse": judge.BeforeTool, "postToolUse": judge.AfterTool, "postToolUseFailure": judge.AfterTool,
		"subagentStart": judge.SubagentStart, "subagentStop": judge.SubagentStop, "stop": judge.TurnEnd,

		// Only this event names the server of an MCP call.
		"beforeMCPExecution": judge.BeforeTool,

		// The other narrow events, for hooks that were set up by hand.
		"beforeShellExecution": judge.BeforeTool, "beforeReadFile": judge.BeforeTool,
		"afterShellExecution": judge.AfterTool, "afterMCPExecution": judge.AfterTool,

		// The names in Claude Code's settings, whose hooks Cursor also runs.
		"SessionStart": judge.SessionStart, "SessionEnd": judge.SessionEnd, "UserPromptSubmit": judge.Prompt,
		"PreToolUse": judge.BeforeTool, "PostToolUse": judge.AfterTool, "SubagentStop": judge.SubagentStop, "Stop": judge.TurnEnd,
	},
	complete: completeCursor,
	reply:    replyCursor,
}

type cursorPayload struct {
	CursorVersion  text           `json:"cursor_version"`
	Conversation   text           `json:"conversation_id"`
	Generation     text           `json:"generation_id"`
	WorkspaceRoots jsontext.Value `json:"workspace_roots"`
	SubagentID     text           `json:"subagent_id"`
	SubagentType   text           `json:"subagent_type"`
	Command        jsontext.Value `json:"command"`
	ServerName     text           `json:"mcp_server_name"`
	ToolOutput     jsontext.Value `json:"tool_output"`
	ShellOutput    jsontext.Value `json:"output"`
	MCPOutput      jsontext.Value `json:"result_json"`
	ErrorMessage   jsontext.Value `json:"error_message"`
	FailureType    text           `json:"failure_type"`
	StopStatus     text           `json:"status"`
	LoopCount      jsontext.Value `json:"loop_count"`
}

// cursorPath lists the names under which Cursor's tools are reported to give a path.
var cursorPath = []string{"file_path", "path", "target_file", "target_notebook"}

var cursorTools = toolbox{
	"Grep":             searchFiles("path", "glob"),
	"Write":            cursorWrite,
	"Delete":           cursorDelete,
	"WebSearch":        searchWeb("query", "search_term"),
	"ListMcpResources": listResources,
	"FetchMcpResource": readResource,
}.
	with(shell("working_directory", "cwd"), "Shell Bash").
	with(readFile(cursorPath...), "Read ReadFile").
	with(listFiles("path", "target_directory"), "Glob LS List").
	with(editFile(cursorPath...), "Edit StrReplace MultiEdit EditNotebook").
	with(fetchURL, "WebFetch Fetch").
	with(bookkeeping, "Task TodoWrite ReadLints SemanticSearch AskQuestion CreatePlan SwitchMode Await AwaitShell")

func completeCursor(ev *Event, p *payload, caller Caller) (err error) {
	ev.Version = safeID(p.CursorVersion)
	ev.Subagent = events.Subagent{ID: safeID(p.SubagentID), Kind: safeID(p.SubagentType)}
	ev.UnlinkedSubagents = true
	ev.NoExitStatus = true
	ev.Cancelled = p.StopStatus == "aborted" || p.StopStatus == "error"
	roots := slices.DeleteFunc(peek[[]string](p.WorkspaceRoots), func(root string) bool { return !filepath.IsAbs(root) || len(root) > maxPath })
	if len(roots) > 0 {
		// A user's hooks run in ~/.cursor, so the hook's own folder says nothing.
		ev.Root, ev.AddedDirs, ev.Dir = roots[0], roots[1:], resolve(roots[0], string(p.Dir))
	}
	if ev.Kind == judge.AfterTool && p.FailureType == "permission_denied" {
		ev.Kind = judge.Other // the call never ran
	}
	if !ev.isTool() {
		if ev.Kind != judge.Other {
			ev.Once = once(ev.Session, ev.Kind.String(), string(p.Generation), ev.Subagent.ID, ev.Prompt, string(p.LoopCount))
		}
		return nil
	}

	t, name, input := cursorTool(p)
	ev.Call, err = newCall(t, name, input, ev.Dir)
	noteRepoServer(&ev.Call, Cursor, caller, roots...)
	// Without an id, a second delivery looks just like a second call, and a call
	// must never go unrecorded.
	if ev.CallID != "" {
		ev.Once = once(ev.Session, ev.Kind.String(), ev.CallID, name, string(input), ev.Call.Dir)
	}
	isMCP := strings.HasPrefix(name, "MCP:")
	if isMCP {
		ev.CallID = "" // beforeMCPExecution has none, so the result is matched by its input
	}
	switch strings.ToLower(ev.Name) {
	case "pretooluse":
		ev.CanRewrite, ev.ComesAgain = ev.Call.Kind == effect.Shell, isMCP
	case "posttoolusefailure":
		ev.Output, ev.Status = judge.OutputText(p.ErrorMessage, ev.Call.Kind), p.failure()
	case "posttooluse":
		result := unwrapJSON(p.ToolOutput)
		if result == nil {
			result = p.Response
		}
		ev.SetResult(result)
		ev.CanReplace = ev.CanReplace && ev.Call.Kind == effect.MCP
	case "aftershellexecution":
		ev.Output = judge.OutputText(p.ShellOutput, ev.Call.Kind)
	case "aftermcpexecution":
		ev.Output = judge.OutputText(unwrapJSON(p.MCPOutput), ev.Call.Kind)
	}
	return err
}

// cursorTool gives every tool event the form of preToolUse.
func cursorTool(p *payload) (t tool, name string, input jsontext.Value) {
	name, input = string(p.Tool), unwrapJSON(p.Input)
	switch p.Event {
	case "beforeShellExecution", "afterShellExecution":
		return shell(), "Shell", object("command", p.Command)
	case "beforeReadFile":
		return readFile("file_path"), "Read", object("file_path", p.FilePath)
	case "beforeMCPExecution", "afterMCPExecution":
		name = "MCP:" + strings.TrimPrefix(name, "MCP:")
	}
	rest, isMCP := strings.CutPrefix(name, "MCP:")
	if !isMCP {
		return cursorTools.lookup(name), name, input
	}
	if server, inner, ok := strings.Cut(rest, ":"); ok {
		return mcpTool(cmp.Or(string(p.ServerName), server), inner), name, input
	}
	return mcpTool(string(p.ServerName), rest), name, input
}

// object returns a JSON object with one member, or nil.
func object[T any](name string, value T) jsontext.Value {
	encoded, _ := json.Marshal(map[string]T{name: value}, allowSurrogates)
	return encoded
}

// unwrapJSON returns the object or array that a JSON string spells out, and any
// other value as it is.
func unwrapJSON(value jsontext.Value) jsontext.Value {
	if value.Kind() != '"' {
		return value
	}
	inner := jsontext.Value(peek[string](value))
	if kind := inner.Kind(); kind != '{' && kind != '[' || checkShape(inner) != nil || !inner.IsValid(allowSurrogates) {
		return value
	}
	return inner
}

func replyCursor(ev Event, answer judge.Answer) (r *reply, err error) {
	r = &reply{}
	if ev.Kind == judge.BeforeTool || ev.Kind == judge.SubagentStart {
		r.Permission = "allow" // Cursor refuses a call whose hook names no permission
	}
	switch {
	case answer.Verdict != events.Allow:
		r.Permission, r.UserMessage, r.AgentMessage = "deny", answer.Reason, answer.Reason
	case answer.Command != "":
		r.UpdatedInput, err = rewrittenInput(ev, answer.Command)
	case answer.Result != nil:
		r.UpdatedMCPOutput = answer.Result
	}
	return r, err
}

// cursorWrite stands for both kinds of change: Cursor reports edits as Write too.
func cursorWrite(call *effect.Call, in *toolInput) {
	if in.find("content", "contents") == nil {
		editFile(cursorPath...)(call, in)
	} else {
		writeFile(cursorPath...)(call, in)
	}
}

func cursorDelete(call *effect.Call, in *toolInput) {
	call.Kind, call.Edits = effect.Change, []effect.Edit{{Path: in.target(cursorPath...), Delete: true}}
}
