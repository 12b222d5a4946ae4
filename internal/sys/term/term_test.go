package term

import (
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"
	"pgregory.net/rapid"
)

func TestEscape(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"plain, 日本語 and é": "plain, 日本語 and é",
		"a\nb\r\tc":        `a\nb\r\tc`,
		"\x1b[2J\x7f":      `\x1b[2J\x7f`,
		"\u009b\u202e":     `\u009b\u202e`,
		"a\u200b\ufe0f":    `a\u200b\ufe0f`,
		"\U000e0041":       `\U000e0041`,
		"\xff":             `\ufffd`,
	} {
		if got := Escape(text); got != want {
			t.Errorf("Escape(%q) = %s, want %s", text, got, want)
		}
	}
}

func TestTruncate(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		text  string
		width int
		want  string
	}{
		{"abcd", 4, "abcd"},
		{"abcde", 4, "abc…"},
		{"ab", 1, "…"},
		{"ab", 0, ""},
		{"日本語", 6, "日本語"},
		{"日本語", 4, "日…"},
		{"e\u0301e\u0301e", 2, "e\u0301…"},
	} {
		if got := Truncate(c.text, c.width); got != c.want {
			t.Errorf("Truncate(%q, %d) = %q, want %q", c.text, c.width, got, c.want)
		}
	}
}

func TestQuoteSurvivesAShell(t *testing.T) {
	t.Parallel()
	bash, err := exec.LookPath("bash")
	if err != nil {
		t.Skip("bash is not on PATH")
	}
	words := []string{"", "a b", "it's", `"$HOME"`, "*", "~", "a=b", "#", "a\nb", "\x1b'\\", "\u202eé", "\xff7"}
	anyWord := rapid.String().Filter(func(s string) bool { return !strings.Contains(s, "\x00") })
	for seed := range 100 {
		words = append(words, anyWord.Example(seed))
	}
	line := Command(words...)
	if Escape(line) != line {
		t.Errorf("%q would not be shown as it is", line)
	}
	printf := exec.Command(bash, "-c", `printf '%s\0' `+line)
	printf.Dir, printf.Env = t.TempDir(), []string{"HOME=/nowhere"}
	out, err := printf.Output()
	if want := strings.Join(words, "\x00") + "\x00"; err != nil || string(out) != want {
		t.Errorf("the shell read %q, %v; want %q", out, err, want)
	}
}

func TestShortForms(t *testing.T) {
	t.Parallel()
	now := time.Date(2026, 12, 25, 10, 0, 0, 0, time.FixedZone("", 3600))
	for _, c := range [][2]string{
		{Size(1023), "1023 B"},
		{Size(1536), "1.5 KiB"},
		{Size(1<<20 - 1), "1 MiB"},
		{Size(uint64(1 << 63)), "8 EiB"},
		{Number(-123), "-123"},
		{Number(-1234567), "-1,234,567"},
		{Count(1, "call"), "1 call"},
		{Count(1000, "call"), "1,000 calls"},
		{Ago(now, now), "just now"},
		{Ago(now.Add(-90*time.Minute), now), "90m ago"},
		{Ago(now.Add(72*time.Hour), now), "in 3d"},
		{Time(now.UTC(), now), "10:00:00"},
		{Time(now.AddDate(0, 0, -20), now), "Dec  5 10:00"},
		{Time(now.AddDate(-1, 0, 0), now), "2025-12-25 10:00"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func TestTable(t *testing.T) {
	t.Parallel()
	table := NewTable("NAME", "N", "WHAT")
	table.AddCells(Cell{Text: "日本語"}, Cell{Text: "10", Right: true}, Cell{Text: "a\x1bb"})
	table.AddCells(Cell{Text: "x", Style: Red}, Cell{Text: "7", Right: true}, Cell{Text: strings.Repeat("w", 40)})
	var out strings.Builder
	if err := table.Write(&out, Screen{Width: 34}); err != nil {
		t.Fatal(err)
	}
	want := "NAME    N   WHAT\n日本語  10  a\\x1bb\nx        7  wwwwwwwwwwwwwwwwwwwww…\n"
	if out.String() != want {
		t.Errorf("got\n%swant\n%s", &out, want)
	}
}

func TestDetect(t *testing.T) {
	master, tty, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer master.Close()
	defer tty.Close()
	if err := pty.Setsize(master, &pty.Winsize{Rows: 24, Cols: 91}); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		file          *os.File
		term, noColor string
		want          Screen
	}{
		{tty, "xterm", "", Screen{Color: true, Width: 91}},
		{tty, "xterm", "1", Screen{Width: 91}},
		{tty, "dumb", "", Screen{Width: 91}},
		{nil, "xterm", "", Screen{}},
	} {
		t.Setenv("TERM", c.term)
		t.Setenv("NO_COLOR", c.noColor)
		if got := Detect(c.file); got != c.want {
			t.Errorf("TERM=%s NO_COLOR=%s: got %+v, want %+v", c.term, c.noColor, got, c.want)
		}
	}
}
