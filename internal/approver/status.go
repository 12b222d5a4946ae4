package approver

import (
	"crypto/ed25519"

	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/projections"
)

// A Status describes the enrolled key, as `approver status --json` prints it.
type Status struct {
	Enrolled bool              `json:"enrolled"`
	ID       string            `json:"id,omitzero"`
	Key      ed25519.PublicKey `json:"key,omitempty"`
	Since    uint64            `json:"since,omitzero"`
	File     string            `json:"file,omitzero"`
	// Problem says why the key's file cannot be used.
	Problem string              `json:"problem,omitzero"`
	Resets  []projections.Cause `json:"resets"`
}

// StatusOf describes the approver that state names.
func StatusOf(dir home.Dir, state *projections.State) Status {
	if !state.Authority.Enrolled() {
		return Status{}
	}
	key := state.Authority.Key
	status := Status{Enrolled: true, ID: ID(key), Key: key, Since: state.Authority.Since, File: Path(dir, key), Resets: state.Resets}
	if _, err := Load(dir, key); err != nil {
		status.Problem = err.Error()
	}
	return status
}
