package fleet

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/fwlog/fwlog/events"
)

// maxSessions is how many of a log's latest sessions can be named by the start of their id.
const maxSessions = 32

// A Trail is what a log's leaves say of how its machine is kept.
type Trail struct {
	// Lapses holds the latest event of each kind of drift, since the log joined its team.
	Lapses map[DriftKind]Lapse `json:"lapses,omitempty"`
	// Pulse is that of the latest heartbeat.
	Pulse *events.Pulse `json:"pulse,omitzero"`
	// Joined is set once the log has joined a team, and Job is what it last joined for.
	Joined bool   `json:"joined,omitzero"`
	Job    string `json:"job,omitzero"`
	// Sessions are those that made the latest calls, the last one last.
	Sessions []string `json:"sessions,omitempty"`
}

// A Lapse is an event by which a machine loosened.
type Lapse struct {
	Seq  uint64    `json:"seq"`
	Time time.Time `json:"time"`
	What string    `json:"what"`
}

// follow takes in the log's next leaf. unenforced says that its verdicts, so far, only get recorded.
func (t *Trail) follow(leaf *events.Leaf, unenforced bool) {
	lapse := func(kind DriftKind, what string) {
		// A copy, since a page may be showing the old one.
		t.Lapses = maps.Collect(maps.All(t.Lapses))
		t.Lapses[kind] = Lapse{leaf.Seq, leaf.Time, what}
	}
	switch team := leaf.Team; {
	case leaf.Type == events.TypeDecision:
		if n := len(t.Sessions); n == 0 || t.Sessions[n-1] != leaf.Session {
			others := slices.DeleteFunc(slices.Clone(t.Sessions), func(id string) bool { return id == leaf.Session })
			t.Sessions = slices.Concat(others[max(0, len(others)+1-maxSessions):], []string{leaf.Session})
		}
		if !leaf.Enforced && t.Lapses[Paused].Seq+t.Lapses[Shadowed].Seq == 0 {
			lapse(Shadowed, "a verdict was not enforced")
		}
	case leaf.Type == events.TypePause:
		lapse(Paused, "enforcement was paused")
	case leaf.Type == events.TypePolicy && !leaf.Enforced:
		lapse(Shadowed, "its own policy was set to shadow mode")
	case leaf.Type == events.TypeUninstall:
		lapse(Uninstalled, "the hooks of "+leaf.Agent+" were uninstalled")
	case leaf.Type == events.TypeApproverReset:
		lapse(ApproverReset, "the approver's key was reset")
	case leaf.Type == events.TypeTeamLeave:
		lapse(Left, "it left the team")
	case team == nil:
	case leaf.Type == events.TypeTeamJoin && team.Member != nil:
		// What a machine did before it first joined is not the team's concern, unless it still holds.
		if !t.Joined {
			if t.Lapses = nil; unenforced {
				lapse(Shadowed, "it joined while verdicts were not enforced")
			}
		}
		t.Joined, t.Job = true, team.Member.Job
	case leaf.Type == events.TypeHeartbeat && team.Heartbeat != nil:
		// Only a change counts, so that one acknowledgement lasts while nothing changes.
		if faults := hookFaults(team.Heartbeat); faults != "" && faults != hookFaults(t.Pulse) {
			lapse(Unhooked, faults)
		}
		t.Pulse = team.Heartbeat
	}
}

func hookFaults(pulse *events.Pulse) string {
	if pulse == nil {
		return ""
	}
	var faults []string
	for _, hook := range pulse.Hooks {
		if hook.State != events.HooksOK {
			faults = append(faults, "the hooks of "+hook.Agent+" were "+string(hook.State))
		}
	}
	return strings.Join(faults, ", and ")
}
