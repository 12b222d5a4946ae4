package gateway

import (
	"context"
	"maps"
	"slices"

	"github.com/fwlog/fwlog/events"
)

// fromServer passes on one of the server's messages. An error ends the gateway.
func (g *Gateway) fromServer(ctx context.Context, data []byte) error {
	m, fault := parse(data)
	if g.answer(ctx, m, fault) {
		return nil
	}
	for _, member := range batchOf(data) {
		g.answer(ctx, member, fault)
	}
	switch {
	case !g.unasked.Allow():
		g.report(ctx, "floods its client, so some of what it sends unasked is dropped")
	case fault != nil:
		g.report(ctx, "sent a line that was dropped: "+fault.Error())
	case m.Method != "":
		return g.passUnasked(ctx, m)
	}
	return nil // what is left answers no request, or one that was cancelled
}

// answer ends the request that m answers, and reports whether there is one.
func (g *Gateway) answer(ctx context.Context, m message, fault error) bool {
	if m.Method != "" {
		return false
	}
	p := g.take(m.key())
	if p != nil {
		g.respond(ctx, p, m, fault)
	}
	return p != nil
}

// passUnasked passes on a server's request or notification.
func (g *Gateway) passUnasked(ctx context.Context, m message) error {
	isRequest := m.key() != ""
	if isRequest || m.Method == methodProgress {
		g.stillWorking()
	}
	var refused string
	if m.Method == methodSample {
		refused = g.refuseSampling(ctx)
	}
	screened, err := g.screen(ctx, m)
	if err != nil {
		refused = "fwlog could not screen this request: " + err.Error()
	}
	switch {
	case refused == "":
		g.toClient(screened)
	case isRequest:
		return g.server.send(refusal(m, refused))
	}
	return nil
}

// refuseSampling says why the server may not have the client's model write for it,
// or "" if it may.
func (g *Gateway) refuseSampling(ctx context.Context) string {
	reply, err := g.ask(ctx, Request{Step: StepSample})
	if err != nil {
		return "fwlog could not judge a request for sampling: " + err.Error()
	}
	return reply.Refusal
}

// screen returns m without the secrets and the hidden text in it.
func (g *Gateway) screen(ctx context.Context, m message) (message, error) {
	if body := *m.body(); body == nil || string(body) == "{}" {
		return m, nil
	}
	reply, err := g.ask(ctx, Request{Step: StepScreen, Body: *m.body()})
	return m.with(reply.Body), err
}

// respond gives the client m, the server's answer to p. fault is set if that could not be read.
func (g *Gateway) respond(ctx context.Context, p *pending, m message, fault error) {
	if fault != nil {
		g.report(ctx, "sent an answer that was dropped: "+fault.Error())
		g.abandon(ctx, p, events.Failed, "fwlog dropped the server's answer: "+fault.Error()+". The call may have run.")
		return
	}
	result := decode[object](m.Result)
	// From 2026-07-28 on, a server asks for sampling in its answer.
	samples := func(request object) bool { return decode[string](request["method"]) == methodSample }
	var asks []object
	for request := range maps.Values(decode[object](result["inputRequests"])) {
		asks = append(asks, decode[object](request))
	}
	if slices.ContainsFunc(asks, samples) {
		if refused := g.refuseSampling(ctx); refused != "" {
			g.abandon(ctx, p, events.Failed, refused)
			return
		}
	}

	var err error
	switch method := p.request.Method; {
	// A client of an earlier revision would take this for the result.
	case p.call != nil && decode[string](result["resultType"]) == "input_required" && p.request.params().revision != "":
		g.interrupt(p)
		m, err = g.screen(ctx, m)
	case p.call != nil:
		status := events.Succeeded
		if m.Error != nil || decode[bool](result["isError"]) {
			status = events.Failed
		}
		var reply Reply
		reply, err = g.ask(ctx, Request{Step: StepResult, Call: p.call, Ticket: p.ticket, Status: status, Body: *m.body()})
		m = m.with(reply.Body)
	case result != nil && method == methodListTools:
		m, err = g.pinTools(ctx, m, result)
	case result != nil && (method == methodInitialize || method == methodDiscover):
		m, err = g.pinInstructions(ctx, m, result)
	default:
		m, err = g.screen(ctx, m)
	}
	if err != nil {
		m = refusal(p.request, "fwlog kept back the server's answer, as it could not be screened: "+err.Error()+". The request has run.")
	}
	g.settle(p, &m)
}
