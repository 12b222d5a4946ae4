package e2e

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/test/fwtest"
)

// An exporter has worked in two sessions, and an auditor has only its key.
type exporter struct {
	*fwtest.User
	t             *testing.T
	auditor       *fwtest.User
	key           string
	first, second *fwtest.Session
}

func newExporter(t *testing.T) *exporter {
	t.Parallel()
	e := &exporter{User: fwtest.New(t), t: t, auditor: fwtest.New(t)}
	e.first, e.second = e.Start(), e.StartUnattended()
	e.first.Shell("ls first-folder").Ran("a")
	e.second.Taint()
	e.StopDaemon()
	e.second.Shell("npm publish ./second-package").Want(fwtest.Refused)
	e.first.Shell("go vet ./first-package").Ran("")
	e.key = strings.TrimSpace(e.Must("log", "key"))
	return e
}

// hand gives the auditor what a command prints.
func (e *exporter) hand(args ...string) (path, text string) {
	e.t.Helper()
	text = e.Must(args...)
	return e.auditor.Write(filepath.Join(e.t.TempDir(), "file"), text), text
}

func (e *exporter) audit(code int, text string, flags ...string) string {
	e.t.Helper()
	r := e.auditor.Want(code, append([]string{"verify", e.auditor.Write("edited", text), "--key", e.key}, flags...)...)
	return r.Stdout + r.Stderr
}

func TestABundleVerifiesWithNoHome(t *testing.T) {
	e := newExporter(t)
	path, text := e.hand("log", "export")
	fwtest.Contains(t, e.auditor.Want(4, "verify", path).Stdout, "UNTRUSTED", e.key)
	fwtest.Contains(t, e.audit(0, text), "the whole log", "sealed")
	e.auditor.Want(1, "verify", path, "--key", strings.TrimSpace(fwtest.New(t).Must("init")))
	e.auditor.Want(3, "verify", path+".missing")
	if r := e.auditor.Exec(e.auditor.Command("fwlog", "verify", "-", "--key", e.key), text); r.Code != 0 {
		t.Errorf("from stdin: %+v", r)
	}

	held := fmt.Sprint(e.Events(events.TypeDecision)[2].Seq)
	for _, command := range [][]string{{"tail", "--all", "--json"}, {"tail", "--all", "--raw"}, {"replay", "--check"}, {"prove", held}, {"explain", held}} {
		if live, saved := e.Must(command...), e.auditor.Must(append(command, "--bundle", path, "--key", e.key)...); live != saved {
			t.Errorf("%v gives\n%s\nof the home, and of the bundle\n%s", command, live, saved)
		}
	}
	if _, err := os.Stat(e.auditor.Data); err == nil {
		t.Error("the auditor was given a home")
	}
	jq := e.auditor.Exec(e.auditor.Command(fwtest.Need(t, "jq"), "-r", ".detail.command // empty"), text)
	fwtest.Contains(t, jq.Stdout, "ls first-folder\n", "npm publish ./second-package\n")
}

func TestABundleSurvivesTravelAndNoEdit(t *testing.T) {
	e := newExporter(t)
	_, text := e.hand("log", "export")
	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	if _, zipErr := zipper.Write([]byte(crlf)); err != nil || zipErr != nil || zipper.Close() != nil {
		t.Fatal(err, zipErr)
	}
	for _, saved := range []string{"\ufeff" + crlf, utf16, zipped.String(), strings.TrimSpace(text), text + "\n\n"} {
		e.audit(0, saved)
		fwtest.Contains(t, e.auditor.Must("tail", "--bundle", "edited"), "npm publish")
	}

	lines := strings.SplitAfter(text, "\n")
	for _, edited := range []string{
		strings.Replace(text, "npm publish", "npm pUblish", 1),
		strings.Replace(text, `"verdict":"hold"`, `"verdict":"deny"`, 1),
		strings.Join(lines[:len(lines)-2], ""),
		strings.Join(lines[:3], "") + strings.Join(lines[4:], ""),
		text + lines[1], zipped.String()[:zipped.Len()/2], "", "a shopping list\n",
	} {
		fwtest.Contains(t, e.audit(1, edited), "FAILED")
		if r := e.auditor.Want(1, "tail", "--bundle", "edited"); r.Stdout != "" {
			t.Errorf("tail printed from a bad bundle:\n%s", r.Stdout)
		}
	}
}

func TestABundleShowsOnlyWhatWasAskedFor(t *testing.T) {
	e := newExporter(t)
	held := e.Events(events.TypeDecision)[2]
	seq, when := fmt.Sprint(held.Seq), held.Time.Format("2006-01-02T15:04:05.999999Z07:00")
	for _, c := range []struct{ flags, shown []string }{
		{[]string{"--withhold-details"}, nil},
		{[]string{"--session", e.first.ID[:8]}, []string{"first-folder", "first-package"}},
		{[]string{"--from", seq, "--to", seq}, []string{"second-package"}},
		{[]string{"--since", when}, []string{"second-package", "first-package"}},
		{[]string{"--until", when}, []string{"first-folder", "second-package"}},
		{[]string{"--until", "2001-01-01"}, nil},
	} {
		_, text := e.hand(append([]string{"log", "export"}, c.flags...)...)
		e.audit(0, text)
		for _, word := range []string{"first-folder", "second-package", "first-package"} {
			if want := strings.Contains(strings.Join(c.shown, " "), word); strings.Contains(text, word) != want {
				t.Errorf("%v: is %s shown? want %t", c.flags, word, want)
			}
		}
	}

	path, _ := e.hand("log", "export", "--from", seq, "--to", seq)
	if live, saved := e.Must("prove", seq), e.auditor.Must("prove", seq, "--bundle", path); live != saved {
		t.Errorf("the range proves\n%s\nand the home\n%s", saved, live)
	}
	fwtest.Contains(t, e.auditor.Must("tail", "-n", "1", "--bundle", path), "npm publish")
	fwtest.Contains(t, e.auditor.Run("report", "--bundle", path).Stderr, "only a range")
	e.auditor.Want(3, "replay", "--check", "--bundle", path)
	e.Want(2, "log", "export", "--from", "5", "--to", "4")
	e.Want(1, "log", "export", "--to", "999")
	e.Want(1, "log", "export", "--session", "nobody")
}

