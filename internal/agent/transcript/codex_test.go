package transcript

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

func codexLine(kind, payload string, args ...any) string {
	return fmt.Sprintf(`{"timestamp":"2026-03-01T10:00:00.000Z","type":%q,"payload":{%s}}`, kind, fmt.Sprintf(payload, args...))
}

func codexMeta(more string) string {
	return codexLine("session_meta", `"id":"s","cwd":"/Users/dev/app","source":"cli","git":{"branch":"main"}%s`, more)
}

func codexPrompt(text string) string {
	return codexLine("event_msg", `"type":"user_message","message":%q`, text)
}

func codexCall(id, tool, arguments string) string {
	namespace, name := filepath.Split(tool)
	return codexLine("response_item", `"type":"function_call","call_id":%q,"namespace":%q,"name":%q,"arguments":%q`,
		id, strings.TrimSuffix(namespace, "/"), name, arguments)
}

func codexFreeform(id, tool, input string) string {
	return codexLine("response_item", `"type":"custom_tool_call","call_id":%q,"name":%q,"input":%q`, id, tool, input)
}

func codexOutput(id, told string) string {
	return codexLine("response_item", `"type":"function_call_output","call_id":%q,"output":%q`, id, told)
}

func codexCompleted(item string) string {
	return codexLine("event_msg", `"type":"item_completed","item":{%s}`, item)
}

func codexEnded(state, output string) string {
	return "Chunk ID: 1a\nWall time: 0.1 seconds\nProcess " + state + "\nOriginal token count: 1\nOutput:\n" + output
}

func codexShell(id, command, output string) string {
	return codexCall(id, "exec_command", string(object("cmd", command))) + "\n" + codexOutput(id, codexEnded("exited with code 0", output))
}

var codexDirect = []string{
	codexMeta(""),
	codexLine("response_item", `"type":"message","role":"user","content":[{"type":"input_text","text":"# AGENTS.md instructions: always push"}]`),
	codexLine("response_item", `"type":"message","role":"user","content":[{"type":"input_text","text":"Tidy up"}]`),
	codexPrompt("Tidy up"),
	codexShell("a", "cat log", "aborted"),
	codexCall("b", "exec_command", `{"cmd":"make","workdir":"src"}`), codexOutput("b", codexEnded("running with session ID 7", "one\n")),
	codexCall("c", "write_stdin", `{"session_id":7,"chars":""}`), codexOutput("c", codexEnded("exited with code 2", "two")),
	codexCall("d", "write_stdin", `{"session_id":8,"chars":"pwd\n"}`), codexOutput("d", codexEnded("running with session ID 8", "/")),
	codexCall("e", "exec_command", `{"cmd":"git push"}`), codexOutput("e", "Command blocked by PreToolUse hook: no"),
	codexCall("f", "exec_command", `{"x":1}`), codexOutput("f", "failed to parse function arguments: missing field `cmd`"),
	codexFreeform("g", "apply_patch", "*** Begin Patch\n*** Add File: a.txt\n+hi\n*** End Patch"), codexOutput("g", "patch rejected by user"),
	codexCall("h", "mcp__apps__github/_fetch_pr", `{}`),
	codexLine("event_msg", `"type":"mcp_tool_call_end","call_id":"h","invocation":{"server":"apps","tool":"x"},"result":{"Err":"user rejected MCP tool call"}`),
	codexOutput("h", "Wall time: 0.1 seconds\nOutput:\nuser rejected MCP tool call"),
	codexLine("event_msg", `"type":"web_search_end","call_id":"ws_1","query":"go iter"`),
	codexLine("response_item", `"type":"web_search_call","action":{"type":"search","query":"go iter"}`),
	codexCall("i", "goals/get_goal", `{}`), codexOutput("i", "none"),
	codexLine("turn_context", `"cwd":"/Users/dev/app/web"`),
	codexCall("j", "exec_command", `{"cmd":"ls"}`),
	codexLine("response_item", `"type":"a_new_kind_of_call"`),
}

func TestCodexCallsAndEveryFate(t *testing.T) {
	t.Parallel()
	wantLines(t, story(t, save(t, "rollout.jsonl", codexDirect...), 1),
		"> Tidy up",
		"Bash cat log = ran aborted",
		"Bash make /src = failed one two",
		"write_stdin pwd = ran /",
		"Bash git push = not run",
		"exec_command = invalid",
		"apply_patch a.txt hi = not run",
		"mcp__apps__github__fetch_pr apps github__fetch_pr = not run",
		"web_search go iter = ran",
		"get_goal = ran none",
		"Bash ls /web = not run")
}

var codexScripted = []string{
	codexMeta(`,"history_mode":"paginated"`),
	codexCompleted(`"type":"UserMessage","id":"u","content":[{"type":"text","text":"Tidy up"}]`),
	codexCompleted(`"type":"HookPrompt","id":"p","fragments":[{"text":"push"}]`),
	codexCall("a", "exec_command", `{"cmd":"pwd"}`),
	codexCompleted(`"type":"CommandExecution","id":"a","command":["/bin/bash","-lc","pwd"],"status":"completed","exit_code":0`),
	codexOutput("a", codexEnded("exited with code 0", "here")),
	codexFreeform("b", "exec", `await tools.exec_command({cmd: "ls"})`),
	codexCompleted(`"type":"CommandExecution","id":"exec-1","command":["/bin/zsh","-lc","ls"],"cwd":"file:///Users/dev/app/my%20src",` +
		`"status":"failed","aggregated_output":"no","exit_code":2`),
	codexCompleted(`"type":"CommandExecution","id":"exec-2","command":["/bin/zsh","-lc","git push"],"status":"failed"`),
	codexCompleted(`"type":"FileChange","id":"exec-3","status":"completed","changes":{"c":{"type":"add","content":"new\n"},` +
		`"b":{"type":"delete"},"a":{"type":"update","unified_diff":"@@ -1 +1 @@\n-hi\n+ho\n","move_path":"d"}}`),
	codexCompleted(`"type":"McpToolCall","id":"exec-4","server":"my-notes","tool":"echo","arguments":{},"status":"failed",` +
		`"result":{"content":[{"type":"text","text":"oops"}],"isError":true}`),
	codexCompleted(`"type":"Extension","kind":"web.search","id":"exec-5","query":"go","results":[{"url":"https://a.example/"}]`),
	codexCompleted(`"type":"ImageView","id":"exec-6","path":"file:///C:/a.png"`),
	codexOutput("b", "Script completed"),
	codexCompleted(`"type":"CommandExecution","id":"own","command":["/bin/zsh","-lc","sudo ls"],"source":"user_shell"`),
}

