package fleet

import (
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/offsite/remote"
)

// The modes of a machine.
const (
	Enforce = "enforce"
	Shadow  = "shadow" // verdicts are only recorded, by its policy or during a pause
)

// A Summary describes one log in a list.
type Summary struct {
	Name string `json:"name"`
	// Machine is the host name that the log claims.
	Machine string `json:"machine"`
	Origin  string `json:"origin"`
	Key     string `json:"key"`

	Size        uint64    `json:"size"`
	Sealed      uint64    `json:"sealed"`
	SealedUntil time.Time `json:"sealed_until,omitzero"`
	Withheld    uint64    `json:"withheld"`

	Gaps           int `json:"gaps"`
	ApproverResets int `json:"approver_resets"`
	BadSignatures  int `json:"bad_signatures"`
	// Policy is zero for the built-in one.
	Policy events.Hash `json:"policy,omitzero"`
	Mode   string      `json:"mode,omitzero"`

	// Predecessor and Successors are origins.
	Predecessor string   `json:"predecessor,omitzero"`
	Successors  []string `json:"successors"`

	// Heard is when its last commit arrived, by the cluster's clock.
	Heard  time.Time `json:"heard,omitzero"`
	Silent int64     `json:"silent_seconds"`
	// Left is set if that commit removes a remote, which explains a silence.
	Left  bool   `json:"left"`
	Fault string `json:"fault,omitzero"`
}

// Summaries describes each of a.Logs as of now.
func (a *Audit) Summaries(now time.Time) []Summary {
	type machineLog struct{ sender, key string }
	successors := map[machineLog][]string{}
	summaries := make([]Summary, len(a.Logs))
	for i, log := range a.Logs {
		summaries[i] = log.summary(now)
		if keys := log.predecessors(); len(keys) > 0 {
			last := keys[len(keys)-1]
			summaries[i].Predecessor = remote.OriginOf(last)
			// Anyone can name a predecessor, so the claim counts only from its machine.
			if old := (machineLog{log.Sender, last}); log.Sender != remote.Self || log.succeeds(last) {
				successors[old] = append(successors[old], log.Origin)
			}
		}
	}
	for i, log := range a.Logs {
		summaries[i].Successors = successors[machineLog{log.Sender, log.Key}]
	}
	return summaries
}

func (l *Log) summary(now time.Time) Summary {
	r := &l.State.Report
	s := Summary{
		Name: l.Name(), Machine: l.Machine, Origin: l.Origin, Key: l.Key,
		Size: r.Size, Sealed: r.Sealed, SealedUntil: r.SealedUntil, Withheld: r.Withheld,
		Gaps: len(r.Gaps), ApproverResets: len(r.Resets), BadSignatures: len(r.BadSignatures),
		Policy: l.Policy, Mode: Enforce, Heard: l.Heard, Left: l.Left,
	}
	if l.Shadow {
		s.Mode = Shadow
	}
	if !l.Heard.IsZero() {
		s.Silent = max(0, int64(now.Sub(l.Heard).Seconds()))
	}
	if fault := l.Fault(); fault != nil {
		s.Fault = fault.Error()
	}
	return s
}
