package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/fwlog/fwlog/internal/test/fwtest"
	"github.com/fwlog/fwlog/internal/view/query"
)

// appendMany has the daemon store n events of no interest.
func appendMany(t *testing.T, u *fwtest.User, n int) {
	t.Helper()
	if r := u.Exec(u.Command("fwlog", "log", "append", "--type", "x.filler"), strings.Repeat("{}\n", n)); r.Code != 0 {
		t.Fatalf("%+v", r)
	}
}

func TestTheDoctorSaysWhatItTrusted(t *testing.T) {
	fwtest.Long(t, "stores 11,000 events")
	a := newInstalledAccount(t)
	appendMany(t, a.User, 11_000)
	a.StopDaemon()
	a.wantCallsPass()
	noErrors(t, syscall.Kill(a.DaemonPID(), syscall.SIGKILL))
	fwtest.Contains(t, a.Must("doctor"), "events verified; it read ", "new event", "trusted the daemon's checks", "'fwlog verify' reads them all")

	a.StopDaemon()
	blocks, err := filepath.Glob(filepath.Join(a.Data, "ledger/jetstream/*/streams/*/msgs/1.blk"))
	noErrors(t, err)
	block, err := os.ReadFile(blocks[0])
	noErrors(t, err, os.WriteFile(blocks[0], []byte(strings.Replace(string(block), "x.filler", "x.faller", 1)), 0o600))
	fwtest.Contains(t, a.Want(1, "doctor").Stdout, "was changed")
}

func TestAnErasureReachesTheCatalogue(t *testing.T) {
	fwtest.Long(t, "stores 4,096 events")
	u := fwtest.New(t)
	u.Start().Shell("cat hunter2.txt").Ran("")
	read := lastCall(u)
	appendMany(t, u, query.CardEvents)
	awaitCard := func() string {
		var cards []string
		fwtest.Eventually(t, "the daemon has made a card", func() bool {
			cards, _ = filepath.Glob(filepath.Join(u.Data, "cache/catalogue/[0-9a-f]*"))
			return len(cards) == 1
		})
		card, err := os.ReadFile(cards[0])
		noErrors(t, err)
		return string(card)
	}
	fwtest.Contains(t, awaitCard(), "hunter2.txt")
	fwtest.Contains(t, u.Must("tail", "--path", "hunter2.txt"), "cat hunter2.txt", "ran")

	u.Must("erase", read, "--reason", "a password")
	if card := awaitCard(); strings.Contains(card, "hunter2") {
		t.Errorf("the card is %s", card)
	}
	fwtest.Contains(t, fmt.Sprint(u.Want(0, "tail", "--path", "hunter2.txt")), "none of the log's")
}
