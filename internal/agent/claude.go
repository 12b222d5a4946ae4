package agent

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge"
	"github.com/fwlog/fwlog/internal/judge/effect"
)

var claude = adapter{
	title:  "Claude Code",
	resume: "claude --resume",
	kinds: map[string]judge.Kind{
		"SessionStart": judge.SessionStart, "SessionEnd": judge.SessionEnd, "UserPromptSubmit": judge.Prompt,
		"PreToolUse": judge.BeforeTool, "PostToolUse": judge.AfterTool, "PostToolUseFailure": judge.AfterTool,
		"SubagentStart": judge.SubagentStart, "SubagentStop": judge.SubagentStop, "Stop": judge.TurnEnd, "ConfigChange": judge.ConfigChange,
	},
	complete: completeClaude,
	reply:    replyClaude,
}

var claudeTools = toolbox{
	"Bash":          shell(),
	"Monitor":       claudeMonitor,
	"Read":          readFile("file_path"),
	"NotebookRead":  readFile("notebook_path"),
	"Grep":          searchFiles("path", "glob"),
	"Glob":          listFiles("path"),
	"LS":            listFiles("path"),
	"Write":         writeFile("file_path"),
	"Edit":          editFile("file_path"),
	"MultiEdit":     editFile("file_path"),
	"NotebookEdit":  claudeNotebookEdit,
	"WebFetch":      fetchURL,
	"WebSearch":     searchWeb("query"),
	"Agent":         claudeSubagent,
	"Task":          claudeSubagent,
	"ExitWorktree":  claudeExitWorktree,
	"Artifact":      claudeService("action", "publish"),
	"Projects":      claudeService("method", ""),
	"RemoteTrigger": claudeService("action", ""),
}.
	with(listResources, "ListMcpResources ListMcpResourcesTool").
	with(readResource, "ReadMcpResource ReadMcpResourceTool ReadMcpResourceDir ReadMcpResourceDirTool").
	with(bookkeeping, `
		TodoWrite TodoRead TaskCreate TaskUpdate TaskList TaskGet TaskOutput TaskStop
		BashOutput BashOutputTool AgentOutputTool KillShell KillBash
		EnterPlanMode ExitPlanMode EnterWorktree AskUserQuestion StructuredOutput ReportFindings
		Skill SlashCommand ToolSearch MCPSearch RefreshMcpTools WaitForMcpServers LSP Sleep
		Workflow SendMessage SendUserMessage ListAgents SubagentHandback TeamCreate TeamDelete
		CronCreate CronDelete CronList ScheduleWakeup PushNotification ReadNotifications
		ProposeGoal ProposeSkills ShowOnboardingRolePicker OfferChromeSetup`)

// claudeHost is the server name for built-in tools that act on Anthropic's service.
const claudeHost = "claude.ai"

// promptingModes are the permission modes in which "ask" shows a prompt.
var promptingModes = []string{"default", "acceptEdits", "auto", "plan"}

// claudeVersion finds 2.1.358 in "claude-code_2-1-358_harness".
var claudeVersion = regexp.MustCompile(`^claude-code_(\d[\d-]{0,20})_`)

// ClaudeCall describes a call of one of Claude Code's tools, as a transcript has it.
func ClaudeCall(tool string, input []byte, dir string) (effect.Call, error) {
	return newCall(claudeTools.lookup(tool), tool, input, dir)
}

