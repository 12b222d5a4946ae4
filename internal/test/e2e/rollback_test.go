package e2e

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/fwlog/fwlog/internal/sys/proc"
	"github.com/fwlog/fwlog/internal/test/fwtest"
)

// removeHome renames first, because a daemon may add a file while rm is at work.
const removeHome = `mv ~/.fwlog ~/gone; rm -r ~/gone`

// sh runs a script on the user's own scratch files.
func (r record) sh(script string) {
	r.t.Helper()
	if result := r.Exec(r.Command("/bin/sh", "-ec", script), ""); result.Code != 0 {
		r.t.Fatalf("%s: %+v", script, result)
	}
}

// whileServed runs a script under the daemon, and waits for that to notice and end.
func (r record) whileServed(script string) {
	r.t.Helper()
	daemon, err := proc.Lookup(r.DaemonPID())
	r.ok(err)
	r.sh(script)
	fwtest.Eventually(r.t, "the daemon has ended", func() bool { return !proc.Running(daemon.Process) })
}

func (r record) wantNoLastHead() {
	r.t.Helper()
	inside, _ := filepath.Glob(r.path("last-head"))
	beside, _ := filepath.Glob(r.Data + "?*")
	if len(inside)+len(beside) > 0 {
		r.t.Errorf("%q were left behind", append(inside, beside...))
	}
}

func TestAnOlderCopyPutOverARunningHomeIsRefused(t *testing.T) {
	t.Parallel()
	const (
		overwrite = `cp -Rp ~/copy/. ~/.fwlog`
		moveIn    = `mv ~/copy ~/.fwlog`
	)
	for name, putBack := range map[string]func(record){
		"then a call":   func(r record) { r.sh(overwrite) },
		"then a stop":   func(r record) { r.sh(overwrite); r.StopDaemon() },
		"then no call":  func(r record) { r.whileServed(overwrite) },
		"after a pause": func(r record) { r.whileServed(removeHome); r.sh(moveIn) },
		"in its place": func(r record) {
			if runtime.GOOS != "linux" {
				r.t.Skip("only on Linux does a daemon wait for the one before it")
			}
			r.sh(removeHome + ";" + moveIn)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRecord(t)
			s := r.Start()
			r.StopDaemon()
			r.sh(`cp -Rp ~/.fwlog ~/copy`)
			s.Taint()
			putBack(r)
			for range 2 {
				s.Shell(hookUpload).Want(fwtest.Failed, "fwlog log recover")
				r.StopDaemon()
			}
			verdict := r.Want(1, "verify")
			fwtest.Contains(t, verdict.Stdout+verdict.Stderr, "rolled back", "fwlog log recover")
			r.Want(1, "status")

			r.Must("log", "recover")
			s.Shell(hookUpload).Want(fwtest.Asked, "lost")
			r.Must("verify")
			r.wantNoLastHead()
		})
	}
}

func TestAStopOutlivesAnOlderCopy(t *testing.T) {
	r := newRecord(t)
	s := r.Start()
	r.StopDaemon()
	r.sh(`cp -Rp ~/.fwlog ~/copy`)
	r.Must("session", "stop", s.ID)
	r.whileServed(`cp -p ~/copy/carry.json ~/.fwlog; cp -Rp ~/copy/head ~/copy/keys ~/copy/ledger ~/.fwlog`)
	r.Must("log", "recover")
	s.Shell("ls").Want(fwtest.Refused, "stopped")
}

func TestACopyOfTheLogBeforeIsRefused(t *testing.T) {
	r := newRecord(t)
	s := r.Session()
	s.HookArgs = []string{"--key", strings.TrimSpace(r.Must("init"))}
	r.sh(`cp -Rp ~/.fwlog ~/copy`)
	r.ok(os.Remove(r.path("head")))
	r.Must("log", "recover")
	r.Start().Taint()
	r.whileServed(`mv ~/.fwlog ~/newer; mv ~/copy ~/.fwlog`)
	s.Shell(hookUpload).Want(fwtest.Failed, "rolled back", "fwlog log recover")

	r.sh(`rm -r ~/.fwlog; mv ~/newer ~/.fwlog`)
	s.Shell("ls").Want(fwtest.Allowed)
	r.wantNoLastHead()
}

func TestAHomeThatIsDeletedAndBegunAgainWorks(t *testing.T) {
	t.Parallel()
	for name, remove := range map[string]func(record){
		"at once":       func(r record) { r.sh(removeHome) },
		"later":         func(r record) { r.whileServed(removeHome) },
		"with its keys": func(r record) { r.whileServed(`cd ~/.fwlog; rm -r ledger head keys/seal-*`) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRecord(t)
			r.Start().Taint()
			remove(r)
			r.Must("init")
			r.Start().Shell("git push origin topic").Want(fwtest.Allowed)
			r.StopDaemon()
			r.Must("verify", "--strict")
			if runtime.GOOS == "linux" {
				r.wantNoLastHead()
			}
		})
	}
}
