package agent

import (
	"strings"
	"testing"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge"
)

func TestReplies(t *testing.T) {
	const (
		ls     = `{"command":"ls","timeout":5}`
		refuse = `{"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"deny","permissionDecisionReason":"why"}}`
		ran    = `The call ran, so do not repeat it. fwlog took secrets or hidden text out of its output:\n`
	)
	var (
		claudeCall, codexCall = before(Claude, "Bash", ls), before(Codex, "Bash", ls)
		geminiCall, cursorLs  = before(Gemini, "run_shell_command", ls), before(Cursor, "Shell", ls)
		ask, hold, deny       = judge.Answer{Verdict: events.Ask, Reason: "why"}, judge.Answer{Verdict: events.Hold, Reason: "why"}, judge.Answer{Verdict: events.Deny, Reason: "why"}
		rewrite               = judge.Answer{Command: "id"}
		mask                  = judge.Answer{Result: []byte(`{"a":"vault://pw"}`)}
		absent, present       = Caller{}, Caller{Env: []string{"CLAUDE_CODE_SESSION_ATTENDED=1"}, Args: []string{"gemini"}, Terminal: true}
	)
	for _, tt := range []struct {
		name    string
		agent   Name
		payload string
		caller  Caller
		answer  judge.Answer
		want    string
	}{
		{"allow is silent", Claude, claudeCall, present, judge.Answer{Verdict: events.Allow, Reason: "why"}, ""},
		{"ask", Claude, claudeCall, present, ask, strings.Replace(refuse, "deny", "ask", 1)},
		{"ask nobody", Claude, claudeCall, absent, ask, refuse},
		{"hold", Claude, claudeCall, present, hold, refuse},
		{"a later version's verdict", Claude, claudeCall, present, judge.Answer{Verdict: "quarantine", Reason: "why"}, refuse},
		{
			"never ask about a skill's command", Claude, toolEvent("PreSkillShellCommand", "Bash", ls), present, ask,
			strings.Replace(refuse, "PreToolUse", "PreSkillShellCommand", 1),
		},
		{"config change", Claude, event("ConfigChange"), present, deny, `{"decision":"block","reason":"why"}`},
		{"a prompt goes through", Claude, event("UserPromptSubmit"), present, judge.Answer{Verdict: events.Deny, Warning: "hm"}, `{"systemMessage":"hm"}`},
		{"stop goes through", Gemini, event("AfterAgent"), present, deny, ""},
		{"never ask", Codex, codexCall, present, ask, refuse},
		{"always a reason", Codex, codexCall, absent, judge.Answer{Verdict: events.Deny, Reason: " "}, strings.Replace(refuse, "why", "fwlog stopped this call.", 1)},
		{"bad bytes", Codex, codexCall, absent, judge.Answer{Verdict: events.Deny, Reason: "\xff"}, strings.Replace(refuse, "why", "\ufffd", 1)},
		{"ask", Gemini, geminiCall, present, ask, `{"decision":"ask","reason":"why","systemMessage":"why"}`},
		{"ask nobody", Gemini, geminiCall, absent, ask, `{"decision":"deny","reason":"why"}`},
		{"allow is spelled out", Cursor, cursorLs, present, judge.Answer{}, `{"permission":"allow"}`},
		{"never ask", Cursor, cursorLs, present, ask, `{"permission":"deny","user_message":"why","agent_message":"why"}`},

		{"rewrite without allow", Claude, claudeCall, absent, rewrite, `{"hookSpecificOutput":{"hookEventName":"PreToolUse","updatedInput":{"command":"id","timeout":5}}}`},
		{
			"ask and rewrite", Claude, claudeCall, present,
			judge.Answer{Verdict: events.Ask, Reason: "why", Command: "id"},
			`{"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"ask","permissionDecisionReason":"why","updatedInput":{"command":"id","timeout":5}}}`,
		},
		{"rewrite", Codex, codexCall, absent, rewrite, `{"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"allow","updatedInput":{"command":"id","timeout":5}}}`},
		{"a refusal is not rewritten", Codex, codexCall, absent, judge.Answer{Verdict: events.Ask, Reason: "why", Command: "id"}, refuse},
		{"rewrite", Gemini, geminiCall, absent, rewrite, `{"hookSpecificOutput":{"hookEventName":"BeforeTool","tool_input":{"command":"id","timeout":5}}}`},
		{"rewrite", Cursor, cursorLs, absent, rewrite, `{"permission":"allow","updated_input":{"command":"id","timeout":5}}`},
		{"nothing to rewrite", Gemini, before(Gemini, "glob", `{}`), absent, rewrite, `{"decision":"deny","reason":"fwlog cannot rewrite this call for Gemini CLI."}`},

		{
			"mask", Claude, toolEvent("PostToolUse", "Bash", ls, `,"tool_response":{"a":"hunter2"}`), absent, mask,
			`{"hookSpecificOutput":{"hookEventName":"PostToolUse","updatedToolOutput":{"a":"vault://pw"}}}`,
		},
		{"cannot mask a failure", Claude, toolEvent("PostToolUseFailure", "Bash", ls, `,"error":"hunter2"`), absent, mask, ""},
		{"mask", Codex, toolEvent("PostToolUse", "Bash", ls, `,"tool_response":"hunter2"`), absent, mask, `{"decision":"block","reason":"` + ran + `vault://pw"}`},
		{"mask", Gemini, toolEvent("AfterTool", "glob", `{}`, `,"tool_response":{"llmContent":"hunter2"}`), absent, mask, `{"decision":"deny","reason":"` + ran + `vault://pw"}`},
		{"mask", Cursor, cursorCall("postToolUse", "MCP:get", `{}`, `,"tool_output":"{\"a\":\"hunter2\"}"`), absent, mask, `{"updated_mcp_tool_output":{"a":"vault://pw"}}`},
	} {
		r := Reply(parse(t, tt.agent, tt.payload, tt.caller), tt.answer)
		if got := strings.TrimSuffix(string(r.Stdout), "\n"); got != tt.want || r.Exit != 0 || r.Stderr != nil {
			t.Errorf("%s, %s: exit %d, stderr %q\n got %s\nwant %s", tt.agent, tt.name, r.Exit, r.Stderr, got, tt.want)
		}
	}
}
