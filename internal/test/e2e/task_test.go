package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/agent"
	"github.com/fwlog/fwlog/internal/daemon/client"
	"github.com/fwlog/fwlog/internal/judge/task"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/test/agenttest"
	"github.com/fwlog/fwlog/internal/test/fwtest"
)

const taskContract = `objective = "Fix rounding"
mode = "enforce"
scope = ["src/**"]
forbid = ["publish"]

[[evidence]]
name = "tests"
command = "grep -q fixed src/round.txt"
`

const taskTests = "grep -q fixed src/round.txt"

func sentBack(s *fwtest.Session) bool {
	return strings.Contains(s.Send("Stop", fwtest.Object{"last_assistant_message": "All tests pass."}).Stdout, `"decision":"block"`)
}

func TestRealAgentsAreSentBackUntilTheTestsPass(t *testing.T) {
	withEachRealAgent(t, func(t *testing.T, name agent.Name) {
		u := fwtest.New(t)
		u.Env = append(u.Env, "PATH="+os.Getenv("PATH"))
		u.Must("install")
		u.Write("src/round.txt", "broken\n")
		u.Must("task", "start", u.Write("fwlog-task.toml", taskContract))

		// Claude Code does not call it a failure when grep finds nothing.
		steps := []agenttest.Step{agenttest.Finish(), agenttest.Shell(taskTests), agenttest.Finish(), agenttest.Shell("echo fixed > src/round.txt"), agenttest.Shell(taskTests)}
		second, grade := "tests: failed", "seen by a hook"
		if name == agent.Codex {
			steps[4], second, grade = agenttest.Shell(filepath.Join(u.Programs, "fwlog")+" task verify"), "reports no exit status", "seen by task verify"
		}
		outcome := agenttest.Drive(t, agenttest.Run{Agent: name, Home: u.Home, Dir: u.Project, Steps: steps})
		fwtest.Contains(t, outcome.Requests, "the person has set a contract", "tests: missing", second)
		fwtest.Contains(t, u.Must("task", "status"), "2 send-backs", grade, "complete")
		if stops := u.Events(events.TypeTaskStop); len(stops) != 3 || stops[2].Detail.(*events.TaskStop).Outcome != events.TaskComplete {
			t.Errorf("the stops are:\n%s", u.Must("tail", "--type", "task.stop"))
		}
		for _, ev := range u.Events(events.TypePrompt)[1:] {
			if ev.Detail.(*events.Prompt).Typed {
				t.Errorf("event %d takes a send-back for the person's words", ev.Seq)
			}
		}
		u.Must("replay", "--check")
	})
}

func userWithContract(t *testing.T, name agent.Name) *fwtest.User {
	t.Helper()
	needRealAgent(t, name)
	u := fwtest.New(t)
	u.Env = append(u.Env, "PATH="+os.Getenv("PATH"))
	u.Must("install")
	u.Must("task", "start", u.Write("fwlog-task.toml", `objective = "Fix rounding"`))
	return u
}

// wantContractAfterCompaction looks for the objective in the last of the requests to the model.
func wantContractAfterCompaction(t *testing.T, u *fwtest.User, requests string) {
	t.Helper()
	fwtest.Contains(t, u.Must("tail"), "(compact)")
	fwtest.Contains(t, requests[strings.LastIndexByte(strings.TrimSpace(requests), '\n'):], "Objective: Fix rounding")
}

func TestTheRealCodexHasItsContractAfterCompaction(t *testing.T) {
	u := userWithContract(t, agent.Codex)
	requests := agenttest.Drive(t, agenttest.Run{
		Agent: agent.Codex, Home: u.Home, Dir: u.Project, Steps: []agenttest.Step{agenttest.Shell("ls")}, Args: []string{"-c", "model_auto_compact_token_limit=5"},
	}).Requests
	wantContractAfterCompaction(t, u, requests)
}

