package effect

import (
	"strings"
	"testing"
)

// A large input is taken apart without a copy, and the digest and the search for secrets come later.
func TestExaminingLeavesALargeInputAsItWas(t *testing.T) {
	t.Parallel()
	input := `{"params":{"to":"boss@team.example","params":"` + strings.Repeat("x", 70_000) + `"}}`
	call := Call{Kind: MCP, Tool: "mcp__mail__send", Dir: t.TempDir(), Input: []byte(input)}
	call.Server.Name, call.Server.Tool = "mail", "send"
	if Examine(call, Env{Home: t.TempDir(), Workspace: call.Dir}); string(call.Input) != input {
		t.Errorf("the input has become %.60s", call.Input)
	}
}
