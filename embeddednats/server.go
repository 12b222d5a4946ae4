// Package embeddednats runs a NATS JetStream server inside the process, as an
// append-only store of one stream, and reads that store's files without it.
//
// A server that starts on damaged files cuts them short and says nothing, and
// two servers on one folder overwrite each other. So hold a lock, and read the
// store with [Store.Messages], before you call [Store.Start].
package embeddednats

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/fwlog/fwlog/internal/sys/durable"
)

const (
	// MaxMessage is the largest message, in bytes.
	MaxMessage = 512 << 10

	stream     = "FWLOG"
	subject    = "commit"
	ackSubject = "ack"

	// These bound a wait for a disk that hangs. One that fails is noticed at once.
	startTimeout = 10 * time.Minute
	ackTimeout   = time.Minute
)

var errTooLarge = fmt.Errorf("a message may have at most %d bytes", MaxMessage)

// Options change how a server runs.
type Options struct {
	// NoSync acknowledges messages before they are on disk.
	NoSync bool
	// Dropped counts the messages that [Store.DropBefore] has removed.
	Dropped uint64
}

// A Server appends to a [Store]. It listens on no port. Its methods are for one
// goroutine at a time.
type Server struct {
	store  Store
	server *server.Server
	conn   *nats.Conn
	acks   chan *nats.Msg
	end    Position
	// alive ends, with the cause, at the first failure. JetStream does not
	// recover from a failed write, and tells only its logger.
	alive context.Context
	fail  context.CancelCauseFunc
}

// Start runs a server on a store whose last message ends at end, or on an empty
// one if end is [First]. The server reads no block but the last. A
// [*RecordError] reports a block whose first record is damaged.
func (s Store) Start(ctx context.Context, end Position, opts Options) (*Server, error) {
	if err := s.writeIndex(end); err != nil {
		return nil, err
	}
	// The stream is declared afresh, because a limit in a stored configuration
	// would have the server delete messages.
	for _, name := range []string{server.JetStreamMetaFile, server.JetStreamMetaFileSum} {
		if err := removeIfExists(filepath.Join(s.streamDir(), name)); err != nil {
			return nil, err
		}
	}
	embedded, err := server.NewServer(&server.Options{
		ServerName:             "fwlog",
		DontListen:             true,
		NoSigs:                 true,
		NoSystemAccount:        true,
		JetStream:              true,
		DisableJetStreamBanner: true,
		StoreDir:               string(s),
		SyncAlways:             !opts.NoSync,
		JetStreamMaxMemory:     1 << 20,
		// The default is a share of the space that is free at start.
		JetStreamMaxStore: math.MaxInt64 / 2,
		// A laptop that wakes from sleep must not find its one client gone.
		PingInterval:  math.MaxInt64 / 2,
		WriteDeadline: ackTimeout,
	})
	if err != nil {
		return nil, fmt.Errorf("configure the embedded server: %w", err)
	}
	srv := &Server{store: s, server: embedded, end: end, acks: make(chan *nats.Msg, 1)}
	srv.alive, srv.fail = context.WithCancelCause(context.Background())
	embedded.SetLogger(failureLogger{srv.fail}, false, false)
	embedded.Start()
	if err := srv.connect(ctx, opts.Dropped); err != nil {
		if cause := context.Cause(srv.alive); cause != nil {
			err = cause
		}
		srv.Close()
		return nil, fmt.Errorf("start the embedded server: %w", err)
	}
	return srv, nil
}

func (s *Server) connect(ctx context.Context, dropped uint64) (err error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	defer context.AfterFunc(s.alive, cancel)()
	if err := s.alive.Err(); err != nil {
		return err
	}
	s.conn, err = nats.Connect("", nats.InProcessServer(s.server), nats.NoReconnect(),
		nats.Timeout(ackTimeout), nats.PingInterval(0),
		nats.ClosedHandler(func(*nats.Conn) { s.fail(nats.ErrConnectionClosed) }))
	if err != nil {
		return err
	}
	js, err := jetstream.New(s.conn)
	if err != nil {
		return err
	}
	declared, err := js.CreateStream(ctx, jetstream.StreamConfig{
		Name:       stream,
		Subjects:   []string{subject},
		Storage:    jetstream.FileStorage,
		MaxMsgSize: MaxMessage,
		DenyDelete: true,
		DenyPurge:  true,
		// Messages carry no ids, and a long window slows the start.
		Duplicates: 100 * time.Millisecond,
	})
	if err != nil {
		return err
	}
	if state, want := declared.CachedInfo().State, s.end.Seq-1; state.LastSeq != want || state.Msgs != want-dropped {
		return fmt.Errorf("it finds %d messages, up to number %d, and the files hold %d", state.Msgs, state.LastSeq, want-dropped)
	}
	_, err = s.conn.ChanSubscribe(ackSubject, s.acks)
	return err
}

