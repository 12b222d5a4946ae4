package ledger_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/test/forge"
	"github.com/fwlog/fwlog/internal/test/fwtest"
	"github.com/fwlog/fwlog/ledger"
	"github.com/fwlog/fwlog/verify"
)

// onSmallDisk runs the test again in a process with mounts and limits of its
// own. There it returns an empty disk of 1 MiB, and here "".
func onSmallDisk(t *testing.T) string {
	t.Helper()
	const variable = "LEDGER_TEST_DISK"
	if dir := os.Getenv(variable); dir != "" {
		if err := unix.Mount("tmpfs", dir, "tmpfs", 0, "size=1m"); err != nil {
			fwtest.Skip(t, "cannot mount a tmpfs: %v", err)
		}
		return dir
	}
	t.Parallel()
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.timeout=50s", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), variable+"="+t.TempDir())
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	out, err := cmd.CombinedOutput()
	if _, ran := errors.AsType[*exec.ExitError](err); ran {
		t.Fatalf("%s", out)
	} else if err != nil || strings.Contains(string(out), "--- SKIP") {
		fwtest.Skip(t, "needs a user namespace with a tmpfs: %v %s", err, out)
	}
	return ""
}

func want(t *testing.T, what string, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func fillDisk(t *testing.T, disk string) (free func()) {
	t.Helper()
	filler := filepath.Join(disk, "filler")
	want(t, "fill the disk", os.WriteFile(filler, make([]byte, 2<<20), 0o600), unix.ENOSPC)
	return func() { want(t, "free the disk", os.Remove(filler), nil) }
}

func wantEvents(t *testing.T, dir string, size uint64) verify.Report {
	t.Helper()
	report, err := ledger.Verify(t.Context(), dir, verify.Options{})
	if err != nil || report.Size != size {
		t.Fatalf("Verify: %v, with %d events, want %d", err, report.Size, size)
	}
	return report
}

func TestFullDisk(t *testing.T) {
	disk := onSmallDisk(t)
	if disk == "" {
		return
	}
	ctx, dir := t.Context(), filepath.Join(disk, "home")
	free := fillDisk(t, disk)
	_, err := ledger.Open(ctx, dir, ledger.Options{})
	want(t, "make a log", err, ledger.ErrUnwritable)
	free()
	l, err := ledger.Open(ctx, dir, ledger.Options{})
	want(t, "make a log with room", err, nil)

	free = fillDisk(t, disk)
	_, err = l.Append(ctx, forge.Note("a"))
	want(t, "Append", err, unix.ENOSPC)
	want(t, "Append", err, ledger.ErrUnwritable)
	want(t, "Seal", l.Seal(ctx), ledger.ErrUnwritable)
	want(t, "Reopen", l.Reopen(ctx), ledger.ErrUnwritable)
	free()
	want(t, "Reopen with room", l.Reopen(ctx), nil)
	_, err = l.Append(ctx, forge.Note("a"))
	want(t, "Append with room", err, nil)

	free = fillDisk(t, disk)
	want(t, "Close", l.Close(), nil)
	wantEvents(t, dir, 2)
	_, err = ledger.Open(ctx, dir, ledger.Options{})
	want(t, "Open", err, ledger.ErrUnwritable)
	free()
	l, err = ledger.Open(ctx, dir, ledger.Options{})
	want(t, "Open with room", err, nil)
	want(t, "Seal with room", errors.Join(l.Seal(ctx), l.Close()), nil)
	wantEvents(t, dir, 3)
}

// A limit on the size of files stands for a quota, or a disk that fills at the
// last moment: the write fails inside the server, which never answers. If Append
// waited for that answer, this test would run out of time.
func TestWriteThatFailsInTheServer(t *testing.T) {
	dir := onSmallDisk(t)
	if dir == "" {
		return
	}
	ctx := t.Context()
	l, err := ledger.Open(ctx, dir, ledger.Options{})
	want(t, "Open", err, nil)
	defer l.Close()
	var limit unix.Rlimit
	want(t, "read the limit", unix.Getrlimit(unix.RLIMIT_FSIZE, &limit), nil)
	want(t, "set the limit", unix.Setrlimit(unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 8 << 10, Max: limit.Max}), nil)
	large := forge.Draft(events.Leaf{Tool: strings.Repeat("x", 16<<10)}, &events.TurnEnd{})
	_, err = l.Append(ctx, large)
	want(t, "Append", err, ledger.ErrUnwritable)
	wantEvents(t, dir, 1)

	want(t, "lift the limit", unix.Setrlimit(unix.RLIMIT_FSIZE, &limit), nil)
	want(t, "Reopen", l.Reopen(ctx), nil)
	first, err := l.Append(ctx, large)
	want(t, "Append again", err, nil)
	if report := wantEvents(t, dir, first+1); first != 1+uint64(len(report.TornWrites)) {
		t.Errorf("the event is at %d, after %d torn writes", first, len(report.TornWrites))
	}
}

func TestReadOnlyHome(t *testing.T) {
	dir := onSmallDisk(t)
	if dir == "" {
		return
	}
	l, err := ledger.Open(t.Context(), dir, ledger.Options{})
	want(t, "Open", err, nil)
	want(t, "Close", l.Close(), nil)
	want(t, "remount", unix.Mount("", dir, "", unix.MS_REMOUNT|unix.MS_RDONLY, ""), nil)

	for _, home := range []string{dir, filepath.Join(dir, "new")} {
		_, err = ledger.Open(t.Context(), home, ledger.Options{})
		want(t, "Open", err, ledger.ErrUnwritable)
		want(t, "Open", err, unix.EROFS)
	}
	wantEvents(t, dir, 1)
	_, err = ledger.OpenReader(dir)
	want(t, "OpenReader", err, nil)
}
