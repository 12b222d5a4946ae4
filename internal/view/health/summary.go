package health

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/daemon/client"
	"github.com/fwlog/fwlog/internal/judge"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/internal/log/retention"
	"github.com/fwlog/fwlog/internal/log/saved"
	"github.com/fwlog/fwlog/internal/log/sequencer"
	"github.com/fwlog/fwlog/internal/log/store"
	"github.com/fwlog/fwlog/internal/offsite"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/projections"
)

// A Summary is how a home stands now. It is the JSON form of the status command.
type Summary struct {
	Home        home.Dir        `json:"home"`
	Key         string          `json:"key"`
	Successor   bool            `json:"successor"`
	Events      uint64          `json:"events"`
	SealedUntil time.Time       `json:"sealed_until,omitzero"`
	Gaps        int             `json:"gaps"`
	Unwritten   bool            `json:"unwritten,omitzero"`
	Size        retention.Usage `json:"size"`
	// Overdue says that the log is beyond the limits of the policy's [retention].
	Overdue bool `json:"prune_due,omitzero"`
	// Daemon is absent when none runs or answers.
	Daemon     *client.Status `json:"daemon,omitzero"`
	DaemonHung bool           `json:"daemon_hung,omitzero"`

	Policy      events.Hash `json:"policy,omitzero"`
	Mode        string      `json:"mode"`
	Unapplied   bool        `json:"policy_unapplied"`
	PolicyError string      `json:"policy_error,omitzero"`
	PausedUntil time.Time   `json:"paused_until,omitzero"`
	Stopped     bool        `json:"stopped"`

	Approver bool        `json:"approver"`
	Resets   []time.Time `json:"approver_resets"`
	Pending  int         `json:"pending"`

	// Team is absent when the home has joined none.
	Team *Membership `json:"team,omitzero"`

	// Saved is absent when the folder of copies cannot be read.
	Saved *Saved `json:"saved,omitzero"`

	Installed []string             `json:"installed"`
	LastCall  map[string]time.Time `json:"last_call"`
	Sessions  int                  `json:"sessions"`
	Today     projections.Totals   `json:"today"`
	Remotes   offsite.Statuses     `json:"remotes"`
	Witnesses offsite.Statuses     `json:"witnesses"`
}

// Saved says how much room the copies for undo take, and what the policy allows them.
type Saved struct {
	Bytes    int64 `json:"bytes"`
	On       bool  `json:"on"`
	Days     int64 `json:"days"`
	MaxBytes int64 `json:"max_bytes"`
}

// Summarize reads the end of a home's log, and starts no daemon.
func Summarize(ctx context.Context, dir home.Dir, now time.Time) (*Summary, error) {
	h, err := retention.Open(ctx, dir)
	if err != nil {
		return nil, err
	}
	state := h.State
	followers := offsite.List(dir, state)
	s := &Summary{
		Home: dir, Key: state.Key(), Successor: state.IsSuccessor(), Events: state.Size, SealedUntil: state.Sealed.Time,
		Gaps: len(state.Gaps), Approver: state.Authority.Enrolled(), Pending: len(state.Queue.Pending(now)),
		LastCall: state.Agents.LastCall, Sessions: state.SessionCount(),
		Remotes: followers.Of(offsite.Remote), Witnesses: followers.Of(offsite.Witness), Unwritten: sequencer.Unwritten(dir),
	}
	if daemon, err := client.AskStatus(ctx, dir); err == nil {
		s.Daemon = &daemon
	} else {
		s.DaemonHung = errors.Is(err, client.ErrNoAnswer)
	}
	s.Team = membershipOf(state)
	if s.Size, err = h.Usage(now); err != nil {
		return nil, store.ReadError(err)
	}
	s.readPolicy(state, now)
	if state.Pause.Contains(now) {
		s.PausedUntil = state.Pause.Until
	}
	_, s.Stopped = state.Stopped(nil)
	for _, reset := range state.Resets {
		s.Resets = append(s.Resets, reset.Time)
	}
	for _, install := range state.Agents.Installs {
		s.Installed = append(s.Installed, install.Agent)
	}
	slices.Sort(s.Installed)
	s.Installed = slices.Compact(s.Installed)
	if today := state.Days[now.UTC().Format(time.DateOnly)]; today != nil {
		s.Today = *today
	}
	return s, nil
}

// readPolicy describes the policy that the next call would be judged by.
func (s *Summary) readPolicy(state *projections.State, now time.Time) {
	standing := judge.PolicyStanding(s.Home.Policy(), state)
	text := standing.Text
	s.Policy, s.Unapplied = policy.Hash(text), standing.Unapplied
	if standing.Broken != nil {
		s.PolicyError = standing.Broken.Error()
	}
	s.Mode = "enforce"
	inForce, err := policy.Parse(text)
	if err != nil {
		return
	}
	// Doctor reports a team's policy that cannot be read.
	if team, _ := new(policy.Resolver).Team(state); inForce.Shadow() && !team.Enforces() {
		s.Mode = "shadow"
	}
	s.Overdue = s.Size.Exceeds(inForce.Retention(), now)
	if size, err := saved.Size(s.Home); err == nil {
		saving := inForce.Saving()
		s.Saved = &Saved{size, !saving.Off, saving.Days, saving.MaxSize}
	}
}

// Followers returns the remotes and then the witnesses.
func (s *Summary) Followers() offsite.Statuses { return slices.Concat(s.Remotes, s.Witnesses) }

// Faulty reports whether the log cannot be written, or has had another history.
func (s *Summary) Faulty() bool {
	return s.DaemonHung || s.Unwritten || s.Daemon != nil && s.Daemon.Outage != "" ||
		slices.ContainsFunc(s.Followers(), offsite.Status.Fault)
}
