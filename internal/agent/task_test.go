package agent_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/fwlog/fwlog/internal/agent"
	"github.com/fwlog/fwlog/internal/judge"
)

func TestAnExitStatusIsKnownOnlyWhereTheAgentReportsOne(t *testing.T) {
	t.Parallel()
	captured := func(name string) string {
		payload, err := os.ReadFile("testdata/" + name + ".json")
		if err != nil {
			t.Fatal(err)
		}
		return string(payload)
	}
	const result = `{"session_id":"s","cwd":"/p","hook_event_name":%q,"tool_name":%q,"tool_input":{"command":"make"},"tool_response":%s}`
	claude := func(response string) string { return fmt.Sprintf(result, "PostToolUse", "Bash", response) }
	gemini := func(text string) string {
		return fmt.Sprintf(result, "AfterTool", "run_shell_command", fmt.Sprintf(`{"llmContent":%q}`, text))
	}
	for _, c := range []struct {
		agent   agent.Name
		payload string
		want    judge.Exit
	}{
		{agent.Claude, captured("claude/05-PostToolUse-Bash"), judge.ExitSuccess},
		{agent.Claude, captured("claude/34-PostToolUseFailure-Bash-failing"), judge.ExitFailure},
		{agent.Claude, captured("claude/40-PostToolUse-Bash-background"), judge.ExitUnknown},
		{agent.Claude, claude(`{"stdout":"","returnCodeInterpretation":"No matches found"}`), judge.ExitFailure},
		{agent.Claude, claude(`{"stdout":"","interrupted":true}`), judge.ExitUnknown},
		{agent.Claude, claude(`"another shape"`), judge.ExitUnknown},
		{agent.Codex, captured("codex/04-PostToolUse-Bash"), judge.ExitUnknown},
		{agent.Codex, captured("codex/30-PostToolUse-Bash-failing"), judge.ExitUnknown},
		{agent.Gemini, captured("gemini/05-AfterTool-run_shell_command"), judge.ExitSuccess},
		{agent.Gemini, captured("gemini/33-AfterTool-run_shell_command-failing"), judge.ExitFailure},
		{agent.Gemini, gemini("Command moved to background (PID: 7). Output hidden. Press Ctrl+B to view."), judge.ExitUnknown},
		{agent.Gemini, gemini("Command was cancelled by user before it could complete. Below is the output before it was cancelled:\nok\nProcess Group PGID: 7"), judge.ExitUnknown},
	} {
		if ev, err := agent.Parse(c.agent, []byte(c.payload), agent.Caller{}); ev.Exit != c.want || err != nil {
			t.Errorf("%s: got %d, %v; want %d", c.payload, ev.Exit, err, c.want)
		}
	}
}

func TestCursorsStopAfterASendBackIsNoSecondDelivery(t *testing.T) {
	t.Parallel()
	once := func(loops string) string {
		ev, err := agent.Parse(agent.Cursor, []byte(`{"conversation_id":"s","generation_id":"g","hook_event_name":"stop","loop_count":`+loops+`}`), agent.Caller{})
		if err != nil {
			t.Fatal(err)
		}
		return ev.Once
	}
	if once("0") == once("1") {
		t.Error("two stops look like one, so the first one's answer would be given again and not counted")
	}
}

func TestASendBackInEachAgentsWords(t *testing.T) {
	t.Parallel()
	const (
		ending = `"<fwlog-task>\nRun the tests.\n</fwlog-task>"}` + "\n"
		block  = `{"decision":"block","reason":` + ending
	)
	for name, c := range map[agent.Name]struct{ members, want string }{
		agent.Claude: {`"hook_event_name":"Stop","last_assistant_message":"Done."`, block},
		agent.Codex:  {`"hook_event_name":"Stop","last_assistant_message":"Done."`, block},
		agent.Gemini: {`"hook_event_name":"AfterAgent","prompt_response":"Done."`, block},
		agent.Cursor: {`"hook_event_name":"stop","status":"completed"`, `{"followup_message":` + ending},
	} {
		ev, err := agent.Parse(name, []byte(`{"session_id":"s",`+c.members+`}`), agent.Caller{})
		if got := agent.Reply(ev, judge.Answer{SendBack: "Run the tests."}); string(got.Stdout) != c.want || err != nil {
			t.Errorf("%s: got %s, %v", name, got.Stdout, err)
		}
		if name != agent.Cursor && ev.LastMessage != "Done." {
			t.Errorf("%s: its last message is %q", name, ev.LastMessage)
		}
	}
}
