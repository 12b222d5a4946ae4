package projections

import (
	"cmp"
	"slices"
	"time"

	"github.com/fwlog/fwlog/events"
)

// A Session is what is known of one agent session and its subagents.
type Session struct {
	ID        string `json:"id"`
	Agent     string `json:"agent,omitzero"`
	Workspace string `json:"workspace,omitzero"`
	// Added are the folders that the person has added to it in this run.
	Added []string `json:"added,omitempty"`
	// Home is the home folder of the user that it runs as.
	Home string `json:"home,omitzero"`
	// GitRemote is the workspace's origin as it was when the session began.
	GitRemote string `json:"git_remote,omitzero"`
	// GitBranch is the branch that was checked out when it last started or resumed.
	GitBranch  string `json:"git_branch,omitzero"`
	Transcript string `json:"transcript,omitzero"`
	First      Cause  `json:"first"`
	Last       Cause  `json:"last"`
	Ended      bool   `json:"ended,omitzero"`
	Totals     Totals `json:"totals,omitzero"`
	// Process is the agent process that ran it last. A run has its own until it ends.
	Process events.Process `json:"process,omitzero"`

	// Delegated is when it last started a subagent.
	Delegated time.Time `json:"delegated,omitzero"`
	// Kin are its parents and subagents that are sessions of their own, its run, and
	// for a run the sessions in it. What taints one of them taints all.
	Kin []string `json:"kin,omitempty"`
	// Run is the sandbox that it is in. That is a session too, which admits Hosts.
	Run   string               `json:"run,omitzero"`
	Hosts []events.SandboxHost `json:"hosts,omitempty"`
	// Errands are the hosts that a run's agent contacts by itself.
	Errands []string `json:"errands,omitempty"`
	// Reached are the latest acts that a run's proxy was let do.
	Reached []events.Digest `json:"reached,omitempty"`

	// Untrusted is set once it has read content that others wrote, and
	// Sensitive once it has read a secret.
	Untrusted Taint  `json:"untrusted,omitzero"`
	Sensitive Taint  `json:"sensitive,omitzero"`
	Switch    Switch `json:"switch,omitzero"`

	// Unaccepted are the start-up files that it is untrusted for.
	Unaccepted Unaccepted `json:"unaccepted,omitzero"`

	// NamedHosts are those that the person named in a prompt.
	NamedHosts []string `json:"named_hosts,omitempty"`
	// NamedPaths and NamedActs are the scope that its prompts have given it.
	NamedPaths []string     `json:"named_paths,omitempty"`
	NamedActs  []events.Act `json:"named_acts,omitempty"`
	// Yeses are what the person's answers in the agent's own prompt stand for.
	Yeses []events.Grant `json:"yeses,omitempty"`
	// Unheard are the answers to its holds since it last began or got a prompt.
	Unheard []Answer `json:"unheard,omitempty"`
	// Requests are what the person's latest prompt asks for.
	Requests []events.Request `json:"requests,omitempty"`
	// SecretSources are the secret files and credentials that it has read.
	SecretSources []string `json:"secret_sources,omitempty"`
	// Links identify the latest addresses that its searches listed, and Scheduled
	// the prompts that it has had sent to itself.
	Links     []events.Digest `json:"links,omitempty"`
	Scheduled []events.Digest `json:"scheduled,omitempty"`
	// Page is the host that its browser is at.
	Page string `json:"page,omitzero"`
	// Wrote are the files that it has written or deleted.
	// Unconfirmed are those of them that only calls named which await a yes, or got none.
	Wrote       PathSet `json:"wrote,omitempty"`
	Unconfirmed PathSet `json:"unconfirmed,omitempty"`
	// Manifests holds the packages that each one listed before the session, being
	// untrusted, first changed it.
	Manifests map[string][]string `json:"manifests,omitempty"`
	// Temp are the temporary files and folders that it wrote.
	Temp    []string `json:"temp,omitempty"`
	Secrets []Secret `json:"secrets,omitempty"`
	// Unfollowed is set once it has seen secrets that are not among those.
	Unfollowed Taint `json:"unfollowed,omitzero"`

	// Traffic is kept for each destination of an [events.Spend].
	Traffic map[string]*Traffic `json:"traffic,omitempty"`
	// UntrustedBytes is what it sent to all of them while untrusted, since that
	// budget was last renewed.
	UntrustedBytes int64 `json:"untrusted_bytes,omitzero"`
	// ExcusedBytes is what a team's budget counts beyond that: what it sent while only the
	// person's word kept it clean, and before they renewed a budget of their own.
	ExcusedBytes int64 `json:"excused_bytes,omitzero"`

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
	// Excused is the first read that would have caused it, but for the person's own policy.
	Excused Cause `json:"excused,omitzero"`
}

// Ever returns a cause of the taint, even one that the person has cleared or excused.
func (t Taint) Ever() Cause { return cmp.Or(t.Cause, t.Cleared, t.Excused) }

// WasLifted reports whether the person has ever cleared or excused a cause of the taint.
func (t Taint) WasLifted() bool { return !t.Cleared.IsZero() || !t.Excused.IsZero() }

