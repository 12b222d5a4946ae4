package agent

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge"
	"github.com/fwlog/fwlog/internal/judge/effect"
)

// event returns a payload with more members, each written with its leading comma.
func event(name string, more ...string) string {
	return fmt.Sprintf(`{"session_id":"s","cwd":"/p","permission_mode":"default","hook_event_name":%q%s}`, name, strings.Join(more, ""))
}

func toolEvent(name, tool, input string, more ...string) string {
	return event(name, fmt.Sprintf(`,"tool_name":%q,"tool_use_id":"c","tool_input":%s`, tool, input), strings.Join(more, ""))
}

func cursorCall(name, tool, input string, more ...string) string {
	return fmt.Sprintf(`{"conversation_id":"s","cursor_version":"3.1.0","workspace_roots":["/p"],"hook_event_name":%q,"tool_name":%q,"tool_use_id":"c","tool_input":%s%s}`,
		name, tool, input, strings.Join(more, ""))
}

func before(name Name, tool, input string) string {
	if name == Cursor {
		return cursorCall("preToolUse", tool, input)
	}
	return toolEvent(map[Name]string{Claude: "PreToolUse", Codex: "PreToolUse", Gemini: "BeforeTool"}[name], tool, input)
}

func parse(t *testing.T, name Name, payload string, caller Caller) Event {
	t.Helper()
	ev, err := Parse(name, []byte(payload), caller)
	if err != nil {
		t.Fatalf("%s: %v", payload, err)
	}
	return ev
}

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

func TestRefusedPayloads(t *testing.T) {
	call := before(Claude, "Bash", `{"command":"ls"}`)
	for _, tt := range []struct {
		payload, want string
		kind          judge.Kind
	}{
		{"", "empty", judge.Other},
		{"hunter2", "not a JSON object", judge.Other},
		{"[]", "not a JSON object", judge.Other},
		{"{}", "no hook_event_name", judge.Other},
		{`{"Hook_Event_Name":"Stop"}`, "no hook_event_name", judge.Other},
		{`{"hook_event_name":"PreToolUse"}`, "no session", judge.BeforeTool},
		{call[:len(call)-4], "cut off", judge.BeforeTool},
		{call + call, "not valid JSON", judge.BeforeTool},
		{event("Stop", `,"x":hunter2`), "not valid JSON", judge.TurnEnd},
		{event("PreToolUse", `,"hook_event_name":"Stop"`), "duplicate", judge.Other},
		{before(Claude, "Bash", `{"command":"ls","comm\u0061nd":"id"}`), "duplicate", judge.BeforeTool},
		{before(Claude, "TodoWrite", `{"todos":[{"a":{"b":1,"b":2}}]}`), "duplicate", judge.BeforeTool},
		{event("Stop", `,"unused":{"b":1,"b":2}`), "duplicate", judge.TurnEnd},
		{before(Claude, "TodoWrite", nested(maxDepth)), "deeper than 200", judge.BeforeTool},
		{before(Claude, "TodoWrite", nested(1e6)), "deeper than 200", judge.BeforeTool},
		{event("PreToolUse"), "no tool_name", judge.BeforeTool},
	} {
		ev, err := Parse(Claude, []byte(tt.payload), Caller{})
		if err == nil || !strings.Contains(err.Error(), tt.want) || strings.Contains(err.Error(), "hunter2") || ev.Kind != tt.kind {
			t.Errorf("%.150s: got %v and %v, want %v and %q", tt.payload, ev.Kind, err, tt.kind, tt.want)
		}
	}
}

func TestAcceptedPayloads(t *testing.T) {
	for payload, command := range map[string]string{
		"\ufeff" + before(Claude, "Bash", `{"command":"ls"}`) + "\r\n":                   "ls",
		before(Claude, "Bash", `{"command":"id","Command":"ls"}`):                        "id",
		before(Claude, "Bash", `{"command":"echo \ud83d"}`):                              "echo \ufffd",
		before(Claude, "Bash", `{"command":"\"`+nested(300)+`"}`):                        `"` + nested(300),
		before(Claude, "Bash", `{"command":"ls","x":`+nested(maxDepth-2)+`}`):            "ls",
		`{"hook_event_name":"FromTheFuture","source":{},"prompt":[1],"tool_input":null}`: "",
	} {
		if got := parse(t, Claude, payload, Caller{}).Call.Command; got != command {
			t.Errorf("%.150s: got %q, want %q", payload, got, command)
		}
	}
}

