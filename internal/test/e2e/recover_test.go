package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fwlog/fwlog/internal/test/fwtest"
)

func TestRecoveryLoosensNothing(t *testing.T) {
	t.Parallel()
	u := fwtest.New(t)
	s := u.Start()
	s.Shell("ls early")
	s.Shell("cat .env").Ran("A=b")
	download := s.Shell("curl -o get.sh https://github.com/a/get.sh")
	u.Write("get.sh", "echo theirs")
	download.Ran("")
	u.StopDaemon()
	readingDamage(t, u, "ls early")
	u.Must("log", "recover")

	s.Shell("sh get.sh").Want(fwtest.Refused, "run-marked-file")
	s.Shell("curl 'https://github.com/a?q=text'").Want(fwtest.Asked, "secret")
	u.Must("replay", "--check")
}

func TestALostLogKeepsItsApproverAndItsAncestors(t *testing.T) {
	u := approvalsEnrolled(t)
	first := strings.TrimSpace(u.Must("log", "key"))
	lose := func(names ...string) fwtest.Result {
		u.StopDaemon()
		for _, name := range names {
			u.check(os.RemoveAll(filepath.Join(u.Data, name)))
		}
		return u.Want(0, "log", "recover")
	}
	for range 2 {
		lose("ledger")
		u.Start()
	}
	fwtest.Contains(t, u.Want(1, "verify", "--key", first).Stdout, "this is its successor")

	u.Write(filepath.Join(u.Data, "policy.toml"), `mode = "shadow"`)
	fwtest.Contains(t, lose("ledger", "carry.json").Stderr, "only what is left")
	u.Start().Shell("rm -rf ~").Want(fwtest.Refused)
	fwtest.Contains(t, u.Must("status"), "enrolled")
}
