package policy

import (
	"cmp"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect"
	"github.com/fwlog/fwlog/projections"
)

// weighConnection judges what a sandbox's proxy is about to do. The session is the
// run. No hook's event is recorded there, so nothing from inside can count as a yes.
func (j *judgement) weighConnection(e events.Effect) {
	switch {
	case e.Has(events.TraitUnsafe):
		j.raise(e, concern{rule: RuleHostMismatch, subject: e.Host + ": " + e.Note})
	case e.Target != "":
		j.weighAddress(e)
	case sendsMore(e):
		j.checkWireBudgets(e)
	default:
		if !e.Has(events.TraitConnected) {
			j.weighHost(e)
		}
		j.checkLimits(e)
		j.checkWireBudgets(e)
	}
}

// weighHost holds a connection to a host that the run does not admit. An agent's own
// errand is refused outright, or each start would leave the same questions in the queue.
func (j *judgement) weighHost(e events.Effect) {
	if slices.Contains(j.session.Errands, e.Host) && !j.hasCallInside() && j.proxyStops(e.Host) {
		j.raise(e, concern{rule: RuleAgentErrand, subject: e.Host})
	}
	j.raise(e, j.hostConcern(e.Host))
}

func (j *judgement) hostConcern(host string) concern {
	return concern{rule: RuleSandboxHost, subject: host, waived: j.admits(host), consent: consentToConnect(host)}
}

func (j *judgement) hasCallInside() bool {
	for range j.state.CallsInside(j.session) {
		return true
	}
	return false
}

// proxyStops reports whether the session's run has no leave to connect to a host.
func (j *judgement) proxyStops(host string) bool {
	proxy := judgement{policy: j.policy, limits: j.limits, state: j.state, session: j.state.RunOf(j.session), call: j.call, untrusted: j.untrusted, isFloor: j.isFloor}
	proxy.raise(events.Effect{}, proxy.hostConcern(host))
	return len(proxy.objections) > 0
}

// foreseeProxy holds a call in a sandbox that would be asked about, and whose connection
// would then be held all the same. A yes in the agent's prompt comes from inside, and so
// opens nothing. One signed approval answers both. It also keeps the approval of a held
// call from opening a host that is not the person's to approve, and shows a reviewer the
// hosts that their approval opens.
func (j *judgement) foreseeProxy() {
	foresees := func(o objection) bool {
		return o.review || o.verdict == events.Ask || o.verdict == events.Hold && j.isBeyondApproval(RuleSandboxHost)
	}
	if j.session.Run == "" || !slices.ContainsFunc(j.objections, foresees) {
		return
	}
	for _, e := range j.call.Facts.Effects {
		leaves := (e.Kind == events.EffectFetch || e.Kind == events.EffectSend) && e.Host != "" && e.Network != events.NetworkLoopback
		if leaves && e.Channel != events.ChannelMCP && j.proxyStops(e.Host) && j.proxyStops(e.Host+sshPort) {
			j.raise(events.Effect{}, concern{rule: RuleSandboxHost, subject: e.Host, consent: grantOf(events.GrantConnect, e.Host), signed: true})
		}
	}
}

// admits reports whether a run may connect to a host without an approval of its own.
func (j *judgement) admits(host string) bool {
	var why []string
	if !j.personMayLift(RuleSandboxHost) {
		why = []string{events.HostModel, events.HostLogin, events.HostOrigin}
	}
	return runAdmits(j.session, host, why...) || j.isRegistry(host) || j.policy.allowedHosts.has(host) || j.policy.destinations.has(host, "") ||
		j.isOpened(host, RuleSandboxHost)
}

// runAdmits reports whether a run began with a host, for one of the reasons if any are given.
func runAdmits(run *projections.Session, host string, why ...string) bool {
	return slices.ContainsFunc(run.Hosts, func(admitted events.SandboxHost) bool {
		pattern, err := parseHost(admitted.Host)
		return err == nil && pattern.matches(host) && (len(why) == 0 || slices.Contains(why, admitted.Why))
	})
}

