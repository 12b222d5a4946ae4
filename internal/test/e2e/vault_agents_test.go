package e2e

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fwlog/fwlog/internal/agent"
	"github.com/fwlog/fwlog/internal/test/agenttest"
	"github.com/fwlog/fwlog/internal/test/fwtest"
)

// rulesAgainstCurl are a file and its content.
var rulesAgainstCurl = map[agent.Name][2]string{
	agent.Claude: {".claude/settings.json", `{"permissions":{"deny":["Bash(curl:*)"]}}`},
	agent.Codex:  {"~/.codex/rules/default.rules", `prefix_rule(pattern=["curl"], decision="forbidden")`},
	agent.Gemini: {"~/.gemini/policies/curl.toml", "[[rule]]\ntoolName='run_shell_command'\ncommandPrefix='curl'\ndecision='deny'\npriority=500\n"},
}

func TestRealAgentsUseASecretWithoutSeeingIt(t *testing.T) {
	withEachRealAgent(t, func(t *testing.T, name agent.Name) {
		const port = 8443
		u := unlockedVaultUser(t)
		value, server := u.add("api"), newEchoServer(u)
		u.bindHost(fmt.Sprint("127.0.0.1:", port))
		u.bindProgram("api", "printenv")
		u.Env = append(u.Env, "PATH="+os.Getenv("PATH"))
		u.Must("install", "--agent", string(name))

		request := agenttest.Shell(fmt.Sprint(curlWithReference, "https://127.0.0.1:", port, "/"))
		run := agenttest.Run{
			Agent: name, Home: u.Home, Dir: u.Project, Env: []string{"CURL_CA_BUNDLE=" + server.certificate},
			Servers: map[int]func(net.Listener){port: server.serve},
			Steps: []agenttest.Step{
				request,
				agenttest.Shell(filepath.Join(u.Programs, "fwlog") + " run --env TOKEN=vault://api -- printenv TOKEN"),
				agenttest.Shell(curlWithReference + "https://other.example/"),
			},
		}
		outcome := agenttest.Drive(t, run)
		for step, want := range []string{"Bearer vault://api|", "vault://api", "vault allow"} {
			fwtest.Contains(t, outcome.Results[step].Text, want)
		}
		server.want(echoedRequest{authorization: "Bearer " + value})
		if uses := u.uses(); len(uses) != 2 {
			t.Errorf("the log has %d uses, want 2", len(uses))
		}
		u.wantNoValue("what the model and the person were told", outcome.Requests+outcome.Output)
		u.wantNoValueUnder(u.Home) // which holds the agent's transcript

		// The agent's own rule against curl still holds.
		forbidding := u.Write(strings.Replace(rulesAgainstCurl[name][0], "~", u.Home, 1), rulesAgainstCurl[name][1])
		run.Steps = []agenttest.Step{request}
		agenttest.Drive(t, run)
		server.want()
		u.check(os.Remove(forbidding))

		// Left to its own permissions, with nobody to ask, no agent lets the request out.
		run.OwnPermissions = true
		agenttest.Drive(t, run)
		server.want()
	})
}
