package projections

import (
	"iter"
	"slices"
	"time"

	"github.com/fwlog/fwlog/events"
)

// maxReached bounds a run's memory of its acts. One that is forgotten is recorded again.
const maxReached = 512

// applyConnection folds a decision of a sandbox's proxy, to which no result will come.
func (s *Session) applyConnection(ev *events.Event, decision *events.Decision) {
	if ev.Verdict == events.Allow {
		s.Reached = newest(with(s.Reached, decision.Action), maxReached)
	}
}

func (s *State) applyTraffic(ev *events.Event, traffic *events.SandboxTraffic) {
	run := s.sessions.wake(ev)
	for _, host := range traffic.Hosts {
		if host.Metered {
			s.day(ev.Time).Sent += run.spendUpTo(ev.Time, host.Host, Sum{host.Requests, host.Sent})
		}
	}
}

// applySecretHost admits the host for which a run has been given a secret.
func (s *State) applySecretHost(ev *events.Event, use *events.VaultUse) {
	if ev.Agent == events.SandboxAgent && use.Host != "" {
		run := s.sessions.wake(ev)
		run.Hosts = with(slices.Clip(run.Hosts), events.SandboxHost{Host: use.Host, Why: events.HostSecret})
	}
}

// A Sum is so many requests, and the bytes that they send.
type Sum struct {
	Requests int   `json:"requests,omitzero"`
	Bytes    int64 `json:"bytes,omitzero"`
}

// foresee counts a request that a hook in this run has seen, and returns the bytes
// that this has cost.
func (s *Session) foresee(now time.Time, spend events.Spend) (charged int64) {
	foreseen := &s.traffic(spend.To).Foreseen
	foreseen.Requests += 1 + spend.More
	foreseen.Bytes += spend.Bytes
	return s.spendUpTo(now, spend.To, *foreseen)
}

// spendUpTo brings a run's spending on a host up to total. The hook and the proxy
// each keep a total of their own, of requests that are mostly the same. The run is
// charged the greater, so it pays once for a request, whichever reports it first.
func (s *Session) spendUpTo(now time.Time, host string, total Sum) (charged int64) {
	beyond := s.Beyond(host, total)
	s.spend(now, events.Spend{To: host, Bytes: beyond.Bytes, More: beyond.Requests - 1})
	return beyond.Bytes
}

// Beyond returns how much of a total for a host a run has yet to be charged.
func (s *Session) Beyond(host string, total Sum) Sum {
	var charged Traffic
	if traffic := s.Traffic[host]; traffic != nil {
		charged = *traffic
	}
	return Sum{max(total.Requests-charged.Requests, 0), max(total.Bytes-charged.Sent, 0)}
}

// CallsInside returns the calls that may be running in a run, with the session of each.
func (s *State) CallsInside(run *Session) iter.Seq2[*Session, OpenCall] {
	return func(yield func(*Session, OpenCall) bool) {
		for _, id := range run.Kin {
			session := s.Session(id)
			for i := 0; session != nil && i < len(session.Open); i++ {
				if !yield(session, session.Open[i]) {
					return
				}
			}
		}
	}
}

// hostsOf returns the hosts that a call makes requests of.
func hostsOf(effects []events.Effect) (hosts []string) {
	for _, e := range effects {
		if e.Host != "" && (e.Kind == events.EffectFetch || e.Kind == events.EffectSend) {
			hosts = with(hosts, e.Host)
		}
	}
	return hosts
}

// runID returns the id of the run that a session is in, or else its own.
func runID(session string) string {
	if _, run := events.SplitRun(session); run != "" {
		return run
	}
	return session
}
