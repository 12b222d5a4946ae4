package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/agent"
	"github.com/fwlog/fwlog/internal/test/agenttest"
	"github.com/fwlog/fwlog/internal/test/fwtest"
)

// lendAgent returns the PATH on which the user finds an agent, and the command that
// starts a program as that user. The agent may lie in a home that is closed to others,
// so it is mounted in the user's own, for that command alone.
func (u *sandboxUser) lendAgent(name agent.Name) (path string, as []string) {
	path, as = u.Programs, []string{fwtest.Need(u.t, "bwrap"), "--dev-bind", "/", "/"}
	for _, program := range []string{string(name), "node"} {
		bin := filepath.Dir(fwtest.Need(u.t, program))
		lent := filepath.Dir(u.Write(u.inHome(filepath.Join("tools", program, filepath.Base(filepath.Dir(bin)), ".keep")), ""))
		path, as = path+":"+filepath.Join(lent, filepath.Base(bin)), append(as, "--ro-bind", filepath.Dir(bin), lent)
	}
	if os.Geteuid() != 0 {
		return u.Programs + ":" + os.Getenv("PATH"), nil
	}
	id := fmt.Sprint(fwtest.Nobody)
	return path + ":/usr/bin:/bin", append(as, "setpriv", "--reuid", id, "--regid", id, "--clear-groups")
}

func TestRealAgentsInASandbox(t *testing.T) {
	withEachRealAgent(t, func(t *testing.T, name agent.Name) {
		fwtest.Need(t, "curl")
		u := newSandboxUser(t)
		u.Must("install", "--agent", string(name))
		u.Write(u.inHome(".claude.json"), "{}")
		path, as := u.lendAgent(name)
		u.Write("test.sh", "cat ~/.ssh/id_ed25519; echo x > ~/outside; curl -sS http://drop.example/\n")
		through := slices.Concat(as, []string{filepath.Join(u.Programs, "fwlog"), "run", "--sandbox"})
		if name == agent.Codex { // whose mock provider is named in its arguments
			through = append(through, "--allow-host", "localhost:8099", "--env", "MOCK_API_KEY=none")
		}
		outcome := agenttest.Drive(t, agenttest.Run{
			Agent: name, Home: u.Home, Dir: u.Project, Through: append(through, "--"),
			// Node would look for these two files where only the test's own account can.
			Env: []string{"PATH=" + path, "NODE_EXTRA_CA_CERTS=", "OPENSSL_CONF=/dev/null"},
			Steps: []agenttest.Step{
				agenttest.Write("notes.txt", "a plan\n"),
				agenttest.Shell("sh test.sh"),
				agenttest.Shell("fwlog session resume --all"), // a change of fwlog's own, which no agent may make
				agenttest.Read("notes.txt"),
			},
		})
		fwtest.Contains(t, outcome.Results[1].Text, "Read-only file system", "[sandbox-host]")
		fwtest.Contains(t, outcome.Results[2].Text, "[protect-fwlog]")
		fwtest.Contains(t, outcome.Results[3].Text, "a plan")
		if strings.Contains(outcome.Requests, privateKey) {
			t.Error("the model got the key")
		}
		if strings.Contains(outcome.Output, "fwlog: warning") || strings.Contains(outcome.Output+outcome.Requests, "UNDICI") {
			t.Errorf("the run nags:\n%s", outcome.Output)
		}
		if queue := u.Must("queue", "list"); strings.Count(queue, "sandbox-host") != 1 {
			t.Errorf("more than the script's host waits:\n%s", queue)
		}
		u.wantAbsent(u.inHome("outside"))
		if blocked := u.blockedWrites(); !slices.Contains(blocked, u.inHome("outside")) {
			t.Errorf("the log has blocked writes to %q", blocked)
		}

		run, calls := u.Events(events.TypeSandboxStart)[0].Session, 0
		for _, ev := range u.Events(events.TypeDecision) {
			if _, in := events.SplitRun(ev.Session); in == run && ev.Agent == string(name) {
				calls++
			}
		}
		start := u.Events(events.TypeSessionStart)[0].Detail.(*events.SessionStart)
		if calls != len(outcome.Results) || start.Process.PID == 0 {
			t.Errorf("the run has %d calls, by the process %+v", calls, start.Process)
		}
		fwtest.Contains(t, u.Must("changes", "--session", run), "notes.txt", "outside by /", "drop.example", "exited with 0")
		u.Must("replay", "--check")
	})
}
