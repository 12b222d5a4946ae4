package main

import (
	"bytes"
	"cmp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/fwlog/fwlog/internal/daemon/wire"
	"github.com/fwlog/fwlog/internal/sys/home"
)

// failure is the reply when the daemon gave none. It blocks a tool call, and
// anything that might be one, but never swallows a prompt or traps a Stop.
func (r *run) failure(err error) wire.Output {
	payload := r.payload.Load()
	if payload == nil {
		return blocked(err)
	}
	event := member(*payload, eventMember)
	if wire.MayBeToolCall(event) {
		return blocked(err)
	}
	if dir, err := home.Find(r.home); err == nil && wire.IsResult(event) {
		wire.Unread{Agent: r.agent, Session: cmp.Or(member(*payload, "session_id"), member(*payload, "conversation_id"))}.Leave(dir)
	}
	warning := "fwlog did not record this event: " + err.Error()
	output := wire.Output{Stderr: []byte(warning + "\n")}
	// Agents show a hook's stderr only when it fails. Cursor has no such field.
	if r.agent != "cursor" {
		quoted, _ := jsontext.AppendQuote(nil, strings.ToValidUTF8(warning, "?"))
		output.Stdout = []byte(`{"systemMessage":` + string(quoted) + "}\n")
	}
	return output
}

// blocked is the one reply that every agent takes as a refusal.
func blocked(err error) wire.Output {
	return wire.Output{Stderr: []byte("fwlog blocked this call because it could not judge it: " + err.Error() + "\n"), Exit: 2}
}

const eventMember = "hook_event_name"

// member returns a string of the payload's own, never one that is nested in a
// tool's input, or "" when there is not exactly one.
func member(payload []byte, wanted string) string {
	dec := jsontext.NewDecoder(bytes.NewBuffer(bytes.TrimPrefix(payload, []byte("\ufeff"))),
		jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	if start, err := dec.ReadToken(); err != nil || start.Kind() != '{' {
		return ""
	}
	var name string
	for seen := false; ; {
		key, err := dec.ReadToken()
		if err != nil || key.Kind() != '"' {
			return name
		}
		if key.String() != wanted {
			if dec.SkipValue() != nil {
				return name
			}
			continue
		}
		value, err := dec.ReadToken()
		if err != nil || value.Kind() != '"' || seen {
			return ""
		}
		name, seen = value.String(), true
	}
}