func (t *Taint) excuse(ev *events.Event, what string) {
	if what != "" && t.Excused.IsZero() {
		t.Excused = causedBy(ev, what)
	}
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
	if start.Source != events.SourceCompact {
		s.Added = nil
	}
	s.Process, s.GitBranch = start.Process, start.GitBranch
	s.Ended = false
	if start.Source != events.SourceUnseen {
		s.Unheard = nil
	}
	s.Untrusted.add(ev, start.Untrusted)
	s.Untrusted.excuse(ev, start.Excused)
	s.Sensitive.add(ev, start.Sensitive)
	s.Sensitive.excuse(ev, start.ExcusedSecret)
}

func (s *Session) widen(dirs []string) {
	for _, dir := range dirs {
		s.Added = with(s.Added, dir)
	}
}

func (s *Session) clear(through uint64) {
	s.Untrusted.clear(through)
	s.Sensitive.clear(through)
	s.Unfollowed.clear(through)
}

func (s *Session) saw(seq uint64, secrets []events.SeenSecret) (anyNew bool) {
	for _, seen := range secrets {
		if !slices.ContainsFunc(s.Secrets, func(known Secret) bool { return slices.Equal(known.Print, seen.Print) }) {
			s.Secrets, anyNew = append(s.Secrets, Secret{seq, seen}), true
		}
	}
	return anyNew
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
	// ExcusedClean and ExcusedUntrusted are what the person has taken off those by
	// renewing a budget of their own. A team's budget still counts them.
	ExcusedClean     Usage `json:"excused_clean,omitzero"`
	ExcusedUntrusted Usage `json:"excused_untrusted,omitzero"`
	// Foreseen is what the hooks in a run have seen go there.
	Foreseen Sum `json:"foreseen,omitzero"`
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

// plus returns the sum of two, without the requests that no longer count at now.
func (u Usage) plus(other Usage, now time.Time) Usage {
	times := slices.DeleteFunc(slices.Concat(u.Times, other.Times), func(t time.Time) bool { return !inWindow(t, now) })
	return Usage{u.Bytes + other.Bytes, times}
}

// Usage returns how much is gone of the budget that applies to a destination
// at the session's present trust.
func (s *Session) Usage(to string) Usage {
	if traffic := s.Traffic[to]; traffic != nil {
		return *s.usage(traffic)
	}
	return Usage{}
}

// TeamUsage is [Session.Usage] for a team's budget. What the session sent while it was
// clean only by the person's word counts as sent while untrusted.
func (s *Session) TeamUsage(to string, now time.Time) Usage {
	traffic := s.Traffic[to]
	if traffic == nil {
		return Usage{}
	}
	clean, untrusted := traffic.Clean.plus(traffic.ExcusedClean, now), traffic.Untrusted.plus(traffic.ExcusedUntrusted, now)
	switch {
	case s.Untrusted.WasLifted():
		return clean.plus(untrusted, now)
	case s.Untrusted.Active():
		return untrusted
	}
	return clean
}

func (s *Session) usage(traffic *Traffic) *Usage {
	if s.Untrusted.Active() {
		return &traffic.Untrusted
	}
	return &traffic.Clean
}

func (s *Session) traffic(to string) *Traffic {
	if s.Traffic[to] == nil {
		put(&s.Traffic, to, new(Traffic))
	}
	return s.Traffic[to]
}

func (s *Session) spend(now time.Time, spend events.Spend) {
	traffic := s.traffic(spend.To)
	traffic.Requests += 1 + spend.More
	traffic.Sent += spend.Bytes
	s.Totals.Sent += spend.Bytes
	if s.Untrusted.Active() {
		s.UntrustedBytes += spend.Bytes
	} else if s.Untrusted.WasLifted() {
		s.ExcusedBytes += spend.Bytes
	}
	usage := s.usage(traffic)
	usage.Bytes += spend.Bytes
	usage.Times = slices.DeleteFunc(usage.Times, func(t time.Time) bool { return !inWindow(t, now) })
	const mostAtOnce = 1 << 16 // more than one call can hold, so that no forged count fills the memory
	for range min(1+spend.More, mostAtOnce) {
		usage.Times = append(usage.Times, now)
	}
}

func (s *Session) renewBudgets(grants []events.Grant, now time.Time) {
	for _, grant := range grants {
		if grant.Kind != events.GrantBudget {
			continue
		}
		switch traffic := s.Traffic[grant.Target]; {
		case grant.Target == "" && grant.Own:
			s.UntrustedBytes, s.ExcusedBytes = 0, s.ExcusedBytes+s.UntrustedBytes
		case grant.Target == "":
			s.UntrustedBytes, s.ExcusedBytes = 0, 0
		case traffic != nil:
			traffic.renew(grant.Own, now)
		}
	}
}

func (t *Traffic) renew(onlyOwn bool, now time.Time) {
	if onlyOwn {
		t.ExcusedClean, t.ExcusedUntrusted = t.ExcusedClean.plus(t.Clean, now), t.ExcusedUntrusted.plus(t.Untrusted, now)
	} else {
		t.ExcusedClean, t.ExcusedUntrusted = Usage{}, Usage{}
	}
	t.Clean, t.Untrusted = Usage{}, Usage{}
}