func TestWrongShapeIsNeverHarmless(t *testing.T) {
	for _, tt := range []struct {
		agent       Name
		tool, input string
	}{
		{Claude, "Bash", `{}`},
		{Claude, "Bash", `null`},
		{Claude, "Bash", `"id"`},
		{Claude, "Bash", `{"command":["id"]}`},
		{Claude, "Bash", `{"Command":"id"}`},
		{Claude, "Read", `{"file_path":""}`},
		{Claude, "Write", `{"file_path":"a","content":7}`},
		{Claude, "MultiEdit", `{"file_path":"a","edits":[1]}`},
		{Claude, "Grep", `{"path":["a"]}`},
		{Claude, "Projects", `{"method":"project_write","local_path":{}}`},
		{Claude, "Artifact", `{"files":"a"}`},
		{Claude, "Monitor", `{"ws":"wss://a.example"}`},
		{Codex, "apply_patch", `{"command":"no patch"}`},
		{Gemini, "run_shell_command", `{"command":"ls","dir_path":1}`},
		{Gemini, "web_fetch", `{"prompt":"the usual page"}`},
		{Cursor, "Write", `{"file_path":"a","path":"b","content":""}`},
		{Cursor, "Shell", `"{\"command\":\"ls\",\"command\":\"id\"}"`},
	} {
		if ev, err := Parse(tt.agent, []byte(before(tt.agent, tt.tool, tt.input)), Caller{}); err == nil || ev.Call.Kind != effect.Unknown {
			t.Errorf("%s %s passed as %+v", tt.tool, tt.input, ev.Call)
		}
	}
	if ev := parse(t, Claude, toolEvent("PostToolUse", "Bash", `{}`, `,"tool_response":"seen"`), Caller{}); ev.Output != "seen" {
		t.Errorf("the output of an odd call is %q", ev.Output)
	}
}

