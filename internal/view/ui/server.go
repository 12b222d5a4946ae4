// Package ui serves a dashboard over a log, or over all the logs in a cluster. It
// changes nothing but through a [desk.Desk], on the word of a passkey.
//
// Pages are rendered here and work without scripts. One script adds keys, and
// fetches a page again when the log has changed. The door has another, for passkeys.
package ui

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fwlog/fwlog/internal/approver/desk"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/view/audit"
	"github.com/fwlog/fwlog/internal/view/query"
	"github.com/fwlog/fwlog/internal/view/ui/door"
	"github.com/fwlog/fwlog/projections"
)

//go:embed static templates
var files embed.FS

// A Log is what the dashboard shows: a home's log, or a bundle.
type Log interface {
	readable
	io.Closer
	// Refresh takes in what has been appended, and Disturbed reports whether what was
	// stored at its last call has changed since. One goroutine calls both.
	Refresh() (changed bool, err error)
	Disturbed() bool
	// Verify checks the log as `fwlog verify` does, or with onlyNew set as `fwlog doctor` does.
	Verify(ctx context.Context, onlyNew bool, progress func(events uint64)) (*audit.Result, error)
}

// A readable log is all that pages need of one.
type readable interface {
	query.Source
	// Proof returns the proof that an event is in the log.
	Proof(seq uint64) ([]byte, error)
	// Copies says how far each remote and witness has got.
	Copies(*projections.State) []Copy
	// Caveats say what it leaves out. Lacks says why whole events may be missing,
	// and Hides whether anything missing bears on a session's state, or for "" on any.
	Caveats() []string
	Lacks() string
	Hides(session string) bool
	// UnsealedFrom returns the seq from which rows are [query.Row.Unsealed].
	UnsealedFrom() uint64
}

// A Copy is a remote or a witness, and how much of the log it has confirmed.
type Copy struct {
	Kind, Name   string
	Size, Behind uint64
	Reached      time.Time
	// Problem says what keeps it from advancing. With Fault set, that is not its
	// being out of reach: it shows that the log is not what it was.
	Problem string
	Fault   bool
	// LimitsUnknown is set for a remote that may drop what it has acknowledged.
	LimitsUnknown bool
}

// Options say how the log was named, so that suggested commands reach it too.
type Options struct {
	// Home is the --home flag, and Bundle the --bundle flag, if given.
	Home, Bundle string
	// Dir is the home whose saved files may be shown, and is empty for a bundle.
	Dir home.Dir
	// Site says where it is served.
	Site door.Site
}

// A Server is a dashboard that has its address.
type Server struct {
	opts      Options
	listener  net.Listener
	gate      gate
	desk      desk.Desk // nil for a bundle, and for a fleet that is no team
	live      watcher
	fleet     *cluster // the same as live, or nil in the dashboard of one log
	inquiries inquiries
}

// Listen takes a port on the loopback interface, or for 0 any that is free, unless
// the site has an address of its own.
func Listen(port uint16, log Log, opts Options) (*Server, error) {
	return listen(port, newLive(log, opts.Bundle != ""), opts)
}

func listen(port uint16, live watcher, opts Options) (*Server, error) {
	listener, err := opts.Site.Listener(port)
	if err != nil {
		return nil, err
	}
	s := &Server{opts: opts, listener: listener, live: live}
	switch s.fleet, _ = live.(*cluster); {
	case s.fleet != nil && s.fleet.Mirror.Audit.Seat != nil:
		s.desk = newTeamDesk(s.fleet)
	case opts.Dir != "":
		s.desk = homeDesk(opts.Dir, live)
	}
	s.gate = newGate(listener.Addr(), s.desk, opts.Site)
	return s, nil
}

// Addr returns the address on which it listens.
func (s *Server) Addr() net.Addr { return s.listener.Addr() }

// URL returns the address to open. On loopback it holds the token.
func (s *Server) URL() string {
	if s.gate.public {
		return s.opts.Site.Origin + "/"
	}
	origin := "http://" + s.Addr().String()
	if port := s.opts.Site.PasskeyPort; strings.HasSuffix(origin, fmt.Sprint(":", port)) {
		origin = door.LocalOrigin(port) // a browser has no passkey for an IP address
	}
	return origin + "/?token=" + s.gate.token
}

// requestTimeout is how long a visitor may take to send a request. An answer may take longer.
const requestTimeout = 10 * time.Second

// Serve answers requests until ctx is done.
func (s *Server) Serve(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	server := &http.Server{
		Handler:     s.gate.guard(s.routes()),
		ReadTimeout: requestTimeout,
		IdleTimeout: 2 * time.Minute,
		// Each stranger who fails at TLS would cost the terminal a line.
		ErrorLog:    slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
		BaseContext: func(net.Listener) context.Context { return ctx },
	}
	group.Go(func() error { s.live.watch(ctx); return nil })
	group.Go(func() error { <-ctx.Done(); return server.Close() })
	group.Go(func() error { return server.Serve(s.listener) })
	if err := group.Wait(); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /{$}", s.page("overview", s.overview))
	mux.Handle("GET /sessions", s.page("sessions", s.sessions))
	mux.Handle("GET /session", s.page("session", ofOneLog(s.session)))
	mux.Handle("GET /changes", s.page("changes", ofOneLog(s.changes)))
	mux.Handle("GET /search", s.page("search", s.search))
	mux.Handle("GET /event/{seq}", s.page("event", ofOneLog(s.event)))
	mux.Handle("GET /waiting", s.page("waiting", s.waiting))
	mux.Handle("GET /interruptions", s.page("interruptions", s.interruptions))
	mux.Handle("GET /record", s.page("record", ofOneLog(s.record)))
	mux.Handle("GET /machines", s.page("machines", s.machines))
	mux.Handle("GET /", s.page("error", func(*http.Request, *frame) (view, error) { return nil, errNoPage }))
	mux.HandleFunc("GET /proof/{seq}", s.proof)
	mux.HandleFunc("GET /version", func(w http.ResponseWriter, r *http.Request) {
		s.live.update(r.Context())
		fmt.Fprint(w, s.live.status().version())
	})
	mux.Handle("GET /static/{file}", http.FileServerFS(files))
	s.gate.door.Inside(mux)
	return mux
}
