package client

import (
	"github.com/oklog/ulid/v2"

	"github.com/fwlog/fwlog/events"
)

// SandboxMethod records one of a sandbox's own events.
const SandboxMethod Method[SandboxReport, None] = "sandbox.record"

// RegistriesLearntMethod reports whether the log has the person's package registries.
const RegistriesLearntMethod Method[None, bool] = "registries.learnt"

// A SandboxReport holds one of the three details.
type SandboxReport struct {
	// ID becomes the event's, so that a retry is not recorded twice.
	ID      ulid.ULID              `json:"id"`
	Run     string                 `json:"run"`
	Start   *events.SandboxStart   `json:"start,omitzero"`
	Blocked *events.SandboxBlocked `json:"blocked,omitzero"`
	Exit    *events.SandboxExit    `json:"exit,omitzero"`
}

// Detail returns the one that is set, or nil.
func (r SandboxReport) Detail() events.Detail {
	switch {
	case r.Start != nil:
		return r.Start
	case r.Blocked != nil:
		return r.Blocked
	case r.Exit != nil:
		return r.Exit
	}
	return nil
}
