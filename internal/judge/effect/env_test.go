package effect

import (
	"fmt"
	"strings"
	"testing"
)

func TestOnlyPlainVariablesAreFilledIn(t *testing.T) {
	env := Env{Home: "/home/u", Variables: []string{
		"CODEX_HOME=/old", "CODEX_HOME=/codex", "XDG_CONFIG_HOME=/xdg", "GIT_CONFIG_VALUE_0=hunter2", "API_KEY=hunter2",
	}}
	call := Call{Kind: Shell, Dir: "/", Command: "tool $CODEX_HOME $XDG_CONFIG_HOME $GIT_CONFIG_VALUE_0 $API_KEY"}
	effects, _ := Examine(call, env)
	if got := fmt.Sprint(effects); !strings.Contains(got, "tool /codex /xdg") || strings.Contains(got, "hunter2") {
		t.Errorf("got %s", got)
	}
}