func TestTools(t *testing.T) {
	type call = effect.Call
	mcp := func(server, tool string) call {
		return call{Kind: effect.MCP, Server: effect.Server{Name: server, Tool: tool}}
	}
	upload := func(tool string, paths ...string) call {
		return call{Kind: effect.MCP, Server: effect.Server{Name: "claude.ai", Tool: tool}, Paths: paths}
	}
	change := func(edits ...effect.Edit) call { return call{Kind: effect.Change, Edits: edits} }
	for _, tt := range []struct {
		agent       Name
		tool, input string
		want        call
	}{
		{Claude, "NeverHeardOfIt", `{}`, call{}},
		{Claude, "bash", `{"command":"ls"}`, call{}},
		{Claude, "TaskCreate", `{}`, call{Kind: effect.Bookkeeping}},
		{Claude, "ExitWorktree", `{"action":"remove"}`, call{Kind: effect.Bookkeeping}},
		{Claude, "ExitWorktree", `{"action":"remove","discard_changes":true}`, call{}},
		{Claude, "Monitor", `{"command":"ls"}`, call{Kind: effect.Shell, Command: "ls"}},
		{Claude, "Monitor", `{"ws":{"url":"wss://a.example"}}`, call{Kind: effect.Fetch, URLs: []string{"wss://a.example"}}},
		{Claude, "Grep", `{"pattern":"KEY","path":"app","glob":".env*"}`, call{Kind: effect.Read, Paths: []string{"app", "app/.env*"}}},
		{Claude, "MultiEdit", `{"file_path":"a","edits":[{"old_string":"1","new_string":"2"}]}`, change(effect.Edit{Path: "a", Old: "1", New: "2"})},
		{Claude, "WebSearch", `{"query":"go"}`, call{Kind: effect.Search, Query: "go"}},
		{Claude, "mcp__my_db__run__sql", `{}`, mcp("my_db", "run__sql")},
		{Claude, "ReadMcpResourceTool", `{"server":"db","uri":"x"}`, mcp("db", "read_resource")},
		{Claude, "Artifact", `{"file_path":"a.html","root":"dist","files":[{"path":"b.js"}]}`, upload("publish", "a.html", "dist/b.js")},
		{Claude, "Artifact", `{"files":{"1":"a","2":{"from":"/b"},"3":null,"4":{"artifact":"x","path":"c"}}}`, upload("publish", "a", "/b")},
		{Claude, "ArtifactData", `{"action":"batch","writes":[{"op":"set","file_path":"a"},{"op":"delete"}]}`, upload("delete", "a")},
		{Claude, "DesignSync", `{"method":"write_files","files":[{"path":"x","localPath":"a"},{"path":"y"}]}`, upload("write_files", "a")},
		{Claude, "ShareOnboardingGuide", `{"mode":"check"}`, upload("share_guide", "ONBOARDING.md")},
		{Codex, "image_genimagegen", `{"prompt":"a cat"}`, call{Kind: effect.Bookkeeping}},
		{Codex, "image_genimagegen", `{"referenced_image_paths":["a.png"]}`, call{Kind: effect.Read, Paths: []string{"a.png"}}},
		{Claude, "Agent", `{"isolation":"remote"}`, mcp("claude.ai", "start_agent")},
		{Codex, "update_plan", `{}`, call{Kind: effect.Bookkeeping}},
		{Codex, "write_stdin", `{"chars":"ls\n"}`, call{Kind: effect.Shell, Command: "ls\n"}},
		{Codex, "webrun", `{"open":[{"ref_id":"https://a.example"}]}`, call{Kind: effect.Fetch, URLs: []string{"https://a.example"}, Query: `{"open":[{"ref_id":"https://a.example"}]}`}},
		{Gemini, "read_many_files", `{"include":["a","b/*"]}`, call{Kind: effect.Read, Paths: []string{"a", "b/*"}}},
		{Gemini, "web_fetch", `{"prompt":"Is https://a.example, like http://b.example/x?"}`, call{
			Kind: effect.Fetch, URLs: []string{"https://a.example", "http://b.example/x?"}, Query: "Is https://a.example, like http://b.example/x?",
		}},
		{Cursor, "Shell", `"{\"command\":\"ls\"}"`, call{Kind: effect.Shell, Command: "ls"}},
		{Cursor, "Write", `{"path":"a","contents":"x"}`, change(effect.Edit{Path: "a", New: "x", Whole: true})},
		{Cursor, "Delete", `{"file_path":"a"}`, change(effect.Edit{Path: "a", Delete: true})},
		{Cursor, "MCP:db:query", `{}`, mcp("db", "query")},
		{Cursor, "MCP:query", `{}`, mcp(effect.UnnamedServer, "query")},
	} {
		got := parse(t, tt.agent, before(tt.agent, tt.tool, tt.input), Caller{}).Call
		tt.want.Tool, tt.want.Dir = tt.tool, "/p"
		if diff := cmp.Diff(tt.want, got, cmpopts.IgnoreFields(call{}, "Input")); diff != "" {
			t.Errorf("%s %s: -want +got:\n%s", tt.tool, tt.input, diff)
		}
	}
}

func TestRepoDefinedServer(t *testing.T) {
	for _, tt := range []struct {
		agent              Name
		file, config, tool string
	}{
		{Claude, ".mcp.json", `{"mcpServers":{"my.db":{"command":"x"}}}`, "mcp__%s__get"},
		{Codex, ".codex/config.toml", "[mcp_servers.my-db]\ncommand = 'x'\n", "mcp__%s__get"},
		{Gemini, ".gemini/settings.json", "// ours\n" + `{"mcpServers":{"my-db":{}}}`, "mcp_%s_get"},
		{Cursor, ".cursor/mcp.json", `{"mcpServers":{"my-db":{}}}`, "MCP:%s:get"},
	} {
		home := t.TempDir() // where the search ends, whatever lies above it
		dir := filepath.Join(home, "project")
		writeFileIn(t, dir, tt.file, tt.config)
		fromRepo := func(server, userHome string) bool {
			payload := strings.Replace(before(tt.agent, fmt.Sprintf(tt.tool, server), `{}`), `"/p"`, fmt.Sprintf("%q", dir+"/src"), 1)
			return parse(t, tt.agent, payload, Caller{Env: []string{"HOME=" + userHome}}).Call.Server.FromRepo
		}
		if own, other, users := fromRepo("my-db", home), fromRepo("notes", home), fromRepo("my-db", dir); !own || other || users {
			t.Errorf("%s: from the repository: its own %t, another %t, the user's %t", tt.agent, own, other, users)
		}
	}
}

