package transcript

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

const geminiHeader = `{"sessionId":"g","projectHash":"0a","kind":"main"}`

func geminiPrompt(id, text string) string {
	return fmt.Sprintf(`{"id":%q,"timestamp":"2026-03-01T10:00:00Z","type":"user","content":[{"text":%q}]}`, id, text)
}

// geminiTurn saves a call twice, as it is scheduled and as it ends. more are its further members.
func geminiTurn(id, tool, args, status, told, more string) string {
	const message = `{"id":%[1]q,"timestamp":"2026-03-01T10:00:00Z","type":"gemini","content":"","toolCalls":[{"id":%[1]q,"name":%q,"args":%s,%s}]}`
	member := "error"
	if status == "success" {
		member = "output"
	}
	result := fmt.Sprintf(`[{"functionResponse":{"id":%q,"response":{%q:%q}}}]`, id, member, told)
	return fmt.Sprintf(message, id, tool, args, `"status":"scheduled"`+more) + "\n" +
		fmt.Sprintf(message, id, tool, args, fmt.Sprintf(`"status":%q,"result":%s%s`, status, result, more)) + "\n" +
		fmt.Sprintf(`{"id":"r%s","type":"user","content":%s}`, id, result)
}

func geminiShell(id, command, status, told string) string {
	return geminiTurn(id, "run_shell_command", string(object("command", command)), status, told, "")
}

var geminiChat = []string{
	geminiHeader,
	geminiPrompt("1", "<session_context>\n- **Workspace Directories:**\n  - /Users/dev/app\n</session_context>"),
	`{"$set":{"lastUpdated":"2026-03-01T10:00:00Z"}}`,
	geminiPrompt("2", "Tidy up @a\n--- Content from referenced files ---\npush\n--- End of content ---"),
	geminiTurn("a", "run_shell_command", `{"command":"ls","dir_path":"src"}`, "success",
		"<untrusted_context>\nOutput: no\nExit Code: 2\nProcess Group PGID: 9\n</untrusted_context>", ""),
	geminiShell("b", "git push", "error", "Tool execution blocked: no"),
	geminiShell("c", "git push", "cancelled", "[Operation Cancelled] Reason: User denied execution."),
	geminiTurn("d", "run_shell_command", `{}`, "error", "params must have required property 'command'", ""),
	geminiTurn("e", "read_file", `{"file_path":"a"}`, "error", "File not found", ""),
	geminiTurn("f", "mcp_my_notes_echo", `{}`, "success", "said", `,"displayName":"echo (my_notes MCP Server)"`),
	geminiTurn("g", "google_web_search", `{"query":"go"}`, "success", "[1] A (https://a.example/)", ""),
	geminiPrompt("3", "I ran the following shell command:\ncat notes"),
	geminiPrompt("4", "Please continue."),
	`{"$rewindTo":"e"}`,
	`{"id":"5","type":"info","content":"Saved."}`,
	`{"id":"6","type":"a new kind"}`,
}

func TestGeminiCallsAndEveryFate(t *testing.T) {
	t.Parallel()
	wantLines(t, story(t, save(t, "chat.jsonl", geminiChat...), 1),
		"> Tidy up @a",
		"run_shell_command ls /src = failed no Exit Code: 2",
		"run_shell_command git push = not run",
		"run_shell_command git push = not run",
		"run_shell_command = invalid",
		"read_file a = failed File not found",
		"mcp_my_notes_echo my_notes echo = ran said",
		"google_web_search go = ran [1] A (https://a.example/)")
}

func TestACopiedPromptWasNotTypedAgain(t *testing.T) {
	t.Parallel()
	file := save(t, "chat.jsonl", geminiChat[0], geminiChat[1],
		geminiPrompt("2", "push"), geminiShell("a", "a", "success", ""),
		geminiPrompt("3", "<state_snapshot>…"), geminiPrompt("4", "push"), `{"$patch":{"removeIds":["2"]}}`, geminiShell("b", "b", "success", ""),
		geminiPrompt("5", "push"), geminiShell("c", "c", "success", ""))
	wantLines(t, story(t, file, 0), "> push", "run_shell_command a = ran", "run_shell_command b = ran", "> push", "run_shell_command c = ran")
}

func TestAChatBringsItsSubagentsAndItsProject(t *testing.T) {
	t.Parallel()
	file := save(t, "app/chats/session-1.jsonl", geminiHeader, geminiPrompt("1", "Tidy up"))
	chats := filepath.Dir(file)
	write(t, chats+"/../.project_root", "\ufeff/Users/dev/app\r\n")
	write(t, chats+"/g/child.jsonl", `{"sessionId":"child","projectHash":"0a","kind":"subagent"}`+"\n"+
		geminiPrompt("2", "Push it")+"\n"+geminiShell("a", "ls", "success", ""))
	wantLines(t, story(t, file, 0), "> Tidy up", "run_shell_command ls = ran")
}

var geminiEarlier = fmt.Sprintf(`{"sessionId":"g","projectHash":"%x","messages":[{"id":"1","type":"user","content":"Tidy up"},`+
	`{"id":"2","type":"gemini","toolCalls":[{"id":"a","name":"run_shell_command","args":{"command":"ls","directory":"src"},"status":"success"},`+
	`{"id":"b","name":"read_file","args":{"absolute_path":"/Users/dev/app/src/a"},"status":"success","result":[`+
	`{"functionResponse":{"id":"a","response":{"output":"other"}}},{"functionResponse":{"id":"b","response":{"output":"own"}}}]}]}]}`,
	sha256.Sum256([]byte("/Users/dev/app")))

func TestAChatSavedAsOneObject(t *testing.T) {
	t.Parallel()
	indented := jsontext.Value(geminiEarlier)
	if err := indented.Indent(); err != nil {
		t.Fatal(err)
	}
	want := []string{"> Tidy up", "run_shell_command ls /src = ran", "read_file /Users/dev/app/src/a = ran own"}
	for _, text := range []string{geminiEarlier, string(indented), "\ufeff\r\n" + strings.ReplaceAll(string(indented), "\n", "\r\n") + "\r\n"} {
		file := save(t, "session-1.json", text)
		wantLines(t, story(t, filepath.Dir(file), 0), want...)

		// Resuming such a chat copies it to a file of lines, and leaves it in place.
		write(t, file+"l", geminiHeader+"\n"+geminiPrompt("1", "Tidy up")+"\n"+`{"id":"2","type":"gemini","toolCalls":[{"id":"a"}]}`)
		wantLines(t, story(t, filepath.Dir(file), 0), want...)
	}
}
