package e2e

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/guard"
	"github.com/fwlog/fwlog/internal/test/fwtest"
)

func sendGeneric(u *fwtest.User, event, members string) fwtest.Result {
	return u.Exec(u.Command("fwhook", "--agent", "generic"), fmt.Sprintf(`{"hook_event_name":%q,"session_id":"s"%s}`, event, members))
}

const genericSend = `,"tool_name":"mail","tool_kind":"sends","tool_input":{}`

func TestTheManualsPythonAgentIsGuarded(t *testing.T) {
	t.Parallel()
	python, u := fwtest.Need(t, "python3"), newVaultUser(t)
	page, err := os.ReadFile("../../../docs/programs.md")
	u.check(err)
	script := u.Write("agent.py", string(regexp.MustCompile("(?s)```python\n(.*?)```").FindSubmatch(page)[1]))
	for _, answer := range []string{"n", "y"} {
		got := u.Exec(u.Command(python, script), answer+"\n")
		fwtest.Contains(t, got.Stdout, "all customers", "fwlog asks about this call")
		if got.Code != 0 || strings.Contains(got.Stdout, "was sent") != (answer == "y") {
			t.Errorf("the answer %s gave %+v", answer, got)
		}
	}
	fwtest.Contains(t, u.Must("tail", "--agent", "generic"), "ticket", "mail")
	u.Must("replay", "--check")
}

func TestAGenericAgentAlwaysGetsAVerdictOrAFailure(t *testing.T) {
	t.Parallel()
	u := fwtest.New(t)
	if got := sendGeneric(u, "PreToolUse", `,"tool_name":"a","tool_kind":"harmless","tool_input":{}`); got != (fwtest.Result{Stdout: `{"verdict":"allow"}` + "\n"}) {
		t.Errorf("a harmless call gave %+v", got)
	}
	fwtest.Contains(t, sendGeneric(u, "PostToolUse", `,"tool_name":"a","tool_kind":"harmless","tool_response":null`).Stdout, "allow")
	// A member that marks another agent's payload must not change the form of the reply.
	fwtest.Contains(t, sendGeneric(u, "PreToolUse", `,"cursor_version":"1","tool_name":"a","tool_input":{}`).Stdout, `"verdict":"hold"`)
	for _, bad := range [][3]string{
		{"pretooluse", genericSend, "there is no event"},
		{"BeforeTool", genericSend, "there is no event"},
		{"PreToolUse", `,"tool_name":"a","tool_kind":["reads"],"tool_input":{}`, "unknown kind"},
		// Text under another name would pass unread, with an answer that says it was judged.
		{"PreToolUse", `,"tool_name":"a","tool_kind":"sends","arguments":{"to":"x"}`, "no tool_input"},
		{"PreToolUse", `,"tool_name":"a","tool_kind":"Write","tool_input":{"file_path":"a","text":"x"}`, `no "content"`},
		{"PreToolUse", `,"tool_name":"a","tool_kind":"Edit","tool_input":{"file_path":"a","old_string":"x","new":"y"}`, `no "new_string"`},
		{"PostToolUse", genericSend + `,"output":"x"`, "no tool_response"},
		{"OutsideContent", `,"text":"x"`, "no content"},
		{"UserPromptSubmit", `,"prompt":`, "not valid JSON"},
		{"OutsideContent", `,"content":1,"content":2`, "duplicate key"},
	} {
		got := sendGeneric(u, bad[0], bad[1])
		if fwtest.Contains(t, got.Stderr, bad[2]); got.Code != 2 || got.Stdout != "" {
			t.Errorf("%s gave %+v", bad, got)
		}
	}
	fwtest.Contains(t, sendGeneric(u, "PreToolUse", genericSend).Stdout, `"verdict":"hold"`, "could not read")
}

func TestOutsideContentThatWasNotRecordedStillTaints(t *testing.T) {
	t.Parallel()
	u := fwtest.New(t)
	sendGeneric(u, "SessionStart", "")
	turnedAway := u.Command("fwhook", "--agent", "generic", "--key", "another log's")
	if got := u.Exec(turnedAway, `{"hook_event_name":"OutsideContent","session_id":"s","content":"hello"}`); got.Code != 2 || got.Stdout != "" {
		t.Errorf("got %+v", got)
	}
	fwtest.Contains(t, sendGeneric(u, "PreToolUse", genericSend+`,"attended":true`).Stdout, `"verdict":"ask"`)
}

// It sets the process's environment, which Connect hands to the daemon that it starts.
func TestConnectStartsThePersonsDaemon(t *testing.T) {
	u := newVaultUser(t)
	for _, variable := range u.Env {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	t.Setenv("FWLOG_HOME", "")
	g, err := guard.Connect("")
	u.check(err)
	s, err := g.Start(t.Context(), guard.Config{Dir: u.Project, Tools: map[string]guard.Kind{"sh": guard.Shell}})
	u.check(err)
	u.StopDaemon()
	_, err = s.Check(t.Context(), "sh", []byte(`{"command":"rm -rf ~"}`))
	fwtest.Contains(t, fmt.Sprint(err), "fwlog denied this call")
	u.check(g.Close())
	if u.DaemonPID() == os.Getpid() {
		t.Error("the daemon runs in this process")
	}
	fwtest.Contains(t, u.Must("tail", "--session", s.ID()), "rm -rf ~")
}

func TestCommandsWorkOnTheFolderOfAnOpenGuard(t *testing.T) {
	t.Parallel()
	u := unlockedVaultUser(t)
	value := u.add("api")
	u.StopDaemon()
	g, err := guard.Open(u.Data)
	u.check(err)
	defer g.Close()
	config := guard.Config{Dir: u.Project, Env: u.Env, Tools: map[string]guard.Kind{"drop": guard.Destroys}}
	s, err := g.Start(t.Context(), config)
	u.check(err)
	_, err = s.Check(t.Context(), "drop", nil)
	if refusal, _ := errors.AsType[*guard.Refusal](err); refusal == nil || refusal.Verdict != events.Hold || u.DaemonPID() != os.Getpid() {
		t.Fatalf("got %v from process %d", err, u.DaemonPID())
	}
	held := u.Events(events.TypeDecision)[0]
	fwtest.Contains(t, u.approve("queue", "approve", events.HoldID(s.ID(), held.Detail.(*events.Decision).Action)), "drop")
	u.Must("daemon", "stop") // which must not wait for this process to end, or kill it

	config.ID = s.ID()
	s, err = g.Start(t.Context(), config)
	u.check(err)
	note, err := s.Prompt(t.Context(), "carry on")
	u.check(err)
	fwtest.Contains(t, note, "Approved")
	call, err := s.Check(t.Context(), "drop", nil)
	u.check(err)
	if text, err := call.Report(t.Context(), "the key "+value+" is wrong", true); text != "the key vault://api is wrong" {
		t.Errorf("the model gets %q, %v", text, err)
	}
	u.Start().Shell("curl -H 'Authorization: Bearer vault://api' https://api.example/").Want(fwtest.Refused, "use 'fwlog run --env'")
	u.check(g.Close())
	if results := u.Events(events.TypeResult); results[0].Detail.(*events.Result).Status != events.Failed {
		t.Error("the failure is not recorded")
	}
	u.Must("verify")
	u.Must("replay", "--check")
}
