// Package replay judges calls again, away from the daemon and without writing
// anything: those in a log, those in an agent's transcripts, and dry runs.
package replay

import (
	"fmt"
	"iter"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/projections"
)

// A Log yields events in order.
type Log = iter.Seq2[events.Event, error]

// A Fold is the state after some events.
type Fold struct {
	State *projections.State
	// Time is that of the last event.
	Time time.Time
	// Partial is set when an event, or a detail that bears on verdicts, was
	// missing, as in a bundle of one range or one session.
	Partial bool

	policies map[string]*policy.Policy
	repos    map[events.Hash]*policy.Repo
}

func newFold() *Fold {
	return &Fold{State: new(projections.State), policies: map[string]*policy.Policy{}, repos: map[events.Hash]*policy.Repo{}}
}

// Rebuild folds all of log, from no snapshot.
func Rebuild(log Log) (*Fold, error) {
	f := newFold()
	for ev, err := range log {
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
	f.State.Apply(ev)
}

// lacks reports whether anything before ev is missing.
func (f *Fold) lacks(ev events.Event) bool { return f.Partial || ev.Seq != f.State.Size }

// inForce returns the policy that the log has put in force.
func (f *Fold) inForce() (*policy.Policy, error) {
	text := f.State.Policy.Text
	if f.policies[text] == nil {
		parsed, err := policy.Parse(text)
		if err != nil {
			return nil, fmt.Errorf("the policy of event %d: %w", f.State.Policy.Seq, err)
		}
		f.policies[text] = parsed
	}
	return f.policies[text], nil
}

// decide judges a recorded call's facts under p, by the state so far.
func (f *Fold) decide(p *policy.Policy, ev events.Event, facts events.Facts) (policy.Ruling, error) {
	hash := facts.RepoPolicy
	if !hash.IsZero() && f.repos[hash] == nil {
		text, known := f.State.RepoPolicies[hash]
		if !known {
			return policy.Ruling{}, fmt.Errorf("the log does not hold the %s that judged it", policy.RepoFile)
		}
		repo, err := policy.ParseRepo(text)
		if err != nil {
			return policy.Ruling{}, fmt.Errorf("the %s that judged it: %w", policy.RepoFile, err)
		}
		f.repos[hash] = repo
	}
	return policy.Decide(p, f.repos[hash], f.State, policy.Call{Session: ev.Session, Tool: ev.Tool, Time: ev.Time, Facts: facts}), nil
}

// An Answer is a verdict and the rules behind it.
type Answer struct {
	Verdict  events.Verdict `json:"verdict"`
	Enforced bool           `json:"enforced"`
	Rules    []string       `json:"rules"`
}

// String returns the verdict, in brackets if it stopped nothing.
func (a Answer) String() string {
	if !a.Enforced && a.Verdict != events.Allow {
		return "(" + string(a.Verdict) + ")"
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
		Recorded: Answer{ev.Verdict, ev.Enforced, ev.Rules},
		Replayed: Answer{ruling.Verdict, ruling.Enforced, ruling.Rules},
	}
}
