package sandbox

import (
	"io"
	"net"
	"os"
	"slices"
	"testing"

	"github.com/fwlog/fwlog/internal/daemon/wire"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/sys/version"
)

// A relayRig has a relay between the test as a hook, and the test as a daemon.
type relayRig struct {
	*scratch
	*relay
	folder home.Dir
	behind net.Listener
}

func newRelayRig(t *testing.T) *relayRig {
	r := &relayRig{scratch: newScratch(t), folder: home.Dir(t.TempDir())}
	err := wire.WithSocketPath(home.Dir(r.GuardHome), func(path string) (err error) {
		r.behind, err = net.Listen("unix", path)
		return err
	})
	r.check(err)
	r.behind.(*net.UnixListener).SetUnlinkOnClose(false)
	t.Cleanup(func() { r.behind.Close() })
	r.relay, err = listenForHooks(r.folder, home.Dir(r.GuardHome), "run-1")
	r.check(err)
	r.start("/view")
	t.Cleanup(r.close)
	return r
}

func (r *relayRig) send(request wire.Request) *os.File {
	conn, err := wire.Dial(r.folder)
	r.check(err, wire.WriteRequest(conn, request))
	r.t.Cleanup(func() { conn.Close() })
	return conn
}

func (r *relayRig) passedOn() (net.Conn, wire.Request) {
	conn, err := r.behind.Accept()
	r.check(err)
	r.t.Cleanup(func() { conn.Close() })
	request, err := wire.ReadRequest(conn)
	r.check(err)
	return conn, request
}

func TestTheRelayBelievesNothing(t *testing.T) {
	r := newRelayRig(t)
	for _, method := range []string{"submit", "stop", "vault.use", "sandbox.record", "Hook", ""} {
		if reply, err := wire.ReadReply(r.send(wire.Request{Method: method})); err != nil || reply.Status != wire.Refused {
			t.Errorf("%q: %+v, %v", method, reply, err)
		}
	}
	claimed := wire.Hook{ID: [16]byte{1}, Agent: "claude", ParentPID: 1, Run: "run-2", View: "/", Env: []string{"CI=1", "OTHER=1"}, Payload: []byte("{}")}
	request := claimed.Request()
	request.Release, request.Again = "v99.0.0", true
	hook := r.send(request)

	daemon, request := r.passedOn()
	got := wire.ParseHook(request)
	if request.Method != wire.MethodHook || request.Release != version.Release || request.Again || got.ID == claimed.ID ||
		got.ParentPID != os.Getppid() || got.Run != "run-1" || got.View != "/view" || !slices.Equal(got.Env, []string{"CI=1"}) || string(got.Payload) != "{}" {
		t.Errorf("the daemon got %+v, with %+v", request, got)
	}
	r.check(wire.WriteReply(daemon, wire.Reply{Status: wire.Done, Values: [][]byte{[]byte("answer")}}))
	if reply, err := wire.ReadReply(hook); err != nil || string(reply.Value(0)) != "answer" {
		t.Errorf("the hook got %+v, %v", reply, err)
	}
}

func TestTheRelayPassesOnThatAHookGaveUp(t *testing.T) {
	r := newRelayRig(t)
	for _, agent := range []string{"claude", "../escape"} {
		hook := r.send(wire.Hook{Agent: agent, Payload: []byte(`{"hook_event_name":"PostToolUse","session_id":"s"}`)}.Request())
		daemon, _ := r.passedOn()
		hook.Close()
		_, err := io.ReadAll(daemon) // which ends only when the relay hangs up
		r.check(err)
	}
	r.close()
	if got, want := wire.Unreads(r.daemon), []wire.Unread{{Agent: "claude", Session: "s", Run: "run-1"}}; !slices.Equal(got, want) {
		t.Errorf("it left word of %+v, want %+v", got, want)
	}
	if entries, _ := os.ReadDir(r.GuardHome); len(entries) != 3 {
		t.Errorf("the home holds %v", entries)
	}
}
