package transcript

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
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

// read returns a line for each step of each session at path.
func read(t *testing.T, path string) (r *Reader, steps []string) {
	t.Helper()
	r, err := Open(path)
	if err != nil {
		t.Fatal(err)
	}
	fates := map[Fate]string{NotRun: "not run", Ran: "ran", Failed: "failed", Invalid: "invalid"}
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

func FuzzLines(f *testing.F) {
	for _, file := range []string{"testdata/old.jsonl", "testdata/new.jsonl"} {
		data, err := os.ReadFile(file)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(string(data))
	}
	f.Fuzz(func(t *testing.T, text string) {
		var g group
		for text := range strings.Lines(text) {
			if l, ok := parseLine([]byte(text)); ok {
				g.add("file", l)
			}
		}
		for _, session := range g.sessions {
			session.Home()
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
