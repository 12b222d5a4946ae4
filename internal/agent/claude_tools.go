package agent

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/fwlog/fwlog/internal/judge/effect"
)

// claudeTools holds every tool of the version that the tests run, and earlier names.
var claudeTools = toolbox{
	"Bash":         shell(),
	"Monitor":      claudeMonitor,
	"Read":         readFile("file_path"),
	"NotebookRead": readFile("notebook_path"),
	"Grep":         searchFiles("path", "glob"),
	"Glob":         listFiles("path"),
	"LS":           listFiles("path"),
	"Write":        writeFile("file_path"),
	"Edit":         editFile("file_path"),
	"MultiEdit":    editFile("file_path"),
	"NotebookEdit": claudeNotebookEdit,
	"WebFetch":     fetchURL,
	"WebSearch":    searchWeb("query"),
	"Agent":        claudeSubagent,
	"Task":         claudeSubagent,
	"ExitWorktree": claudeExitWorktree,
	"McpEvents":    listResources,

	"LSP":                         mayRead("filePath"),
	"Workflow":                    mayRead("scriptPath"),
	"SendUserFile":                mayRead("files"),
	"self_hosted_runner_tail_log": readFile("log_path"),

	"Artifact":             claudeArtifact,
	"ArtifactData":         claudeArtifact,
	"DesignSync":           claudeDesignSync,
	"Projects":             uploading(claudeService("method"), "local_path"),
	"SendFile":             uploading(claudeService(), "files"),
	"ShareOnboardingGuide": claudeShareGuide,
}.
	with(uploading(claudeService(), "path"), "PublishPlugin SavePlugin").
	with(claudeService("action"), "ArtifactCheck ArtifactComments CodeHost RemoteTrigger").
	with(claudeService(), `
		SearchMcpRegistry SearchPlugins SearchSkills SendToProject ThreadsSendMessage memory_write
		self_hosted_runner_get_pool self_hosted_runner_list_runners self_hosted_runner_list_secrets
		self_hosted_runner_list_sessions self_hosted_runner_requeue_session`).
	// What these return was written by other people.
	with(mcpTool(claudeHost, "read_messages"), "FetchInboxMessage Poll ReadWidgetContext ThreadsReadMessages read_app_message").
	with(listResources, "ListMcpResources ListMcpResourcesTool").
	with(readResource, "ReadMcpResource ReadMcpResourceTool ReadMcpResourceDir ReadMcpResourceDirTool").
	// fwlog reads no PowerShell, and a runner takes sessions from elsewhere.
	with(inscrutable, "PowerShell self_hosted_runner_spawn_local").
	with(bookkeeping, `
		TodoWrite TodoRead TaskCreate TaskUpdate TaskList TaskGet TaskOutput TaskStop GetTask
		BashOutput BashOutputTool AgentOutputTool KillShell KillBash GitStatusCheck
		EnterPlanMode ExitPlanMode EnterWorktree AskUserQuestion StructuredOutput ReportFindings
		Skill SlashCommand ToolSearch MCPSearch RefreshMcpTools WaitForMcpServers Sleep wait Yield
		McpTaskCheck McpTaskResumePolling McpTaskShowQuestion
		SendMessage SendUserMessage ListAgents OtherAgentsCheck SubagentHandback TeamCreate TeamDelete
		CronCreate CronDelete CronList ScheduleWakeup PushNotification ReadNotifications
		ProposeGoal GetGoal SetGoal PauseGoal MarkChapter NoReplyNeeded WrapUp EndConversation SwitchModel
		ListConnectors ListPlugins ListSkills SuggestConnectors SuggestPluginInstall SuggestSkills ProposeSkills propose_skills
		ShowOnboardingRolePicker OfferChromeSetup SendToProjectContext memory_list memory_read request_computer
		enable__mcp__claude-in-chrome enable__mcp__remote-devices__Claude_Browser enable__mcp__remote-devices__computer
		self_hosted_runner_read_health self_hosted_runner_read_metrics`)