func TestTheRealClaudeHasItsContractAfterCompaction(t *testing.T) {
	u := userWithContract(t, agent.Claude)
	run := agenttest.Run{Agent: agent.Claude, Home: u.Home, Dir: u.Project, Steps: []agenttest.Step{agenttest.Shell("ls")}}
	agenttest.Drive(t, run)
	run.Steps, run.Args, run.Env = nil, []string{"--continue"}, []string{"CLAUDE_AUTOCOMPACT_PCT_OVERRIDE=0.001"}
	requests := agenttest.Drive(t, run).Requests
	wantContractAfterCompaction(t, u, requests)
}

func TestOfTwentyRacingStopsTwoContinueAndNothingResetsThat(t *testing.T) {
	u := fwtest.New(t)
	file := u.Write("fwlog-task.toml", taskContract)
	u.Must("task", "start")
	s := u.Start()
	var continued atomic.Int32
	var stops sync.WaitGroup
	for range 20 {
		stops.Go(func() {
			if sentBack(s) {
				continued.Add(1)
			}
		})
	}
	if stops.Wait(); continued.Load() != 2 || len(u.Events(events.TypeTaskStop)) != 20 {
		t.Errorf("%d continued, and %d were recorded", continued.Load(), len(u.Events(events.TypeTaskStop)))
	}

	u.Write(file, `objective = "Anything"`)
	other := u.Start()
	for i, remove := range []string{"nothing", "cache"} {
		u.StopDaemon()
		if err := os.RemoveAll(filepath.Join(u.Data, remove)); err != nil {
			t.Fatal(err)
		}
		s.Send("SessionStart", fwtest.Object{"source": "resume"})
		if sentBack(s) || !sentBack(other) {
			t.Errorf("restart %d changed a count", i)
		}
		s.Shell("npm publish").Want(fwtest.Refused, "task-forbid")
	}
	if sentBack(other) {
		t.Error("a session was sent back a third time")
	}
	fwtest.Contains(t, u.Want(1, "task", "status").Stdout, "Fix rounding", "4 send-backs", "last stopped with it incomplete")
}

