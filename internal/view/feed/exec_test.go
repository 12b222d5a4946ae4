package feed

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/test/fwtest"
	"github.com/fwlog/fwlog/internal/view/query"
)

// alert runs command in a scratch folder for row, and returns what it printed.
func alert(t *testing.T, command string, limit time.Duration, row query.Row) (string, error) {
	t.Helper()
	dir := t.TempDir()
	out, err := os.Create(filepath.Join(dir, "out"))
	must(t, err)
	defer out.Close()
	sink := Exec{Command: "cd '" + dir + "'; " + command, Format: JSON, Stdout: out, Stderr: out, Retry: new(notes).retry(), limit: limit}
	failure := sink.Deliver(t.Context(), []query.Row{row})
	printed, err := os.ReadFile(out.Name())
	must(t, err)
	return string(printed), failure
}

func TestLoggedTextStaysTextInACommand(t *testing.T) {
	t.Parallel()
	row := decision(t, events.Deny, true, "$(touch a) `touch b`'\"; touch c\n\x00\x1b[2J")
	own, err := JSON(row)
	must(t, err)
	printed, err := alert(t, `printf '%s\n' "$FWLOG_EVENT_SUMMARY" "$FWLOG_EVENT_SEQ $FWLOG_EVENT_VERDICT"; : $FWLOG_EVENT_SUMMARY; cat; ls`, 0, row)
	must(t, err)
	if want := "deny Bash [egress]: $(touch a) `touch b`'\"; touch c" + `\n\x00\x1b[2J` + "\n7 deny\n" + string(own) + "\nout\n"; printed != want {
		t.Errorf("want %q, got %q", want, printed)
	}

	// Escaped, this is longer than a variable may be. The command does not read it all either.
	printed, err = alert(t, `echo "$FWLOG_EVENT_SUMMARY"`, 0, decision(t, events.Deny, true, strings.Repeat("\x7f", 60_000)))
	if must(t, err); len(printed) > 2*maxText {
		t.Errorf("the summary has %d bytes", len(printed))
	}
}

func TestAnAlertThatFailsIsNotDelivered(t *testing.T) {
	t.Parallel()
	row := decision(t, events.Deny, true, "ls")
	printed, err := alert(t, "echo try; test -e once || { touch once; exit 1; }", 0, row)
	if must(t, err); printed != "try\ntry\n" {
		t.Errorf("got %q", printed)
	}
	printed, err = alert(t, "echo try; exit 3", 0, row)
	if wantError(t, err, "event 7 of ana", "exit status 3", "gave up"); strings.Count(printed, "try") != tries {
		t.Errorf("got %q", printed)
	}
	printed, err = alert(t, "./missing", 0, row)
	wantError(t, err, "could not run")
	fwtest.Contains(t, printed, "missing")
	_, err = alert(t, "sleep 100 | cat", 10*time.Millisecond, row)
	wantError(t, err, "still running")
}
