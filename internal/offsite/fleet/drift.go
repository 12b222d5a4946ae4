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
	Damaged       DriftKind = "damaged"  // its copy is lost, or does not verify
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
	return []DriftKind{Damaged, Diverged, NewLog, Left, Uninstalled, Unhooked, Paused, Shadowed, ApproverReset, Stale, Silent}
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
	case Damaged, Diverged, NewLog:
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
func (a *Audit) drifts(log *Log, s *Summary, from *sender, maxSilence time.Duration, now time.Time) []Drift {
	d := drifting{log: log, summary: s, from: from, member: a.member(log), now: now}
	if result, problem := log.damage(); result != OK && d.member != nil {
		mark := log.Intact()
		if unsigned := log.State.Report.BadSignatures; log.Fault() == nil {
			mark = unsigned[len(unsigned)-1].Seq // such a log goes on growing
		}
		d.add(Damaged, mark, "%s", problem)
	}
	if log.Intact() > 0 && (d.member == nil || d.member.Active()) {
		d.findLapses()
		d.findSilence(maxSilence)
		if d.member != nil {
			d.findStraying(a.Seat.Team, a.Membership.Policy)
		}
	}
	if d.member != nil {
		d.markAcknowledged(a.Membership.Acknowledged)
	}
	kinds := DriftKinds()
	slices.SortFunc(d.found, func(x, y Drift) int { return slices.Index(kinds, x.Kind) - slices.Index(kinds, y.Kind) })
	return d.found
}

// drifting finds the drift of one log. member is nil outside a team.
type drifting struct {
	log     *Log
	summary *Summary
	from    *sender
	member  *team.Member
	now     time.Time
	found   []Drift
}

func (d *drifting) add(kind DriftKind, mark uint64, format string, args ...any) {
	d.found = append(d.found, Drift{Kind: kind, Mark: mark, Text: fmt.Sprintf(format, args...)})
}

func markOf(t time.Time) uint64 { return uint64(max(t.UnixMicro(), 0)) }

func (d *drifting) isRunner() bool { return d.member != nil && d.member.Role == team.Pool }

// hasEnded reports whether the log has no more to say: it is a runner's that ends in a
// seal, or another has taken its place.
func (d *drifting) hasEnded() bool {
	s := d.summary
	if d.isRunner() {
		return s.Sealed > 0 && s.Sealed == s.Size-1
	}
	return len(s.Successors) > 0 || d.log.Sender != remote.Self && d.log != d.from.latest
}

func (d *drifting) findLapses() {
	for kind, lapse := range d.log.Trail.Lapses {
		d.add(kind, lapse.Seq, "%s (event %d, %s)", lapse.What, lapse.Seq, term.Ago(lapse.Time, d.now))
	}
	for _, alarm := range slices.Backward(d.from.alarms) {
		if alarm.Origin == d.log.Origin {
			d.add(Diverged, markOf(alarm.Time), "it found %s that its log is not the one that it had copied, as after a rollback", term.Ago(alarm.Time, d.now))
			break
		}
	}
}

func (d *drifting) findSilence(limit time.Duration) {
	since, text := d.log.Heard, "it has sent nothing for %s"
	switch {
	case d.isRunner():
		text = "it ended without a seal, or has sent nothing for %s"
	case d.member != nil:
		// Calls through one agent say nothing of another's hooks, so only a heartbeat counts.
		since, text = d.log.Beat, "it has sent no heartbeat for %s"
	}
	if d.member != nil {
		limit = cmp.Or(limit, usualSilence)
	}
	if silence := d.now.Sub(since); limit > 0 && silence > limit && !d.hasEnded() {
		d.add(Silent, markOf(since), text, term.Duration(silence))
	}
}

// findStraying holds a member's log against the team with that key and policy.
func (d *drifting) findStraying(key []byte, policy team.Policy) {
	log, joined := d.log, &d.log.State.Authority.Team
	switch {
	case log.Trail.Lapses[Left].Seq != 0 && !joined.Joined():
	case !bytes.Equal(joined.Team, key) || joined.Name != log.Sender:
		d.add(Left, 0, "its log has not joined this team as %s", log.Sender)
	case log.Left:
		d.add(Left, d.summary.Size, "it removed a remote, and has sent nothing since")
	}
	if joined.PolicyRevision < policy.Number && (!d.hasEnded() || d.isRunner() && log.Began.After(policy.Time)) {
		d.add(Stale, policy.Number, "it has revision %d of the team's policy, and the latest is %d", joined.PolicyRevision, policy.Number)
	}
	if !d.isRunner() && log != d.from.first {
		d.add(NewLog, 0, "it has begun this log in place of %s", d.from.first.Origin)
	}
}

func (d *drifting) markAcknowledged(all []team.Acknowledgement) {
	for i, drift := range d.found {
		for _, ack := range all {
			if ack.Origin == d.log.Origin && ack.Kind == string(drift.Kind) && ack.Mark == drift.Mark {
				d.found[i].Acknowledged = &ack
			}
		}
	}
}