// Append stores one message, and returns its position once it is on disk. After
// an error the message may or may not be stored, and s refuses all others.
func (s *Server) Append(data []byte) (Position, error) {
	if len(data) > MaxMessage {
		return Position{}, errTooLarge
	}
	if err := context.Cause(s.alive); err != nil {
		return Position{}, err
	}
	at, err := s.publish(data)
	if err != nil {
		s.fail(err)
		return Position{}, err
	}
	s.end = at.After(len(data))
	return at, nil
}

func (s *Server) publish(data []byte) (Position, error) {
	if err := s.conn.PublishRequest(subject, ackSubject, data); err != nil {
		return Position{}, err
	}
	timeout := time.NewTimer(ackTimeout)
	defer timeout.Stop()
	select {
	case <-s.alive.Done():
		return Position{}, context.Cause(s.alive)
	case <-timeout.C:
		return Position{}, errors.New("the disk does not answer")
	case reply := <-s.acks:
		var ack struct {
			Seq   uint64 `json:"seq"`
			Error struct {
				Description string `json:"description"`
			} `json:"error"`
		}
		if err := json.Unmarshal(reply.Data, &ack); err != nil {
			return Position{}, fmt.Errorf("the embedded server did not acknowledge: %w", err)
		}
		if ack.Error.Description != "" {
			return Position{}, errors.New(ack.Error.Description)
		}
		if ack.Seq != s.end.Seq {
			return Position{}, fmt.Errorf("the embedded server stored message %d as %d", s.end.Seq, ack.Seq)
		}
	}
	return s.locate(len(data))
}

// locate finds the message of size bytes that the server has just stored.
func (s *Server) locate(size int) (Position, error) {
	for _, at := range [...]Position{s.end, s.end.nextBlock()} {
		info, err := os.Stat(s.store.BlockPath(at.Block))
		if err != nil {
			return Position{}, err
		}
		if info.Size() != at.After(size).Offset {
			continue
		}
		if at.Offset == 0 {
			// The server syncs a new block, but not its name.
			return at, durable.SyncDir(s.store.blockDir())
		}
		return at, nil
	}
	return Position{}, fmt.Errorf("message %d is not where it belongs in the block files", s.end.Seq)
}

// Close stops the server and waits for it.
func (s *Server) Close() {
	if s.conn != nil {
		s.conn.Close()
	}
	s.server.Shutdown()
	s.server.WaitForShutdown()
}

// Abandon is [Server.Close] for a store that may be evidence. A server that stops
// writes down what it believes the blocks to hold, and Abandon undoes that.
func (s *Server) Abandon() {
	path := filepath.Join(s.store.blockDir(), indexFile)
	before, err := os.ReadFile(path)
	s.Close()
	// Nothing depends on it: the file is written anew before the next start.
	if err == nil {
		_ = os.WriteFile(path, before, 0o600)
	} else {
		os.Remove(path)
	}
}

// failureLogger turns the errors that the server logs into a failure.
type failureLogger struct{ fail context.CancelCauseFunc }

func (l failureLogger) Errorf(format string, v ...any) { l.fail(fmt.Errorf(format, v...)) }
func (l failureLogger) Fatalf(format string, v ...any) { l.Errorf(format, v...) }
func (failureLogger) Warnf(string, ...any)             {}
func (failureLogger) Noticef(string, ...any)           {}
func (failureLogger) Debugf(string, ...any)            {}
func (failureLogger) Tracef(string, ...any)            {}