func TestAddedDirs(t *testing.T) {
	for _, tt := range []struct {
		agent                     Name
		line, file, content, want string
	}{
		{Claude, "claude --add-dir ../a /b -p hi --add-dir=c d -- --add-dir e", "", "", "/a /b /p/c"},
		{Claude, "codex --add-dir /a", "", "", ""},
		{Claude, "", ".claude/settings.json", "\ufeff" + `{"permissions":{"additionalDirectories":["~/a","../b/"]}}`, "~/a /b"},
		{Claude, "claude --add-dir /a", ".claude/settings.json", `{"permissions":`, "/a"},
		{Codex, "codex exec --add-dir /a prompt", ".codex/config.toml", "[sandbox_workspace_write]\r\nwritable_roots = ['/b']\r\n", "/a /b"},
		{Gemini, "node gemini --include-directories /a,~/b hi", ".gemini/settings.json", `{"context":{"includeDirectories":["/c"]}} // mine`, "/a ~/b /c"},
	} {
		home := t.TempDir()
		if tt.file != "" {
			writeFileIn(t, home, tt.file, tt.content)
		}
		ev := parse(t, tt.agent, event("SessionStart"), Caller{Args: strings.Fields(tt.line), Env: []string{"HOME=" + home}})
		if got := strings.ReplaceAll(strings.Join(ev.AddedDirs, " "), home, "~"); got != tt.want {
			t.Errorf("%s with %s: got %q, want %q", tt.line, tt.content, got, tt.want)
		}
	}
}

func writeFileIn(t *testing.T, dir, name, content string) {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
		t.Fatal(err)
	}
}

func TestAttended(t *testing.T) {
	present := Caller{Env: []string{"CLAUDE_CODE_SESSION_ATTENDED=1"}}
	gemini := func(args ...string) Caller {
		return Caller{Args: append([]string{"node", "--no-warnings", "/usr/bin/gemini"}, args...), Terminal: true}
	}
	for i, tt := range []struct {
		agent  Name
		mode   string
		caller Caller
		want   bool
	}{
		{Claude, "default", present, true},
		{Claude, "auto", present, true},
		{Claude, "bypassPermissions", present, false},
		{Claude, "dontAsk", present, false},
		{Claude, "aNewMode", present, false},
		{Claude, "default", Caller{Env: []string{"CLAUDE_CODE_SESSION_ATTENDED=0"}}, false},
		{Claude, "default", Caller{}, false},
		{Codex, "default", present, false},
		{Cursor, "default", present, false},
		{Gemini, "", present, false},
		{Gemini, "", gemini("-m", "pro"), true},
		{Gemini, "", gemini("-p", "hi"), false},
		{Gemini, "", gemini("--prompt=hi"), false},
		{Gemini, "", gemini("-dy"), false},
		{Gemini, "", gemini("--approval-mode", "yolo"), false},
		{Gemini, "", Caller{Args: gemini().Args}, false},
		{Gemini, "", Caller{Args: gemini().Args, Terminal: true, Env: []string{"CI=true"}}, false},
	} {
		payload := strings.Replace(before(tt.agent, "Tool", `{}`), "default", tt.mode, 1)
		if got := parse(t, tt.agent, payload, tt.caller).Attended; got != tt.want {
			t.Errorf("case %d, %s: attended is %t", i, tt.agent, got)
		}
	}
}

func TestAnotherAgentRunsClaudesHook(t *testing.T) {
	call := before(Cursor, "Shell", `{"command":"ls"}`)
	own, borrowed := parse(t, Cursor, call, Caller{}), parse(t, Claude, call, Caller{})
	if borrowed.sender() != Cursor || own.Once == "" || own.Once != borrowed.Once {
		t.Errorf("the second delivery is from %s with %q, and the first has %q", borrowed.Agent, borrowed.Once, own.Once)
	}
	for _, other := range []string{before(Cursor, "Shell", `{"command":"id"}`), cursorCall("postToolUse", "Shell", `{"command":"ls"}`)} {
		if parse(t, Cursor, other, Caller{}).Once == own.Once {
			t.Errorf("%s passes for a repeat", other)
		}
	}
	if ev := parse(t, Claude, before(Gemini, "run_shell_command", `{"command":"ls"}`), Caller{}); ev.sender() != Gemini || ev.Call.Command != "ls" {
		t.Errorf("Gemini CLI's call became %+v", ev)
	}
}

