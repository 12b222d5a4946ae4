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
	Context          string         `json:"additional_context,omitzero"`
	FollowUp         string         `json:"followup_message,omitzero"`
}

type specific struct {
	Event         string         `json:"hookEventName"`
	Decision      string         `json:"permissionDecision,omitzero"`
	Reason        string         `json:"permissionDecisionReason,omitzero"`
	UpdatedInput  jsontext.Value `json:"updatedInput,omitzero"`
	UpdatedOutput jsontext.Value `json:"updatedToolOutput,omitzero"`
	ToolInput     jsontext.Value `json:"tool_input,omitzero"`
	Context       string         `json:"additionalContext,omitzero"`
}

// These enclose a send-back. Some agents hand it to the model as a prompt, which
// must not pass for the person's.
const (
	sendBackOpen  = "<fwlog-task>"
	sendBackClose = "</fwlog-task>"
)

// exitBlock stops a tool call in every agent, provided that stderr is not empty.
const exitBlock = 2

// Reply renders answer in the way of the agent that sent ev. With no objection it
// says nothing, because an explicit allow would skip the agent's own permission
// check; only Cursor demands one. A hold is a refusal, and so is an ask where no prompt would appear. Only
// tool calls, config changes and the end of a turn under a contract are ever stopped.
func Reply(ev Event, answer judge.Answer) Response {
	if ev.sender() == Generic {
		return replyGeneric(ev, answer)
	}
	to := adapters[ev.sender()]
	if to == nil {
		return failure(ev, fmt.Errorf("unknown agent %q", ev.Agent))
	}
	answer = fit(ev, answer)
	r, err := to.reply(ev, answer)
	if err != nil {
		return failure(ev, err)
	}
	if answer.News != "" && ev.sender() == Cursor {
		r.Context = answer.News
	} else if answer.News != "" {
		r.Specific.Event, r.Specific.Context = ev.Name, answer.News
	}
	if marked := sendBackOpen + "\n" + answer.SendBack + "\n" + sendBackClose; answer.SendBack != "" && ev.sender() == Cursor {
		r.FollowUp = marked
	} else if answer.SendBack != "" {
		r.Decision, r.Reason = "block", marked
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
	if !ev.CanReplace {
		answer.Result = nil
	}
	return answer
}

// resultAsError is for agents that can only swap a result for an error message.
func resultAsError(ev Event, result jsontext.Value) string {
	return "The call ran, so do not repeat it. fwlog took secrets or hidden text out of its output:\n" + judge.OutputText(result, ev.Call.Kind)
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