// ClaudeCall describes a call of one of Claude Code's tools, as a transcript has it.
func ClaudeCall(tool string, input []byte, dir string) (effect.Call, error) {
	return newCall(claudeTools.lookup(tool), tool, input, dir)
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

// claudeHost is the server name for built-in tools that act on Anthropic's service.
const claudeHost = "claude.ai"

// claudeService is a tool that reads or changes things in the person's account.
// It is judged as an MCP call, by the verb in one member of its input, or else
// by its own name.
func claudeService(verbNames ...string) tool {
	return func(call *effect.Call, in *toolInput) {
		verb := cmp.Or(optional[string](in, verbNames...), call.Tool)
		switch {
		case slices.Contains(claudeReads, verb):
			verb = "get_" + verb
		case verb == "resolve": // of a thread; in MCP tools the word means a look-up
			verb = "close_thread"
		}
		mcpTool(claudeHost, verb)(call, in)
	}
}

// claudeReads are the verbs that change nothing, and do not say so.
var claudeReads = strings.Fields("comments describe_type profiles project_info quickstart status verify")

// claudeArtifact publishes a page with its files, or reads and writes its data.
func claudeArtifact(call *effect.Call, in *toolInput) {
	if claudeService("action")(call, in); call.Server.Tool == "Artifact" {
		call.Server.Tool = "publish"
	}
	call.Paths, call.Into = in.list("file_path"), optional[string](in, "out_dir")
	for _, file := range artifactFiles(in) {
		if !filepath.IsAbs(file) {
			file = filepath.Join(optional[string](in, "root"), file)
		}
		call.Paths = append(call.Paths, file)
	}
	type write struct {
		Op   string `json:"op"`
		File string `json:"file_path"`
	}
	for _, w := range append(optional[[]write](in, "writes"), write{Op: optional[string](in, "db_op")}) {
		if w.File != "" {
			call.Paths = append(call.Paths, w.File)
		}
		if w.Op == "delete" {
			call.Server.Tool = "delete"
		}
	}
}

// artifactFiles returns the local files that go with a page. They come as a list,
// or as a map from the published name to the source.
func artifactFiles(in *toolInput) (files []string) {
	var sources []jsontext.Value
	if in.find("files").Kind() == '{' {
		byName := optional[map[string]jsontext.Value](in, "files")
		for _, name := range slices.Sorted(maps.Keys(byName)) {
			sources = append(sources, byName[name])
		}
	} else {
		sources = optional[[]jsontext.Value](in, "files")
	}
	for _, source := range sources {
		entry := peek[struct {
			From string `json:"from"`
			Path string `json:"path"`
			// Artifact is set when Path is in another artifact, and not on this machine.
			Artifact string `json:"artifact"`
		}](source)
		if entry.Artifact != "" {
			entry.Path = ""
		}
		if file := cmp.Or(peek[string](source), entry.From, entry.Path); file != "" {
			files = append(files, file)
		}
	}
	return files
}

// claudeDesignSync takes its files from a folder that an earlier call named, so
// that call counts as sending the folder.
func claudeDesignSync(call *effect.Call, in *toolInput) {
	uploading(claudeService("method"), "localDir")(call, in)
	type file struct {
		Local string `json:"localPath"`
	}
	for _, f := range optional[[]file](in, "files") {
		if f.Local != "" {
			call.Paths = append(call.Paths, f.Local)
		}
	}
}

// claudeShareGuide uploads the guide in every mode but one, "check" included.
func claudeShareGuide(call *effect.Call, in *toolInput) {
	if optional[string](in, "mode") == "delete" {
		mcpTool(claudeHost, "delete_guide")(call, in)
		return
	}
	mcpTool(claudeHost, "share_guide")(call, in)
	call.Paths = []string{"ONBOARDING.md"}
}
