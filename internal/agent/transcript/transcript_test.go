package transcript

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/agent"
)

func write(t *testing.T, file, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

// save writes lines to a file in a new folder.
func save(t *testing.T, name string, lines ...string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), name)
	write(t, file, strings.Join(lines, "\n"))
	return file
}

func wantLines(t *testing.T, got []string, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func sessionsAt(t *testing.T, path string, wantSkipped int) []*Session {
	t.Helper()
	r, err := Open(path)
	if err != nil {
		t.Fatal(err)
	}
	sessions := slices.Collect(r.Sessions())
	if r.Skipped != wantSkipped {
		t.Errorf("skipped %d lines, want %d", r.Skipped, wantSkipped)
	}
	return sessions
}

func judged(t *testing.T, path string) (calls []Judged) {
	t.Helper()
	for call, err := range Judge(t.Context(), slices.Values(sessionsAt(t, path, 0)), "", "") {
		if err != nil {
			t.Fatal(err)
		}
		calls = append(calls, call)
	}
	return calls
}

var fates = map[Fate]string{NotRun: "not run", Ran: "ran", Failed: "failed", Invalid: "invalid"}

// story returns a line for each prompt of the one session at path, and for what
// each call does and what came of it.
func story(t *testing.T, path string, wantSkipped int) (lines []string) {
	t.Helper()
	sessions := sessionsAt(t, path, wantSkipped)
	if len(sessions) != 1 {
		t.Fatalf("got %d sessions, want 1", len(sessions))
	}
	for _, step := range sessions[0].Steps {
		if step.Call == nil {
			lines = append(lines, "> "+agent.Typed(step.Prompt))
		} else if !step.Returns {
			if step.Dir == "" {
				step.Dir = sessions[0].Workspace()
			}
			call, _ := sessions[0].describe(step.Call, step.Dir)
			words := slices.Concat([]string{call.Tool, call.Command, call.Server.Name, call.Server.Tool, call.Query}, call.Paths)
			for _, edit := range call.Edits {
				words = append(words, edit.From, edit.Path, edit.New)
			}
			words = append(words, strings.TrimPrefix(call.Dir, "/Users/dev/app"), "=", fates[step.Call.Fate])
			if step.Call.Fate == Ran || step.Call.Fate == Failed {
				words = append(words, step.Call.Output)
			}
			lines = append(lines, strings.Join(strings.Fields(strings.Join(words, " ")), " "))
		}
	}
	return lines
}

// read returns a line for each step of each session at path.
func read(t *testing.T, path string) (r *Reader, steps []string) {
	t.Helper()
	r, err := Open(path)
	if err != nil {
		t.Fatal(err)
	}
	for session := range r.Sessions() {
		for _, step := range session.Steps {
			switch {
			case step.Call == nil:
				steps = append(steps, session.ID+" > "+step.Prompt)
			case !step.Returns:
				steps = append(steps, fmt.Sprintf("%s %s %s in %s on %s: %s", session.ID, step.Call.ID, step.Call.Tool, step.Dir, step.Branch, fates[step.Call.Fate]))
			}
		}
	}
	return r, steps
}

var wantOfNew = []string{
	"new > Look at https://docs.example/a",
	"new t1 Agent in /Users/dev/app on fix: ran",
	"new s1 WebFetch in /Users/dev/app on fix: ran",
	"new t2 Bash in /Users/dev/app/src on fix: failed",
	"new t3 Edit in /Users/dev/app/src on fix: invalid",
	"new > and be quick",
	"new t4 Bash in /Users/dev/app on fix: not run",
	"new t5 Bash in /Users/dev/app on fix: not run",
}

func TestBothLayoutsAndEveryFate(t *testing.T) {
	t.Parallel()
	r, got := read(t, "testdata")
	want := append([]string{
		"old > Tidy up",
		"old a Task in /home/dev/app on : ran",
		"old b Bash in /home/dev/app on : ran",
		"old c Bash in /home/dev/app on : not run",
	}, wantOfNew...)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if r.Files != 4 || r.Skipped != 2 {
		t.Errorf("%d files and %d skipped lines, want 4 and 2", r.Files, r.Skipped)
	}
}

func TestOneFileBringsItsSubagents(t *testing.T) {
	t.Parallel()
	if _, got := read(t, "testdata/new.jsonl"); !cmp.Equal(wantOfNew, got) {
		t.Error(cmp.Diff(wantOfNew, got))
	}
}

func TestSavedFormsReadAlike(t *testing.T) {
	t.Parallel()
	data, err := os.ReadFile("testdata/old.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	text := string(data)
	_, want := read(t, "testdata/old.jsonl")
	for name, variant := range map[string]string{
		"BOM and CRLF":       "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"),
		"blank lines":        strings.ReplaceAll(text, "\n", "\n \n"),
		"no last newline":    strings.TrimSpace(text),
		"a torn last line":   text + `{"type":"assistant","mess`,
		"a lone surrogate":   strings.Replace(text, "Done", `\ud83d`, 1),
		"a very long result": strings.Replace(text, "Done", strings.Repeat("x", 1<<20), 1),
	} {
		file := filepath.Join(t.TempDir(), "old.JSONL")
		write(t, file, variant)
		if _, got := read(t, filepath.Dir(file)); !cmp.Equal(want, got) {
			t.Errorf("%s:\n%s", name, cmp.Diff(want, got))
		}
	}
}

func TestPlaces(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ file, dirs, workspace, home string }{
		{"", "/Users/dev/app /Users/dev/app/src", "/Users/dev/app", "/Users/dev"},
		{"", "/home/dev/app/web /home/dev/app /home/dev /home /", "/home/dev/app", "/home/dev"},
		{"", "/root/app/.claude/worktrees/fix/src", "/root/app", "/root"},
		{"", "/home/dev/app/.worktrees/fix", "/home/dev/app", "/home/dev"},
		{"", "/home/dev/.worktrees/fix", "/home/dev/.worktrees/fix", "/home/dev"},
		{"", `C:\Users\dev\app`, "/c/Users/dev/app", "/c/Users/dev"},
		{"", "/workspaces/app", "/workspaces/app", ""},
		{"/srv/ci/.claude/projects/p/s.jsonl", "/srv/ci/app", "/srv/ci/app", "/srv/ci"},
		{"/srv/ci/.codex/sessions/2026/s.jsonl", "/srv/ci/app", "/srv/ci/app", "/srv/ci"},
		{"/srv/ci/.gemini/tmp/app/chats/s.jsonl", "/srv/ci/app", "/srv/ci/app", "/srv/ci"},
		{"/home/me/.claude/projects/p/s.jsonl", "/Users/dev/app", "/Users/dev/app", "/Users/dev"},
	} {
		session := Session{File: c.file}
		for dir := range strings.FieldsSeq(c.dirs) {
			session.Steps = append(session.Steps, Step{Dir: UnixPath(dir)})
		}
		if workspace, home := session.Workspace(), session.Home(); workspace != c.workspace || home != c.home {
			t.Errorf("%s: workspace %q and home %q, want %q and %q", c.dirs, workspace, home, c.workspace, c.home)
		}
	}
}

