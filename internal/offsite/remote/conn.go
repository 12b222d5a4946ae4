package remote

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	dialTimeout = 3 * time.Second
	// requestTimeout is the least that an answer is waited for.
	requestTimeout = 2 * time.Second
)

var (
	// ErrUnreachable means that no server answered, as opposed to one refusing.
	ErrUnreachable = errors.New("no server answers")
	// ErrNoStream means that the stream was never made, has no leader, or is not
	// this user's to use in that way. NATS answers all three alike.
	ErrNoStream = errors.New("no " + Stream + " stream answers this user")

	errTimedOut = fmt.Errorf("%w in time", ErrUnreachable)
	errRefused  = errors.New("the server refused")
	// errOvertaken means that a copy no longer ends where an append expected.
	errOvertaken = errors.New("the copy has moved on")
)

// A Conn is an outbound connection to a remote.
type Conn struct {
	nc *nats.Conn
	js jetstream.JetStream
	// mayAsk ends once the server has forbidden a question about the stream. It
	// sends no answer then, which would otherwise be waited for.
	mayAsk context.Context
}

// Dial connects to one of a remote's servers.
func Dial(ctx context.Context, access Access) (*Conn, error) {
	options, err := access.options()
	if err != nil {
		return nil, err
	}
	mayAsk, forbid := context.WithCancelCause(context.Background())
	options = append(options,
		nats.Name("fwlog"),
		nats.Timeout(dialTimeout),
		// Enough to move to another node. Longer outages are the caller's to wait out.
		nats.MaxReconnects(2), nats.ReconnectWait(100*time.Millisecond), nats.ReconnectBufSize(-1),
		nats.PingInterval(30*time.Second),
		// The default prints to stderr; explain finds the other errors instead.
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			if forbids(err) && strings.Contains(err.Error(), infoSubject) {
				forbid(err)
			}
		}),
	)
	servers := strings.Join(access.URLs, ",")
	nc, err := connectEitherWay(ctx, servers, options)
	if isSilence(err) {
		return nil, fmt.Errorf("%w at %s (%w)", ErrUnreachable, servers, err)
	}
	if err != nil {
		return nil, fmt.Errorf("connect to %s: %w", servers, err)
	}
	js, err := jetstream.New(nc)
	if err != nil {
		nc.Close()
		return nil, err
	}
	return &Conn{nc, js, mayAsk}, nil
}

// isSilence reports whether a connection failed for want of a server. One that
// turns down our certificate gives a network error too: an alert, or a reset
// straight after the handshake.
func isSilence(err error) bool {
	failure, network := errors.AsType[net.Error](err)
	op, _ := errors.AsType[*net.OpError](err)
	switch {
	case network && failure.Timeout():
		return true
	case errors.Is(err, nats.ErrTLS), op != nil && op.Op == "remote error":
		return false
	}
	return network || errors.Is(err, nats.ErrNoServers) || errors.Is(err, io.EOF)
}

// connectEitherWay also reaches a server with handshake_first. Such a server says
// nothing until the client has begun TLS, where any other greets it first. So when
// no greeting comes soon, that is tried beside the first attempt.
func connectEitherWay(ctx context.Context, servers string, options []nats.Option) (*nats.Conn, error) {
	const greetingTime = 400 * time.Millisecond
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	usual, waited := connect(ctx, servers, options), time.After(greetingTime)
	var tlsFirst <-chan attempt
	var failure error
	for usual != nil || tlsFirst != nil {
		select {
		case <-waited:
			if !strings.HasPrefix(servers, "ws") { // a websocket begins with TLS anyway
				tlsFirst = connect(ctx, servers, append(slices.Clip(options), nats.TLSHandshakeFirst()))
			}
		case a := <-usual:
			if !isSilence(a.err) {
				return a.conn, a.err
			}
			usual, failure = nil, cmp.Or(failure, a.err)
		case a := <-tlsFirst:
			if a.err == nil {
				return a.conn, nil
			}
			// A greeting in the clear only shows that the usual way is right, and slow.
			if _, greeted := errors.AsType[tls.RecordHeaderError](a.err); !greeted && !isSilence(a.err) {
				failure = a.err
			}
			tlsFirst = nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return nil, failure
}

type attempt struct {
	conn *nats.Conn
	err  error
}

// connect is nats.Connect, which takes no context, in the background. A connection
// that nobody has taken when ctx ends is closed.
func connect(ctx context.Context, servers string, options []nats.Option) <-chan attempt {
	done := make(chan attempt)
	go func() {
		conn, err := nats.Connect(servers, options...)
		select {
		case done <- attempt{conn, err}:
		case <-ctx.Done():
			conn.Close()
		}
	}()
	return done
}

// Close ends the connection.
func (c *Conn) Close() { c.nc.Close() }

// moveOn leaves a server that has stopped answering for the cluster's next one.
// A hung server keeps its sockets open, so nothing else would for minutes.
func (c *Conn) moveOn(ctx context.Context) {
	if c.nc.IsConnected() && c.nc.FlushTimeout(requestTimeout/2) != nil {
		_ = c.nc.ForceReconnect() // fails only on a closed connection, which the next request finds
	}
	for c.nc.IsReconnecting() && ctx.Err() == nil {
		pause(ctx, minBackoff/5, nil)
	}
}

// explain turns the ways in which NATS says no into ours.
func (c *Conn) explain(err error) error {
	switch {
	case errors.Is(err, nats.ErrNoResponders), errors.Is(err, jetstream.ErrNoStreamResponse),
		errors.Is(err, jetstream.ErrStreamNotFound), errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount):
		return ErrNoStream
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, nats.ErrTimeout):
		// A forbidden request is dropped, and the reason comes separately.
		if last := c.nc.LastError(); forbids(last) && !strings.Contains(last.Error(), infoSubject) {
			return fmt.Errorf("%w: %w", errRefused, last)
		}
		return errTimedOut
	case hasCode(err, codeNoLeader), hasCode(err, codeNoPeers) && strings.Contains(err.Error(), "offline"):
		return fmt.Errorf("%w for the cluster, as some of its nodes are down (%s)", ErrUnreachable, err.Error())
	case errors.Is(err, nats.ErrConnectionClosed), errors.Is(err, nats.ErrReconnectBufExceeded):
		return fmt.Errorf("%w: the connection was lost", ErrUnreachable)
	}
	return err
}

