package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/daemon/client"
	"github.com/fwlog/fwlog/internal/judge"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/internal/log/sequencer"
	"github.com/fwlog/fwlog/internal/offsite"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/projections"
)

func (a *app) statusCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the log, the policy, the agents and what waits, on one screen",
		Long: `status reads the end of the log and starts no daemon. It exits 1 when the log is
damaged or cannot be written, or a remote or witness has seen another history.
'fwlog verify' checks the whole log, and 'fwlog doctor' the hooks.`,
		Example: "  fwlog status\n  fwlog status --json | jq .pending",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			s, err := a.gatherStatus(cmd.Context(), time.Now())
			if err != nil {
				return err
			}
			if asJSON {
				err = writeJSON(a.stdout, s)
			} else {
				err = s.table().Write(a.stdout, term.Detect(a.stdout))
			}
			if err == nil && s.faulty() {
				return errReported
			}
			return err
		},
	}
	jsonFlag(cmd, &asJSON)
	return cmd
}

// status is the JSON form of the status command.
type status struct {
	Home        home.Dir  `json:"home"`
	Key         string    `json:"key"`
	Successor   bool      `json:"successor"`
	Events      uint64    `json:"events"`
	SealedUntil time.Time `json:"sealed_until,omitzero"`
	Gaps        int       `json:"gaps"`
	Unwritten   bool      `json:"unwritten,omitzero"`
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

	Installed []string             `json:"installed"`
	LastCall  map[string]time.Time `json:"last_call"`
	Sessions  int                  `json:"sessions"`
	Today     projections.Totals   `json:"today"`
	Remotes   offsite.Statuses     `json:"remotes"`
	Witnesses offsite.Statuses     `json:"witnesses"`

	now time.Time
}

func (a *app) gatherStatus(ctx context.Context, now time.Time) (*status, error) {
	dir, err := a.home()
	if err != nil {
		return nil, err
	}
	state, err := a.state(ctx)
	if err != nil {
		return nil, err
	}
	followers := offsite.List(dir, state)
	s := &status{
		Home: dir, Key: state.Key(), Successor: state.IsSuccessor(), Events: state.Size, SealedUntil: state.Sealed.Time,
		Gaps: len(state.Gaps), Approver: state.Authority.Enrolled(), Pending: len(state.Queue.Pending(now)),
		LastCall: state.Agents.LastCall, Sessions: state.SessionCount(), now: now,
		Remotes: followers.Of(offsite.Remote), Witnesses: followers.Of(offsite.Witness), Unwritten: sequencer.Unwritten(dir),
	}
	if daemon, err := client.AskStatus(ctx, dir); err == nil {
		s.Daemon = &daemon
	} else {
		s.DaemonHung = errors.Is(err, client.ErrNoAnswer)
	}
	s.readPolicy(state)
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
func (s *status) readPolicy(state *projections.State) {
	standing := judge.PolicyStanding(s.Home.Policy(), state)
	text := standing.Text
	s.Policy, s.Unapplied = policy.Hash(text), standing.Unapplied
	if standing.Broken != nil {
		s.PolicyError = standing.Broken.Error()
	}
	s.Mode = "enforce"
	if inForce, err := policy.Parse(text); err == nil && inForce.Shadow() {
		s.Mode = "shadow"
	}
}

func (s *status) followers() offsite.Statuses { return slices.Concat(s.Remotes, s.Witnesses) }

func (s *status) faulty() bool {
	return s.DaemonHung || s.Unwritten || s.Daemon != nil && s.Daemon.Outage != "" ||
		slices.ContainsFunc(s.followers(), offsite.Status.Fault)
}

func (s *status) table() *term.Table {
	table := term.NewTable()
	row := func(label, format string, args ...any) { table.Add(label, fmt.Sprintf(format, args...)) }
	warn := func(when bool, format string, args ...any) {
		if when {
			table.AddCells(term.Cell{}, term.Cell{Text: fmt.Sprintf(format, args...), Style: term.Yellow})
		}
	}
	row("home", "%s", s.Home)
	row("log", "%s, %s", term.Count(s.Events, "event"), s.sealed())
	warn(s.Successor, "it carries on from a damaged log")
	warn(s.Gaps > 0, "it has %s; see 'fwlog verify'", term.Count(s.Gaps, "gap"))
	warn(s.Unwritten, unwrittenFact)
	switch {
	case s.Daemon != nil:
		row("daemon", "%s", describeDaemon(*s.Daemon))
	case s.DaemonHung:
		row("daemon", "%v", client.ErrNoAnswer)
	default:
		row("daemon", "not running; the next hook call starts it")
	}

	source := "policy.toml"
	if s.Policy.IsZero() {
		source = "built in"
	}
	row("policy", "%s, mode %s", source, s.Mode)
	warn(s.Mode == "shadow", "verdicts are recorded, and nothing is stopped")
	warn(s.PolicyError != "", "policy.toml is broken, so the last good policy is in force: %s", s.PolicyError)
	warn(s.Unapplied, "policy.toml has an unapplied edit; run 'fwlog policy apply'")
	warn(!s.PausedUntil.IsZero(), "paused until %s", term.Time(s.PausedUntil, s.now))
	warn(s.Stopped, "all sessions are stopped; run 'fwlog session resume --all'")

	if s.Approver {
		row("approver", "enrolled")
	} else {
		row("approver", "none, so holds cannot be approved; run 'fwlog approver init'")
	}
	for _, reset := range s.Resets {
		warn(true, "the passphrase was RESET at %s, without the old key's signature", term.Time(reset, s.now))
	}
	warn(s.Pending > 0, "%s waiting; run 'fwlog queue review'", term.Count(s.Pending, "hold"))

	row("agents", "%s", cmp.Or(s.agents(), "none; run 'fwlog install'"))
	row("today", "%s: %d asked, %d held, %d denied (UTC)", term.Count(s.Today.Calls, "call"), s.Today.Asked, s.Today.Held, s.Today.Denied)
	for _, f := range s.followers() {
		row(string(f.Kind), "%s: %s", f.Name, f.Describe(s.now))
	}
	return table
}

func (s *status) sealed() string {
	if s.SealedUntil.IsZero() {
		return "not sealed yet"
	}
	return "sealed until " + term.Time(s.SealedUntil, s.now)
}

func (s *status) agents() string {
	names := slices.AppendSeq(slices.Clone(s.Installed), maps.Keys(s.LastCall))
	slices.Sort(names)
	names = slices.Compact(names)
	for i, name := range names {
		if last, ok := s.LastCall[name]; ok {
			names[i] += " (last call " + term.Ago(last, s.now) + ")"
		} else {
			names[i] += " (no call yet)"
		}
	}
	return strings.Join(names, ", ")
}
