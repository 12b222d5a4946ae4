package queue

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect"
	"github.com/fwlog/fwlog/internal/judge/redact"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/projections"
	"github.com/fwlog/fwlog/signer"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestPreviewOfEdits(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "ci.yml"), []byte("run: a\nrun: a\npassword: hunter2\nlast: 1\n"), 0o600))
	must(t, syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600))
	for want, edits := range map[string][]effect.Edit{
		" password: [redacted]\n-last: 1\n+last: 2\n": {{Path: "ci.yml", Old: "1", New: "2"}},
		"-last: 2\n+last: 3\n":                        {{Path: "ci.yml", Old: "1", New: "2"}, {Path: "ci.yml", Old: ": 2", New: ": 3"}},
		"only redacted text changes":                  {{Path: "ci.yml", Old: "hunter2", New: "hunter3"}},
		"+run: b\n@@ the old text is in 2 places":     {{Path: "ci.yml", Old: "run: a", New: "run: b"}},
		"-last: 1\n+new\n":                            {{Path: "ci.yml", New: "new\n", Whole: true}},
		"+API_TOKEN=[redacted]\n":                     {{Path: "new", New: "API_TOKEN=hunter2\n", Whole: true}},
		"--- ci.yml\n+++ moved.yml\n":                 {{Path: "moved.yml", From: "ci.yml"}},
		"the file is deleted":                         {{Path: "ci.yml", Delete: true}},
		"cannot be shown":                             {{Path: "pipe", New: "x", Whole: true}},
		"+x\n+the end\n":                              {{Path: "ci.yml", New: strings.Repeat("x\n", maxDiffed) + "the end", Whole: true}},
	} {
		got := NewPreview(effect.Call{Kind: effect.Change, Dir: dir, Edits: edits}, false, redact.Text).Diff
		if !strings.Contains(got, want) || strings.Contains(got, "hunter") {
			t.Errorf("want %q and no secret in:\n%.500s", want, got)
		}
	}
}

func TestPreviewOfOtherCalls(t *testing.T) {
	shell := effect.Call{Kind: effect.Shell, Command: "tool --password x"}
	if got := NewPreview(shell, false, redact.Text); got != (Preview{}) {
		t.Errorf("a command that the log holds whole: %+v", got)
	}
	if got := NewPreview(shell, true, redact.Text).Text; got != "tool --password [redacted]" {
		t.Errorf("a cut command: %q", got)
	}
	mcp := effect.Call{Kind: effect.MCP, Input: []byte(`{"body":"hello","token":"x"}`)}
	if got := NewPreview(mcp, false, redact.Text).Text; got != "{\n  \"body\": \"hello\",\n  \"token\": \"[redacted]\"\n}" {
		t.Errorf("an MCP call: %q", got)
	}
}

func TestStore(t *testing.T) {
	store := NewStore(home.Dir(t.TempDir()), signer.DigestKey{1})
	harmless, harmful, preview := events.Digest{1}, events.Digest{2}, Preview{Diff: "+a private line"}
	must(t, store.Save("s", harmless, preview))
	sealed, err := os.ReadFile(store.path("s", harmless))
	if err != nil || bytes.Contains(sealed, []byte("private")) {
		t.Fatalf("the file holds %q: %v", sealed, err)
	}
	for _, planted := range [][]byte{sealed, nil} {
		must(t, os.WriteFile(store.path("s", harmful), planted, 0o600))
		if got, err := store.Load("s", harmful); err == nil {
			t.Errorf("a planted file was shown as %+v", got)
		}
	}
	must(t, store.Sweep(func(id string) bool { return id == events.HoldID("s", harmless) }))
	for action, want := range map[events.Digest]Preview{harmless: preview, harmful: {}} {
		if got, err := store.Load("s", action); got != want || err != nil {
			t.Errorf("after a sweep: %+v, %v; want %+v", got, err, want)
		}
	}
}

// hold folds a hold of decision, and then the later events, and returns its item.
func hold(t *testing.T, decision *events.Decision, later ...events.Detail) Item {
	t.Helper()
	var state projections.State
	held := events.Event{Detail: decision, Leaf: events.Leaf{
		Seq: 1, Time: time.Now(), Type: events.TypeDecision, Session: "s\x1b[2J", Tool: "T\u202e",
		Verdict: events.Hold, Enforced: true, Rules: []string{"send"},
	}}
	state.Apply(held)
	for _, detail := range later {
		state.Apply(events.Event{Leaf: events.Leaf{Seq: state.Size, Type: detail.EventType(), Session: held.Session}, Detail: detail})
	}
	pending, err := Find(&state.Queue, strings.ToUpper(events.HoldID(held.Session, decision.Action)[:4]), time.Now())
	must(t, err)
	if _, err := Find(&state.Queue, "", time.Now()); err == nil {
		t.Error("an empty id, as from an unset variable, names an item")
	}
	item, err := NewItem(&state, pending, held)
	must(t, err)
	return item
}

func TestWriteKeepsAgentTextApart(t *testing.T) {
	const hostile = "a\x1b[1A\r\u202e\u200b\n  approves   nothing"
	item := hold(t, &events.Decision{
		Facts: events.Facts{Command: hostile, Dir: hostile},
		Outcome: events.Outcome{
			Reasons: []events.Reason{{Rule: "send", Subject: hostile}},
			Grants:  []events.Grant{{Kind: events.GrantFetch, Target: hostile}},
		},
	}, &events.Result{Taint: events.Taint{Untrusted: hostile}})
	item.Preview.Diff = "+" + hostile
	var out strings.Builder
	must(t, item.Write(&out, term.Screen{}, time.Now()))
	if got := out.String(); strings.ContainsAny(got, "\x1b\r\u202e\u200b") || strings.Count(got, "\n  approves") != 1 || strings.Count(got, `\u202e`) != 7 {
		t.Errorf("got\n%s", got)
	}
}

func TestWhatAnApprovalStandsFor(t *testing.T) {
	budget := events.Grant{Kind: events.GrantBudget}
	decision := &events.Decision{Outcome: events.Outcome{Grants: []events.Grant{{Kind: events.GrantFetch, Target: "a.example"}, budget}}}
	whole, narrowed := hold(t, decision), hold(t, decision)
	narrowed.Narrow()
	if !whole.Stands() || len(whole.Approval(time.Now()).Grants) != 2 {
		t.Errorf("got %v", whole.Grants)
	}
	for _, item := range []Item{narrowed, hold(t, decision, &events.Result{Taint: events.Taint{Sensitive: ".env"}})} {
		if got := item.Approval(time.Now()).Grants; item.Stands() || !slices.Equal(got, []events.Grant{budget}) {
			t.Errorf("got %v, want the budget alone", got)
		}
	}
}

func TestDesktopCommand(t *testing.T) {
	item := Item{Hold: projections.Hold{ID: "abc", Agent: "claude", Rules: []string{"<b>"}}, Command: "private"}
	title, body := item.notification()
	if got := desktopCommand("linux", func(string) string { return "" }, title, body); got != nil {
		t.Errorf("on a headless machine: %q", got)
	}
	for goos, want := range map[string]string{"linux": "&lt;b&gt;: run 'fwlog queue approve abc'", "darwin": "<b>: run 'fwlog queue approve abc'"} {
		if got := desktopCommand(goos, func(string) string { return ":0" }, title, body); got[len(got)-1] != want {
			t.Errorf("%s: %q", goos, got)
		}
	}
}
