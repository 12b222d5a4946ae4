package e2e

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fwlog/fwlog/embeddednats"
	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/internal/test/fwtest"
)

type readingRow struct {
	Fate   string `json:"fate"`
	Detail struct {
		Command string `json:"command"`
	} `json:"detail"`
}

// readingDamage changes the first byte of text where the store holds it.
func readingDamage(t *testing.T, u *fwtest.User, text string) {
	t.Helper()
	block := embeddednats.Store(filepath.Join(u.Data, "ledger")).BlockPath(embeddednats.First().Block)
	data, err := os.ReadFile(block)
	i := bytes.Index(data, []byte(text))
	if i < 0 {
		t.Fatalf("%s does not hold %q (%v)", block, text, err)
	}
	data[i] ^= 1
	u.Write(block, string(data))
}

func TestReadingTheLog(t *testing.T) {
	t.Parallel()
	u := fwtest.New(t)
	for _, command := range [][]string{{"tail"}, {"log", "show", "0"}, {"report"}, {"ui"}} {
		fwtest.Contains(t, u.Want(3, command...).Stderr, "no log")
	}
	s := u.StartUnattended()
	s.Shell("cat src/app.go").Ran("package main")
	s.Send("PostToolUseFailure", fwtest.Object{
		"tool_name": "Bash", "tool_input": fwtest.Object{"command": "make"}, "tool_use_id": s.Shell("make").ID, "error": "exit 2",
	})
	s.Taint()
	s.Shell("npm publish").Want(fwtest.Refused)
	s.Shell("echo '\x1b[2J'")
	u.StopDaemon()

	calls := func(flags ...string) (found []string) {
		for _, row := range fwtest.Rows[readingRow](u, append([]string{"tail", "--type", "decision"}, flags...)...) {
			found = append(found, row.Fate+" "+row.Detail.Command)
		}
		return found
	}
	all := []string{"ran cat src/app.go", "failed make", "ran " + fwtest.TaintURL, "refused npm publish", "unknown echo '\x1b[2J'"}
	for flags, want := range map[string][]string{
		"--all":                         all,
		"-n 2":                          all[3:],
		"--session " + s.ID[:4]:         all,
		"--path ./src/app.go":           all[:1],
		"--path ~/project/src":          all[:1],
		"--host BLOG.example":           all[2:3],
		"--verdict hold --verdict deny": all[3:4],
		"--since 1h --grep MAKE":        all[1:2],
		"--until 1h":                    nil,
	} {
		if got := calls(strings.Fields(flags)...); !slices.Equal(got, want) {
			t.Errorf("tail %s gives %q, want %q", flags, got, want)
		}
	}
	for _, flags := range []string{"--since soon", "--verdict denied", "-n -1", "--json --raw", "--path a --path b"} {
		u.Want(2, append([]string{"tail"}, strings.Fields(flags)...)...)
	}
	if raw := strings.Count(u.Must("tail", "--all", "--raw"), "\n"); raw != len(u.Events()) {
		t.Errorf("--raw printed %d lines for %d events", raw, len(u.Events()))
	}

	fwtest.Contains(t, u.Terminal("tail").Wait().Stdout, "\x1b[31mrefused", `echo '\x1b[2J'`)
	u.Env = append(u.Env, "NO_COLOR=1")
	for line := range strings.Lines(u.Terminal("tail").Wait().Stdout) {
		if strings.Contains(line, "\x1b") || term.Width(strings.TrimRight(line, "\r\n")) > 120 {
			t.Errorf("with NO_COLOR, in 120 columns: %q", line)
		}
	}

	held := u.Events(events.TypeDecision)[3]
	fwtest.Contains(t, u.Must("log", "show", fmt.Sprint(held.Seq)), "npm publish", "hold", "refused", "send")
	fwtest.Contains(t, u.Want(1, "log", "show", "999").Stderr, "past the end")
	fwtest.Contains(t, u.Must("report", "--since", "1h"), "5 calls in 1 session", fmt.Sprint("fwlog allow add ", held.Seq),
		"fwlog queue approve "+events.HoldID(s.ID, held.Detail.(*events.Decision).Action))

	readingDamage(t, u, "npm publish")
	for _, command := range [][]string{{"tail"}, {"tail", "--all", "--json"}, {"log", "show", fmt.Sprint(held.Seq)}, {"report"}} {
		r := u.Want(1, command...)
		if fwtest.Contains(t, r.Stderr, "damaged"); strings.Contains(r.Stdout, "pm publish") {
			t.Errorf("%v printed the changed event:\n%s", command, r.Stdout)
		}
	}
}

func TestTailFollows(t *testing.T) {
	t.Parallel()
	u := fwtest.New(t)
	s := u.Start()
	tail := u.Terminal("tail", "-f").Expect("session.start")
	call := s.Shell("sleep 60")
	tail.Expect("unknown").Expect("sleep 60")
	call.Ran("")
	tail.Expect("ran")
	u.StopDaemon()
	s.Shell("echo after a restart")
	tail.Expect("after a restart")
	if r := tail.Type("\x03").Wait(); r.Code != 0 {
		t.Errorf("Ctrl-C ended it with %d:\n%s", r.Code, r.Stdout)
	}
}

func TestDemoLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	u, scratch := fwtest.New(t), t.TempDir()
	u.Env = append(u.Env, "TMPDIR="+scratch)
	// Alone in a folder, as under go run, fwlog has no fwhook beside it.
	alone := filepath.Join(t.TempDir(), "fwlog")
	if err := os.Link(filepath.Join(u.Programs, "fwlog"), alone); err != nil {
		t.Fatal(err)
	}
	left := func() []string {
		inScratch, _ := filepath.Glob(filepath.Join(scratch, "*"))
		inHome, _ := filepath.Glob(u.Data)
		return append(inScratch, inHome...)
	}

	r := u.Exec(u.Command(alone, "demo"), "")
	fwtest.Contains(t, r.Stdout, "failed", "taints", "ask", "deny", "refused", "notes.md is back: Round the total", "verified", "was changed")
	if r.Code != 0 || left() != nil {
		t.Errorf("exit %d, leaving %v\n%s", r.Code, left(), r.Stderr)
	}

	interrupted := u.StartOnTerminal(u.Command(alone, "demo"))
	fwtest.Eventually(t, "the demo is under way", func() bool { return left() != nil || interrupted.Screen() != "" })
	_ = interrupted.Cmd.Process.Signal(os.Interrupt) // On a quick machine it has finished.
	if r := interrupted.Wait(); left() != nil {
		t.Errorf("Ctrl-C left %v\n%s", left(), r.Stdout)
	}
}
