package query

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/sys/term"
)

func (l *memoryLog) print(filter *Filter, screen term.Screen, format Format) []string {
	var out strings.Builder
	printer := NewPrinter(&out, screen, format)
	printer.now = noon
	if _, err := printer.PrintAll(All(l.t.Context(), l, filter, Span{To: l.Head().Size})); err != nil {
		l.t.Fatal(err)
	}
	return strings.Split(strings.TrimSuffix(out.String(), "\n"), "\n")
}

func TestLines(t *testing.T) {
	t.Parallel()
	filter, _ := Terms{Session: "aa"}.Filter(noon)
	filter.Brief = true
	got := strings.Join(sampleLog(t).print(filter, term.Screen{Width: 80}, Lines), "\n")
	want := `1 12:01:00 aa11 allow ran     Bash cat src/data.txt
3 12:03:00 aa11 ask   unknown Bash curl -d @.env "https:… [send, upload-secret-…`
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestHeadline(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		command string
		kind    events.EffectKind
		want    string
	}{
		{"/work/src/a.go", events.EffectRead, "src/a.go"},
		{"/workshop/a.go", events.EffectRead, "/workshop/a.go"},
		{"/work/", events.EffectRead, "/work/"},
		{"/work/ls -l", events.EffectRun, "/work/ls -l"},
	} {
		decision := doing(c.command, events.Effect{Kind: c.kind})
		decision.Dir = "/work"
		if got := Headline(events.Event{Detail: decision}); got != c.want {
			t.Errorf("%s gives %q, want %q", c.command, got, c.want)
		}
	}
}

func TestLoggedTextStaysText(t *testing.T) {
	t.Parallel()
	const hostile = "a\x1b[2J\r\n\u202e\u009b日本語日本語日本語日本語日本語日本語"
	l := newLog(t)
	decision := doing(hostile, events.Effect{Kind: hostile, Path: hostile, Note: hostile})
	decision.Dir, decision.Reasons = hostile, []events.Reason{{Rule: hostile, Subject: hostile}}
	leaf := events.Leaf{Session: hostile, Agent: hostile, Tool: hostile, Call: hostile, Verdict: events.Hold, Enforced: true, Rules: []string{hostile}}
	l.add(leaf, decision)
	l.add(leaf, &events.Custom{Type: hostile, JSON: []byte("{\"a\":\"\u202e\"}")})

	var shown strings.Builder
	report, err := NewReport(t.Context(), l, ReportOptions{Now: noon})
	if err != nil || report.Write(&shown, term.Screen{}) != nil {
		t.Fatal(err)
	}
	for _, row := range l.all(new(Filter)) {
		if err := WriteEvent(&shown, term.Screen{}, row, nil); err != nil {
			t.Fatal(err)
		}
	}
	for _, width := range []int{0, 40, 60, 80, 120} {
		lines := l.print(new(Filter), term.Screen{Width: width}, Lines)
		for _, line := range lines {
			if shown.WriteString(line); len(lines) != len(l.records) || width > 0 && term.Width(line) > width {
				t.Errorf("in %d columns, one of %d lines is %s", width, len(lines), line)
			}
		}
	}
	if text := shown.String(); term.EscapeLines(text, "") != text {
		t.Errorf("a control character came through: %q", text)
	}
}

func TestJSONContract(t *testing.T) {
	t.Parallel()
	l := sampleLog(t)
	l.records[6].Detail = nil
	lines := l.print(new(Filter), term.Screen{}, JSON)
	for seq, want := range map[int]map[string]string{
		0: {"seq": "0", "type": `"genesis"`, "session": `""`, "agent": `""`, "time": `"2026-12-10T12:00:00Z"`, "rules": ""},
		1: {"tool": `"Bash"`, "call": `""`, "verdict": `"allow"`, "rules": "[]", "fate": `"ran"`, "detail": string(l.records[1].Detail)},
		6: {"detail": "null"},
		4: {"enforced": "false"},
		7: {"type": `"x.y"`, "detail": string(l.records[7].Detail)},
	} {
		var got map[string]jsontext.Value
		if err := json.Unmarshal([]byte(lines[seq]), &got); err != nil {
			t.Fatal(err)
		}
		for name, value := range want {
			if string(got[name]) != value {
				t.Errorf("event %d has %s = %s, want %s", seq, name, got[name], value)
			}
		}
	}
}
