package gateway

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// briefly is how long a server has for what takes no work: accepting a
// notification, or ending a session.
const briefly = 30 * time.Second

// An httpSession is a connection to a [Remote].
type httpSession struct {
	Remote
	g      *Gateway
	client *http.Client
	login  *tokenSource

	ctx      context.Context
	end      context.CancelFunc
	incoming chan []byte

	reopening sync.Mutex

	mu sync.Mutex
	// id and revision are what initialize settled. From 2026-07-28 on there is none of these.
	initialize   message
	id, revision string
	// mirrors holds, by tool, the arguments that are repeated in headers.
	mirrors map[string][]mirror
	// running ends the HTTP request of each pending request.
	running map[string]context.CancelFunc
}

func (s *httpSession) receive() ([]byte, error) {
	select {
	case data := <-s.incoming:
		return data, nil
	case <-s.ctx.Done():
		return nil, s.ctx.Err()
	}
}

func (s *httpSession) deliver(data []byte) {
	select {
	case s.incoming <- data:
	case <-s.ctx.Done():
	}
}

func (s *httpSession) send(m message) error {
	if m.Method != "" && m.key() != "" {
		ctx, cancel := context.WithCancel(s.ctx)
		s.mu.Lock()
		s.running[m.key()] = cancel
		s.mu.Unlock()
		go func() {
			defer cancel()
			if err := s.request(ctx, m); err != nil && ctx.Err() == nil {
				s.stop(m.key())
				if m.Method != methodDiscover { // which servers before 2026-07-28 refuse in any way they like
					s.g.report(s.ctx, "failed to answer a request")
				}
				s.deliver(refusal(m, fmt.Sprintf("fwlog got no answer from the MCP server %s: %v", s.g.Origin.Server, err)).bytes())
			}
		}()
		return nil
	}
	if m.Method == methodCancelled {
		// From 2026-07-28 on, closing the stream is all that cancels a request.
		if s.stop(keyOf(decode[object](m.Params)["requestId"])); s.settled() == "" {
			return nil
		}
	}
	// The rest is sent in turn, since a server refuses what overtakes "initialized".
	ctx, cancel := context.WithTimeout(s.ctx, briefly)
	defer cancel()
	response, err := s.do(ctx, http.MethodPost, s.headerFor(m), m.bytes())
	if err != nil {
		s.g.Notef("a message did not reach the MCP server %s: %v", s.g.Origin.Server, err)
		return nil
	}
	response.Body.Close()
	if m.Method == methodInitialized {
		// A server that has nothing to say unasked refuses this stream.
		go func() { _ = s.follow(s.ctx, nil, func(data []byte) bool { s.deliver(data); return false }) }()
	}
	return nil
}

// stop ends the HTTP request of a pending request.
func (s *httpSession) stop(key string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if cancel := s.running[key]; cancel != nil {
		cancel()
		delete(s.running, key)
	}
}

// settled returns the revision that initialize agreed on, if it has.
func (s *httpSession) settled() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.revision
}

var errSessionEnded = errors.New("it has ended the session")

// request posts m, and delivers what comes back up to its answer.
func (s *httpSession) request(ctx context.Context, m message) error {
	deliver := func(data []byte, answered bool) {
		if answered {
			s.stop(m.key()) // before the client can use the id again
		}
		s.deliver(data)
	}
	header := s.headerFor(m)
	err := s.exchange(ctx, m, header, deliver)
	if errors.Is(err, errSessionEnded) {
		if err = s.reopen(ctx, header.Get(headerSession)); err == nil {
			err = s.exchange(ctx, m, s.headerFor(m), deliver)
		}
	}
	return err
}

// reopen begins a session in place of one that has ended. The client would, but over
// standard streams it knows of none.
func (s *httpSession) reopen(ctx context.Context, ended string) error {
	s.reopening.Lock()
	defer s.reopening.Unlock()
	s.mu.Lock()
	id, initialize := s.id, s.initialize
	s.mu.Unlock()
	if id != ended {
		return nil
	}
	if err := s.exchange(ctx, initialize, s.headerFor(initialize), func([]byte, bool) {}); err != nil {
		return err
	}
	return s.send(message{Version: "2.0", Method: methodInitialized})
}

