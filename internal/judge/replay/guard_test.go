package replay

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/guard"
	"github.com/fwlog/fwlog/internal/daemon/client"
	"github.com/fwlog/fwlog/internal/judge"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/test/fwtest"
	"github.com/fwlog/fwlog/ledger"
)

func TestGuardRulesAsTheHookDoes(t *testing.T) {
	fwtest.Long(t, "it puts every case on disk")
	t.Parallel()
	for name, play := range map[string]func(t *testing.T, echo func(*user) *user){
		"table":     func(t *testing.T, echo func(*user) *user) { echo(newUser(t)).playTable("testdata/table.txt") },
		"accidents": func(t *testing.T, echo func(*user) *user) { echo(newUser(t)).playTable("testdata/accidents.txt") },
		"decisions": func(t *testing.T, echo func(*user) *user) {
			echo(newUser(t)).playCases(func(string, testCase, judge.Ruling) {})
		},
		"accidents-and-nags": playAccidentsAndNags,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := newEcho(t)
			if play(t, e.follow); e.compared == 0 {
				t.Error("no call went through guard")
			}
			t.Logf("compared %d calls", e.compared)
		})
	}
}

// An echo repeats through package guard all that users send to the hook, and compares the decisions.
type echo struct {
	t       *testing.T
	dir     string
	guard   *guard.Guard
	session *guard.Session
	call    *guard.Call
	asked   bool

	compared int
}

func newEcho(t *testing.T) *echo {
	e := &echo{t: t, dir: t.TempDir()}
	var err error
	if e.guard, err = guard.Open(e.dir); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := e.guard.Close(); err != nil {
			t.Error(err)
		}
	})
	return e
}

func (e *echo) follow(u *user) *user {
	// Package guard protects the program that it is part of, wherever go has built that.
	self, err := os.Executable()
	u.must(err)
	u.judge = u.newJudge(self)
	u.added = func(detail events.Detail) {
		draft, err := events.NewDraft(events.Leaf{}, detail)
		u.must(err)
		_, err = client.SubmitMethod.Ask(e.t.Context(), home.Dir(e.dir), []events.Draft{draft})
		u.must(err)
	}
	u.hooked = func(payload string, ruling judge.Ruling) { e.repeat(u, payload, ruling.Event) }
	return u
}

func (e *echo) repeat(u *user, payload string, hooked events.Event) {
	var p struct {
		Event    string         `json:"hook_event_name"`
		Prompt   string         `json:"prompt"`
		Tool     string         `json:"tool_name"`
		Input    jsontext.Value `json:"tool_input"`
		Response struct {
			Stdout string `json:"stdout"`
		} `json:"tool_response"`
	}
	err := json.Unmarshal([]byte(payload), &p)
	u.must(err)
	switch ctx := e.t.Context(); p.Event {
	case "SessionStart":
		e.session, err = e.guard.Start(ctx, guard.Config{
			Dir: u.project, Env: []string{"HOME=" + u.home, "PATH=/usr/bin:/bin"}, Tools: toolsOfTheCases(),
			Ask: func(context.Context, guard.Question) (bool, error) {
				e.asked = true
				return true, nil
			},
		})
		time.Sleep(20 * time.Millisecond) // a file's time is coarser than the session's
	case "UserPromptSubmit":
		_, err = e.session.Prompt(ctx, p.Prompt)
	case "PreToolUse":
		verdict, decision := e.check(u, p.Tool, p.Input), e.lastDecision(u)
		if e.compared++; verdict != hooked.Verdict || !slices.Equal(decision.Rules, hooked.Rules) {
			e.t.Errorf("guard gives %s %v, and the hook %s %v: %s %s", verdict, decision.Rules, hooked.Verdict, hooked.Rules, p.Tool, p.Input)
		}
	case "PostToolUse":
		_, err = e.call.Report(ctx, p.Response.Stdout, false)
	}
	u.must(err)
}

// check returns the verdict as the host sees it.
func (e *echo) check(u *user, tool string, input []byte) events.Verdict {
	var err error
	e.asked = false
	e.call, err = e.session.Check(e.t.Context(), tool, input)
	if refusal, refused := errors.AsType[*guard.Refusal](err); refused {
		return refusal.Verdict
	}
	if u.must(err); e.asked {
		return events.Ask
	}
	return events.Allow
}

func (e *echo) lastDecision(u *user) (last events.Event) {
	log, err := ledger.OpenReader(e.dir)
	u.must(err)
	defer log.Close()
	size := log.Head().Size
	for ev, err := range log.Events(size-min(size, 4), size) { // a seal or a snapshot may follow it
		if u.must(err); ev.Type == events.TypeDecision {
			last = ev
		}
	}
	return last
}

// toolsOfTheCases describes each tool that the cases call as the one of that name, but for
// those which they use because nobody knows them.
var toolsOfTheCases = sync.OnceValue(func() map[string]guard.Kind {
	tools := map[string]guard.Kind{"Bash": guard.Shell}
	files, _ := filepath.Glob("testdata/*.*")
	for _, file := range files {
		text, _ := os.ReadFile(file) // its tools would be asked about, and the test fail
		for _, match := range regexp.MustCompile(`(?m)(?:^|"tool": ")([A-Za-z][\w-]+)`).FindAllStringSubmatch(string(text), -1) {
			tools[match[1]] = guard.Kind(match[1])
		}
	}
	delete(tools, "Teleport")
	delete(tools, "NeverHeardOfIt")
	return tools
})