// isOpened reports whether the act is part of a call for which the person has
// signed an approval that names the host, and whether that lifts the rule.
func (j *judgement) isOpened(host, rule string) bool {
	for session, call := range j.state.CallsInside(j.session) {
		if call.Seq == j.call.Facts.PartOf && slices.Contains(call.Opens, asHookSpells(host)) {
			return j.state.Queue.SpentBy(session.ID, call, j.call.Time) && j.mayLift(j.state.Queue.Approvals[events.HoldID(session.ID, call.Action)], rule)
		}
	}
	return false
}

// sshPort is what the proxy is told of a host, and a command leaves out.
const sshPort = ":22"

func asHookSpells(host string) string { return strings.TrimSuffix(host, sshPort) }

// WholeOf returns the decision of the call in a run that is making requests of a
// host, or zero. It prefers one that was approved, and then the latest.
func WholeOf(state *projections.State, run *projections.Session, host string) uint64 {
	var approved, latest uint64
	host = asHookSpells(host)
	for _, call := range state.CallsInside(run) {
		if slices.Contains(call.Opens, host) {
			approved = max(approved, call.Seq)
		} else if slices.Contains(call.Hosts, host) {
			latest = max(latest, call.Seq)
		}
	}
	return cmp.Or(approved, latest)
}

// opens returns the hosts that an approved call may reach from inside a sandbox.
// The approval is for the call's words. Its effects also depend on files and
// variables, which a program inside could have changed since the person looked.
func (j *judgement) opens(approval *projections.Approval) (hosts []string) {
	if j.session.Run == "" {
		return nil
	}
	shown := append(effect.Hosts(j.call.Facts.Command), approval.Opens...)
	for _, grant := range approval.Grants {
		shown = append(shown, grant.Target)
	}
	for _, e := range j.call.Facts.Effects {
		if (e.Kind == events.EffectFetch || e.Kind == events.EffectSend) && slices.Contains(shown, e.Host) {
			hosts = appendNew(hosts, e.Host)
		}
	}
	return hosts
}

// stoppedHosts returns the hosts that the ruling on a call in a sandbox names as not admitted.
func (j *judgement) stoppedHosts() (hosts []string) {
	for _, o := range j.objections {
		if o.Rule == RuleSandboxHost && j.session.Run != "" {
			hosts = appendNew(hosts, o.Subject)
		}
	}
	return hosts
}

// consentToConnect is for one host. Having agreed to a hook's requests there is enough.
func consentToConnect(host string) consent {
	c := grantOf(events.GrantConnect, host)
	c.wider = []events.Grant{
		{Kind: events.GrantFetch, Target: host},
		{Kind: events.GrantService, Target: host},
		{Kind: events.GrantHost, Target: asHookSpells(host)},
	}
	return c
}

// weighAddress judges the address, not on the open internet, at which an admitted
// host has been found. Whoever owns a name can point it anywhere, so admitting the
// name is not enough, unless the person's own tools are set up to use it.
func (j *judgement) weighAddress(e events.Effect) {
	if e.Network == events.NetworkMetadata {
		return // checkDenied has judged it
	}
	spelledOut := e.Host == e.Target || e.Network == events.NetworkLoopback && effect.IsLoopback(e.Host)
	c := concern{rule: RulePrivateAddress, subject: e.Target, consent: consentToConnect(e.Target), waived: j.names(e.Target, RulePrivateAddress)}
	if spelledOut {
		c.consent, c.waived = consentToConnect(e.Host), c.waived || j.names(e.Host, c.rule) || j.isOpened(e.Host, c.rule)
	}
	if spelledOut || e.Network == events.NetworkPrivate {
		c.waived = c.waived || j.isRegistry(e.Host) || runAdmits(j.session, e.Host, events.HostModel, events.HostOrigin, events.HostSecret)
	}
	j.raise(e, c)
}

