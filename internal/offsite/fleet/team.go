package fleet

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/offsite/remote"
	"github.com/fwlog/fwlog/internal/team"
	"github.com/fwlog/fwlog/internal/view/query"
	"github.com/fwlog/fwlog/projections"
	"github.com/fwlog/fwlog/verify"
)

// UpdateTeam reads the team's membership and its machines' alarms, if the audit has a Seat.
func (a *Audit) UpdateTeam(ctx context.Context, conn *remote.Conn) (err error) {
	if a.Seat == nil {
		return nil
	}
	membership, err := a.Seat.ReadMembership(ctx, conn)
	if err != nil {
		return err
	}
	alarms, read, err := a.Desk(conn).Alarms(ctx, a.AlarmsRead)
	if err != nil {
		return fmt.Errorf("read the machines' alarms: %w", err)
	}
	for _, alarm := range alarms {
		earlier := func(old team.Alarm) bool { return old.Machine == alarm.Machine && old.Origin == alarm.Origin }
		a.Alarms = append(slices.DeleteFunc(slices.Clone(a.Alarms), earlier), alarm)
	}
	a.Membership, a.AlarmsRead = membership, read
	return nil
}

// Desk returns the desk of the audit's Seat.
func (a *Audit) Desk(conn *remote.Conn) team.Desk {
	return team.Desk{Seat: a.Seat, Conn: conn, Membership: a.Membership}
}

// member returns who sent a log, or nil without a team or if it is none of its members.
func (a *Audit) member(log *Log) *team.Member {
	if a.Membership == nil {
		return nil
	}
	return a.Membership.Member(log.Sender)
}

// byMembership accepts any log of a member's. One that follows another is a drift.
func (a *Audit) byMembership(log *Log) (Result, string) {
	if a.member(log) == nil {
		return Extra, "the team has no member of that name"
	}
	return OK, ""
}

// absentMembers finds the machines that have sent no log.
func (a *Audit) absentMembers() (findings []Finding) {
	senders := a.senders()
	for _, member := range a.Membership.Members {
		if member.Active() && member.Role == team.Machine && senders[member.Name] == nil {
			findings = append(findings, Finding{Missing, "it was invited, and the cluster holds no log of it", Summary{Name: member.Name, Role: member.Role}})
		}
	}
	return findings
}

// Waiting lists the requests for review in the logs that verify, the oldest first.
func (a *Audit) Waiting() (waiting []team.Waiting) {
	for _, log := range a.Logs {
		if log.Fault() != nil || !a.member(log).Active() {
			continue
		}
		for _, request := range log.State.Authority.Team.Requests {
			// A runner that has ended never withdraws its requests.
			if !log.State.Authority.Team.Pool || time.Since(log.Heard) < projections.HoldLife {
				waiting = append(waiting, team.NewWaiting(log.Sender, log.Origin, log.Trail.Job, request))
			}
		}
	}
	slices.SortStableFunc(waiting, func(x, y team.Waiting) int { return x.Time.Compare(y.Time) })
	return waiting
}

// Stops returns the stops that no reviewer has ended, and any other that is still in
// force on a machine, such as one that the cluster has lost.
func (a *Audit) Stops(ctx context.Context, conn *remote.Conn) ([]events.Order, error) {
	stops, err := a.Desk(conn).Stops(ctx)
	for _, log := range a.Logs {
		// A runner that has ended will never record the end of its stops.
		if member := a.member(log); !member.Active() || member.Role == team.Pool {
			continue
		}
		for _, stop := range log.State.Authority.Team.Stops {
			if !slices.ContainsFunc(stops, stop.SameStop) {
				stops = append(stops, stop.Order)
			}
		}
	}
	return stops, err
}

// FindWaiting returns the request whose id is, or starts with, prefix. The id of its
// hold, which the agent was told, will do too.
func (a *Audit) FindWaiting(prefix string) (team.Waiting, error) {
	prefix = strings.ToLower(strings.TrimSpace(prefix))
	matches := slices.DeleteFunc(a.Waiting(), func(w team.Waiting) bool {
		return prefix == "" || !strings.HasPrefix(w.ID, prefix) && events.HoldID(w.Session, w.Action) != prefix
	})
	switch len(matches) {
	case 0:
		return team.Waiting{}, fmt.Errorf("nothing waits for review as %q; see 'fwlog fleet queue'", prefix)
	case 1:
		return matches[0], nil
	}
	return team.Waiting{}, fmt.Errorf("%q fits %d requests; see 'fwlog fleet queue'", prefix, len(matches))
}

// FindSession returns the one recent session, in any of logs, whose id is or starts
// with prefix, and its log.
func FindSession(logs []*Log, prefix string) (*Log, string, error) {
	type found struct{ machine, session string }
	exact, begun := map[found]*Log{}, map[found]*Log{}
	for _, log := range logs {
		for _, id := range log.Trail.Sessions {
			if id == prefix {
				exact[found{log.Sender, id}] = log
			} else if prefix != "" && (strings.HasPrefix(id, prefix) || query.ShortID(id) == prefix) {
				begun[found{log.Sender, id}] = log
			}
		}
	}
	if len(exact) > 0 {
		begun = exact
	}
	if len(begun) > 1 {
		return nil, "", fmt.Errorf("%q fits %d sessions; give more of its id, or name the machine", prefix, len(begun))
	}
	for match, log := range begun {
		return log, match.session, nil
	}
	return nil, "", fmt.Errorf("none of the latest sessions is %q; see 'fwlog fleet tail', or stop its whole machine", prefix)
}

// Events reads again the events that have passed. A copy that is no longer the one
// that was verified ends them with an error.
func (l *Log) Events(ctx context.Context, conn *remote.Conn) iter.Seq2[events.Event, error] {
	return func(yield func(events.Event, error) bool) {
		checker, err := verify.Resume(verify.State{}, verify.Options{Key: l.Key})
		if err != nil {
			yield(events.Event{}, err)
			return
		}
		for commit, err := range l.commits(ctx, conn) {
			if err == nil {
				err = checker.Add(commit)
			}
			for i := 0; i < len(commit.Records) && err == nil; i++ {
				var ev events.Event
				if ev, err = commit.Records[i].Decode(); err == nil && !yield(ev, nil) {
					return
				}
			}
			if err != nil {
				yield(events.Event{}, err)
				return
			}
		}
		if err := l.confirm(checker.Finish()); err != nil {
			yield(events.Event{}, err)
		}
	}
}
