package gateway

import (
	"cmp"
	"fmt"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/oklog/ulid/v2"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/agent"
	"github.com/fwlog/fwlog/internal/daemon/client"
	"github.com/fwlog/fwlog/internal/daemon/wire"
	"github.com/fwlog/fwlog/internal/judge"
)

// Method is how a gateway reaches the daemon's judge.
const Method client.Method[Request, Reply] = "mcp"

// An Origin says which gateway asks.
type Origin struct {
	// Server is the name that the server has in the settings of Client.
	Server string `json:"server"`
	Client string `json:"client,omitzero"`
	Dir    string `json:"dir"`
	// Env holds the variables that say where the user's folders are.
	Env []string `json:"env,omitempty"`
	// Key, when set, is that of the only log that will do.
	Key string `json:"key,omitzero"`
}

// agent names the gateway in the log. It is not the client's own name, under which
// a call would pass for a sign that the client's hooks work.
func (o Origin) agent() string {
	if o.Client == "" {
		return "mcp"
	}
	return "mcp:" + o.Client
}

// A Step is what a gateway wants of the judge.
type Step string

// The steps, each with the members of a [Request] that it reads.
const (
	StepOffer  Step = "offer"  // Parts
	StepCall   Step = "call"   // Call, and the Ticket of the call that it continues
	StepResult Step = "result" // Call, Ticket, Status and Body
	StepScreen Step = "screen" // Body
	StepSample Step = "sample"
	StepNotice Step = "notice" // Notice
)

// A Request is one step of a gateway.
type Request struct {
	Origin Origin    `json:"origin"`
	ID     ulid.ULID `json:"id"`
	Step   Step      `json:"step"`

	Parts  []judge.Part   `json:"parts,omitempty"`
	Call   *Call          `json:"call,omitzero"`
	Ticket judge.Ticket   `json:"ticket,omitzero"`
	Status events.Status  `json:"status,omitzero"`
	Body   jsontext.Value `json:"body,omitzero"`
	Notice string         `json:"notice,omitzero"`
}

func newID() ulid.ULID { return wire.NewID(time.Now()) }

// A Call is a client's call of a tool, or its request for a resource or a prompt.
type Call struct {
	Tool      string         `json:"tool"`
	Arguments jsontext.Value `json:"arguments,omitzero"`
	// ID is what the agent's hook calls it, if the agent says.
	ID string `json:"id,omitzero"`
}

// A Reply answers a [Request].
type Reply struct {
	// Refusal, when set, is why a call or sampling may not go ahead.
	Refusal string       `json:"refusal,omitzero"`
	Ticket  judge.Ticket `json:"ticket,omitzero"`
	// Holds are those of an offer's parts, with "" for each that may be used.
	Holds []string `json:"holds,omitempty"`
	// Body, when set, is relayed in place of the request's.
	Body jsontext.Value `json:"body,omitzero"`
}

// Input returns the request as the judge takes it, but for its time and session.
func (r Request) Input(userHome string) judge.Input {
	o, call := r.Origin, cmp.Or(r.Call, &Call{})
	in := judge.Input{ID: r.ID, Agent: o.agent(), Dir: o.Dir, Home: userHome, Relayed: true, CallID: call.ID, Status: r.Status}
	in.SetEnv(o.Env)
	if r.Step == StepSample {
		call = &Call{Tool: methodSample}
	}
	in.Call = agent.ServerCall(agent.Name(o.Client), agent.Caller{Dir: o.Dir, Env: o.Env}, o.Server, call.Tool, call.Arguments)
	in.SetResult(r.Body)
	return in
}

// Rule carries out the request, in the daemon. in is its [Request.Input], and
// client is the process that started the gateway.
func (r Request) Rule(j *judge.Judge, in judge.Input, client events.Process) (Reply, error) {
	switch r.Step {
	case StepOffer:
		holds, err := j.RuleOffer(in.Agent, in.Time, r.Origin.Server, r.Parts)
		return Reply{Holds: holds}, err
	case StepCall:
		if j.Stands(r.Ticket) {
			return Reply{Ticket: r.Ticket}, nil
		}
		if ticket, hooked := j.Claim(in, r.Origin.Client, client); hooked {
			return Reply{Ticket: ticket}, nil
		}
		in.Kind, in.CallID = judge.BeforeTool, r.ID.String()
	case StepResult:
		t := r.Ticket
		in.Kind, in.Decision, in.Session, in.Agent, in.Call.Tool, in.CallID = judge.AfterTool, t.Decision, t.Session, t.Agent, t.Tool, t.CallID
	case StepScreen:
		in.Kind = judge.Content
	case StepSample:
		in.Kind, in.CallID, in.Call.Server.Samples = judge.BeforeTool, r.ID.String(), true
	case StepNotice:
		in.Kind, in.Name = judge.Other, r.Notice
	default:
		return Reply{}, fmt.Errorf("the running daemon does not know the step %q; run 'fwlog daemon stop'", r.Step)
	}
	ruling, err := j.Rule(in)
	if ruling.Answer.Verdict.Stricter(events.Allow) {
		return Reply{Refusal: cmp.Or(ruling.Answer.Reason, "fwlog refused this call.")}, err
	}
	return Reply{Ticket: judge.TicketOf(ruling.Event), Body: ruling.Answer.Result}, err
}