// exchange posts a request, and passes on each message up to its answer.
func (s *httpSession) exchange(ctx context.Context, request message, header http.Header, pass func(data []byte, answered bool)) error {
	response, err := s.do(ctx, http.MethodPost, header, request.bytes())
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusNotFound && header.Get(headerSession) != "" {
		return errSessionEnded
	}
	deliver := func(data []byte) (answered bool) {
		m, _ := parse(data)
		if answered = m.Method == "" && m.key() == request.key(); answered {
			s.learn(request, response.Header, m.Result)
		}
		pass(data, answered)
		return answered
	}
	if isStream(response) {
		return s.follow(ctx, response, deliver)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxMessage+1))
	if err != nil {
		return err
	} else if len(body) > maxMessage {
		return errTooLong
	}
	switch m, _ := parse(body); {
	case response.StatusCode == http.StatusUnauthorized:
		return fmt.Errorf("it refused the credentials (%s); the person should check its headers, or run 'fwlog mcp login'", response.Status)
	case m.Error != nil && m.key() != request.key(): // a server that could not take the request may not repeat its id
		m.ID, m.raw = request.ID, nil
		deliver(m.bytes())
	case m.Method == "" && m.key() == request.key():
		deliver(body)
	default:
		return fmt.Errorf("it replied %s, with no JSON-RPC answer", response.Status)
	}
	return nil
}

func isStream(response *http.Response) bool {
	media, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	return response.StatusCode == http.StatusOK && media == "text/event-stream"
}

// follow passes a stream's events to deliver until that returns true, and opens the
// stream again whenever it breaks off. Without a response, it opens the stream on
// which the server speaks unasked.
func (s *httpSession) follow(ctx context.Context, response *http.Response, deliver func([]byte) bool) (err error) {
	answers, stream := response != nil, eventStream{retry: time.Second}
	for {
		if response == nil {
			header := s.headerFor(message{})
			if stream.lastID != "" {
				header.Set("Last-Event-ID", stream.lastID)
			}
			if response, err = s.do(ctx, http.MethodGet, header, nil); err != nil {
				return err
			}
		}
		if !isStream(response) {
			response.Body.Close()
			return fmt.Errorf("it replied %s to a request for its stream", response.Status)
		}
		done, err := stream.read(response.Body, deliver)
		response.Body.Close()
		switch {
		case done:
			return nil
		case errors.Is(err, errTooLong):
			return err
		case answers && stream.lastID == "":
			return errors.New("its stream ended before the answer")
		}
		select {
		case <-time.After(stream.retry):
			response = nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// learn keeps what later requests must repeat of an answer.
func (s *httpSession) learn(request message, header http.Header, result jsontext.Value) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case result == nil:
	case request.Method == methodInitialize:
		s.initialize, s.id, s.revision = request, header.Get(headerSession), decode[string](decode[object](result)["protocolVersion"])
	case request.Method == methodListTools:
		for _, tool := range decode[[]object](decode[object](result)["tools"]) {
			if mirrors := mirrorsOf(tool["inputSchema"], nil); len(mirrors) > 0 {
				s.mirrors[decode[string](tool["name"])] = mirrors
			}
		}
	}
}

// headerFor returns the protocol's headers for the HTTP request that carries m.
func (s *httpSession) headerFor(m message) http.Header {
	s.mu.Lock()
	defer s.mu.Unlock()
	p, header := m.params(), http.Header{}
	if p.revision != "" {
		header = routingHeader(m.Method, p, s.mirrors[p.name])
	} else if s.id != "" && m.Method != methodInitialize {
		header.Set(headerSession, s.id)
	}
	if revision := cmp.Or(p.revision, s.revision); revision != "" {
		header.Set(headerRevision, revision)
	}
	header.Set("Accept", "application/json, text/event-stream")
	header.Set("Content-Type", "application/json")
	return header
}

// do makes one HTTP request, and makes it again if a new token may help.
func (s *httpSession) do(ctx context.Context, method string, header http.Header, body []byte) (*http.Response, error) {
	token := s.login.token()
	response, err := s.attempt(ctx, method, header, body, token)
	if err == nil && response.StatusCode == http.StatusUnauthorized && s.login != nil {
		response.Body.Close()
		if token, err = s.login.renew(ctx, token); err != nil {
			return nil, fmt.Errorf("its token could not be renewed: %w", err)
		}
		response, err = s.attempt(ctx, method, header, body, token)
	}
	return response, err
}

func (s *httpSession) attempt(ctx context.Context, method string, header http.Header, body []byte, token string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, s.URL.String(), bytes.NewReader(body))
	if err != nil {
		return nil, withoutURL(err)
	}
	maps.Copy(request.Header, s.Header)
	maps.Copy(request.Header, header)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := s.client.Do(request)
	return response, withoutURL(err)
}

// withoutURL takes the address out of an error, as it may hold a secret.
func withoutURL(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	return err
}

func (s *httpSession) close() {
	s.end()
	if header := s.headerFor(message{}); header.Get(headerSession) != "" {
		ctx, cancel := context.WithTimeout(context.Background(), exitTime)
		defer cancel()
		if response, err := s.attempt(ctx, http.MethodDelete, header, nil, s.login.token()); err == nil {
			response.Body.Close()
		}
	}
}
