package fleet

import (
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/offsite/remote"
	"github.com/fwlog/fwlog/internal/team"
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
	Erasures       int `json:"erasures,omitzero"`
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

	// Role and Retired are from the team's membership. Job is that of a runner in a pool.
	Role    team.Role `json:"role,omitzero"`
	Retired bool      `json:"retired,omitzero"`
	Job     string    `json:"job,omitzero"`
	// Revision is that of the team's policy, or 0.
	Revision uint64 `json:"policy_revision,omitzero"`
	// Heartbeat is the latest, if there has been one.
	Heartbeat *events.Pulse `json:"heartbeat,omitzero"`
	// Waiting counts its requests for review, and Stops the team's stops in force there.
	Waiting int     `json:"waiting,omitzero"`
	Stops   int     `json:"stops,omitzero"`
	Drift   []Drift `json:"drift,omitempty"`
}

// Summaries describes each of a.Logs as of now.
func (a *Audit) Summaries(now time.Time) []Summary { return a.summaries(0, now) }

func (a *Audit) summaries(maxSilence time.Duration, now time.Time) []Summary {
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
	senders := a.senders()
	for i, log := range a.Logs {
		s := &summaries[i]
		s.Successors = successors[machineLog{log.Sender, log.Key}]
		if member := a.member(log); member != nil {
			s.Role, s.Retired = member.Role, !member.Active()
		}
		s.Drift = a.drifts(log, s, senders[log.Sender], maxSilence, now)
	}
	return summaries
}

func (l *Log) summary(now time.Time) Summary {
	r, joined := &l.State.Report, &l.State.Authority.Team
	s := Summary{
		Name: l.Name(), Machine: l.Machine, Origin: l.Origin, Key: l.Key,
		Size: r.Size, Sealed: r.Sealed, SealedUntil: r.SealedUntil, Withheld: r.Withheld,
		Gaps: len(r.Gaps), ApproverResets: len(r.Resets), BadSignatures: len(r.BadSignatures), Erasures: len(r.Erasures),
		Policy: l.Policy, Mode: Enforce, Heard: l.Heard, Left: l.Left,
		Job: l.Trail.Job, Revision: joined.PolicyRevision, Heartbeat: l.Trail.Pulse, Waiting: len(joined.Requests), Stops: len(joined.Stops),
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
