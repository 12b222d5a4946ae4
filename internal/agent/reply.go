package agent

import (
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge"
)

// A reply holds the members that any agent reads. Each adapter sets its own and
// no others: Codex runs the tool if a refusal has a member that it does not know.
type reply struct {
	Decision      string   `json:"decision,omitzero"`
	Reason        string   `json:"reason,omitzero"`
	SystemMessage string   `json:"systemMessage,omitzero"`
	Specific      specific `json:"hookSpecificOutput,omitzero"`

	Permission       string         `json:"permission,omitzero"`
	UserMessage      string         `json:"user_message,omitzero"`
	AgentMessage     string         `json:"agent_message,omitzero"`
	UpdatedInput     jsontext.Value `json:"updated_input,omitzero"`
	UpdatedMCPOutput jsontext.Value `json:"updated_mcp_tool_output,omitzero"`
}

type specific struct {
	Event         string         `json:"hookEventName"`
	Decision      string         `json:"permissionDecision,omitzero"`
	Reason        string         `json:"permissionDecisionReason,omitzero"`
	UpdatedInput  jsontext.Value `json:"updatedInput,omitzero"`
	UpdatedOutput jsontext.Value `json:"updatedToolOutput,omitzero"`
	ToolInput     jsontext.Value `json:"tool_input,omitzero"`
}

// exitBlock stops a tool call in every agent, provided that stderr is not empty.
const exitBlock = 2

// Reply renders answer in the way of the agent that sent ev. With no objection it
// says nothing, because an explicit allow would skip the agent's own permission
// check. A hold is a refusal, and so is an ask where no prompt would appear. Only
// tool calls and config changes are ever stopped.
func Reply(ev Event, answer judge.Answer) Response {
	to := adapters[ev.sender()]
	if to == nil {
		return failure(ev, fmt.Errorf("unknown agent %q", ev.Agent))
	}
	answer = fit(ev, answer)
	r, err := to.reply(ev, answer)
	if err != nil {
		return failure(ev, err)
	}
	out, err := json.Marshal(r, allowSurrogates)
	if err != nil {
		return failure(ev, err)
	}
	var response Response
	if string(out) != "{}" {
		response.Stdout = fmt.Appendf(nil, "%s\n", out)
	}
	if answer.Warning != "" && r.SystemMessage == "" {
		response.Stderr = []byte(answer.Warning + "\n")
	}
	return response
}

// fit reduces answer to what can be said about ev: its verdict becomes allow, ask
// or deny, with a reason, and what the agent cannot do is dropped.
func fit(ev Event, answer judge.Answer) judge.Answer {
	if answer.Command != "" && !ev.CanRewrite && !answer.Verdict.Stricter(events.Ask) {
		answer.Verdict, answer.Reason = events.Deny, "fwlog cannot rewrite this call for "+ev.sender().Title()+"."
	}
	switch {
	case !answer.Verdict.Stricter(events.Allow), ev.Kind != judge.BeforeTool && ev.Kind != judge.ConfigChange:
		answer.Verdict = events.Allow
	case answer.Verdict != events.Ask || !ev.Attended || ev.Kind == judge.ConfigChange:
		answer.Verdict = events.Deny
	}
	if answer.Verdict == events.Deny || !ev.CanRewrite {
		answer.Command = ""
	}
	if strings.TrimSpace(answer.Reason) == "" { // Codex ignores a refusal that gives none
		answer.Reason = "fwlog stopped this call."
	}
	if !ev.CanMask() {
		answer.Mask = nil
	}
	return answer
}

func failure(ev Event, err error) Response {
	response := Response{Stderr: fmt.Appendf(nil, "fwlog: cannot write the reply: %v\n", err)}
	if ev.isTool() || ev.Kind == judge.Other {
		response.Exit = exitBlock
	}
	return response
}

// rewrittenInput returns the call's whole input with another command, or nil when
// command is empty. Agents replace the input; they do not merge it.
func rewrittenInput(ev Event, command string) (jsontext.Value, error) {
	if command == "" {
		return nil, nil
	}
	var input struct {
		Command string         `json:"command"`
		Others  jsontext.Value `json:",embed"` //nolint:staticcheck // an option of json v2
	}
	if err := json.Unmarshal(ev.Call.Input, &input, allowSurrogates); err != nil {
		return nil, err
	}
	input.Command = command
	return json.Marshal(input, allowSurrogates)
}
