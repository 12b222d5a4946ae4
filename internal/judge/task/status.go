// Package task says how a task stands against its contract, and puts that into
// words for the agent and the person.
//
// The contract itself is read and enforced by package policy, and its evidence is
// folded by package projections. A [Status] follows from those and from one
// fingerprint of the workspace's files, so the log alone can give it.
package task

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/projections"
)

// A Status is how a task stands. It is the JSON form of 'fwlog task status'.
type Status struct {
	// Task is the seq of the event that started it, and Ended that of its end.
	Task      uint64 `json:"task"`
	Ended     uint64 `json:"ended,omitzero"`
	Workspace string `json:"workspace"`
	Objective string `json:"objective"`
	Mode      string `json:"mode"`
	// Complete is set when all the evidence is there and fresh.
	Complete bool   `json:"complete"`
	Evidence []Item `json:"evidence"`
	// SentBack counts the send-backs of all sessions.
	SentBack int                `json:"sent_back"`
	LastStop events.TaskOutcome `json:"last_stop,omitzero"`
}

// An Item is one piece of evidence that the contract asks for.
type Item struct {
	Name    string `json:"name"`
	Command string `json:"command,omitzero"`
	State   State  `json:"state"`
	// Grade is that of the evidence, or where it is missing, the one that is asked for.
	Grade policy.Grade `json:"grade"`
	// Event recorded it, and Session is where a hook saw it.
	Event    uint64          `json:"event,omitzero"`
	Session  string          `json:"session,omitzero"`
	Artifact events.Artifact `json:"artifact,omitzero"`
	Word     string          `json:"word,omitzero"`
	// Why says what made it stale, or why the latest run did not count.
	Why string `json:"why,omitzero"`
}

// A State says whether a piece of evidence counts.
type State string

// The states.
const (
	Fresh   State = "fresh"
	Stale   State = "stale"
	Failed  State = "failed"
	Missing State = "missing"
)

// StatusOf returns how a task stands. files is the workspace's [Fingerprint] now, or
// zero to go by the log alone.
func StatusOf(t *projections.Task, files events.Hash) (Status, error) {
	contract, err := policy.ContractOf(t)
	if err != nil {
		return Status{}, err
	}
	return StatusUnder(contract, t, files), nil
}

// StatusUnder is [StatusOf] for a caller that has read the task's contract.
func StatusUnder(contract *policy.Contract, t *projections.Task, files events.Hash) Status {
	s := Status{
		Task: t.Started.Seq, Ended: t.Ended.Seq, Workspace: t.Workspace, Objective: contract.Objective, Mode: contract.Mode(),
		LastStop: events.TaskOutcome(t.Stopped.What),
	}
	for _, times := range t.SentBack {
		s.SentBack += times
	}
	for _, need := range contract.Evidence {
		s.Evidence = append(s.Evidence, itemOf(t, need, files))
	}
	s.Complete = len(s.Missing()) == 0
	return s
}

// Logged returns how a task stands by the log alone.
func Logged(t *projections.Task) (Status, error) { return StatusOf(t, events.Hash{}) }

// All returns how each workspace's latest task stands by the log, the newest first.
func All(state *projections.State) (all []Status, err error) {
	newestFirst := func(a, b *projections.Task) int { return cmp.Compare(b.Started.Seq, a.Started.Seq) }
	for _, t := range slices.SortedFunc(maps.Values(state.Tasks), newestFirst) {
		status, err := Logged(t)
		if err != nil {
			return nil, err
		}
		all = append(all, status)
	}
	return all, nil
}

func itemOf(t *projections.Task, need policy.Requirement, files events.Hash) Item {
	item := Item{Name: need.Name, Command: need.Command.Text, State: Missing, Grade: need.Grade}
	if got, given := t.Evidence[need.Name]; given && (got.Person || gradeOf(got) == need.Grade) {
		item.Grade, item.Event, item.Session, item.Artifact, item.Word = gradeOf(got), got.Given.Seq, got.Session, got.Artifact, got.Given.What
		switch {
		case got.Failed:
			item.State = Failed
		case !got.Stale.IsZero():
			item.State, item.Why = Stale, fmt.Sprintf("%s in event %d", got.Stale.What, got.Stale.Seq)
		case !files.IsZero() && files != got.Files:
			item.State, item.Why = Stale, "the workspace's files have changed since"
		default:
			item.State = Fresh
		}
	}
	if doubt, doubted := t.Doubts[need.Name]; doubted && item.State != Fresh {
		item.Why = fmt.Sprintf("the run in event %d did not count: %s", doubt.Seq, doubt.What)
	}
	return item
}

func gradeOf(e projections.Evidence) policy.Grade {
	switch {
	case e.Person:
		return policy.Person
	case e.Artifact != events.Artifact{}:
		return policy.Artifact
	}
	return policy.Seen
}

// Missing names the evidence that is not there and fresh.
func (s Status) Missing() (names []string) {
	for _, item := range s.Evidence {
		if item.State != Fresh {
			names = append(names, item.Name)
		}
	}
	return names
}

// WaitsForPerson reports whether all that is missing is a person's word.
func (s Status) WaitsForPerson(contract *policy.Contract) bool {
	return !slices.ContainsFunc(s.Missing(), func(name string) bool {
		need, _ := contract.Requirement(name)
		return need.Grade != policy.Person
	})
}
