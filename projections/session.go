package projections

import (
	"slices"
	"time"

	"github.com/fwlog/fwlog/events"
)

// A Session is what is known of one agent session and its subagents.
type Session struct {
	ID        string `json:"id"`
	Agent     string `json:"agent,omitzero"`
	Workspace string `json:"workspace,omitzero"`
	// Home is the home folder of the user that it runs as.
	Home string `json:"home,omitzero"`
	// GitRemote is the workspace's origin as it was when the session began.
	GitRemote  string `json:"git_remote,omitzero"`
	Transcript string `json:"transcript,omitzero"`
	First      Cause  `json:"first"`
	Last       Cause  `json:"last"`
	Ended      bool   `json:"ended,omitzero"`
	Totals     Totals `json:"totals,omitzero"`
	// Process is the agent process that ran it last.
	Process events.Process `json:"process,omitzero"`

	// Untrusted is set once it has read content that others wrote, and
	// Sensitive once it has read a secret.
	Untrusted Taint  `json:"untrusted,omitzero"`
	Sensitive Taint  `json:"sensitive,omitzero"`
	Switch    Switch `json:"switch,omitzero"`

	// NamedHosts are those that the person named in a prompt.
	NamedHosts []string `json:"named_hosts,omitempty"`
	// Yeses are what the person's answers in the agent's own prompt stand for.
	Yeses []events.Grant `json:"yeses,omitempty"`
	// Temp are the temporary files and folders that it wrote.
	Temp    []string `json:"temp,omitempty"`
	Secrets []Secret `json:"secrets,omitempty"`

	// Traffic is kept for each destination of an [events.Spend].
	Traffic map[string]*Traffic `json:"traffic,omitempty"`
	// UntrustedBytes is what it sent to all of them while untrusted, since that
	// budget was last renewed.
	UntrustedBytes int64 `json:"untrusted_bytes,omitzero"`

	// Open are the calls that may be running, the oldest first.
	Open []OpenCall `json:"open,omitempty"`
	// Runs are its latest results since an edit, the oldest first.
	Runs []Run `json:"runs,omitempty"`
}

// A Taint is a loss of trust, and the events behind it.
type Taint struct {
	// Cause is the first of them that has not been cleared.
	Cause  Cause `json:"cause,omitzero"`
	Latest Cause `json:"latest,omitzero"`
	// Cleared is the first that was, kept in case the clearing is voided.
	Cleared Cause `json:"cleared,omitzero"`
}

// Active reports whether the taint is in force.
func (t Taint) Active() bool { return !t.Cause.IsZero() }

func (t *Taint) add(ev *events.Event, what string) {
	if what == "" {
		return
	}
	t.Latest = causedBy(ev, what)
	if !t.Active() {
		t.Cause = t.Latest
	}
}

func (t *Taint) clear(through uint64) {
	if !t.Active() || t.Cause.Seq > through {
		return
	}
	if t.Cleared.IsZero() {
		t.Cleared = t.Cause
	}
	t.Cause = Cause{}
	if t.Latest.Seq > through {
		t.Cause = t.Latest
	}
}

func (t *Taint) restore() {
	if !t.Cleared.IsZero() {
		t.Cause, t.Cleared = t.Cleared, Cause{}
	}
}

// A Secret is one that a result showed to a session.
type Secret struct {
	Seq uint64 `json:"seq"`
	events.SeenSecret
}

func (s *Session) start(ev *events.Event, start *events.SessionStart) {
	// A session keeps the workspace that it began in, wherever it is resumed.
	if s.Workspace == "" {
		s.Workspace, s.Home, s.GitRemote = start.Workspace, start.Home, start.GitRemote
	}
	if start.Transcript != "" {
		s.Transcript = start.Transcript
	}
	s.Process = start.Process
	s.Ended = false
	s.Untrusted.add(ev, start.Untrusted)
	s.Sensitive.add(ev, start.Sensitive)
}

func (s *Session) name(hosts []string) {
	for _, host := range hosts {
		s.NamedHosts = with(s.NamedHosts, host)
	}
}

func (s *Session) clear(through uint64) {
	s.Untrusted.clear(through)
	s.Sensitive.clear(through)
}

func (s *Session) saw(seq uint64, seen events.SeenSecret) {
	if !slices.ContainsFunc(s.Secrets, func(known Secret) bool { return slices.Equal(known.Print, seen.Print) }) {
		s.Secrets = append(s.Secrets, Secret{seq, seen})
	}
}

// Window is the span over which requests and repeated calls are counted.
const Window = 10 * time.Minute

// inWindow also takes in the near future, so that a clock that steps back
// frees no budget, while one that was far ahead blocks nothing for good.
func inWindow(t, now time.Time) bool { return now.Sub(t).Abs() < Window }

// Traffic is what a session sent to one destination.
type Traffic struct {
	// Requests and Sent count from the start of the session.
	Requests int   `json:"requests"`
	Sent     int64 `json:"sent,omitzero"`
	// Clean and Untrusted count since the budget was last renewed, apart, so
	// that what a session sent while clean does not use up its smaller budget.
	Clean     Usage `json:"clean,omitzero"`
	Untrusted Usage `json:"untrusted,omitzero"`
}

// Usage is how much of one budget is gone.
type Usage struct {
	Bytes int64       `json:"bytes,omitzero"`
	Times []time.Time `json:"times,omitempty"`
}

// Requests counts the requests within [Window] of now.
func (u Usage) Requests(now time.Time) int {
	n := 0
	for _, t := range u.Times {
		if inWindow(t, now) {
			n++
		}
	}
	return n
}

// IsZero reports whether nothing has been used.
func (u Usage) IsZero() bool { return u.Bytes == 0 && len(u.Times) == 0 }

// Usage returns how much is gone of the budget that applies to a destination
// at the session's present trust.
func (s *Session) Usage(to string) Usage {
	if traffic := s.Traffic[to]; traffic != nil {
		return *s.usage(traffic)
	}
	return Usage{}
}

func (s *Session) usage(traffic *Traffic) *Usage {
	if s.Untrusted.Active() {
		return &traffic.Untrusted
	}
	return &traffic.Clean
}

func (s *Session) spend(now time.Time, spend events.Spend) {
	traffic := s.Traffic[spend.To]
	if traffic == nil {
		traffic = new(Traffic)
		put(&s.Traffic, spend.To, traffic)
	}
	traffic.Requests++
	traffic.Sent += spend.Bytes
	s.Totals.Sent += spend.Bytes
	if s.Untrusted.Active() {
		s.UntrustedBytes += spend.Bytes
	}
	usage := s.usage(traffic)
	usage.Bytes += spend.Bytes
	usage.Times = append(slices.DeleteFunc(usage.Times, func(t time.Time) bool { return !inWindow(t, now) }), now)
}

func (s *Session) renewBudgets(grants []events.Grant) {
	for _, grant := range grants {
		if grant.Kind != events.GrantBudget {
			continue
		}
		if grant.Target == "" {
			s.UntrustedBytes = 0
		} else if traffic := s.Traffic[grant.Target]; traffic != nil {
			traffic.Clean, traffic.Untrusted = Usage{}, Usage{}
		}
	}
}
