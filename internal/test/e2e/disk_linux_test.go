package e2e

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/daemon/client"
	"github.com/fwlog/fwlog/internal/test/fwtest"
)

// A smallDisk is a tmpfs that holds a user's fwlog home.
type smallDisk struct {
	t   *testing.T
	dir string
}

// onSmallDisk runs the test again in a mount namespace of its own, and there
// calls test with a user whose log is on a small disk.
func onSmallDisk(t *testing.T, test func(*fwtest.User, smallDisk)) {
	t.Parallel()
	const inside = "FWLOG_TEST_IN_NAMESPACE"
	if os.Getenv(inside) == "" {
		cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), inside+"=1", fwtest.ProgramsVariable+"="+fwtest.Programs(t))
		cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
		if os.Geteuid() != 0 {
			cmd.SysProcAttr.Cloneflags = syscall.CLONE_NEWUSER
			cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
			cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
		}
		out, err := cmd.CombinedOutput()
		if cmd.ProcessState == nil {
			fwtest.Skip(t, "cannot make a mount namespace: %v", err)
		}
		if err != nil {
			t.Errorf("%v\n%s", err, out)
		}
		return
	}
	disk := smallDisk{t, t.TempDir()}
	if err := syscall.Mount("tmpfs", disk.dir, "tmpfs", 0, "size=12m,nr_inodes=200"); err != nil {
		fwtest.Skip(t, "cannot mount a tmpfs: %v", err)
	}
	t.Cleanup(func() { _ = syscall.Unmount(disk.dir, syscall.MNT_DETACH) })
	u := fwtest.New(t)
	u.UseData(filepath.Join(disk.dir, "fwlog"))
	test(u, disk)
}

