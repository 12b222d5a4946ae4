package sandbox

import (
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"time"

	"github.com/fwlog/fwlog/internal/daemon/wire"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/sys/proc"
	"github.com/fwlog/fwlog/internal/sys/regular"
)

const (
	// maxRelayed bounds the requests in hand, each of which can be as large as a payload.
	maxRelayed = 32
	// transferTime is how long a hook may take to send its request, or to take the reply.
	transferTime = 5 * time.Second
)

var errOnlyHooks = errors.New("in a sandbox, only an agent's hooks can reach fwlog; run this command outside it")

// A relay stands where the daemon's socket would, and passes on hook events and
// nothing else. Any program in the sandbox can speak to it, so it believes none about
// who they are. Unlike the daemon's own socket, it outlasts a restart of the daemon.
type relay struct {
	listener *net.UnixListener
	daemon   home.Dir
	run      string
	serving  sync.WaitGroup
}

func listenForHooks(folder, daemon home.Dir, run string) (*relay, error) {
	r := &relay{daemon: daemon, run: run}
	err := wire.WithSocketPath(folder, func(path string) (err error) {
		r.listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: path})
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("listen for the sandbox's hooks: %w", err)
	}
	r.listener.SetUnlinkOnClose(false)
	return r, nil
}

// start begins to answer the hooks of the sandbox that view shows.
func (r *relay) start(view regular.View) {
	turns := make(chan struct{}, maxRelayed)
	r.serving.Go(func() {
		for {
			conn, err := r.listener.AcceptUnix()
			if errors.Is(err, net.ErrClosed) {
				return
			} else if err != nil {
				time.Sleep(10 * time.Millisecond) // out of descriptors, most likely
				continue
			}
			turns <- struct{}{}
			r.serving.Go(func() {
				r.answer(conn, view)
				<-turns
			})
		}
	})
}

// close returns once word has been left of each result that was not delivered.
func (r *relay) close() {
	r.listener.Close()
	r.serving.Wait()
}

// answer serves one request. A client that breaks off is told nothing, and takes that as a failure.
func (r *relay) answer(conn *net.UnixConn, view regular.View) {
	defer conn.Close()
	if conn.SetDeadline(time.Now().Add(transferTime)) != nil {
		return
	}
	request, err := wire.ReadRequest(conn)
	if err != nil || conn.SetDeadline(time.Time{}) != nil {
		return
	}
	reply, err := r.pass(conn, request, view)
	if err != nil {
		reply = wire.Reply{Status: wire.Refused, Values: [][]byte{[]byte(err.Error())}}
	}
	if conn.SetWriteDeadline(time.Now().Add(transferTime)) == nil {
		_ = wire.WriteReply(conn, reply) // the hook may have given up
	}
}

// pass makes a request of its own from the hook's. So nothing else in that reaches the
// daemon: a newer release would make it stop, and an earlier id would fetch that event's answer.
func (r *relay) pass(conn *net.UnixConn, request wire.Request, view regular.View) (wire.Reply, error) {
	if request.Method != wire.MethodHook {
		return wire.Reply{}, errOnlyHooks
	}
	hook := wire.ParseHook(request)
	hook.ID, hook.Run, hook.View = wire.NewID(time.Now()), r.run, string(view)
	hook.ParentPID, hook.Env = parentOfPeer(conn), wire.Forwarded(hook.Env)

	// The daemon must learn that the hook has given up, and so blocked its call.
	hungUp := make(chan struct{})
	go func() {
		_, _ = conn.Read(make([]byte, 1)) // a hook says nothing more
		close(hungUp)
	}()
	reply, err := wire.Client{Home: r.daemon, Program: os.Executable, Key: hook.Key, Abandon: hungUp}.Do(hook.Request())
	if err != nil {
		if unread, isResult := wire.UnreadOf(hook.Agent, hook.Payload); isResult {
			unread.Run = r.run
			unread.Leave(r.daemon)
		}
	}
	return reply, err
}

// parentOfPeer returns the hook's parent by its id outside the sandbox, or 0.
func parentOfPeer(conn *net.UnixConn) int {
	peer, err := proc.PeerOf(conn)
	if err != nil {
		return 0
	}
	info, _ := proc.Lookup(peer.PID) // the hook may have gone
	return info.Parent
}
