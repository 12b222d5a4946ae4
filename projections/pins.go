package projections

import (
	"slices"
	"time"

	"github.com/fwlog/fwlog/events"
)

// A Pin is one part of an MCP server, as it was last seen.
type Pin struct {
	events.Pin
	// Since is when it took that form.
	Since time.Time `json:"since"`
	// First is its digest on first sight, unless it was flagged then. Before is the
	// last of its earlier forms that was trusted.
	First  events.Digest `json:"first,omitzero"`
	Before events.Digest `json:"before,omitzero"`
}

// Trusts reports whether a pinned part may be used in the form that has digest:
// the one that it had on first sight, or one that a person has accepted.
func (s *State) Trusts(pin Pin, digest events.Digest) bool {
	return !digest.IsZero() && digest == pin.First || s.Queue.Accepted[digest] != 0
}

func (s *State) applyPins(ev *events.Event, seen *events.Pins) {
	pins := s.Pins[seen.Server]
	for _, part := range seen.Parts {
		i := slices.IndexFunc(pins, func(pin Pin) bool { return pin.Kind == part.Kind && pin.Name == part.Name })
		if i < 0 {
			i, pins = len(pins), append(pins, Pin{})
			if !part.Flagged {
				pins[i].First = part.Digest
			}
		} else if s.Trusts(pins[i], pins[i].Digest) {
			pins[i].Before = pins[i].Digest
		}
		pins[i].Pin, pins[i].Since = part, ev.Time
		put(&s.Pins, seen.Server, pins)
	}
}
