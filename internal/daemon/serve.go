package daemon

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"runtime/debug"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/mod/semver"

	"github.com/fwlog/fwlog/internal/daemon/client"
	"github.com/fwlog/fwlog/internal/daemon/wire"
	"github.com/fwlog/fwlog/internal/sys/proc"
	"github.com/fwlog/fwlog/internal/sys/version"
)

// transferTime is how long a client may take to send its request or to take the
// reply, so that none can keep the daemon from stopping.
const transferTime = 5 * time.Second

// A request is what a client sent, and who that is.
type request struct {
	wire.Request
	peer proc.Peer
	line *line
	// root is set if the peer has mounts of its own, and says which.
	root *proc.Root
}

// begin returns the size of what the client sends, and where to read that.
func (r *request) begin(conn *net.UnixConn) (rest io.Reader, size int64, err error) {
	first := make([]byte, 4<<10) // most requests are shorter, and then take one system call
	n, root, err := proc.ReceiveRoot(conn, first)
	if err != nil {
		return nil, 0, err
	}
	r.root, rest = root, io.MultiReader(bytes.NewReader(first[:n]), conn)
	size, err = wire.ReadSize(rest)
	return rest, size, err
}

// A handler carries out one method. Its context ends when the daemon stops.
type handler func(context.Context, request) (values [][]byte, err error)

// handle has f serve a method. Each request runs in a goroutine of its own.
func handle[Args, Reply any](d *daemon, method client.Method[Args, Reply], f func(context.Context, request, Args) (Reply, error)) {
	d.methods[string(method)] = func(ctx context.Context, req request) ([][]byte, error) {
		var args Args
		if err := json.Unmarshal(req.Arg(0), &args); err != nil {
			return nil, fmt.Errorf("bad %s request: %w", method, err)
		}
		reply, err := f(ctx, req, args)
		if err != nil {
			return nil, err
		}
		body, err := json.Marshal(reply, jsontext.AllowInvalidUTF8(true))
		return [][]byte{body}, err
	}
}

func (d *daemon) accept(ctx context.Context, socket *socket) {
	for {
		conn, err := socket.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			d.Log.Warn("could not accept a connection", "error", err)
			time.Sleep(10 * time.Millisecond) // out of descriptors, most likely
			continue
		}
		d.requests.Go(func() { d.serve(ctx, conn) })
	}
}

// serve answers one request. A client that breaks off is told nothing, and
// takes that as a failure.
func (d *daemon) serve(ctx context.Context, conn *net.UnixConn) {
	defer conn.Close()
	peer, err := proc.PeerOf(conn)
	if err != nil || conn.SetDeadline(time.Now().Add(transferTime)) != nil {
		return
	}
	req := request{peer: peer, line: &line{conn: conn}}
	defer func() { req.root.Close() }()
	if peer.UID != os.Geteuid() {
		req.line.reply(refusal(fmt.Errorf("%s belongs to another user; use a home of your own", d.Home)))
		return
	}
	rest, size, err := req.begin(conn)
	if err != nil {
		return
	}
	d.active.Store(true)
	leave, err := d.doorway.enter(size)
	if err != nil {
		// A client that could not finish writing would take the daemon for dead.
		if _, lost := io.CopyN(io.Discard, rest, size); lost == nil {
			req.line.reply(refusal(err))
		}
		return
	}
	defer leave()
	if req.Request, err = wire.ReadRequestOf(rest, size); err == nil {
		req.line.reply(d.dispatch(ctx, req))
	}
	req.Request = wire.Request{} // so that leaving can free it
}

func (d *daemon) dispatch(ctx context.Context, req request) (reply wire.Reply) {
	if req.Release != version.Release && semver.Compare(req.Release, version.Release) > 0 {
		d.Log.Info("making way for a newer release", "release", req.Release)
		d.stop()
	}
	if ctx.Err() != nil {
		return wire.Reply{Status: wire.Leaving}
	}
	method, ok := d.methods[req.Method]
	if !ok {
		return refusal(fmt.Errorf("the running daemon has no method %q; run 'fwlog daemon stop' and try again", req.Method))
	}
	// One payload that trips a bug must not take every other session down.
	defer func() {
		if bug := recover(); bug != nil {
			d.Log.Error("a request panicked", "method", req.Method, "stack", string(debug.Stack()))
			reply = refusal(fmt.Errorf("a bug in fwlog stopped this request; see %s", d.Home.DaemonLog()))
		}
	}()
	values, err := method(ctx, req)
	if err != nil {
		return refusal(d.explain(err))
	}
	return wire.Reply{Status: wire.Done, Values: values}
}

func refusal(err error) wire.Reply {
	return wire.Reply{Status: wire.Refused, Values: [][]byte{[]byte(err.Error())}}
}
