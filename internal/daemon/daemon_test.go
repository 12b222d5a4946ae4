package daemon_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/daemon"
	"github.com/fwlog/fwlog/internal/daemon/client"
	"github.com/fwlog/fwlog/internal/daemon/wire"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/test/fwtest"
	"github.com/fwlog/fwlog/ledger"
	"github.com/fwlog/fwlog/verify"
)

// A rig is a daemon in this process, on a clock that the test can move.
type rig struct {
	t        *testing.T
	userHome string
	dir      home.Dir
	skew     atomic.Int64
	calls    int
	// ended is closed once the daemon has returned.
	ended chan struct{}
}

func start(t *testing.T, idle time.Duration) *rig {
	t.Parallel()
	r := &rig{t: t, userHome: t.TempDir(), ended: make(chan struct{})}
	r.dir = home.Dir(filepath.Join(r.userHome, ".fwlog"))
	ctx, stop := context.WithCancel(context.Background())
	ready := make(chan struct{})
	go func() {
		defer close(r.ended)
		now := func() time.Time { return time.Now().Add(time.Duration(r.skew.Load())) }
		if err := daemon.Run(ctx, daemon.Options{Home: r.dir, Idle: idle, Now: now, Ready: func() { close(ready) }}); err != nil {
			t.Error(err)
		}
	}()
	t.Cleanup(func() {
		stop()
		<-r.ended
		if _, err := ledger.Verify(context.Background(), string(r.dir), verify.Options{}); err != nil {
			t.Error(err)
		}
	})
	select {
	case <-ready:
	case <-r.ended:
		t.FailNow()
	}
	return r
}

// shell returns the daemon's objection to a command, if it has one.
func (r *rig) shell(command string) string {
	r.t.Helper()
	r.calls++
	out, err := client.Hook(r.t.Context(), r.dir, wire.Hook{
		Agent: "claude", Env: []string{"HOME=" + r.userHome, "CLAUDE_CODE_SESSION_ATTENDED=1"},
		Payload: fmt.Appendf(nil, `{"hook_event_name":"PreToolUse","session_id":"s","cwd":%q,"permission_mode":"default",`+
			`"tool_name":"Bash","tool_use_id":"call-%d","tool_input":{"command":%q}}`, r.userHome+"/project", r.calls, command),
	})
	if err != nil || out.Exit != 0 {
		r.t.Fatalf("%s: %v %s", command, err, out.Stderr)
	}
	return string(out.Stdout)
}

func (r *rig) endsWithASeal() bool {
	log, err := ledger.OpenReader(string(r.dir))
	if err != nil {
		r.t.Fatal(err)
	}
	defer log.Close()
	for ev, err := range log.Events(log.Head().Size-1, log.Head().Size) {
		return err == nil && ev.Type == events.TypeSeal
	}
	return false
}

func TestActivityIsSealedAfterFifteenMinutes(t *testing.T) {
	r := start(t, 0)
	r.shell("ls")
	if r.endsWithASeal() {
		t.Fatal("a call was sealed at once")
	}
	r.skew.Store(int64(15 * time.Minute))
	fwtest.Eventually(t, "the log is sealed", r.endsWithASeal)
}

func TestAnIdleDaemonSealsAndExits(t *testing.T) {
	r := start(t, 50*time.Millisecond)
	<-r.ended
	if !r.endsWithASeal() {
		t.Error("the log was left unsealed")
	}
}

func TestAClockThatJumpsFreesNothing(t *testing.T) {
	r := start(t, 0)
	const year = 365 * 24 * time.Hour
	const fetch, push = "curl -s https://pkg.go.dev/os", "git push https://git.example/team/project.git topic"
	for requests := 0; r.shell(fetch) == ""; requests++ {
		if requests > 50 {
			t.Fatal("the budget of requests never ran out")
		}
	}
	r.skew.Store(int64(-5 * time.Minute))
	if objection := r.shell(fetch); !strings.Contains(objection, "budget") {
		t.Errorf("after a step back, a fetch over the budget got %q", objection)
	}
	for _, jump := range []time.Duration{30 * year, -70 * year, 0} {
		r.skew.Store(int64(jump))
		if objection := r.shell("ls"); objection != "" {
			t.Errorf("at %v, ls got %s", jump, objection)
		}
		if objection := r.shell(push); !strings.Contains(objection, "pkg.go.dev") {
			t.Errorf("at %v, a push from the untrusted session got %q", jump, objection)
		}
	}
}

func TestALargeRequestWaitsForItsTurnAndASmallOneNever(t *testing.T) {
	fwtest.Long(t, "waits for a request to be refused")
	r := start(t, 0)
	// This one has its turn, as the daemon is reading it, and never ends.
	stalled, err := wire.Dial(r.dir)
	if err != nil {
		t.Fatal(err)
	}
	defer stalled.Close()
	if _, err := stalled.Write(append(binary.BigEndian.AppendUint32(nil, wire.MaxMessage), make([]byte, 8<<20)...)); err != nil {
		t.Fatal(err)
	}
	sized := func(size int) wire.Hook {
		return wire.Hook{Agent: "claude", Payload: fmt.Appendf(nil, `{"hook_event_name":"Stop","session_id":"s","x":"%s"}`, strings.Repeat("x", size))}
	}
	large := sized(5 << 20)
	if _, err := client.Hook(t.Context(), r.dir, sized(2<<20)); err != nil {
		t.Errorf("a middling one got %v", err)
	}
	if objection := r.shell("ls"); objection != "" {
		t.Errorf("a small call got %s", objection)
	}
	if _, err := client.Hook(t.Context(), r.dir, large); !strings.Contains(fmt.Sprint(err), "busy with other large payloads") {
		t.Errorf("a large one got %v", err)
	}
	stalled.Close()
	if _, err := client.Hook(t.Context(), r.dir, large); err != nil {
		t.Errorf("with room for it, a large one got %v", err)
	}
}
