package main

import (
	"errors"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

func TestAFailureBlocksWhatMayBeAToolCall(t *testing.T) {
	for payload, wantExit := range map[string]int{
		`{"hook_event_name":"PreToolUse"}`:                          2,
		`{"hook_event_name":"BeforeTool"}`:                          2,
		`{"hook_event_name":"beforeShellExecution"}`:                2,
		`{"hook_event_name":"Pre\u0054oolUse"}`:                     2,
		`{"tool_input":{"hook_event_name":"Stop"}}`:                 2,
		`{"hook_event_name":"Stop","hook_event_name":"PreToolUse"}`: 2,
		`{"Hook_Event_Name":"Stop"}`:                                2,
		`{"hook_event_name":["Stop"]}`:                              2,
		`["hook_event_name","Stop"]`:                                2,
		`{"hook_event_name":"Sto`:                                   2,
		``:                                                          2,

		`{"hook_event_name":"Stop"}`:                                   0,
		"\ufeff" + `{"hook_event_name":"UserPromptSubmit"}`:            0,
		`{"prompt":"\ud83d","hook_event_name":"UserPromptSubmit"}`:     0,
		`{"hook_event_name":"PostToolUse","tool_response":"cut off in`: 0,
	} {
		r := run{agent: "claude"}
		r.payload.Store(new([]byte(payload)))
		output := r.failure(errors.New("a \"cause\" with \xff in it"))
		if output.Exit != wantExit || len(output.Stderr) == 0 {
			t.Errorf("%s: got exit %d and the reason %q, want exit %d", payload, output.Exit, output.Stderr, wantExit)
		}
		if wantExit == 0 && !jsontext.Value(output.Stdout).IsValid() {
			t.Errorf("%s: the warning %q is not JSON", payload, output.Stdout)
		}
	}
}
