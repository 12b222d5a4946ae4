package e2e

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/test/fwtest"
)

func TestFilesThatAreOnlyTouchedStopNothing(t *testing.T) {
	r := newRecord(t)
	s := r.Start()
	for name, touch := range map[string]func(path string) error{
		"extended attribute": func(path string) error { return unix.Setxattr(path, "user.backed-up", []byte("today"), 0) },
		"mode":               func(path string) error { return errors.Join(os.Chmod(path, 0o400), os.Chmod(path, 0o600)) },
		"times":              func(path string) error { return os.Chtimes(path, time.Now(), time.Now().Add(-time.Hour)) },
		"hard link":          func(path string) error { return os.Link(path, filepath.Join(t.TempDir(), "link")) },
	} {
		for _, path := range []string{r.store().BlockPath(1), r.path("head")} {
			if err := touch(path); errors.Is(err, unix.ENOTSUP) {
				t.Logf("this file system has no %s", name)
			} else {
				r.ok(err)
			}
			if c := s.Shell("git push origin topic").Want(fwtest.Allowed); c.Stdout != "" {
				t.Errorf("after a change of the %s, the hook says %s", name, c.Stdout)
			}
		}
	}
	r.ok(os.Chtimes(r.path("head"), time.Now(), time.Now().Add(-time.Hour)))
	r.StopDaemon()
	if all := r.Events(); all[len(all)-1].Type != events.TypeSeal {
		t.Error("the daemon stopped without its seal")
	}
	r.Must("verify", "--strict")
	r.wantNoLastHead()
}

func TestWhatAKillLeftHalfWrittenIsRemoved(t *testing.T) {
	r := newRecord(t)
	s := r.Start()
	killDaemon(t, r.User)
	kept := map[string]bool{
		"keys/.seal-0123456789abcdef.key.42.tmp": false, "cache/.snapshot.42.tmp": false, ".head.42.tmp": false,
		".carry.json.42.tmp": false, "holds/.7.42.tmp": false, "remotes/.team.json.42.tmp": false, "next.tmp/head": false,
		"policy.toml.tmp": true, ".policy.toml.swp": true, "evidence/earlier/.head.42.tmp": true,
	}
	for name := range kept {
		r.Write(r.path(name), "half")
	}
	s.Shell("ls").Want(fwtest.Allowed)
	for name, want := range kept {
		if _, err := os.Stat(r.path(name)); (err == nil) != want {
			t.Errorf("%s: got %v, want it kept: %v", name, err, want)
		}
	}
}
