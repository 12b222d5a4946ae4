package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/daemon/client"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/sys/proc"
	"github.com/fwlog/fwlog/internal/test/fwtest"
	"github.com/fwlog/fwlog/ledger"
	"github.com/fwlog/fwlog/signer"
)

// killDaemon kills the user's daemon, if one answers, and waits until it is gone.
func killDaemon(t *testing.T, u *fwtest.User) bool {
	t.Helper()
	status, err := client.StatusMethod.Ask(t.Context(), home.Dir(u.Data), client.None{})
	if err != nil {
		return false
	}
	info, err := proc.Lookup(status.PID)
	if err := errors.Join(err, syscall.Kill(status.PID, syscall.SIGKILL)); err != nil {
		t.Fatal(err)
	}
	fwtest.Eventually(t, "the daemon is dead", func() bool { return !proc.Running(info.Process) })
	return true
}

func TestKillsUnderLoadLoseAndRepeatNothing(t *testing.T) {
	t.Parallel()
	rounds := 10
	if fwtest.Full() {
		rounds = 200
	}
	u := fwtest.New(t)
	u.Must("init")
	var answered sync.Map
	var over atomic.Bool
	var load sync.WaitGroup
	for range 3 {
		load.Go(func() {
			for s, n := u.Session(), 1; !over.Load(); n++ {
				if c := s.Shell(fmt.Sprint("echo ", n)); c.Verdict == fwtest.Allowed {
					answered.Store(c.ID, true)
				}
				if n%5 == 0 {
					s.Send("SessionEnd", nil) // so that kills also land in seals
				}
			}
		})
	}
	var heads []signer.Head
	random := rand.New(rand.NewPCG(1, 2))
	for len(heads) < rounds {
		time.Sleep(time.Duration(random.IntN(40_000)) * time.Microsecond)
		if !killDaemon(t, u) {
			continue
		}
		log, err := ledger.OpenReader(u.Data)
		if err != nil {
			t.Errorf("after kill %d: %v", len(heads), err)
			break
		}
		heads = append(heads, log.Head())
	}
	over.Store(true)
	load.Wait()
	killDaemon(t, u)
	u.Must("verify", "--strict")

	recorded := make(map[string]int)
	for _, ev := range u.Events(events.TypeDecision) {
		if recorded[ev.Call]++; recorded[ev.Call] > 1 {
			t.Errorf("call %s is in the log twice", ev.Call)
		}
	}
	answers := 0
	for id := range answered.Range {
		if answers++; recorded[id.(string)] == 0 {
			t.Errorf("call %s was answered but is not in the log", id)
		}
	}
	if answers == 0 {
		t.Error("no call was answered")
	}
	log, err := ledger.OpenReader(u.Data)
	if err != nil {
		t.Fatal(err)
	}
	for _, head := range heads {
		if root, err := log.RootAt(head.Size); err != nil || root != head.Root {
			t.Errorf("the head of size %d conflicts with the final log: %v", head.Size, err)
		}
	}
}

func TestTheFsyncComesBeforeTheAnswer(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("needs strace")
	}
	strace := fwtest.Need(t, "strace")
	u := fwtest.New(t)
	trace := filepath.Join(u.Home, "trace")
	daemon := u.Command(strace, "-f", "-y", "-s", "4096", "-e", "trace=write,pwrite64,fsync,fdatasync", "-o", trace,
		filepath.Join(u.Programs, "fwlog"), "daemon")
	if err := daemon.Start(); err != nil {
		t.Fatal(err)
	}
	fwtest.Eventually(t, "the daemon listens", func() bool { return u.Run("daemon", "status").Code == 0 })
	call := u.Start().Shell("git reset --hard").Want(fwtest.Asked)
	u.StopDaemon()
	if err := daemon.Wait(); err != nil {
		t.Fatal(err)
	}

	text, err := os.ReadFile(trace)
	if err != nil {
		t.Fatal(err)
	}
	for _, step := range []struct{ what, pattern string }{
		{"the decision is written to a block", `write(64)?\(\d+<[^>]*\.blk>.*` + call.ID},
		{"the block is synced", `f(data)?sync\(\d+<[^>]*\.blk>(\) += 0| <unfinished(?s:.*?)f(data)?sync resumed>\) += 0)`},
		{"the outside head is written", `write(64)?\(\d+<[^>]*/head>`},
		{"the hook is answered", `write\(\d+<(socket|UNIX)[^\n]*permissionDecision`},
	} {
		at := regexp.MustCompile(step.pattern).FindIndex(text)
		if at == nil {
			t.Fatalf("after the steps before, it does not happen that %s", step.what)
		}
		text = text[at[1]:]
	}
}

