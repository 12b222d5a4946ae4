package agent

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge"
)

// An adapter is all that differs from one agent to the next.
type adapter struct {
	title string
	// resume is the command that continues a session, up to the session's id, if there is one.
	resume string
	kinds  map[string]judge.Kind
	// complete fills in what is the agent's own, after the common fields.
	complete func(ev *Event, p *payload, caller Caller) error
	// reply returns the JSON to print, or nil to stay silent. [Generic] has none.
	reply func(ev Event, answer judge.Answer) (*reply, error)
}

var adapters = map[Name]*adapter{Claude: &claude, Codex: &codex, Gemini: &gemini, Cursor: &cursor, Generic: &generic}

// Parse reads one payload that was given to name's hook. An event that fwlog
// does not know is of the kind [judge.Other]. On an error, the Event still holds
// whatever could be told: its agent, kind, name and session.
func Parse(name Name, input []byte, caller Caller) (Event, error) {
	if adapters[name] == nil {
		return Event{Input: judge.Input{Agent: string(name)}}, fmt.Errorf("unknown agent %q: use claude, codex, gemini, cursor or generic", name)
	}
	p, err := decodePayload(input)
	ev := Event{Input: judge.Input{
		Agent:   string(sender(name, p)),
		Name:    safeID(p.Event),
		Session: safeID(cmp.Or(p.Conversation, p.Session)),
	}}
	from := adapters[ev.sender()]
	ev.Kind = from.kinds[string(p.Event)]
	switch {
	case err != nil:
		return ev, err
	case p.Event == "":
		return ev, errors.New("the payload has no hook_event_name")
	case ev.Kind != judge.Other && ev.Session == "":
		return ev, errors.New("the payload has no session id")
	case max(len(p.Dir), len(p.Transcript), len(p.FilePath)) > maxPath:
		return ev, fmt.Errorf("the payload holds a path of more than %d bytes", maxPath)
	}

	ev.Dir = resolve(caller.Dir, string(p.Dir))
	ev.Transcript = string(p.Transcript)
	ev.PermissionMode = safeID(p.PermissionMode)
	ev.Subagent = events.Subagent{ID: safeID(p.AgentID), Kind: safeID(p.AgentType)}
	switch ev.Kind {
	case judge.SessionStart:
		ev.Source = safeID(p.Source)
		ev.AddedDirs = addedDirs(&ev, caller)
	case judge.WorkspaceAdd:
		ev.AddedDirs = []string{resolve(ev.Dir, string(p.Directory))}
	case judge.SessionEnd:
		ev.Source = safeID(p.Reason)
	case judge.ConfigChange:
		ev.Source, ev.ConfigPath = safeID(p.Source), string(p.FilePath)
	case judge.Prompt:
		ev.Prompt, ev.Typed = string(p.Prompt), Typed(string(p.Prompt))
	case judge.TurnEnd:
		ev.LastMessage = string(cmp.Or(p.LastMessage, p.GeminiResponse))
	case judge.BeforeTool:
		ev.CallID, ev.ParentCallID = safeID(p.CallID), safeID(p.ParentCallID)
	case judge.AfterTool:
		ev.CallID, ev.ParentCallID = safeID(p.CallID), safeID(p.ParentCallID)
		ev.Status = events.Succeeded
	}
	err = from.complete(&ev, p, caller)
	if ev.Kind == judge.AfterTool && name != Generic {
		// The call has run, however odd its input, and its output still matters.
		// The generic agent fails only where it has no output to go by.
		err = nil
	}
	return ev, err
}

// LostResult stands for a result of which only the session is known.
func LostResult(name Name, session string) judge.Input {
	return judge.Input{Agent: safeID(name), Kind: judge.AfterTool, Session: safeID(session)}
}

// sender works out who sent p. Cursor runs the hooks in Claude Code's settings
// and Gemini CLI can import them, so it may not be the agent that was named; and
// a tool call must not pass for an unknown event because of that.
func sender(named Name, p *payload) Name {
	if named == Generic {
		return Generic
	}
	if p.CursorVersion != "" {
		return Cursor
	}
	if adapters[named].kinds[string(p.Event)] != judge.Other {
		return named
	}
	for _, name := range Names() {
		if kind := adapters[name].kinds[string(p.Event)]; kind == judge.BeforeTool || kind == judge.AfterTool {
			return name
		}
	}
	return named
}

func (ev *Event) isTool() bool { return ev.Kind == judge.BeforeTool || ev.Kind == judge.AfterTool }

// resolve returns path as seen from dir.
func resolve(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// relayed are the marks around text that an agent puts in a prompt by itself.
var relayed = []struct{ open, close string }{
	{"<task-notification", "</task-notification>"},
	{"<teammate-message", "</teammate-message>"},
	{"<agent-message", "</agent-message>"},
	{"<cross-session-message", "</cross-session-message>"},
	{"<channel ", "</channel>"},
	{"<system-reminder", "</system-reminder>"},
	{"<subagent_notification", "</subagent_notification>"},
	{"<hook_context", "</hook_context>"},
	{sendBackOpen, sendBackClose},
	{"--- Content from referenced files ---", "--- End of content ---"},
}

// Typed returns the part of a prompt that a person wrote. Relayed text can hold
// closing marks of its own, so all from the first mark to the last is dropped.
func Typed(prompt string) string {
	start, end := len(prompt), 0
	for _, mark := range relayed {
		open := strings.Index(prompt, mark.open)
		if open < 0 {
			continue
		}
		start = min(start, open)
		if last := strings.LastIndex(prompt, mark.close); last > open {
			end = max(end, last+len(mark.close))
		} else {
			end = len(prompt)
		}
	}
	if end == 0 {
		return prompt
	}
	return strings.TrimSpace(prompt[:start] + "\n" + prompt[end:])
}
