package main

import (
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
	if wire.MayBeToolCall(wire.EventOf(*payload)) {
		return blocked(err)
	}
	unread, isResult := wire.UnreadOf(r.agent, *payload)
	if dir, err := home.Find(r.home); err == nil && isResult {
		unread.Leave(dir)
	}
	warning := "fwlog did not record this event: " + err.Error()
	output := wire.Output{Stderr: []byte(warning + "\n")}
	if r.agent == wire.Generic {
		output.Exit = 2 // its host can tell what to do, and must not take this for a verdict
		return output
	}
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
