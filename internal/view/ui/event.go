package ui

import (
	"context"
	"fmt"
	"net/http"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/internal/view/query"
)

// A detail is an event with all that it links to.
type detail struct {
	row
	// Full is the description, uncut.
	Full     string
	Decision *events.Decision
	Reasons  []reason
	Effects  []effectLine
	// Call is the decision that a result or a use of a secret belongs to.
	Call uint64
	// Approve is the command for a hold that still waits. With Review, it is a reviewer's.
	Approve string
	Review  bool
	Answer  *query.Answer
	// Partial is set where the result of a call may be among events that are missing.
	Partial bool
	// State is nil until the log has been read.
	State *stateView
}

// A reason is one rule's objection.
type reason struct {
	events.Reason
	// Meaning ends the sentence "This call ...". A person's own rule has none.
	Meaning  string
	CauseRow *row
	CauseURL string
}

// An effectLine links an effect to the search for whoever else touched it.
type effectLine struct {
	Kind, What, Note, URL string
}

func (s *Server) detail(ctx context.Context, f *frame, seq uint64) (*detail, error) {
	m := f.Log
	row, err := m.row(seq)
	if err != nil {
		return nil, err
	}
	d := &detail{row: row, Full: query.Describe(row.Event), Reasons: m.reasons(row.Event), Partial: f.Unread() != ""}
	switch body := row.Detail.(type) {
	case *events.Decision:
		d.Decision, d.Effects = body, effectLines(body.Effects)
	case *events.Result:
		d.Call = body.Decision
	case *events.VaultUse:
		d.Call = body.Decision
	}
	if seq >= f.Status.Indexed {
		return d, nil
	}
	var history query.History
	m.read(func(x *query.Index) {
		history = x.History(row.Session)
		if d.Decision == nil || row.Verdict != events.Hold || !f.Status.Ready {
			return
		}
		id := events.HoldID(row.Session, d.Decision.Action)
		if answer, ok := x.Answer(id, seq); ok {
			d.Answer = &answer
		} else if hold := x.State.Queue.Holds[id]; hold != nil && f.Now.Before(hold.Expires) {
			if d.Approve, d.Review = s.command("queue", "approve", id), hold.Review; d.Review {
				d.Approve = query.Command("", "fleet", "approve", id)
			}
		}
	})
	state, err := history.StateAt(ctx, m, seq)
	if err != nil {
		return nil, err
	}
	d.State = newStateView(m, state, row.Session, row.Time)
	d.State.Unknown = m.unfolded(row.Session) != ""
	return d, nil
}

func (m *machine) reasons(e events.Event) []reason {
	var reasons []reason
	for _, recorded := range query.Reasons(e) {
		rule, _ := policy.Lookup(recorded.Rule)
		r := reason{Reason: recorded, CauseURL: m.Event(recorded.Cause), Meaning: rule.Reason}
		// A cause that cannot be read is still named by its number.
		if cause, err := m.row(recorded.Cause); err == nil && recorded.Cause != 0 {
			r.CauseRow = &cause
		}
		reasons = append(reasons, r)
	}
	return reasons
}

func effectLines(effects []events.Effect) []effectLine {
	lines := make([]effectLine, len(effects))
	for i, e := range effects {
		what, note := query.DescribeEffect(e)
		lines[i] = effectLine{Kind: string(e.Kind), What: what, Note: note}
		switch {
		case e.Kind == events.EffectUseSecret:
			lines[i].URL = link("/search", "secret", e.Target)
		case e.Host != "":
			lines[i].URL = link("/search", "host", e.Host)
		case e.Path != "":
			lines[i].URL = link("/search", "path", e.Path)
		}
	}
	return lines
}

type eventView struct {
	*detail
	Leaf, Stored string
	Proof        string
	// Unproved says why there is no proof.
	Unproved error
	Previous string
	Next     string
}

func (s *Server) event(r *http.Request, f *frame) (view, error) {
	seq, err := parseSeq(r.PathValue("seq"))
	if err != nil {
		return nil, err
	}
	f.Title, f.Section = fmt.Sprintf("Event %d", seq), "search"
	d, err := s.detail(r.Context(), f, seq)
	if err != nil {
		return nil, err
	}
	v := &eventView{detail: d, Leaf: query.Indent(d.Record.Leaf), Stored: query.Indent(d.Record.Detail)}
	proof, err := f.Log.Proof(seq)
	v.Proof, v.Unproved = string(proof), err
	if seq > 0 {
		v.Previous = f.Log.Event(seq - 1)
	}
	if seq+1 < f.Status.Size {
		v.Next = f.Log.Event(seq + 1)
	}
	return v, nil
}

func (s *Server) proof(w http.ResponseWriter, r *http.Request) {
	seq, err := parseSeq(r.PathValue("seq"))
	var m *machine
	if err == nil {
		m, err = s.machine(r)
	}
	if err == nil {
		_, err = query.Get(m, seq)
	}
	var proof []byte
	if err == nil {
		proof, err = m.Proof(seq)
	}
	if err != nil {
		http.Error(w, err.Error(), statusOf(err))
		return
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("Content-Disposition", fmt.Sprintf(`attachment; filename="event-%d.tlog-proof"`, seq))
	_, _ = w.Write(proof)
}
