package events

import (
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// An Erase records that the details of the events in its leaf's Erases were taken
// out of the home.
type Erase struct {
	Reason string `json:"reason"`
	// StandIns are what a fold reads in place of those details, in the same order.
	StandIns []StandIn `json:"stand_ins"`
}

// A StandIn is an erased detail, cut down to what the state needs of it.
type StandIn struct {
	Seq    uint64         `json:"seq"`
	Detail jsontext.Value `json:"detail,omitzero"`
}

// EventType implements [Detail].
func (*Erase) EventType() Type { return TypeErase }

// erasable is a closed list, so that the detail of a new type cannot be erased
// until [NewStandIn] knows what a fold needs of it.
var erasable = []Type{
	TypeDecision, TypeResult, TypePrompt,
	TypeSubagentStop, TypeTurnEnd, TypeConfigChange, TypeNotice, TypeMalformed, TypeSandboxBlocked,
}

// Erasable reports whether the event's detail may be erased.
func (l *Leaf) Erasable() bool {
	return l.Routine() && (slices.Contains(erasable, l.Type) || l.Type.IsExternal())
}

// NewStandIn returns what stays of ev's detail once that is erased: all that makes
// later verdicts stricter, nothing that granted anything, and no free text. It
// keeps the paths and hosts that the state holds.
func NewStandIn(ev Event) (StandIn, error) {
	if !ev.Erasable() {
		return StandIn{}, fmt.Errorf("event %d is a %s event, and the state cannot do without its detail", ev.Seq, ev.Type)
	}
	var left Detail
	switch d := ev.Detail.(type) {
	case *Decision:
		left = d.standIn(ev.Seq)
	case *Result:
		left = &Result{
			Decision: d.Decision, Status: d.Status, Output: d.Output, Taint: d.standIn(ev.Seq), Secrets: d.Secrets,
			MoreSecrets: d.MoreSecrets, Decoys: d.Decoys, Page: d.Page, Unaccepted: d.Unaccepted, Marks: d.Marks,
		}
	case *Prompt:
		left = &Prompt{Typed: d.Typed, Refusals: d.Refusals, Scope: d.Scope}
	default:
		return StandIn{Seq: ev.Seq}, nil // no fold reads it
	}
	detail, err := json.Marshal(left, detailOptions)
	return StandIn{ev.Seq, detail}, err
}

// For returns the erased event of leaf, as a fold is to see it.
func (s StandIn) For(leaf Leaf) (Event, error) {
	if len(s.Detail) == 0 {
		s.Detail = jsontext.Value("{}")
	}
	ev, err := decode(leaf, s.Detail)
	ev.Erased = true
	return ev, err
}

// Marks returns the marks of the decision or the result that s stands in for.
func (s StandIn) Marks() []Mark {
	var either struct {
		IfRun Consequences `json:"if_run"`
		Marks []Mark       `json:"marks"`
	}
	_ = json.Unmarshal(s.Detail, &either) // any other has none
	return append(either.IfRun.Marks, either.Marks...)
}

func (d *Decision) standIn(seq uint64) *Decision {
	left := &Decision{
		Facts: Facts{Action: d.Action, Schedules: d.Schedules, Unwritable: d.Unwritable, Late: d.Late, Task: d.Task},
		Outcome: Outcome{Approval: d.Approval, Review: d.Review, IfRun: Consequences{
			Taint: d.IfRun.standIn(seq), Spend: d.IfRun.Spend, Edits: d.IfRun.Edits, Marks: d.IfRun.Marks,
		}},
	}
	if d.Task != 0 {
		left.Dir = d.Dir
	}
	for _, leak := range d.Leaks {
		if leak.Decoy != "" {
			left.Leaks = append(left.Leaks, Leak{Decoy: leak.Decoy})
		}
	}
	for _, e := range d.Effects {
		left.Effects = append(left.Effects, e.standIn())
	}
	return left
}

func (e Effect) standIn() Effect {
	left := Effect{Kind: e.Kind, Role: e.Role, Network: e.Network, Channel: e.Channel, Traits: e.Traits}
	changes := e.Kind == EffectWrite || e.Kind == EffectDelete || e.Kind == EffectDiscard
	if changes || e.Role == RoleDecoy || e.Has(TraitManifest) {
		left.By, left.Path, left.Listed = e.By, e.Path, e.Listed
	}
	if e.Has(TraitNavigates) {
		left.Host = e.Host
	}
	return left
}

func (t Taint) standIn(seq uint64) Taint {
	// Each erased secret counts as another source, which ends the session's yeses.
	reword := func(words string) string {
		if words == "" {
			return ""
		}
		return fmt.Sprintf("what event %d read, which was erased", seq)
	}
	return Taint{Untrusted: reword(t.Untrusted), Sensitive: reword(t.Sensitive), Excused: reword(t.Excused), ExcusedSecret: reword(t.ExcusedSecret)}
}
