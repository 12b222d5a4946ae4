package witness

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/fwlog/fwlog/internal/offsite"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/projections"
)

// Status is what a home knows of one witness, without asking it.
type Status struct {
	URL       string            `json:"url"`
	Key       string            `json:"key"`
	Condition offsite.Condition `json:"state"`
	// Cosigned counts the events that it had vouched for when it was last Reached,
	// by its own clock, and Pending those that it is still owed.
	Cosigned uint64    `json:"cosigned"`
	Pending  uint64    `json:"pending"`
	Reached  time.Time `json:"reached,omitzero"`
	Error    string    `json:"error,omitzero"`
}

// Statuses describes the witnesses that are in force or yet to be shown their
// removal, in order of address. It needs no daemon and no network.
func Statuses(dir home.Dir, state *projections.State) []Status {
	var statuses []Status
	for _, url := range slices.Sorted(maps.Keys(state.Offsite.Witnesses)) {
		w := *state.Offsite.Witnesses[url]
		record := load(dir, state.Authority.Origin, w.WitnessAdd)
		if record.dismisses(w) {
			continue
		}
		latest := record.Cosignature
		s := Status{URL: url, Key: w.Key, Cosigned: latest.Size, Reached: latest.Time, Error: cmp.Or(record.Diverged, record.Error)}
		s.Pending = max(offsite.Owed(w.Removed, state.Size), latest.Size) - latest.Size
		s.Condition = offsite.Standing{Diverged: record.Diverged != "", Removed: w.Removed != 0, Failed: record.Error != "", Pending: s.Pending}.Condition()
		statuses = append(statuses, s)
	}
	return statuses
}

// Fault reports whether the witness shows that the log is not what it was. One
// that is merely out of reach is no fault.
func (s Status) Fault() bool { return s.Condition == offsite.Diverged }

// Describe says how the witness stands, in a phrase that may quote it: whoever
// shows that must escape it.
func (s Status) Describe(now time.Time) string {
	switch s.Condition {
	case offsite.Diverged:
		return s.Error
	case offsite.Current:
		return "has cosigned all " + term.Count(s.Cosigned, "event")
	}
	text := term.Count(s.Pending, "event") + " to cosign"
	if s.Condition == offsite.Removing {
		text = "removed, with " + text + " first"
	}
	if !s.Reached.IsZero() {
		text += ", last cosigned " + term.Ago(s.Reached, now)
	}
	if s.Error != "" {
		text += ": " + s.Error
	}
	return text
}

// dismisses reports whether w is removed, and owed nothing more.
func (r Record) dismisses(w projections.Witness) bool {
	return w.Removed != 0 && (r.Cosignature.Size > w.Removed || r.Abandoned == w.Removed)
}