func forbids(err error) bool { return errors.Is(err, nats.ErrPermissionViolation) }

// The codes that nats.go has no name for.
const (
	codeNoPeers      jetstream.ErrorCode = 10005
	codeNoLeader     jetstream.ErrorCode = 10008
	codeNotClustered jetstream.ErrorCode = 10074
	codeNotStored    jetstream.ErrorCode = 10077

	codeOverAccountLimit jetstream.ErrorCode = 10002
	codeNoStorage        jetstream.ErrorCode = 10047
	codeMaxBytesRequired jetstream.ErrorCode = 10113
	codeOverStreamLimit  jetstream.ErrorCode = 10122
)

func hasCode(err error, code jetstream.ErrorCode) bool {
	api, ok := errors.AsType[*jetstream.APIError](err)
	return ok && api.ErrorCode == code
}

// isOvertaken reports whether a message was refused because another came first.
func isOvertaken(err error) bool {
	return hasCode(err, jetstream.JSErrCodeStreamWrongLastSequence) || hasCode(err, jetstream.JSErrCodeStreamWrongLastSequenceConstant)
}

// last returns the last message of this machine's copy of a log, or of any of
// its logs if origin is empty. If there is none, its Seq is zero.
func (c *Conn) last(ctx context.Context, origin string, timeout time.Duration) (Message, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	reply, err := c.nc.RequestWithContext(ctx, "$JS.API.DIRECT.GET."+Stream+"."+Copy{Self, origin}.subject(), nil)
	if err != nil {
		return Message{}, c.explain(err)
	}
	if reply.Header.Get(jetstream.SequenceHeader) == "" && reply.Header.Get("Status") == "404" {
		return Message{}, nil
	}
	seq, err := strconv.ParseUint(reply.Header.Get(jetstream.SequenceHeader), 10, 64)
	if err != nil {
		return Message{}, ErrNoStream // JetStream's refusal, in JSON, rather than a stored message
	}
	return Message{Copy: copyAt(reply.Header.Get(jetstream.SubjectHeader)), Seq: seq, Run: reply.Data}, nil
}

// Probe reports whether a machine could keep a copy here, and makes the stream
// if there is none and it may.
func (c *Conn) Probe(ctx context.Context) error {
	_, err := c.last(ctx, "", requestTimeout)
	// A node that has just started says no for a moment.
	for tries := 0; errors.Is(err, ErrNoStream) && tries < readTries; tries++ {
		pause(ctx, time.Duration(tries)*minBackoff, nil)
		err = c.prepare(ctx)
	}
	if err != nil {
		return err
	}
	_, err = c.checkKept(ctx, Copy{})
	return err
}

// Probe is [Conn.Probe] over a connection of its own.
func Probe(ctx context.Context, access Access) error {
	conn, err := Dial(ctx, access)
	if err != nil {
		return err
	}
	defer conn.Close()
	return conn.Probe(ctx)
}

// append stores run after the message with the sequence after, or not at all.
func (c *Conn) append(ctx context.Context, origin string, after uint64, run []byte, timeout time.Duration) (seq uint64, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	ack, err := c.js.Publish(ctx, Copy{Self, origin}.subject(), run,
		jetstream.WithExpectStream(Stream), jetstream.WithExpectLastSequencePerSubject(after), jetstream.WithRetryAttempts(0))
	switch {
	case err == nil:
		return ack.Sequence, nil
	case isOvertaken(err):
		return 0, errOvertaken
	case hasCode(err, codeNotStored) && strings.Contains(err.Error(), "maximum bytes"):
		return 0, errors.New("the stream is full: have its administrator raise its size with 'fwlog fleet init --max-gib'")
	case errors.Is(err, nats.ErrMaxPayload):
		return 0, fmt.Errorf("a commit of %d bytes is more than the server takes: raise its max_payload to 1MB", len(run))
	}
	return 0, c.explain(err)
}