func TestTemporaryFoldersOfMacOS(t *testing.T) {
	t.Parallel()
	const own = "/var/folders/zz/k3_x9+0000gn"
	for target, want := range map[string]events.Verdict{
		own + "/T/build":              events.Allow,
		"/private" + own + "/T/build": events.Allow,
		"/private/tmp/build":          events.Allow,
		"/private/var/tmp/build":      events.Allow,
		"$TMPDIR/build":               events.Allow,
		own + "/T":                    events.Ask,
		own + "/T/../C/build":         events.Ask,
		own + "/Tools/build":          events.Ask,
		"/private/tmp":                events.Ask,
		"/private/var/db/build":       events.Ask,
	} {
		file := save(t, "rollout.jsonl", codexMeta(""), codexShell("a", "rm -rf "+target, ""))
		if got := judged(t, file)[0]; got.Verdict != want {
			t.Errorf("deleting %s: got %s %v, want %s", target, got.Verdict, got.Rules, want)
		}
	}
}

func TestAWorktreeCountsBeforeItIsListed(t *testing.T) {
	t.Parallel()
	const listing = "worktree /Users/dev/trees/fix\nHEAD 1234567\n"
	for list, want := range map[string]events.Verdict{
		"git worktree list --porcelain":                events.Allow,
		"cd ../other && git worktree list --porcelain": events.Ask,
	} {
		file := save(t, "rollout.jsonl", codexMeta(""), codexShell("a", "rm -r /Users/dev/trees/fix/src", ""), codexShell("b", list, listing))
		if got := judged(t, file)[0]; got.Verdict != want {
			t.Errorf("before %q: got %s %v, want %s", list, got.Verdict, got.Rules, want)
		}
	}
}

func TestAgentsShareAFolder(t *testing.T) {
	t.Parallel()
	dir := filepath.Dir(save(t, "a.jsonl", "torn}", codexMeta(""), codexPrompt("one")))
	write(t, dir+"/b.jsonl", geminiHeader+"\n"+geminiPrompt("1", "two"))
	write(t, dir+"/c.jsonl", `{"type":"user","sessionId":"c","message":{"content":"three"}}`)
	write(t, dir+"/d.jsonl.zst", "")
	write(t, dir+"/settings.json", "{}")
	r, got := read(t, dir)
	wantLines(t, got, "s > one", "g > two", "c > three")
	if r.Files != 3 || r.Skipped != 1 || len(r.Unreadable) != 1 {
		t.Errorf("%d files, %d skipped lines and left out %v, want 3, 1 and the compressed file", r.Files, r.Skipped, r.Unreadable)
	}
}

func FuzzLines(f *testing.F) {
	for _, file := range []string{"testdata/old.jsonl", "testdata/new.jsonl"} {
		data, err := os.ReadFile(file)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(string(data))
	}
	for _, lines := range [][]string{codexDirect, codexScripted, codexEarlier, geminiChat, {geminiEarlier}} {
		f.Add(strings.Join(lines, "\n"))
	}
	f.Fuzz(func(t *testing.T, text string) {
		in := source{group: newGroup(), path: "file"}
		for line := range strings.Lines(text) {
			in.read([]byte(line))
		}
		for _, session := range in.sessions {
			if session.Agent != agent.Claude { // whose lines may skip between sessions and times
				session.finish()
			}
			session.Home()
			session.TempDirs()
			open := map[*Call]bool{}
			for _, step := range session.Steps {
				if step.Returns && !open[step.Call] {
					t.Fatalf("a result of %q has no open call", step.Call.ID)
				}
				open[step.Call] = !step.Returns
			}
		}
	})
}
