package agent

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge"
	"github.com/fwlog/fwlog/internal/judge/effect"
)

// Generic is any agent that speaks fwlog's own protocol, which docs/programs.md
// specifies: through fwhook, or through package guard. It is not among [Names], since
// it has no settings to install hooks in.
const Generic Name = "generic"

var generic = adapter{
	title: "a generic agent",
	kinds: map[string]judge.Kind{
		"SessionStart": judge.SessionStart, "SessionEnd": judge.SessionEnd, "UserPromptSubmit": judge.Prompt,
		"PreToolUse": judge.BeforeTool, "PostToolUse": judge.AfterTool, "OutsideContent": judge.Content,
	},
	complete: completeGeneric,
}

type genericPayload struct {
	Program  text           `json:"program"`
	ToolKind jsontext.Value `json:"tool_kind"`
	Attended jsontext.Value `json:"attended"`
	Failed   jsontext.Value `json:"failed"`
	Content  jsontext.Value `json:"content"`
}

// maxGenericSession lets an id fit the name of the file that tells of a lost result.
const maxGenericSession = 100

func completeGeneric(ev *Event, p *payload, _ Caller) (err error) {
	ev.Version, ev.NoExitStatus = safeID(p.Program), true
	ev.Attended = p.Attended.Kind() == 't'
	if len(p.Session) > maxGenericSession {
		return fmt.Errorf("a session id may be %d bytes long", maxGenericSession)
	}
	switch ev.Kind {
	case judge.Other:
		// Other agents add events as they please. Here it is a typo, perhaps in a call.
		return fmt.Errorf("there is no event %q; use SessionStart, UserPromptSubmit, PreToolUse, PostToolUse, OutsideContent or SessionEnd", ev.Name)
	case judge.SessionStart:
		ev.Source = string(events.SourceStartup)
	case judge.BeforeTool:
		ev.Call, err = genericCall(p, ev.Dir)
		err = cmp.Or(present("tool_input", p.Input), err)
	case judge.AfterTool:
		ev.Call, _ = genericCall(p, ev.Dir) // It has run, however odd its input.
		err = present("tool_response", p.Response)
		if ev.SetResult(p.Response); p.Failed.Kind() == 't' {
			ev.Status = events.Failed
		}
	case judge.Content:
		ev.Taint.Untrusted = cmp.Or(strings.TrimSpace(string(p.Source)), "outside content")
		ev.Call.Kind = effect.MCP // so that no member is skipped for its name
		ev.SetResult(p.Content)
		err = present("content", p.Content)
	}
	return err
}

// present refuses an event that lacks the member with its text. A host that has given
// that another name would take the answer for one about the text.
func present(name string, member jsontext.Value) error {
	if member == nil {
		return errors.New("the payload has no " + name)
	}
	return nil
}

// written are the members with the text that a kind of tool puts in a file. Without
// them it would be judged as writing nothing.
var written = map[string][]string{"Write": {"content"}, "Edit": {"old_string", "new_string"}}

// declarations are the kinds of tool that are judged as an MCP server's are.
var declarations = map[string]effect.Declaration{"reads": effect.Reads, "sends": effect.Sends, "destroys": effect.Destroys}

// genericCall goes by the kind that the host gives a tool. Its name alone says nothing:
// a host's "SendMessage" is not the harmless one of Claude Code.
func genericCall(p *payload, dir string) (effect.Call, error) {
	name, kind := string(p.Tool), peek[string](p.ToolKind)
	t := claudeTools.lookup(kind)
	if declared, ok := declarations[kind]; ok {
		t = func(call *effect.Call, in *toolInput) {
			// Each tool is a server of its own, so that a policy can trust or deny it alone.
			mcpTool(string(Generic)+"."+call.Tool, call.Tool)(call, in)
			call.Server.Declared = declared
		}
	} else if kind == "harmless" {
		t = bookkeeping
	} else if members := written[kind]; members != nil {
		t = func(call *effect.Call, in *toolInput) {
			claudeTools[kind](call, in)
			for _, name := range members {
				required[string](in, name)
			}
		}
	}
	call, err := newCall(t, name, p.Input, dir)
	switch undescribed := p.ToolKind == nil || p.ToolKind.Kind() == 'n' || string(p.ToolKind) == `""`; {
	case t == nil && !undescribed:
		return call, fmt.Errorf("%s has the unknown kind %q; use reads, sends, destroys, harmless, or a tool that fwlog knows, such as Bash", call.Tool, safeID(kind))
	case jsontext.Value(call.Input).Kind() != '{':
		return call, errors.New("the input of " + call.Tool + " is not a JSON object")
	}
	return call, err
}

// A GenericReply is what a generic agent is told about an event that has been recorded.
type GenericReply struct {
	Verdict events.Verdict `json:"verdict"`
	Reason  string         `json:"reason,omitzero"`
	// Note is for the model, and Warning for the person.
	Note    string `json:"note,omitzero"`
	Warning string `json:"warning,omitzero"`
	// Replacement is what the model must get in place of a result or of outside content.
	Replacement jsontext.Value `json:"replacement,omitzero"`
}

// replyGeneric always states the verdict, so that silence is never taken for a yes.
func replyGeneric(ev Event, answer judge.Answer) Response {
	if ev.Invalid != nil {
		return Response{Stderr: []byte(cmp.Or(answer.Warning, "fwlog could not read the hook's input: "+ev.Invalid.Error()) + "\n"), Exit: exitBlock}
	}
	out, err := json.Marshal(GenericReply{
		Verdict: cmp.Or(answer.Verdict, events.Allow), Reason: answer.Reason,
		Note: answer.News, Warning: answer.Warning, Replacement: answer.Result,
	}, allowSurrogates)
	if err != nil {
		return Response{Stderr: failure(ev, err).Stderr, Exit: exitBlock}
	}
	return Response{Stdout: append(out, '\n')}
}