func completeClaude(ev *Event, p *payload, caller Caller) (err error) {
	ev.ProjectDir = caller.getenv("CLAUDE_PROJECT_DIR")
	ev.ForksInWorkspace = true // it looks for sessions in the present project only
	ev.Attended = caller.getenv("CLAUDE_CODE_SESSION_ATTENDED") == "1" && slices.Contains(promptingModes, ev.PermissionMode)
	if ev.Kind == judge.SessionStart {
		if version := claudeVersion.FindStringSubmatch(caller.getenv("AI_AGENT")); version != nil {
			ev.Version = strings.ReplaceAll(version[1], "-", ".")
		}
	}
	if !ev.isTool() {
		return nil
	}
	ev.Call, err = ClaudeCall(string(p.Tool), p.Input, ev.Dir)
	server := peek[struct {
		Name   string `json:"name"`
		Source string `json:"source"`
	}](p.ClaudeServer)
	if ev.Call.Kind == effect.MCP && server.Source != "" {
		ev.Call.Server.Name = cmp.Or(bounded(server.Name), ev.Call.Server.Name)
		ev.Call.Server.FromRepo = server.Source == "project"
	} else {
		noteRepoServer(&ev.Call, ".mcp.json", caller)
	}

	switch ev.Name {
	case "PreToolUse":
		ev.CanRewrite = ev.Call.Kind == effect.Shell
	case "PostToolUse":
		ev.Output, ev.response = outputText(p.Response, ev.Call.Kind), p.Response
		if ev.Call.Kind == effect.Shell && peek[struct {
			Interrupted bool `json:"interrupted"`
		}](p.Response).Interrupted {
			ev.Status = events.Interrupted
		}
	case "PostToolUseFailure":
		ev.Output, ev.Status = outputText(p.Error, ev.Call.Kind), p.failure()
	}
	return err
}

// failure says how a call that did not succeed ended.
func (p *payload) failure() events.Status {
	if p.Interrupt.Kind() == 't' {
		return events.Interrupted
	}
	return events.Failed
}

func replyClaude(ev Event, answer judge.Answer) (r *reply, err error) {
	r = &reply{SystemMessage: answer.Warning}
	switch {
	case ev.Kind == judge.ConfigChange && answer.Verdict == events.Deny:
		r.Decision, r.Reason = "block", answer.Reason
	case answer.Verdict != events.Allow:
		r.Specific = specific{Event: ev.Name, Decision: string(answer.Verdict), Reason: answer.Reason}
	case answer.Mask != nil:
		// Output of any other shape than the tool's own would be ignored.
		if r.Specific.UpdatedOutput, err = maskJSON(ev.response, answer.Mask); r.Specific.UpdatedOutput != nil {
			r.Specific.Event = ev.Name
		}
	}
	if answer.Command != "" {
		r.Specific.Event = ev.Name
		r.Specific.UpdatedInput, err = rewrittenInput(ev, answer.Command)
	}
	return r, err
}

// claudeMonitor follows a command's output, or a WebSocket.
func claudeMonitor(call *effect.Call, in *toolInput) {
	if socket := in.find("ws"); socket != nil && in.find("command") == nil {
		inner := toolInput{raw: socket}
		fetchURL(call, &inner)
		in.err = inner.err
		return
	}
	shell()(call, in)
}

func claudeNotebookEdit(call *effect.Call, in *toolInput) {
	call.Kind = effect.Change
	call.Edits = []effect.Edit{{Path: in.target("notebook_path"), New: optional[string](in, "new_source")}}
}

// claudeSubagent is bookkeeping, since the subagent's own calls reach the hook,
// unless it runs on another machine.
func claudeSubagent(call *effect.Call, in *toolInput) {
	call.Kind = effect.Bookkeeping
	if optional[string](in, "isolation") == "remote" {
		mcpTool(claudeHost, "start_agent")(call, in)
	}
}

// claudeExitWorktree stays of unknown kind, which is asked about, when it would
// throw away unsaved work.
func claudeExitWorktree(call *effect.Call, in *toolInput) {
	if !optional[bool](in, "discard_changes") {
		call.Kind = effect.Bookkeeping
	}
}

// claudeService is a tool that reads or changes things in the person's account.
// It is judged as an MCP call, by the verb in one member of its input.
func claudeService(verbName, defaultVerb string) tool {
	return func(call *effect.Call, in *toolInput) {
		mcpTool(claudeHost, cmp.Or(optional[string](in, verbName), defaultVerb, call.Tool))(call, in)
	}
}
