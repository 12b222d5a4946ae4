package replay

import (
	"maps"
	"slices"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/projections"
)

// A Summary is a session as it stands at some time, for people and scripts.
type Summary struct {
	ID        string `json:"id"`
	Agent     string `json:"agent"`
	Workspace string `json:"workspace"`
	// Branch is as of its latest start, and Files counts the paths that its calls named
	// to write or delete.
	Branch string    `json:"branch"`
	Files  int       `json:"files_changed"`
	First  time.Time `json:"first"`
	Last   time.Time `json:"last"`
	Ended  bool      `json:"ended"`
	Calls  int       `json:"calls"`
	Asked  int       `json:"asked"`
	Held   int       `json:"held"`
	Denied int       `json:"denied"`

	Untrusted      bool              `json:"untrusted"`
	UntrustedCause projections.Cause `json:"untrusted_cause,omitzero"`
	Sensitive      bool              `json:"sensitive"`
	SensitiveCause projections.Cause `json:"sensitive_cause,omitzero"`
	Stopped        bool              `json:"stopped"`
	StopCause      projections.Cause `json:"stop_cause,omitzero"`

	NamedHosts []string `json:"named_hosts"`
	// Grants are what the person's yeses and approvals stand for.
	Grants []events.Grant `json:"grants"`
	// Holds are the ids of its items in the queue.
	Holds   []string           `json:"holds"`
	Traffic map[string]Traffic `json:"traffic"`
	// UntrustedBytes count against an untrusted session's total budget.
	UntrustedBytes int64 `json:"untrusted_bytes"`
}

// Traffic is what a session sent to one host or MCP server.
type Traffic struct {
	Requests int   `json:"requests"`
	Bytes    int64 `json:"bytes"`
	// RecentRequests and BudgetBytes count against the budget that now applies.
	RecentRequests int   `json:"recent_requests"`
	BudgetBytes    int64 `json:"budget_bytes"`
}

// Summarise describes a session of state as it stands at now.
func Summarise(state *projections.State, session *projections.Session, now time.Time) Summary {
	totals := session.Totals
	s := Summary{
		ID: session.ID, Agent: session.Agent, Workspace: session.Workspace, Branch: session.GitBranch, Files: session.FilesChanged(),
		First: session.First.Time, Last: session.Last.Time, Ended: session.Ended,
		Calls: totals.Calls, Asked: totals.Asked, Held: totals.Held, Denied: totals.Denied,
		Untrusted: session.Untrusted.Active(), UntrustedCause: session.Untrusted.Cause,
		Sensitive: session.Sensitive.Active(), SensitiveCause: session.Sensitive.Cause,
		NamedHosts: session.NamedHosts, Grants: slices.Clone(session.Yeses),
		Traffic: map[string]Traffic{}, UntrustedBytes: session.UntrustedBytes,
	}
	s.StopCause, s.Stopped = state.Stopped(session)
	for _, id := range slices.Sorted(maps.Keys(state.Queue.Approvals)) {
		for _, grant := range state.Queue.Approvals[id].Grants {
			if state.Granted(session, grant, now) && !slices.Contains(s.Grants, grant) {
				s.Grants = append(s.Grants, grant)
			}
		}
	}
	for _, hold := range state.Queue.Pending(now) {
		if hold.Session == session.ID {
			s.Holds = append(s.Holds, hold.ID)
		}
	}
	for to, traffic := range session.Traffic {
		used := session.Usage(to)
		s.Traffic[to] = Traffic{traffic.Requests, traffic.Sent, used.Requests(now), used.Bytes}
	}
	return s
}