// storeFiles returns the content of the files that make up the log in dir.
func storeFiles(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := make(map[string]string)
	for _, root := range []string{"ledger", "head"} {
		err := filepath.WalkDir(filepath.Join(dir, root), func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			content, err := os.ReadFile(path)
			files[strings.TrimPrefix(path, dir)] = string(content)
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return files
}

func TestDamageIsRefusedAndThenRecovered(t *testing.T) {
	t.Parallel()
	rewrite := func(change func([]byte) []byte) func(data, block string) error {
		return func(_, block string) error {
			content, err := os.ReadFile(block)
			return errors.Join(err, os.WriteFile(block, change(content), 0o600))
		}
	}
	for name, damage := range map[string]func(data, block string) error{
		"edited byte":   rewrite(func(b []byte) []byte { return bytes.Replace(b, []byte("make lint"), []byte("make lent"), 1) }),
		"cut tail":      rewrite(func(b []byte) []byte { return b[:len(b)-700] }),
		"deleted block": func(_, block string) error { return os.Remove(block) },
		"emptied ledger": func(data, _ string) error {
			return errors.Join(os.RemoveAll(data+"/ledger"), os.Mkdir(data+"/ledger", 0o700))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u := fwtest.New(t)
			oldKey := strings.TrimSpace(u.Must("init"))
			s := u.Start()
			s.HookArgs = []string{"--key", oldKey}
			s.Shell("make lint").Want(fwtest.Allowed)
			stopped := u.Start()
			u.Must("session", "stop", stopped.ID)
			u.StopDaemon()
			blocks, _ := filepath.Glob(u.Data + "/ledger/jetstream/*/streams/*/msgs/*.blk")
			if len(blocks) != 1 {
				t.Fatalf("found the blocks %v", blocks)
			}
			if err := damage(u.Data, blocks[0]); err != nil {
				t.Fatal(err)
			}

			damaged := storeFiles(t, u.Data)
			u.Want(1, "verify")
			s.Shell("ls").Want(fwtest.Failed, "fwlog log recover")
			if r := s.Send("UserPromptSubmit", fwtest.Object{"prompt": "hello"}); r.Code != 0 {
				t.Errorf("a prompt was swallowed: %+v", r)
			}
			if !maps.Equal(damaged, storeFiles(t, u.Data)) {
				t.Fatal("the damaged files were changed")
			}

			recovery := fwtest.Rows[struct {
				Evidence string `json:"evidence"`
			}](u, "log", "recover")[0]
			if !maps.Equal(damaged, storeFiles(t, recovery.Evidence)) {
				t.Error("the evidence differs from the damaged files")
			}
			s.Shell("ls").Want(fwtest.Allowed)
			s.Shell("git push origin topic").Want(fwtest.Asked, "lost")
			stopped.Shell("ls").Want(fwtest.Refused)
			u.Start().Shell("git push origin topic").Want(fwtest.Allowed)
			u.Must("verify")
			old := u.Want(1, "verify", "--key", oldKey)
			fwtest.Contains(t, old.Stdout+old.Stderr, "successor")
			fwtest.Contains(t, u.Want(1, "log", "recover").Stderr, "intact")
		})
	}
}

func TestAHungDaemonBlocksCallsAndCanBeStopped(t *testing.T) {
	t.Parallel()
	u := fwtest.New(t)
	s, reader := u.Start(), u.Start()
	read := reader.Shell("cat notes.txt")
	fwtest.Suspend(t, u.DaemonPID())
	var both sync.WaitGroup
	both.Go(func() { s.Shell("ls").Want(fwtest.Failed, "did not answer", "fwlog daemon stop") })
	both.Go(func() {
		if r := s.Send("Stop", nil); r.Code != 0 || !strings.Contains(r.Stderr, "did not answer") {
			t.Errorf("Stop got %+v, want a warning", r)
		}
	})
	both.Go(func() { read.Ran("words that fwlog never saw") })
	both.Wait()
	fwtest.Contains(t, u.Want(0, "daemon", "stop").Stderr, "killed")
	s.Shell("git push").Want(fwtest.Allowed)
	reader.Shell("git push").Want(fwtest.Asked, "could not read")
	u.Must("verify", "--strict")
}

func TestAStaleSocketIsReplaced(t *testing.T) {
	t.Parallel()
	u := fwtest.New(t)
	s := u.Start()
	socket := home.Dir(u.Data).Socket()
	for _, stale := range []func() error{
		func() error { killDaemon(t, u); return nil },
		func() error { u.StopDaemon(); return os.WriteFile(socket, []byte("not a socket"), 0o600) },
		func() error { return os.Remove(socket) },
	} {
		if err := stale(); err != nil {
			t.Fatal(err)
		}
		s.Shell("ls").Want(fwtest.Allowed)
	}
	u.Must("verify", "--strict")
}

func TestASilentClientHoldsNothingUp(t *testing.T) {
	t.Parallel()
	u := fwtest.New(t)
	u.UseData(filepath.Join(shortTempDir(t), "h"))
	s := u.Start()
	for _, said := range []string{"", "\xff\xff\xff\xffnonsense", "\x00\x00\x10\x00half"} {
		conn, err := net.Dial("unix", home.Dir(u.Data).Socket())
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		fmt.Fprint(conn, said)
	}
	s.Shell("ls").Want(fwtest.Allowed)
}

// shortTempDir returns a folder whose path fits a socket address.
func shortTempDir(t *testing.T) string {
	dir, err := os.MkdirTemp("/tmp", "fw")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

func TestAMissingDaemonProgramBlocks(t *testing.T) {
	t.Parallel()
	u := fwtest.New(t)
	hook, err := os.ReadFile(filepath.Join(u.Programs, "fwhook"))
	u.Programs = t.TempDir()
	syscall.ForkLock.RLock() // or a child of another test could hold the file open
	err = errors.Join(err, os.WriteFile(filepath.Join(u.Programs, "fwhook"), hook, 0o700))
	syscall.ForkLock.RUnlock()
	if err != nil {
		t.Fatal(err)
	}
	u.Session().Shell("ls").Want(fwtest.Failed, "put fwlog beside fwhook")
}

func TestOnlyANewerReleaseReplacesTheDaemon(t *testing.T) {
	t.Parallel()
	u := fwtest.New(t)
	older, newer := u.Programs, t.TempDir()
	if err := fwtest.Build(newer, "-X github.com/fwlog/fwlog/internal/sys/version.Release=v99.0.0"); err != nil {
		t.Fatal(err)
	}
	s := u.Start()
	s.Taint()
	for _, u.Programs = range []string{newer, older} {
		s.Shell(hookUpload).Want(fwtest.Asked, "blog.example")
		if status := fwtest.Rows[client.Status](u, "daemon", "status")[0]; status.Version != "v99.0.0" {
			t.Errorf("the daemon is %s, want the newer one", status.Version)
		}
	}
	if n := len(u.Events(events.TypeDecision)); n != 3 {
		t.Errorf("the log has %d decisions, want 3", n)
	}
	u.Must("verify", "--strict")
}

func TestAnUnknownCriticalEventStopsDeciding(t *testing.T) {
	t.Parallel()
	u := fwtest.New(t)
	s := u.Start()
	appendFromLaterRelease := func(critical bool) {
		u.StopDaemon()
		log, err := ledger.Open(t.Context(), u.Data, ledger.Options{})
		if err != nil {
			t.Fatal(err)
		}
		draft, draftErr := events.NewDraft(events.Leaf{Critical: critical}, &events.Custom{Type: "quarantine"})
		_, err = log.Append(t.Context(), draft)
		if err := errors.Join(draftErr, err, log.Close()); err != nil {
			t.Fatal(err)
		}
	}
	appendFromLaterRelease(false)
	s.Shell("ls").Want(fwtest.Allowed)
	appendFromLaterRelease(true)
	s.Shell("ls").Want(fwtest.Failed, "quarantine", "upgrade")
	u.Must("verify")
}