// names reports whether the person has written a host out, in the policy or in a flag
// that lifts the rule.
func (j *judgement) names(host, rule string) bool {
	isHost := func(p hostPattern) bool { return !p.subdomains && p.matches(host) }
	return slices.ContainsFunc(j.policy.allowedHosts, isHost) || j.personMayLift(rule) && slices.ContainsFunc(j.session.Hosts, func(admitted events.SandboxHost) bool {
		pattern, err := parseHost(admitted.Host)
		return err == nil && admitted.Why == events.HostFlag && isHost(pattern)
	})
}

// namesMetadata reports whether e is a connection to a metadata service that the person has named.
func (j *judgement) namesMetadata(e events.Effect) bool {
	if e.Kind != events.EffectConnect {
		return false
	}
	return j.names(cmp.Or(e.Target, e.Host), RuleMetadata)
}

// Metered reports whether what a run sends to a host counts against its budgets. As
// with a hook's calls, git's origin and the registries do not. Nor does the model,
// which is sent the whole conversation at each turn.
func Metered(state *projections.State, id, host string) bool {
	run := state.Session(id)
	free := run != nil && runAdmits(run, host, events.HostModel, events.HostLogin, events.HostOrigin)
	return !free && !slices.Contains(RegistryHosts(state.Registries), host)
}

// Unlogged returns how many of the bytes that a run's proxy has counted for its budgets
// the log does not hold yet.
func Unlogged(run *projections.Session, totals []events.HostTraffic) (bytes int64) {
	for _, total := range totals {
		bytes += run.Beyond(total.Host, projections.Sum{Bytes: total.Sent}).Bytes
	}
	return bytes
}

// checkWireBudgets objects if the totals that the proxy has counted would overspend.
func (j *judgement) checkWireBudgets(e events.Effect) {
	if !Metered(j.state, j.session.ID, e.Host) || j.isOpened(e.Host, RuleBudget) {
		return
	}
	beyond := j.session.Beyond(e.Host, projections.Sum{Requests: e.Count, Bytes: e.Bytes})
	j.checkSpending([]events.Spend{{To: e.Host, Bytes: beyond.Bytes, More: beyond.Requests - 1}})
}

// consentToSecret is for a placeholder that the proxy would replace, in each request
// of many. The model's key is needed for the agent to say anything at all.
func (j *judgement) consentToSecret(e events.Effect, subject string) (c consent, waived bool) {
	if !j.isRun() {
		return consent{}, false
	}
	return grantOf(events.GrantSecret, subject), runAdmits(j.session, e.Host, events.HostModel) || j.isOpened(e.Host, RuleUseSecret)
}

// isRun reports whether the act is a proxy's.
func (j *judgement) isRun() bool { return j.has(events.EffectConnect) }

// Repeats reports whether a ruling lets an act of a proxy through and has nothing to
// add to the log. Such acts are counted in the run's totals.
func Repeats(state *projections.State, call Call, ruling Ruling) bool {
	run, effects := state.Session(call.Session), call.Facts.Effects
	if run == nil || len(effects) == 0 || effects[0].Kind != events.EffectConnect || ruling.Verdict != events.Allow || ruling.Outcome.Approval != 0 {
		return false
	}
	return isLogged(run, &call.Facts)
}

// isLogged reports whether the log already holds the beginning of a proxy's act, or one like it.
func isLogged(run *projections.Session, facts *events.Facts) bool {
	return sendsMore(facts.Effects[0]) || slices.Contains(run.Reached, facts.Action)
}

// sendsMore reports whether e is only further bytes on a connection that is open.
func sendsMore(e events.Effect) bool {
	return e.Has(events.TraitConnected) && e.Scope == "" && e.Target == ""
}

// SpellHost returns the one spelling of a host, or of a pattern as a policy takes it.
func SpellHost(text string) (string, error) {
	pattern, err := parseHost(text)
	return pattern.String(), err
}
