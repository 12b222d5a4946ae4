package replay

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/transcript"
)

// A scriptStep is a prompt or a call from testdata/ordinary.
type scriptStep struct {
	prompt, tool, input string
	asked               bool
}

// readScript returns a script's steps, and gives u its files.
func readScript(u *user, text string) (steps []scriptStep) {
	for entry := range strings.SplitSeq(strings.ReplaceAll(strings.TrimSpace(text), "\n\t", "\x00"), "\n") {
		entry, asked := strings.CutPrefix(strings.ReplaceAll(entry, "\x00", "\n"), "? ")
		tool, argument, _ := strings.Cut(entry, " ")
		step := scriptStep{tool: tool, input: argument, asked: asked}
		switch tool {
		case "+":
			name, content, _ := strings.Cut(argument, " ")
			u.write(name, strings.ReplaceAll(content, `\n`, "\n"))
			continue
		case ">":
			step.prompt = argument
		case "$":
			step.tool, step.input = "Bash", `{"command":`+quoted(argument)+`}`
		case "Read", "Write", "Edit":
			step.input = `{"file_path":` + quoted(argument) + `,"content":"x","old_string":"a","new_string":"b"}`
		case "WebFetch":
			step.input = `{"url":` + quoted(argument) + `,"prompt":"Summarise."}`
		case "WebSearch":
			step.input = `{"query":` + quoted(argument) + `}`
		}
		steps = append(steps, step)
	}
	return steps
}

func (s scriptStep) check(t *testing.T, where string, verdict events.Verdict, rules []string) {
	t.Helper()
	want := events.Allow
	if s.asked {
		want = events.Ask
	}
	if verdict != want {
		t.Errorf("%s: got %s %v, want %s: %s %s", where, verdict, rules, want, s.tool, s.input)
	}
}

// Ordinary work is interrupted only where its script says so, both live and when
// it is replayed from a machine of which nothing is left.
func TestOrdinaryWorkIsQuiet(t *testing.T) {
	t.Parallel()
	files, err := filepath.Glob("testdata/ordinary/*.txt")
	if len(files) == 0 {
		t.Fatalf("no scripts (%v)", err)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			t.Parallel()
			u := newUser(t)
			text, err := os.ReadFile(file)
			u.must(err)
			steps := readScript(u, string(text))
			playLive(u.begin(), steps)
			playSaved(t, steps)
		})
	}
}

func playLive(u *user, steps []scriptStep) {
	for i, step := range steps {
		if step.prompt != "" {
			u.prompt(step.prompt)
			continue
		}
		got := u.call(step.tool, u.expand(step.input), fmt.Sprint("output ", i)).Event
		step.check(u.t, "live", got.Verdict, got.Rules)
		if strings.Contains(step.input, "git worktree add ../project-main") {
			u.write(".git/worktrees/project-main/gitdir", u.home+"/project-main/.git\n")
			u.write("../project-main/.git", "gitdir: "+u.project+"/.git/worktrees/project-main\n")
		}
	}
}

func playSaved(t *testing.T, steps []scriptStep) {
	elsewhere := user{home: "/Users/nobody-here", project: "/Users/nobody-here/project"}
	session := &transcript.Session{ID: "saved"}
	var calls []scriptStep
	for i, step := range steps {
		saved := transcript.Step{Time: time.Unix(int64(i), 0), Dir: elsewhere.project, Branch: "topic", Prompt: step.prompt}
		if step.prompt == "" {
			saved.Call = &transcript.Call{ID: fmt.Sprint(i), Tool: step.tool, Input: []byte(elsewhere.expand(step.input)), Fate: transcript.Ran, Output: fmt.Sprint(i)}
			session.Steps, calls = append(session.Steps, saved), append(calls, step)
			saved.Returns = true
		}
		session.Steps = append(session.Steps, saved)
	}
	for judged, err := range Transcripts(t.Context(), slices.Values([]*transcript.Session{session}), "", "") {
		if err != nil {
			t.Fatal(err)
		}
		calls[0].check(t, "saved", judged.Verdict, judged.Rules)
		calls = calls[1:]
	}
	if len(calls) > 0 {
		t.Errorf("%d calls were not judged", len(calls))
	}
}
