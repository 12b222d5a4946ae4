package fleet

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fwlog/fwlog/internal/offsite/remote"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/internal/team"
)

// A DriftKind is one way in which a machine has stopped being as its team wants it.
type DriftKind string

// The kinds of drift.
const (
	Diverged      DriftKind = "diverged" // its log is no longer the one that its copy began as
	NewLog        DriftKind = "new-log"  // it has begun another log, after losing or deleting its home
	Silent        DriftKind = "silent"
	Stale         DriftKind = "stale" // it lacks the latest revision of the team's policy
	Paused        DriftKind = "paused"
	Shadowed      DriftKind = "shadow"
	Uninstalled   DriftKind = "uninstalled"
	Unhooked      DriftKind = "hooks" // a heartbeat found hooks missing, broken or off
	ApproverReset DriftKind = "approver-reset"
	Left          DriftKind = "left"
)

// DriftKinds lists them all, the gravest first.
func DriftKinds() []DriftKind {
	return []DriftKind{Diverged, NewLog, Left, Uninstalled, Unhooked, Paused, Shadowed, ApproverReset, Stale, Silent}
}

// A Drift stands until an admin acknowledges it. Only silence and staleness also end by themselves.
type Drift struct {
	Kind DriftKind `json:"kind"`
	Text string    `json:"text"`
	// Mark tells it from a later drift of its kind.
	Mark         uint64                `json:"mark"`
	Acknowledged *team.Acknowledgement `json:"acknowledged,omitzero"`
}

// Demands are what a check asks of a fleet, beyond copies that verify.
type Demands struct {
	// Roster stands in for a team's membership.
	Roster Roster
	// Strict allows no gap.
	Strict bool
	// MaxSilence, unless zero, is the longest that a machine may send nothing.
	MaxSilence time.Duration
	// Policy requires the latest revision of the team's policy.
	Policy bool
	// Enforce requires that no machine has loosened its guard.
	Enforce bool
}

// unmet says which of a log's drifts fail the check.
func (d Demands) unmet(drifts []Drift) string {
	var problems []string
	for _, drift := range drifts {
		if d.fails(drift) {
			problems = append(problems, fmt.Sprintf("%s [%s]", drift.Text, drift.Kind))
		}
	}
	return strings.Join(problems, "; ")
}

func (d Demands) fails(drift Drift) bool {
	if drift.Acknowledged != nil {
		return false
	}
	switch drift.Kind {
	case Diverged, NewLog:
		return true
	case Silent:
		return d.MaxSilence > 0
	case Stale:
		return d.Policy
	default:
		return d.Enforce
	}
}

// usualSilence is when a team's machine is shown as silent, if no limit is demanded.
const usualSilence = 4 * team.BeatEvery

// A sender is what the logs under one name have in common.
type sender struct {
	first, latest *Log
	alarms        []team.Alarm
}

func (a *Audit) senders() map[string]*sender {
	senders := map[string]*sender{}
	for _, log := range a.Logs {
		s := senders[log.Sender]
		if s == nil {
			s = &sender{first: log, latest: log}
			senders[log.Sender] = s
		}
		if log.First < s.first.First {
			s.first = log
		}
		if log.Through > s.latest.Through {
			s.latest = log
		}
	}
	for _, alarm := range a.Alarms {
		if s := senders[alarm.Machine]; s != nil {
			if a.log(remote.Copy{Sender: alarm.Machine, Origin: alarm.Origin}) == nil {
				alarm.Origin = s.latest.Origin // so that it is shown somewhere
			}
			s.alarms = append(s.alarms, alarm)
		}
	}
	return senders
}

// drifts lists those of a log. s describes the log, and from is who sent it.
func (a *Audit) drifts(log *Log, s *Summary, from *sender, maxSilence time.Duration, now time.Time) (drifts []Drift) {
	member := a.member(log)
	if member != nil && !member.Active() {
		return nil
	}
	add := func(kind DriftKind, mark uint64, format string, args ...any) {
		drifts = append(drifts, Drift{Kind: kind, Mark: mark, Text: fmt.Sprintf(format, args...)})
	}
	for kind, lapse := range log.Trail.Lapses {
		add(kind, lapse.Seq, "%s (event %d, %s)", lapse.What, lapse.Seq, term.Ago(lapse.Time, now))
	}
	for _, alarm := range slices.Backward(from.alarms) {
		if alarm.Origin == log.Origin {
			add(Diverged, uint64(max(alarm.Time.UnixMicro(), 0)), "it found %s that its log is not the one that it had copied, as after a rollback", term.Ago(alarm.Time, now))
			break
		}
	}

	// A runner that ended with a seal, and a log that another has replaced, have no more to say.
	pool := member != nil && member.Role == team.Pool
	ended := len(s.Successors) > 0 || log.Sender != remote.Self && log != from.latest
	if pool {
		ended = s.Sealed > 0 && s.Sealed == s.Size-1
	}
	if member != nil {
		maxSilence = cmp.Or(maxSilence, usualSilence)
	}
	if silence := now.Sub(log.Heard); !ended && maxSilence > 0 && silence > maxSilence {
		if pool {
			add(Silent, s.Size, "it ended without a seal, or has sent nothing for %s", term.Duration(silence))
		} else {
			add(Silent, s.Size, "it has sent nothing for %s", term.Duration(silence))
		}
	}

	if member != nil {
		joined, policy := &log.State.Authority.Team, a.Membership.Policy
		if (!bytes.Equal(joined.Team, a.Seat.Team) || joined.Name != log.Sender) && log.Trail.Lapses[Left].Seq == 0 {
			add(Left, 0, "its log has not joined this team as %s", log.Sender)
		}
		if joined.PolicyRevision < policy.Number && (!ended || pool && log.Began.After(policy.Time)) {
			add(Stale, policy.Number, "it has revision %d of the team's policy, and the latest is %d", joined.PolicyRevision, policy.Number)
		}
		if !pool && log != from.first {
			add(NewLog, 0, "it has begun this log in place of %s", from.first.Origin)
		}
		a.markAcknowledged(log, drifts)
	}
	kinds := DriftKinds()
	slices.SortFunc(drifts, func(x, y Drift) int { return slices.Index(kinds, x.Kind) - slices.Index(kinds, y.Kind) })
	return drifts
}

func (a *Audit) markAcknowledged(log *Log, drifts []Drift) {
	for i, drift := range drifts {
		for _, ack := range a.Membership.Acknowledged {
			if ack.Origin == log.Origin && ack.Kind == string(drift.Kind) && ack.Mark == drift.Mark {
				drifts[i].Acknowledged = &ack
			}
		}
	}
}