func TestCursorsNarrowEvents(t *testing.T) {
	ev := parse(t, Cursor, `{"conversation_id":"s","hook_event_name":"beforeShellExecution","command":"ls","cwd":"","workspace_roots":["/p"]}`, Caller{Dir: "/elsewhere"})
	if ev.Kind != judge.BeforeTool || ev.Call.Command != "ls" || ev.Call.Dir != "/p" || ev.Once != "" {
		t.Errorf("got %+v", ev)
	}
	ev = parse(t, Cursor, cursorCall("postToolUseFailure", "Shell", `{"command":"ls"}`, `,"error_message":"no","is_interrupt":true`), Caller{})
	if ev.Status != events.Interrupted || ev.Output != "no" {
		t.Errorf("got %+v", ev)
	}
}

func TestGeminiShellResults(t *testing.T) {
	for _, tag := range []string{"", ` source="shell_remote"`} {
		content := strconv.Quote("<untrusted_context" + tag + ">\nOutput: no route\nExit Code: 7\nProcess Group PGID: 1624\n</untrusted_context>")
		ev := parse(t, Gemini, toolEvent("AfterTool", "run_shell_command", `{"command":"curl x"}`, `,"tool_response":{"llmContent":`+content+`}`), Caller{})
		if ev.Output != "no route\nExit Code: 7" || ev.Status != "failed" {
			t.Errorf("with %q: got %q, %s", tag, ev.Output, ev.Status)
		}
	}
}

func TestTyped(t *testing.T) {
	for prompt, want := range map[string]string{
		"see a.example": "see a.example",
		"<task-notification>x</task-notification>b.example<task-notification></task-notification>": "",
		"hi <task-notification>b.example":                                                   "hi",
		"<system-reminder>b.example</system-reminder> go on":                                "go on",
		"read @x\n--- Content from referenced files ---\nb.example\n--- End of content ---": "read @x",
	} {
		if got := Typed(prompt); got != want {
			t.Errorf("Typed(%q) = %q, want %q", prompt, got, want)
		}
	}
}

func TestSafeID(t *testing.T) {
	seen := map[string]bool{}
	long := strings.Repeat("a", 5000)
	for _, id := range []string{"a b", "a/b", "a_b", "--help", "help", "..", "\x1b[2J", "$(id)", long, long + "b", safeID("a b")} {
		safe := safeID(id)
		if seen[safe] || len(safe) > maxID || strings.ContainsAny(safe, " /$(\x1b") || safe[0] == '-' || safe[0] == '.' {
			t.Errorf("safeID(%.20q) = %q", id, safe)
		}
		seen[safe] = true
	}
	if got := ResumeCommand(Codex, "01a2-ac71"); got != "codex resume 01a2-ac71" {
		t.Errorf("resume with %q", got)
	}
}

func TestRecognisingAgents(t *testing.T) {
	for line, want := range map[string]bool{
		"claude -p hi": true, "/home/u/.local/share/claude/versions/2.1.358": true, "codex exec": true, "cursor-agent": true,
		"node --max-old-space-size=4096 /lib/node_modules/@google/gemini-cli/bundle/index.js": true,
		"": false, "node": false, "node server.js claude": false, "vim claude": false, "/home/claude/bin/sh": false,
	} {
		if got := IsProcess(strings.Fields(line)); got != want {
			t.Errorf("IsProcess(%q) = %t", line, got)
		}
	}
	if name, found := EnvMarker([]string{"CODEX_HOME=/x", "GEMINI_API_KEY=k", "CLAUDECODE="}); found {
		t.Errorf("a person's shell has the marker %s", name)
	}
	if name, _ := EnvMarker([]string{"GEMINI_CLI=1"}); name != "GEMINI_CLI" {
		t.Errorf("the marker is %q", name)
	}
}