func (d smallDisk) fill() {
	f, err := os.OpenFile(filepath.Join(d.dir, "filler"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	for block := make([]byte, 4096); err == nil; {
		_, err = f.Write(block)
	}
	if f.Close(); !errors.Is(err, syscall.ENOSPC) {
		d.t.Fatal(err)
	}
}

func (d smallDisk) free() {
	if err := os.RemoveAll(filepath.Join(d.dir, "filler")); err != nil {
		d.t.Fatal(err)
	}
}

// useUpInodes fills the disk with empty files.
func (d smallDisk) useUpInodes() {
	err := os.MkdirAll(filepath.Join(d.dir, "filler"), 0o700)
	for err == nil {
		err = os.WriteFile(filepath.Join(d.dir, "filler", rand.Text()), nil, 0o600)
	}
	if !errors.Is(err, syscall.ENOSPC) {
		d.t.Fatal(err)
	}
}

// exhaust fills the disk, and again once the daemon has let its reserve go.
func (d smallDisk) exhaust(s *fwtest.Session) {
	d.fill()
	s.Shell("git push origin topic").Want(fwtest.Allowed)
	d.fill()
}

func TestAFullDiskLetsTheAgentFreeSpace(t *testing.T) {
	onSmallDisk(t, func(u *fwtest.User, disk smallDisk) {
		s, reader := u.Start(), u.Start()
		disk.exhaust(s)
		noErrors(t, os.Chtimes(u.Write("draft.txt", "the session's own"), time.Time{}, time.Now()))
		calls := []*fwtest.Call{
			s.Shell("du -sh * | sort -h").Want(fwtest.Allowed),
			s.Shell("rm -rf node_modules /tmp/build-cache").Want(fwtest.Allowed),
			s.Shell("git push origin topic").Want(fwtest.Refused, "space"),
			s.Shell("git reset --hard").Want(fwtest.Asked),
			s.Shell("rm draft.txt").Want(fwtest.Asked, "the disk is full"),
			s.Shell("echo more >> draft.txt").Want(fwtest.Allowed),
			reader.Call("WebFetch", fwtest.Object{"url": "https://pkg.go.dev/os"}),
		}
		calls[0].Ran("12M filler")
		fwtest.Contains(t, u.Want(1, "status").Stdout, "cannot write the log")

		disk.free()
		calls = append(calls, s.Shell("git push origin topic").Want(fwtest.Allowed))
		decisions := u.Events(events.TypeDecision)[1:]
		if !slices.EqualFunc(calls, decisions, func(c *fwtest.Call, ev events.Event) bool { return c.ID == ev.Call }) {
			t.Fatalf("the log has %d decisions, want each of the %d calls in order", len(decisions), len(calls))
		}
		if result := u.Events(events.TypeResult)[0].Detail.(*events.Result); result.Decision != decisions[0].Seq {
			t.Errorf("the result names event %d as its decision, want %d", result.Decision, decisions[0].Seq)
		}
		u.Must("verify", "--strict")
		u.Must("replay", "--check")
	})
}

func TestDeathOnAFullDiskLeavesASignedGap(t *testing.T) {
	onSmallDisk(t, func(u *fwtest.User, disk smallDisk) {
		s := u.Start()
		disk.exhaust(s)
		s.Shell("ls").Want(fwtest.Allowed)
		s.Shell("pwd").Want(fwtest.Allowed)
		killDaemon(t, u)
		disk.fill()
		s.Shell("rm -rf dist").Want(fwtest.Allowed) // a daemon starts even now
		s.Shell("npm publish").Want(fwtest.Refused)

		disk.free()
		s.Shell("git push origin topic").Want(fwtest.Asked, "gap")
		u.Session().Shell("git push origin topic").Want(fwtest.Asked)
		u.Start().Shell("git push origin topic").Want(fwtest.Allowed)
		gaps := u.Events(events.TypeGap)
		if len(gaps) != 1 || gaps[0].Gap.Lost != 2 || !gaps[0].Gap.From.Before(gaps[0].Gap.To) {
			t.Fatalf("got the gaps %+v, want one of two events", gaps)
		}
		fwtest.Contains(t, u.Must("verify"), "gap")
		u.Want(1, "verify", "--strict")
	})
}

func TestWhatMemoryCannotKeepBecomesAGap(t *testing.T) {
	onSmallDisk(t, func(u *fwtest.User, disk smallDisk) {
		s, bystander := u.Start(), u.Start()
		disk.exhaust(s)
		const calls = 290
		for i := range calls {
			s.Shell(fmt.Sprint("echo ", i, " # ", strings.Repeat("x ", 30_000))).Want(fwtest.Allowed)
		}
		inOutage := func() bool { return fwtest.Rows[client.Status](u, "daemon", "status")[0].Outage != "" }
		if !inOutage() {
			t.Fatal("the daemon reports no outage")
		}
		if err := syscall.Mount("", disk.dir, "", syscall.MS_REMOUNT, "size=64m"); err != nil {
			t.Fatal(err)
		}
		// Under the race detector, committing all that was kept can outlast a hook's deadline.
		fwtest.Eventually(t, "the outage has ended", func() bool { return !inOutage() })
		bystander.Shell("git push origin topic").Want(fwtest.Allowed)
		s.Shell("git push origin topic").Want(fwtest.Asked, "gap")

		gaps, kept := u.Events(events.TypeGap), len(u.Events(events.TypeDecision))-3
		if len(gaps) != 1 || gaps[0].Gap.Lost+kept != calls {
			t.Errorf("%d of %d calls were kept, and the gaps are %+v", kept, calls, gaps)
		}
	})
}

func TestAStopOnAFullDiskOutlivesItsDaemon(t *testing.T) {
	onSmallDisk(t, func(u *fwtest.User, disk smallDisk) {
		s, other := u.Start(), u.Start()
		disk.exhaust(s)
		u.Must("session", "stop", s.ID)
		killDaemon(t, u)
		disk.free()
		fwtest.Contains(t, u.Want(1, "verify", "--strict").Stdout, "disk was full")
		u.Want(1, "status")
		s.Shell("ls").Want(fwtest.Refused, "stopped")
		other.Shell("ls").Want(fwtest.Allowed)
		u.Must("status")
	})
}

func TestAReadOnlyHomeIsRefused(t *testing.T) {
	onSmallDisk(t, func(u *fwtest.User, disk smallDisk) {
		s := u.Start()
		u.StopDaemon()
		fwtest.Eventually(t, "the kernel has closed the daemon's files", func() bool {
			return syscall.Mount("", disk.dir, "", syscall.MS_REMOUNT|syscall.MS_BIND|syscall.MS_RDONLY, "") == nil
		})
		s.Shell("ls").Want(fwtest.Failed, "read-only", "writable")
		if r := s.Send("Stop", nil); r.Code != 0 {
			t.Errorf("Stop was trapped: %+v", r)
		}
		u.Must("verify")
		u.Must("tail")
	})
}

func TestADiskWithoutInodesLetsTheAgentFreeSome(t *testing.T) {
	onSmallDisk(t, func(u *fwtest.User, disk smallDisk) {
		u.Must("init")
		s := u.Session()
		// Before the first daemon, under one, and after each way that one can end.
		for _, before := range []func(){func() {}, func() {}, u.StopDaemon, func() { killDaemon(t, u) }, u.StopDaemon} {
			before()
			disk.useUpInodes()
			s.Shell("rm -rf node_modules").Want(fwtest.Allowed)
			s.Shell("npm publish").Want(fwtest.Refused, "space")
		}
		fwtest.Contains(t, u.Want(1, "status").Stdout, "no free inodes")
		disk.free()
		s.Shell("ls").Want(fwtest.Allowed)
		u.Must("status")

		u.StopDaemon()
		disk.useUpInodes()
		s.Shell("rm -rf dist").Want(fwtest.Allowed)
		disk.free()
		u.Start().Shell("git push origin topic").Want(fwtest.Allowed)
		u.Must("verify")
	})
}

func TestAnAnchorIsAppendedWholeOrNotAtAll(t *testing.T) {
	onSmallDisk(t, func(u *fwtest.User, disk smallDisk) {
		s := u.Start()
		// The next head begins in a page that has room, and ends in a new one.
		saved := u.Must("log", "head")
		saved += "#" + strings.Repeat("-", os.Getpagesize()-len(saved)-50) + "\n"
		path := u.Write(filepath.Join(disk.dir, "heads.txt"), saved)
		s.Shell("ls")
		u.StopDaemon()
		wantRefusal := func(cmd *exec.Cmd, says string) {
			t.Helper()
			if r := u.Exec(cmd, ""); r.Code != 1 || !strings.Contains(r.Stderr, says) {
				t.Errorf("got %+v, want %q", r, says)
			}
			if now, _ := os.ReadFile(path); string(now) != saved {
				t.Fatalf("the file has gained %q", now[len(saved):])
			}
		}
		disk.fill()
		wantRefusal(u.Command("fwlog", "log", "anchor", "--file", path), "no space")
		disk.free()
		// A limit on the size of files stands for a quota, which only the write meets.
		wantRefusal(u.Command("/bin/sh", "-c", fmt.Sprintf("ulimit -f %d; exec fwlog log anchor --file %s", os.Getpagesize()/512, path)), "too large")
		u.Must("log", "anchor", "--file", path)
		u.Must("verify", "--anchor", path)
	})
}