func TestATaskFromStartToEnd(t *testing.T) {
	u := approvalsEnrolled(t)
	u.Must("task", "init")
	fwtest.Contains(t, u.Want(0, "task", "check").Stderr, "asks for no evidence")
	u.Write("lib/a.go", "")
	mistyped := u.Write("mistyped.toml", strings.Replace(taskContract, `"src/**"`, `"lbi/**", "lib/*.go", "lib/new.go", "*.md", "~/notes/*"`, 1))
	if notes := u.Want(0, "task", "check", mistyped).Stderr; strings.Count(notes, "\n") != 1 || !strings.Contains(notes, `no folder for "lbi/**"`) {
		t.Errorf("check noted %q", notes)
	}
	fwtest.Contains(t, u.Want(1, "task", "status").Stderr, "no contract")
	sandboxed := u.Command("fwlog", "task", "verify", "--home", t.TempDir())
	sandboxed.Env = append(sandboxed.Env, "FWLOG_RUN=run")
	fwtest.Contains(t, u.Exec(sandboxed, "").Stderr, "a sandbox hides")
	fwtest.Contains(t, u.Want(1, "task", "start", u.Write("bad.toml", "scpoe = 1")).Stderr, "line 1: scpoe")
	contract := taskContract + "[[evidence]]\nname = 'shot'\n[[evidence]]\nname = 'review'\ngrade = 'person'\n"
	u.Write("fwlog-task.toml", "\ufeff"+strings.ReplaceAll(contract, "\n", "\r\n"))
	inAgent := func(args ...string) {
		t.Helper()
		cmd := u.Command("fwlog", args...)
		cmd.Env = append(cmd.Env, "CLAUDECODE=1")
		fwtest.Contains(t, u.Exec(cmd, "").Stderr, "an agent's shell")
	}
	inAgent("task", "start")
	u.Must("task", "start")
	fwtest.Contains(t, u.Want(1, "task", "start").Stderr, "'fwlog task end' first")
	inAgent("task", "end")
	inAgent("task", "evidence", "add", "review", "--word", "fine")
	started := u.Events(events.TypeTaskStart)[0].Seq
	for _, detail := range []events.Detail{&events.TaskEnd{Task: started}, &events.TaskAttest{Task: started, Name: "review"}} {
		unsigned, err := events.NewDraft(events.Leaf{}, detail)
		u.check(err)
		if _, err := client.Submit(t.Context(), home.Dir(u.Data), unsigned); err == nil {
			t.Errorf("the daemon took a %s that nobody signed", detail.EventType())
		}
	}

	s := u.Start()
	s.Shell("echo >> README.md").Want(fwtest.Asked, "task-scope")
	fwtest.Contains(t, u.Must("explain", u.latest(events.TypeDecision)), "started the task's contract")
	fwtest.Contains(t, u.Want(1, "task", "verify").Stdout, "tests failed")
	u.Write("src/round.txt", "fixed\n")
	shot := u.Write(filepath.Join(u.Home, "shot.png"), "abc")
	fwtest.Contains(t, u.Want(1, "task", "evidence", "add", "tests", "--artifact", shot).Stderr, "by its command")
	fwtest.Contains(t, u.Want(1, "task", "evidence", "add", "review", "--artifact", shot).Stderr, "a person's word")
	fwtest.Contains(t, u.Must("task", "evidence", "add", "shot", "--artifact", shot), "ba7816bf8f01cfea") // the SHA-256 of "abc"
	u.Must("task", "verify")
	fwtest.Contains(t, u.Want(1, "task", "status").Stdout, "2 of 3 fresh")
	u.ended(0, u.Terminal("task", "evidence", "add", "review", "--word", "<b>fine</b>").Expect("passphrase").Type(approvalsPhrase))
	grades := []string{"seen by task verify", "an artifact, hashed", "s word", "complete"}
	fwtest.Contains(t, u.Must("task", "status"), grades...)
	fwtest.Contains(t, u.Must("changes", "--markdown"), append(grades, "`<b>fine</b>`")...)
	fwtest.Contains(t, u.Must("report"), "Outside the task", "README.md")
	get := dashboardClient(t, u.User)
	fwtest.Eventually(t, "the dashboard shows the task", func() bool { return strings.Contains(get("/"), "Fix rounding") })
	fwtest.Contains(t, get("/changes?id="+s.ID), append(grades, "fine")...)

	key := strings.TrimSpace(u.Must("log", "key"))
	export := func(flags ...string) string {
		bundle := filepath.Join(t.TempDir(), "log.jsonl")
		u.Must(append([]string{"log", "export", "--out", bundle}, flags...)...)
		return bundle
	}
	complete := export()
	u.Want(4, "task", "status", "--bundle", complete)
	if piped := u.Exec(u.Command("fwlog", "task", "status", "--bundle", complete, "--key", "/dev/stdin"), key); piped.Code != 0 {
		t.Errorf("with its key from a pipe: %+v", piped)
	}
	u.Want(3, "task", "status", "--bundle", export("--session", s.ID), "--key", key)
	u.Write("src/round.txt", "edited by the person\n")
	fwtest.Contains(t, u.Want(1, "task", "status").Stdout, "files have changed")
	u.ended(0, u.Terminal("task", "end").Expect("incomplete").Expect("passphrase").Type(approvalsPhrase))
	s.Shell("echo >> README.md").Want(fwtest.Allowed)

	u.Want(1, "task", "status", "--bundle", export(), "--key", key)
	u.check(os.RemoveAll(filepath.Join(u.Project, "src")))
	if got := fwtest.Rows[task.Status](u.User, "task", "status", "--bundle", complete, "--key", key); !got[0].Complete {
		t.Errorf("the bundle gives %+v", got)
	}
	u.Must("replay", "--check")
	u.Must("verify")
}

func TestAContractHoldsNoValueOfTheVaultAndOutlivesItsLog(t *testing.T) {
	u := unlockedVaultUser(t)
	value := u.add("api")
	u.wantNoValue("the error", u.Want(1, "task", "start", u.Write("fwlog-task.toml", "objective = 'Use "+value+"'")).Stderr)

	u.Must("task", "start", u.Write("fwlog-task.toml", taskContract))
	u.StopDaemon()
	u.check(os.RemoveAll(filepath.Join(u.Data, "ledger")))
	u.Must("log", "recover")
	u.Start().Shell("npm publish").Want(fwtest.Refused, "task-forbid")
}
