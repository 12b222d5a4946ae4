package agent

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/go-cmp/cmp"

	"github.com/fwlog/fwlog/internal/judge"
	"github.com/fwlog/fwlog/internal/judge/effect"
)

var update = flag.Bool("update", false, "rewrite testdata/captures.golden")

type capture struct {
	path    string
	agent   Name
	payload []byte
}

func captures(t testing.TB) (all []capture) {
	t.Helper()
	paths, err := filepath.Glob("testdata/*/*.json")
	if err != nil || len(paths) == 0 {
		t.Fatal("no captures:", err)
	}
	for _, path := range paths {
		payload, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, capture{strings.TrimPrefix(path, "testdata/"), Name(filepath.Base(filepath.Dir(path))), payload})
	}
	return all
}

func TestCaptures(t *testing.T) {
	var got strings.Builder
	for _, c := range captures(t) {
		ev, err := Parse(c.agent, c.payload, Caller{})
		switch {
		case err != nil:
			t.Errorf("%s: %v", c.path, err)
		case ev.sender() != c.agent || !strings.Contains(string(c.payload), `"session_id":"`+ev.Session+`"`):
			t.Errorf("%s: got session %q of %s", c.path, ev.Session, ev.Agent)
		case ev.isTool() && ev.Call.Kind == effect.Unknown:
			t.Errorf("%s: the tool %s is unknown", c.path, ev.Call.Tool)
		}
		if r := Reply(ev, judge.Answer{}); !reflect.DeepEqual(r, Response{}) {
			t.Errorf("%s: no objection is %+v, want silence", c.path, r)
		}
		fmt.Fprintf(&got, "%s: %s\n", c.path, summary(ev))
	}

	const golden = "testdata/captures.golden"
	if *update {
		if err := os.WriteFile(golden, []byte(got.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(golden)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(want), got.String()); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

var callKinds = [...]string{"unknown", "shell", "read", "list", "change", "fetch", "search", "mcp", "bookkeeping"}

func summary(ev Event) string {
	var s strings.Builder
	s.WriteString(ev.Kind.String())
	add := func(name string, value any) {
		if reflect.ValueOf(value).IsZero() {
			return
		}
		if text, ok := value.(string); ok {
			value = fmt.Sprintf("%q", text)
		}
		fmt.Fprintf(&s, " %s=%s", name, strings.ReplaceAll(fmt.Sprint(value), "\n", `\n`))
	}
	add("source", ev.Source)
	add("config", ev.ConfigPath)
	add("typed", ev.Typed)
	add("subagent", ev.Subagent.Kind)
	if ev.isTool() {
		fmt.Fprintf(&s, " %s", callKinds[ev.Call.Kind])
	}
	add("dir", strings.TrimPrefix(ev.Call.Dir, "/home/dev/project"))
	add("command", ev.Call.Command)
	add("paths", ev.Call.Paths)
	add("edits", ev.Call.Edits)
	add("urls", ev.Call.URLs)
	add("server", ev.Call.Server)
	add("id", ev.CallID)
	add("parent", ev.ParentCallID)
	add("status", ev.Status)
	add("output", ev.Output)
	return s.String()
}

func FuzzParse(f *testing.F) {
	for i, c := range captures(f) {
		if i%5 == 0 {
			f.Add(c.payload)
		}
	}
	f.Add([]byte(cursorCall("preToolUse", "Shell", `"{\"command\":\"ls\"}"`)))
	f.Add([]byte(`{"hook_event_name":"Stop","hook_event_name":"PreToolUse"`))
	f.Fuzz(func(t *testing.T, payload []byte) {
		for _, name := range Names() {
			ev, err := Parse(name, payload, Caller{Dir: "/"})
			if len(ev.Session) > maxID || strings.ContainsAny(ev.Session+ev.CallID+ev.Call.Tool, " /'\"$\n\x1b") {
				t.Errorf("unsafe ids: %q %q %q", ev.Session, ev.CallID, ev.Call.Tool)
			}
			if err != nil {
				continue
			}
			if r := Reply(ev, judge.Answer{Verdict: "deny"}); (ev.Kind == judge.BeforeTool) != strings.Contains(string(r.Stdout), `"deny"`) {
				t.Errorf("a refusal of %v is %q", ev.Kind, r.Stdout)
			}
			r := Reply(ev, judge.Answer{Command: "true", Result: jsontext.Value(`"other"`)})
			if r.Exit != 0 || r.Stdout != nil && !jsontext.Value(r.Stdout).IsValid(jsontext.AllowDuplicateNames(true)) {
				t.Errorf("bad reply: %d %q %q", r.Exit, r.Stdout, r.Stderr)
			}
		}
	})
}

func BenchmarkParse(b *testing.B) {
	payload, err := os.ReadFile("testdata/claude/04-PreToolUse-Bash.json")
	if err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		if _, err := Parse(Claude, payload, Caller{}); err != nil {
			b.Fatal(err)
		}
	}
}
