package query

import (
	"bytes"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/oklog/ulid/v2"

	"github.com/fwlog/fwlog/events"
)

// A Row is an event as it is shown.
type Row struct {
	events.Event
	Record events.Record
	// Fate is meaningful for a decision and for a result.
	Fate Fate
	// Machine and Origin name the log, where rows of several are mixed.
	Machine, Origin string
	// Place is where a search found it: its seq, or its number among the events of several logs.
	Place uint64
	// Unsealed marks an event of a copy that neither a seal, an anchor nor a witness
	// vouches for. A thief of the log key could have written it.
	Unsealed bool
}

// clone lets go of the buffer that the record was read into, which may be far
// larger than the record.
func (r Row) clone() Row {
	r.Record = events.Record{Leaf: bytes.Clone(r.Record.Leaf), Detail: bytes.Clone(r.Record.Detail)}
	return r
}

// IsCall reports whether the row is a call's decision or its result.
func (r Row) IsCall() bool { return r.Type == events.TypeDecision || r.Type == events.TypeResult }

// Routine reports whether e tells a reader nothing new: it is the daemon's
// bookkeeping, or a plain result, which shows as its call's fate.
func Routine(e events.Event) bool {
	if result, ok := e.Detail.(*events.Result); ok {
		return result.Decision != 0 && result.Taint == events.Taint{} && len(result.Secrets) == 0 && !result.Unread
	}
	return e.Type == events.TypeSnapshot || e.Type == events.TypeResult
}

// rowJSON is the contract of --json. Scripts rely on the fields that are never
// omitted.
type rowJSON struct {
	Machine string      `json:"machine,omitzero"`
	Origin  string      `json:"origin,omitzero"`
	Seq     uint64      `json:"seq"`
	ID      ulid.ULID   `json:"id"`
	Time    time.Time   `json:"time"`
	Type    events.Type `json:"type"`
	Session string      `json:"session"`
	Agent   string      `json:"agent"`

	Unsealed bool `json:"unsealed,omitzero"`
	Erased   bool `json:"erased,omitzero"`

	Cut    events.Cut `json:"cut,omitzero"`
	Erases []uint64   `json:"erases,omitempty"`

	Tool     *string        `json:"tool,omitzero"`
	Call     *string        `json:"call,omitzero"`
	Verdict  events.Verdict `json:"verdict,omitzero"`
	Enforced *bool          `json:"enforced,omitzero"`
	Rules    *[]string      `json:"rules,omitzero"`
	Fate     string         `json:"fate,omitzero"`
	Policy   events.Hash    `json:"policy,omitzero"`

	Genesis   *events.Genesis `json:"genesis,omitzero"`
	Seal      *events.Seal    `json:"seal,omitzero"`
	Gap       *events.Gap     `json:"gap,omitzero"`
	Approver  []byte          `json:"approver,omitempty"`
	Signature string          `json:"signature,omitzero"`

	Team    *events.TeamLeaf `json:"team,omitzero"`
	Passkey *events.Passkey  `json:"passkey,omitzero"`

	Detail jsontext.Value `json:"detail"`
}

// MarshalJSONTo writes the row as --json shows it. A withheld detail is null.
func (r Row) MarshalJSONTo(enc *jsontext.Encoder) error {
	out := rowJSON{
		Machine: r.Machine, Origin: r.Origin,
		Seq: r.Seq, ID: r.ID, Time: r.Time, Type: r.Type, Session: r.Session, Agent: r.Agent,
		Verdict: r.Verdict, Policy: r.Policy,
		Genesis: r.Genesis, Seal: r.Seal, Gap: r.Gap, Approver: r.Approver, Signature: r.Signature,
		Team: r.Team, Passkey: r.Passkey,
		Unsealed: r.Unsealed, Erased: r.Erased, Cut: r.Cut, Erases: r.Erases, Detail: r.Record.Detail,
	}
	if r.IsCall() {
		out.Tool, out.Call = &r.Tool, &r.Call
	}
	switch r.Type {
	case events.TypeDecision:
		out.Enforced, out.Rules, out.Fate = &r.Enforced, &r.Rules, r.Fate.String()
	case events.TypePolicy:
		out.Enforced = &r.Enforced
	}
	return json.MarshalEncode(enc, &out)
}
