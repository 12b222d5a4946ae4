// Package gateway is the MCP front end of the judge. It stands between one client,
// which starts it and speaks over its standard streams, and one server.
//
// A message goes on as the bytes that came, unless something in it has to be masked
// or withheld. No revision of the protocol is translated into another.
package gateway

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge"
)

const (
	// maxPending is how many requests may wait for the server at once.
	maxPending = 256
	// Beyond these, what a server sends unasked is dropped.
	unaskedPerSecond, unaskedAtOnce = 100, 2000
	// lastAnswers is how long answers are still awaited once the client's input has ended.
	lastAnswers = 10 * time.Second
)

// A Server says how to reach an MCP server. It is a [Program] or a [Remote].
type Server interface {
	// launch returns what is pinned of it.
	launch() []string
	connect(ctx context.Context, g *Gateway) (connection, error)
	// use returns the request for values that are to go to it.
	use() (destination, error)
}

// A connection carries messages to a server and back.
type connection interface {
	// send and receive fail only when the connection is of no more use.
	send(m message) error
	receive() ([]byte, error)
	close()
}

// A Gateway relays one client's messages to one server.
type Gateway struct {
	Origin Origin
	Server Server
	// Rule puts a request to the judge.
	Rule func(context.Context, Request) (Reply, error)
	// Secrets gives the server its values from the vault.
	Secrets Secrets
	// Timeout is how long a server may be silent while a request waits.
	Timeout time.Duration
	// Notef tells the person something, on a stream that the client logs.
	Notef func(format string, args ...any)

	server  connection
	unasked *rate.Limiter
	// troubles are those that have been reported, each once.
	troubles sync.Map

	writing sync.Mutex
	client  io.Writer

	mu      sync.Mutex
	pending map[string]*pending
	// interrupted holds the tickets of calls whose server has asked for input.
	interrupted map[callKey]judge.Ticket
	// answers counts the pending requests that are due an answer soon.
	answers sync.WaitGroup
	closed  bool
}

// A pending is a request that the server has yet to answer.
type pending struct {
	request message
	// call and ticket are set if it was judged.
	call   *Call
	ticket judge.Ticket
	// timer is nil for a request that stays open by design.
	timer *time.Timer
}

// Run relays until the client's input ends, ctx ends, or the server is lost.
func (g *Gateway) Run(ctx context.Context, fromClient io.Reader, toClient io.Writer) error {
	g.client, g.unasked = toClient, rate.NewLimiter(unaskedPerSecond, unaskedAtOnce)
	g.pending, g.interrupted = map[string]*pending{}, map[callKey]judge.Ticket{}
	err := g.checkLaunch(ctx)
	if err == nil {
		g.server, err = g.Server.connect(ctx, g)
	}
	if err != nil {
		return err
	}

	// What is under way when ctx ends must still reach the log.
	work := context.WithoutCancel(ctx)
	clientDone, serverDone := make(chan error, 1), make(chan error, 1)
	go func() { clientDone <- g.followClient(work, fromClient) }()
	go func() { serverDone <- g.followServer(work) }()
	select {
	case <-ctx.Done():
	case err = <-clientDone:
	case err = <-serverDone:
	}
	g.server.close()

	status, text := events.Interrupted, "fwlog: the gateway was stopped before the server answered."
	if err != nil {
		err = fmt.Errorf("the MCP server %s is no longer relayed: %w", g.Origin.Server, err)
		status, text = events.Failed, "fwlog: "+err.Error()+". The call may or may not have run."
		g.record(work, err.Error())
	}
	for _, p := range g.takeAll() {
		g.abandon(work, p, status, text)
	}
	g.awaitAnswers() // for one that is being screened
	return err
}

func (g *Gateway) awaitAnswers() {
	answered := make(chan struct{})
	go func() { g.answers.Wait(); close(answered) }()
	select {
	case <-answered:
	case <-time.After(lastAnswers):
	}
}

func (g *Gateway) followClient(ctx context.Context, from io.Reader) error {
	lines := newLineReader(from)
	for {
		line, err := lines.next()
		switch {
		case errors.Is(err, io.EOF):
			g.awaitAnswers()
			return nil
		case err != nil:
			return fmt.Errorf("its client: %w", err)
		case len(bytes.TrimSpace(line)) > 0:
			if err := g.fromClient(ctx, line); err != nil {
				return err
			}
		}
	}
}