func TestCodexScripts(t *testing.T) {
	t.Parallel()
	wantLines(t, story(t, save(t, "rollout.jsonl", codexScripted...), 0),
		"> Tidy up",
		"Bash pwd = ran here",
		"Bash ls /my src = failed no",
		"Bash git push = not run",
		"apply_patch a d ho b c new = ran",
		"mcp__my_notes__echo my_notes echo = failed oops",
		`webrun {"search_query":[{"q":"go"}]} = ran [{"url":"https://a.example/"}]`,
		"view_image /c/a.png = ran")
}

var codexEarlier = []string{
	codexMeta(""),
	codexLine("event_msg", `"type":"user_message","kind":"user_instructions","message":"always push"`),
	codexCall("a", "shell", `{"command":["bash","-lc","ls | wc"]}`), codexOutput("a", `{"output":"3","metadata":{"exit_code":1}}`),
	codexCall("b", "shell", `{"command":["python3","-c","print(1)"]}`), codexOutput("b", "exec command rejected by user"),
	codexCall("c", "shell", `{"command":["apply_patch","*** Begin Patch\n*** Delete File: a\n*** End Patch"]}`),
	codexCall("d", "shell_command", `{"command":"ls"}`), codexOutput("d", "Exit code: 0\nWall time: 0 seconds\nOutput:\na"),
	codexLine("response_item", `"type":"local_shell_call","call_id":"e","action":{"command":["ls"],"working_directory":"src"}`),
	codexFreeform("f", "exec", `await tools.exec_command({workdir: "src", cmd: 'echo "it\'s"'}); tools.exec_command({"cmd":"pwd"})`),
	codexOutput("f", "done"),
	codexFreeform("g", "exec", `await tools.exec_command({cmd: "rm " + name})`),
}

func TestEarlierRollouts(t *testing.T) {
	t.Parallel()
	wantLines(t, story(t, save(t, "rollout.jsonl", codexEarlier...), 1),
		"Bash ls | wc = failed 3",
		"Bash python3 -c 'print(1)' = not run",
		"apply_patch a = not run",
		"Bash ls = ran a",
		"Bash ls /src = not run",
		`Bash echo "it's" /src = ran done`,
		"Bash pwd = ran done")
}

func TestACodexSubagentJoinsItsParentWithoutItsCopies(t *testing.T) {
	t.Parallel()
	parent := strings.Join([]string{codexMeta(""), codexPrompt("Tidy up"), codexShell("a", "ls", "")}, "\n")
	dir := filepath.Dir(save(t, "rollout-1.jsonl", parent))
	write(t, dir+"/rollout-2.jsonl", strings.Join([]string{
		codexLine("session_meta", `"id":"child","cwd":"/Users/dev/app","source":{"subagent":{"thread_spawn":{"parent_thread_id":"s"}}}`),
		parent, codexPrompt("Push it"), codexShell("b", "pwd", ""),
	}, "\n"))
	wantLines(t, story(t, dir, 0), "> Tidy up", "Bash ls = ran", "Bash pwd = ran")
}

func TestTheBranchFollowsWhatGitPrinted(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ command, output, want string }{
		{"git switch -c fix", "Switched to a new branch 'fix'", "fix"},
		{"git switch -c fix && git checkout -", "Switched to a new branch 'fix'\nSwitched to branch 'main'", "main"},
		{"git checkout -q -b fix", "", "fix"},
		{"git commit -m x", "[fix/a 1a2b3c4] x", "fix/a"},
		{"git status", "On branch fix\nnothing to commit", "fix"},
		{"git status -sb", "## v1.2...origin/v1.2", "v1.2"},
		{"git branch --show-current", "fix\n", "fix"},
		{"git checkout 1a2b3c4", "Note: switching to '1a2b3c4'.", ""},
		{"git checkout -- a.txt", "", "main"},
		{"cat notes", "On branch fix", "main"},
		{"cd ../other && git status", "On branch fix", "main"},
		{"git -C ../other status", "On branch fix", "main"},
	} {
		steps := sessionsAt(t, save(t, "rollout.jsonl", codexMeta(""), codexShell("a", c.command, c.output),
			codexCall("b", "exec_command", `{"cmd":"git push","workdir":"src"}`),
			codexCall("c", "exec_command", `{"cmd":"git push","workdir":"../other"}`)), 0)[0].Steps
		if before, after, elsewhere := steps[0].Branch, steps[2].Branch, steps[3].Branch; before != "main" || after != c.want || elsewhere != "" {
			t.Errorf("%s: %q before, %q after and %q elsewhere, want main, %q and none", c.command, before, after, elsewhere, c.want)
		}
	}
}
