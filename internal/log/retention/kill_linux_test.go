package retention_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/log/retention"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/test/fwtest"
	"github.com/fwlog/fwlog/internal/view/audit"
	"github.com/fwlog/fwlog/verify"
)

const (
	victimEnv = "FWLOG_TEST_VICTIM"
	// The victim erases this event, or prunes up to it. It lies in the second block.
	target = 150
)

// strace counts each thread's calls apart, so the victim works on its first thread.
func init() { runtime.LockOSThread() }

func TestMain(m *testing.M) {
	act, dir, isVictim := strings.Cut(os.Getenv(victimEnv), " ")
	if !isVictim {
		os.Exit(m.Run())
	}
	ctx, log := context.Background(), openSequencer(home.Dir(dir))
	var err error
	if act == "erase" {
		err = erase(log, target)
	} else {
		plan := must(retention.Plan(ctx, must(retention.Open(ctx, log.Home)).Log, target+1))
		err = log.Prune(ctx, plan, must(events.NewDraft(events.Leaf{Cut: plan.Cut()}, &events.Prune{})))
	}
	must(0, err)
}

func TestAKillAtEachWriteLeavesTheOldLogOrTheNew(t *testing.T) {
	t.Parallel()
	fwtest.Long(t, "kills a process some hundred times")
	strace := fwtest.Need(t, "strace")
	m := newMachine(t)
	for range target - 1 {
		m.call("bulk", strings.Repeat("x", 60_000), events.Consequences{})
	}
	m.call("s", "curl hunter2", events.Consequences{Taint: events.Taint{Untrusted: "a page"}, Marks: []events.Mark{{Path: "/tmp/a"}}})
	m.call("s", "ls", events.Consequences{})
	ok(t, m.Close())
	before := m.open()

	for _, act := range []string{"prune", "erase"} {
		outcomes := map[bool]int{}
		for _, call := range []string{"write", "pwrite64", "ftruncate", "fsync", "/^rename", "unlinkat", "mkdirat"} {
			for n, killed := 1, true; killed; n++ {
				dir := filepath.Join(t.TempDir(), "home")
				ok(t, os.CopyFS(dir, os.DirFS(string(m.Home))))
				victim := exec.CommandContext(t.Context(), strace, "-o", os.DevNull, "-e", "trace="+call,
					"-e", fmt.Sprintf("inject=%s:signal=KILL:when=%d", call, n), must(os.Executable()))
				victim.Env = []string{victimEnv + "=" + act + " " + dir}
				out, err := victim.CombinedOutput()
				if killed = err != nil; len(out) > 0 {
					t.Fatalf("%s: %s", act, out)
				}
				done := wantWhole(t, fmt.Sprintf("%s, killed at %s %d", act, call, n), home.Dir(dir), before)
				if outcomes[done]++; !killed && !done {
					t.Fatalf("%s does nothing", act)
				}
				ok(t, os.RemoveAll(dir))
			}
		}
		if t.Logf("%s: %d runs left the old log, and %d the new", act, outcomes[false], outcomes[true]); min(outcomes[false], outcomes[true]) < 10 {
			t.Error("the kills missed")
		}
	}
}

// wantWhole checks a home as it was left, and again once a writer has had it. It
// reports whether the prune or the erasure has taken place.
func wantWhole(t *testing.T, what string, dir home.Dir, before retention.Home) (done bool) {
	t.Helper()
	demands := audit.Demands{Options: verify.Options{Key: before.Log.Key(), Anchors: []verify.Anchor{{Head: before.Log.Head()}}}}
	for _, reopened := range []bool{false, true} {
		if reopened {
			ok(t, openSequencer(dir).Close())
		}
		r, state := must(audit.Home(t.Context(), dir, demands)), must(retention.Open(t.Context(), dir)).State
		if !r.OK || !state.Session("s").Untrusted.Active() || fmt.Sprint(state.Marks) != fmt.Sprint(before.State.Marks) {
			t.Fatalf("%s: %v, with the state %s", what, r.Problems, lasting(state))
		}
		if done = len(r.Prunes)+len(r.Erasures) > 0; reopened && holds(dir, "hunter2") == done {
			t.Fatalf("%s: the log records it: %t, and the files do not agree", what, done)
		}
	}
	return done
}