func TestExportOverwritesNothingUnasked(t *testing.T) {
	e := newExporter(t)
	path := e.Write("kept.jsonl", "last week's")
	fwtest.Contains(t, e.Want(1, "log", "export", "--out", path).Stderr, "--force")
	if kept, _ := os.ReadFile(path); string(kept) != "last week's" {
		t.Errorf("the file now holds %.40q", kept)
	}
	if r := e.Want(0, "log", "export", "--out", path, "--force"); r.Stdout+r.Stderr != "" {
		t.Errorf("cron would mail %+v", r)
	}
	e.Must("verify", path, "--key", e.key)

	e.StopDaemon()
	readingDamage(t, e.User, "npm publish")
	e.Want(1, "log", "export", "--out", "damaged.jsonl")
	if left, _ := filepath.Glob(filepath.Join(e.Project, "*damaged*")); len(left) > 0 {
		t.Errorf("a damaged log left %v", left)
	}
}

func TestAProofHoldsOneEvent(t *testing.T) {
	e := newExporter(t)
	seq := e.Events(events.TypeDecision)[2].Seq
	path, text := e.hand("log", "prove", fmt.Sprint(seq))
	fwtest.Contains(t, e.audit(0, "\ufeff"+strings.ReplaceAll(text, "\n", "\r\n")), fmt.Sprint("event ", seq), "Bash hold")
	e.auditor.Want(4, "verify", path)

	lines := strings.SplitAfter(text, "\n")
	other := strings.SplitAfter(e.Must("prove", "0"), "\n")
	for i := 1; i <= 3; i++ { // the leaf, its index and the first hash
		e.audit(1, strings.Replace(text, lines[i], other[i], 1))
	}
	stranger := fwtest.New(t)
	stranger.Must("init")
	e.audit(1, stranger.Must("prove", "0"))
	e.Want(1, "prove", "999")
	e.Want(2, "prove", "last")
}

// backUp returns a function that puts the home back as it is now.
func backUp(t *testing.T, u *fwtest.User) (restore func()) {
	t.Helper()
	u.StopDaemon()
	kept := filepath.Join(t.TempDir(), "home")
	copyHome := func(from, to string) {
		if r := u.Exec(u.Command("cp", "-Rp", from, to), ""); r.Code != 0 {
			t.Fatalf("copy the home: %+v", r)
		}
	}
	copyHome(u.Data, kept)
	return func() {
		u.StopDaemon()
		if err := os.RemoveAll(u.Data); err != nil {
			t.Fatal(err)
		}
		copyHome(kept, u.Data)
	}
}

func TestAnAnchorCatchesARollback(t *testing.T) {
	e := newExporter(t)
	anchors := filepath.Join(t.TempDir(), "heads.txt")
	e.Must("log", "anchor", "--file", anchors)
	restore := backUp(t, e.User)
	e.first.Shell("ls later").Ran("")
	e.Must("log", "anchor", "--file", anchors)
	fwtest.Contains(t, e.Must("log", "anchor", "--file", anchors), "already")
	fwtest.Contains(t, e.Must("verify", "--anchor", anchors), "2 saved heads")

	whole, _ := e.hand("log", "export")
	e.auditor.Must("verify", whole, "--anchor", anchors)
	_, early := e.hand("log", "export", "--to", "2", "--anchor", anchors)
	e.audit(0, early, "--anchor", anchors)

	saved, err := os.ReadFile(anchors)
	if err != nil {
		t.Fatal(err)
	}
	edited, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("# ours\r\n" + strings.ReplaceAll(string(saved), "\n", " \r\n"))
	if err != nil {
		t.Fatal(err)
	}
	e.first.Shell("ls last").Ran("")
	e.Must("log", "anchor", "--file", e.Write("notepad.txt", edited))
	fwtest.Contains(t, e.Must("verify", "--anchor", "notepad.txt"), "3 saved heads")
	fwtest.Contains(t, e.Want(3, "verify", "--anchor", e.Write("cut.txt", string(saved[:len(saved)-9]))).Stderr, "line 7")
	e.Want(3, "verify", "--anchor", e.Write("empty.txt", ""))

	restore()
	e.Must("verify", "--key", e.key)
	fwtest.Contains(t, e.Want(1, "verify", "--anchor", anchors).Stdout, "cut", "line 7")
	for range 3 {
		e.first.Shell("ls instead").Ran("")
	}
	fwtest.Contains(t, e.Want(1, "verify", "--anchor", anchors).Stdout, "forked")
	fwtest.Contains(t, e.Want(1, "log", "anchor", "--file", anchors).Stderr, "rolled back")
	forked, _ := e.hand("log", "export")
	e.auditor.Want(1, "verify", forked, "--anchor", anchors)
}
