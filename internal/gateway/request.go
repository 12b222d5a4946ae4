package gateway

import (
	"context"
	"crypto/sha256"
	"errors"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge"
	"github.com/fwlog/fwlog/internal/judge/effect"
)

// fromClient passes on one of the client's messages. An error ends the gateway.
func (g *Gateway) fromClient(ctx context.Context, line []byte) error {
	m, fault := parse(line)
	call := callOf(m)
	if fault == nil && call != nil && m.key() == "" {
		fault = errors.New("a call needs an id")
	}
	switch {
	case fault != nil:
		g.report(ctx, "was not given a faulty message: "+fault.Error())
		// A client waits for each request of a batch by its id.
		refused := slices.DeleteFunc(batchOf(line), func(m message) bool { return m.Method == "" })
		if len(refused) == 0 {
			refused = []message{m}
		}
		for _, m := range refused {
			g.toClient(failure(m.ID, codeInvalid, "fwlog refused this message: "+fault.Error()))
		}
		return nil
	case m.Method != "" && m.key() != "":
		return g.request(ctx, &pending{request: m, call: call})
	case m.Method == methodCancelled:
		if p := g.take(keyOf(decode[object](m.Params)["requestId"])); p != nil {
			g.abandon(ctx, p, events.Interrupted, "")
		}
	}
	return g.server.send(m)
}

// callOf returns the call that m makes, or nil if it is none that is judged.
func callOf(m message) *Call {
	switch m.Method {
	case methodCallTool:
		p := m.params()
		return &Call{Tool: p.name, Arguments: p.arguments, ID: p.callID}
	case methodRead:
		p := m.params()
		return &Call{Tool: effect.ReadResource, Arguments: encode(object{"uri": encode(p.uri)}), ID: p.callID}
	case methodGetPrompt:
		p := m.params()
		return &Call{Tool: "get_prompt", Arguments: encode(map[string]jsontext.Value{"name": encode(p.name), "arguments": p.arguments})}
	}
	return nil
}

// request sends p to the server, once the judge has recorded it and lets it through.
func (g *Gateway) request(ctx context.Context, p *pending) (err error) {
	m := p.request
	if p.call != nil {
		reply, err := g.ask(ctx, Request{Step: StepCall, Call: p.call, Ticket: g.resume(p)})
		if err != nil {
			reply.Refusal = "fwlog blocked this call, as it could not be judged: " + err.Error()
		}
		if reply.Refusal != "" {
			g.toClient(refusal(m, reply.Refusal))
			return nil
		}
		p.ticket = reply.Ticket
	}
	if m, err = g.Secrets.fill(ctx, g.Server, m); err == nil {
		err = g.expect(ctx, p)
	}
	if err != nil {
		g.abandon(ctx, p, events.Interrupted, "fwlog did not send this request: "+err.Error())
		return nil //nolint:nilerr // The client has been told, and may go on.
	}
	return g.server.send(m)
}

// A callKey is the same for a call and for its retry with the input that was asked for.
type callKey [sha256.Size]byte

func keyOfCall(call *Call) callKey {
	whole := encode(call)
	_ = whole.Format(lenient, jsontext.ReorderRawObjects(true)) // on failure the retry is judged afresh
	return sha256.Sum256(whole)
}

// interrupt keeps the ticket of a call whose server has asked for input.
func (g *Gateway) interrupt(p *pending) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.interrupted) >= maxPending {
		clear(g.interrupted)
	}
	g.interrupted[keyOfCall(p.call)] = p.ticket
}

// resume returns the ticket of the call that p continues, if there is one.
func (g *Gateway) resume(p *pending) judge.Ticket {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.interrupted) == 0 || !p.request.params().continues {
		return judge.Ticket{}
	}
	key := keyOfCall(p.call)
	defer delete(g.interrupted, key)
	return g.interrupted[key]
}
