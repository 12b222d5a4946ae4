package judge

import (
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect"
	"github.com/fwlog/fwlog/projections"
)

// A Ticket names the decision that let an MCP call through the gateway, whether a
// hook asked for it or the gateway did.
type Ticket struct {
	Decision uint64 `json:"decision"`
	Session  string `json:"session"`
	Agent    string `json:"agent"`
	Tool     string `json:"tool"`
	CallID   string `json:"call,omitzero"`
}

// TicketOf returns the ticket of a decision.
func TicketOf(ev events.Event) Ticket { return Ticket{ev.Seq, ev.Session, ev.Agent, ev.Tool, ev.Call} }

// hookedCalls are the latest MCP calls that hooks let through, so that one which
// then passes the gateway is recorded once. They are no part of the state:
// forgetting one costs a second judgement, and never lets a call through.
type hookedCalls struct {
	mu    sync.Mutex
	calls []*hookedCall
}

// maxHookedCalls is more than all sessions have running at once.
const maxHookedCalls = 256

type hookedCall struct {
	Ticket
	digest  events.Digest
	process events.Process
	decided time.Time
	claimed bool
	// answered is when the gateway recorded the result.
	answered time.Time
}

// callDigest is the same for a call as a hook spells it and as its server gets it.
func (j *Judge) callDigest(call effect.Call) events.Digest {
	if call.Server.Tool == effect.ReadResource {
		// An agent's own tool does this, and its other arguments differ by agent.
		var resource struct {
			URI string `json:"uri"`
		}
		_ = json.Unmarshal(call.Input, &resource, lenient)
		return j.config.Key.Sum("resource", []byte(plainName(call.Server.Name)), []byte(resource.URI))
	}
	arguments := jsontext.Value(call.Input).Clone()
	if len(arguments) == 0 || arguments.Kind() == 'n' {
		arguments = jsontext.Value("{}")
	}
	_ = arguments.Canonicalize(lenient) // on failure they stay as sent
	return j.config.Key.Sum("call", []byte(plainName(call.Server.Name)), []byte(plainName(call.Server.Tool)), arguments)
}

// noteHooked follows a ruling that has been recorded.
func (j *Judge) noteHooked(o *observation, ruling Ruling) {
	in, h := &o.in, &j.hooked
	switch {
	case in.Call.Kind != effect.MCP:
	case in.Relayed && in.Kind == AfterTool:
		h.mu.Lock()
		defer h.mu.Unlock()
		if i := slices.IndexFunc(h.calls, func(c *hookedCall) bool { return c.Decision == in.Decision }); i >= 0 {
			h.calls[i].answered = in.Time
		}
	case !in.Relayed && ruling.Event.Type == events.TypeDecision && !ruling.Answer.Verdict.Stricter(events.Ask):
		call := &hookedCall{Ticket: TicketOf(ruling.Event), digest: j.callDigest(in.Call), process: in.Process, decided: in.Time}
		h.mu.Lock()
		defer h.mu.Unlock()
		h.calls = append(h.calls[max(len(h.calls)+1-maxHookedCalls, 0):], call)
	}
}

// Claim finds the hook's decision on a call that has reached the gateway. Each can
// be claimed once. agent and client are the gateway's client, by name and as a process.
func (j *Judge) Claim(in Input, agent string, client events.Process) (Ticket, bool) {
	digest := j.callDigest(in.Call)
	j.hooked.mu.Lock()
	defer j.hooked.mu.Unlock()
	for _, call := range slices.Backward(j.hooked.calls) {
		same := call.CallID == in.CallID
		if call.CallID == "" || in.CallID == "" {
			// The window leaves a person time to answer the agent's own prompt.
			same = in.Time.Sub(call.decided).Abs() < projections.Window && (call.process == client || call.process.PID == 0 && call.Agent == agent)
		}
		if same && !call.claimed && call.digest == digest && j.Stands(call.Ticket) {
			call.claimed = true
			return call.Ticket, true
		}
	}
	return Ticket{}, false
}

// Stands reports whether a ticket's call is still open, in a session that has not
// been stopped.
func (j *Judge) Stands(ticket Ticket) (stands bool) {
	j.log.Read(func(state *projections.State) {
		session := state.Session(ticket.Session)
		_, open := openCallAt(session, ticket.Decision)
		_, stopped := state.Stopped(session)
		stands = open && !stopped
	})
	return stands
}

func openCallAt(session *projections.Session, decision uint64) (projections.OpenCall, bool) {
	if session != nil {
		if i := slices.IndexFunc(session.Open, func(call projections.OpenCall) bool { return call.Seq == decision }); i >= 0 {
			return session.Open[i], true
		}
	}
	return projections.OpenCall{}, false
}

// wasRelayed reports whether in is a hook's word of a result that the gateway has
// just screened and recorded.
func (j *Judge) wasRelayed(in *Input) bool {
	if in.Kind != AfterTool || in.Call.Kind != effect.MCP || in.Relayed || in.Invalid != nil {
		return false
	}
	digest := j.callDigest(in.Call)
	h := &j.hooked
	h.mu.Lock()
	defer h.mu.Unlock()
	i := slices.IndexFunc(h.calls, func(c *hookedCall) bool {
		return c.Session == in.Session && c.CallID == in.CallID && c.digest == digest && in.Time.Sub(c.answered).Abs() < echoTime
	})
	if i >= 0 {
		h.calls = slices.Delete(h.calls, i, i+1)
	}
	return i >= 0
}
