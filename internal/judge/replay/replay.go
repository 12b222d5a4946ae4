// Package replay judges calls again, from the facts that a log holds, away from
// the daemon and without writing anything.
package replay

import (
	"iter"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/projections"
)

// A Log is some events in order.
type Log struct {
	// First returns the state before them, which is the caller's to change. It is nil
	// for a log that begins at event 0.
	First  func() (*projections.State, error)
	Events iter.Seq2[events.Event, error]
}

// A Fold is the state after some events.
type Fold struct {
	State *projections.State
	// Time is that of the last event.
	Time time.Time
	// Partial is set when an event, or a detail that bears on verdicts, was
	// missing, as in a bundle of one range or one session.
	Partial bool

	// erased are the sessions and runs of which a detail was erased.
	erased   map[string]bool
	policies policy.Resolver
}

func newFold() *Fold { return &Fold{State: new(projections.State), erased: make(map[string]bool)} }

// begin sets f to the state before log, and yields its events for f to apply.
func (f *Fold) begin(log Log) iter.Seq2[events.Event, error] {
	if log.First == nil {
		return log.Events
	}
	state, err := log.First()
	if err != nil {
		return func(yield func(events.Event, error) bool) { yield(events.Event{}, err) }
	}
	f.State = state
	return log.Events
}

// Rebuild folds all of log, from no snapshot.
func Rebuild(log Log) (*Fold, error) {
	f := newFold()
	for ev, err := range f.begin(log) {
		if err != nil {
			return nil, err
		}
		f.apply(ev)
	}
	return f, nil
}

func (f *Fold) apply(ev events.Event) {
	f.Partial = f.lacks(ev) || ev.Detail == nil && ev.Type != events.TypeGenesis && ev.Type != events.TypeSeal
	f.Time = ev.Time
	if ev.Erased {
		// Each of its kin shares its taint, and with that may lose a yes.
		f.erased[ev.Session] = true
		if session := f.State.Session(ev.Session); session != nil {
			for _, id := range session.Kin {
				f.erased[id] = true
			}
		}
	}
	f.State.Apply(ev)
}

// lacks reports whether anything before ev is missing.
func (f *Fold) lacks(ev events.Event) bool { return f.Partial || ev.Seq != f.State.Size }

// decide judges a recorded call's facts by the state so far, and by the policies that
// the log has put in force, but for those of the trial.
func (f *Fold) decide(trial policy.Trial, ev events.Event, facts events.Facts) (ruling policy.Ruling, err error) {
	layers, err := f.policies.Trying(trial, f.State, facts)
	if err != nil {
		return ruling, err
	}
	return policy.Decide(layers, f.State, policy.Call{Session: ev.Session, Tool: ev.Tool, Time: ev.Time, Facts: facts}), nil
}

// An Answer is a verdict and the rules behind it.
type Answer struct {
	Verdict  events.Verdict `json:"verdict"`
	Enforced bool           `json:"enforced"`
	Rules    []string       `json:"rules"`
	// Review is set on a hold that only one of the team's reviewers can approve.
	Review bool `json:"review,omitzero"`
}

// String returns the verdict, in brackets if it stopped nothing, or "review".
func (a Answer) String() string {
	if !a.Enforced && a.Verdict != events.Allow {
		return "(" + string(a.Verdict) + ")"
	}
	if a.Review {
		return "review"
	}
	return string(a.Verdict)
}

// A Difference is a recorded call that comes out otherwise when judged again.
type Difference struct {
	Seq      uint64 `json:"seq"`
	Session  string `json:"session"`
	Tool     string `json:"tool"`
	Command  string `json:"command"`
	Recorded Answer `json:"recorded"`
	Replayed Answer `json:"replayed"`
	// What says how they differ, where the answers do not show it.
	What string `json:"what,omitzero"`
}

func differenceOf(ev events.Event, decision *events.Decision, ruling policy.Ruling) Difference {
	return Difference{
		Seq: ev.Seq, Session: ev.Session, Tool: ev.Tool, Command: decision.Command,
		Recorded: Answer{ev.Verdict, ev.Enforced, ev.Rules, decision.Review},
		Replayed: Answer{ruling.Verdict, ruling.Enforced, ruling.Rules, ruling.Outcome.Review},
	}
}