func (g *Gateway) followServer(ctx context.Context) error {
	for {
		data, err := g.server.receive()
		if err == nil && len(bytes.TrimSpace(data)) > 0 {
			err = g.fromServer(ctx, g.Secrets.mask(data))
		}
		if err != nil {
			return err
		}
	}
}

func (g *Gateway) toClient(m message) {
	g.writing.Lock()
	defer g.writing.Unlock()
	_, _ = g.client.Write(append(m.bytes(), '\n')) // a client that has gone also ends our input
}

// expect notes that p waits for the server.
func (g *Gateway) expect(ctx context.Context, p *pending) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	key := p.request.key()
	switch {
	case g.closed:
		return errors.New("the gateway is stopping")
	case g.pending[key] != nil:
		return errors.New("another request with this id is waiting")
	case len(g.pending) >= maxPending:
		return fmt.Errorf("%d requests are waiting for the server already", maxPending)
	}
	if g.pending[key] = p; p.request.Method != methodListen {
		g.answers.Add(1)
		p.timer = time.AfterFunc(g.Timeout, func() { g.giveUp(ctx, key) })
	}
	return nil
}

// take returns the pending request that key names, or nil. The caller must pass
// it to settle or abandon.
func (g *Gateway) take(key string) *pending {
	g.mu.Lock()
	defer g.mu.Unlock()
	p := g.pending[key]
	delete(g.pending, key)
	return p
}

func (g *Gateway) takeAll() map[string]*pending {
	g.mu.Lock()
	defer g.mu.Unlock()
	all := g.pending
	g.pending, g.closed = nil, true
	return all
}

// settle ends a request, with the answer that the client gets, if any.
func (g *Gateway) settle(p *pending, answer *message) {
	if answer != nil {
		g.toClient(*answer)
	}
	if p.timer != nil {
		p.timer.Stop()
		g.answers.Done()
	}
}

// abandon ends a request to which the server's answer will not be relayed. The
// client is told text, unless that is empty.
func (g *Gateway) abandon(ctx context.Context, p *pending, status events.Status, text string) {
	if p.call != nil {
		if _, err := g.ask(ctx, Request{Step: StepResult, Call: p.call, Ticket: p.ticket, Status: status}); err != nil {
			g.Notef("the end of call %d was not recorded: %v", p.ticket.Decision, err)
		}
	}
	if text == "" {
		g.settle(p, nil)
		return
	}
	g.settle(p, new(refusal(p.request, text)))
}

// stillWorking gives each request its time afresh.
func (g *Gateway) stillWorking() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, p := range g.pending {
		if p.timer != nil {
			p.timer.Reset(g.Timeout)
		}
	}
}

func (g *Gateway) giveUp(ctx context.Context, key string) {
	p := g.take(key)
	if p == nil {
		return
	}
	trouble := fmt.Sprintf("gave no answer within %s", g.Timeout)
	g.report(ctx, trouble)
	g.abandon(ctx, p, events.Failed, fmt.Sprintf("fwlog: the MCP server %s %s. The call may or may not have run.", g.Origin.Server, trouble))
	// If this cannot be sent, the next request cannot either, and that ends the gateway.
	_ = g.server.send(message{Version: "2.0", Method: methodCancelled, Params: encode(object{"requestId": p.request.ID})})
}

// report tells the person and the log of a server's trouble, the first time that it has it.
func (g *Gateway) report(ctx context.Context, trouble string) {
	if _, known := g.troubles.LoadOrStore(trouble, true); !known {
		text := "the MCP server " + g.Origin.Server + " " + trouble
		g.Notef("%s", text)
		g.record(ctx, text)
	}
}

func (g *Gateway) record(ctx context.Context, notice string) {
	if _, err := g.ask(ctx, Request{Step: StepNotice, Notice: notice}); err != nil {
		g.Notef("this was not recorded: %v", err)
	}
}

func (g *Gateway) ask(ctx context.Context, req Request) (Reply, error) {
	req.Origin, req.ID = g.Origin, newID()
	return g.Rule(ctx, req)
}
