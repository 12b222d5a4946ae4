package policy

import (
	"cmp"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/projections"
)

// A Call is a tool call as a decision records it.
type Call struct {
	Session, Tool string
	Time          time.Time
	Facts         events.Facts
}

// A Ruling is the answer to a [Call], and what it does to the state.
type Ruling struct {
	Verdict events.Verdict
	// Enforced is false in shadow mode and during a pause.
	Enforced bool
	// Rules are those that objected, the strictest first. A call that an
	// approval lets through keeps them.
	Rules   []string
	Outcome events.Outcome
	// Standing are the person's earlier yeses that spared a question.
	Standing []events.Grant
}

// Decide judges a call. It changes nothing, and its answer depends on its
// arguments alone.
func Decide(layers Layers, state *projections.State, call Call) Ruling {
	j := newJudgement(layers, state, call)
	for _, e := range call.Facts.Effects {
		j.weigh(e)
	}
	j.applyCustom()
	j.checkLeaks()
	j.checkBudgets()
	j.checkLoop()
	return j.rule()
}

// A judgement gathers the objections to one call.
type judgement struct {
	policy *Policy
	// limits are the policy's own, followed by those of each layer that tightens it.
	limits []*Limits

	state   *projections.State
	session *projections.Session
	call    Call
	roots   roots

	// untrusted is as of before the call: the agent chose the whole call before
	// it could read anything that the call brings in.
	untrusted bool
	// readsSecret is set when the call itself reads one, and so could send it.
	readsSecret bool

	objections []objection
	outcome    events.Outcome
	standing   []events.Grant
	// written are the files that the call has so far filled with its own text.
	written []string
}

type objection struct {
	verdict events.Verdict
	events.Reason
}

func newJudgement(layers Layers, state *projections.State, call Call) *judgement {
	session := state.Session(call.Session)
	if session == nil {
		session = &projections.Session{ID: call.Session}
	}
	j := &judgement{
		policy: layers.Own, limits: append([]*Limits{&layers.Own.Limits}, layers.Tighten...),
		state: state, session: session, call: call,
		roots:     roots{session.Home, session.Workspace},
		untrusted: session.Untrusted.Active(),
	}
	j.readsSecret = slices.ContainsFunc(call.Facts.Effects, j.isSecretRead)
	return j
}

// weigh judges one effect.
func (j *judgement) weigh(e events.Effect) {
	j.checkDenied(e)
	switch e.Kind {
	case events.EffectRun:
		j.weighRun(e)
	case events.EffectRead:
		j.weighRead(e)
	case events.EffectWrite, events.EffectDelete:
		j.weighChange(e)
	case events.EffectFetch, events.EffectSend:
		j.weighRequest(e)
	case events.EffectUseSecret:
		j.weighSecretUse(e)
	case events.EffectInstall:
		j.raise(e, concern{rule: RuleInstall, subject: e.Target, waived: j.policy.packages.has(e.Target)})
	case events.EffectReadCredential:
		j.raise(e, concern{rule: RuleCredentials, subject: e.By})
		j.taintSensitive("a credential from " + e.By)
	case events.EffectDiscard:
		j.outcome.IfRun.Edits = true
		j.raise(e, concern{rule: RuleDiscard, subject: e.By})
	case events.EffectUnknownTool:
		j.raise(e, concern{rule: RuleUnknownTool, subject: j.call.Tool})
	case events.EffectOversize:
		j.raise(e, concern{rule: RuleOversize, subject: cmp.Or(e.Note, e.By)})
		j.taintUntrusted("a call that was too large to judge")
	default:
		rule := cmp.Or(ruleOfEffect[e.Kind], RuleUnparsable)
		if e.Has(events.TraitInteractive) {
			rule = RuleInteractive
		}
		j.raise(e, concern{rule: rule, subject: cmp.Or(e.Note, e.By)})
	}
}

// ruleOfEffect holds the effects that are one rule whatever their details.
var ruleOfEffect = map[events.EffectKind]string{
	events.EffectInlineCode: RuleInlineCode,
	events.EffectRunStream:  RuleRunStream,
	events.EffectStartAgent: RuleStartAgent,
	events.EffectDestroy:    RuleDestroy,
	events.EffectElevate:    RuleSudo,
	events.EffectTamper:     RuleGuard,
	events.EffectUnparsable: RuleUnparsable,
}

// checkDenied applies what holds for every kind of effect.
func (j *judgement) checkDenied(e events.Effect) {
	if e.Role == events.RoleVital && e.Kind != events.EffectRead && e.Kind != events.EffectRun {
		j.raise(e, concern{rule: RuleWipe, subject: e.Path})
	}
	if e.Network == events.NetworkMetadata {
		j.raise(e, concern{rule: RuleMetadata, subject: e.Host})
	}
	for _, l := range j.limits {
		if l.deniedHosts.has(e.Host) {
			j.raise(e, concern{rule: RuleDeniedHost, subject: e.Host})
		}
		if e.Channel == events.ChannelMCP && l.deniedServers.has(e.Target) {
			j.raise(e, concern{rule: RuleDeniedServer, subject: e.Target})
		}
		for _, file := range []string{e.Path, e.From} {
			if l.deniedPaths.has(file, j.roots) {
				j.raise(e, concern{rule: RuleDeniedPath, subject: file})
			}
		}
	}
}

// A concern is a rule of the catalogue that a call meets. Whether it objects is
// up to the policies, the session's trust and the person's earlier answers.
type concern struct {
	rule, subject string
	// cause is the event that makes the rule apply, when that is not the taint.
	cause uint64
	// grant is what a yes would stand for, if anything.
	grant events.Grant
	// waived is set when the person's policy lists the subject as an exception.
	waived bool
}

// raise judges a concern about e, which is zero for one about the whole call.
func (j *judgement) raise(e events.Effect, c concern) {
	rule := mustLookup(c.rule)
	own, least := j.policy.Verdicts(rule), j.leastVerdicts(rule)
	verdict := own.in(j.untrusted)
	if c.waived || verdict != events.Allow && verdict != events.Deny && e.Kind != "" && j.customAllows(e) {
		own, verdict = Verdicts{}, events.Allow
	}
	verdict = strictest(verdict, least.in(j.untrusted))
	if verdict == events.Allow {
		return
	}
	if c.grant.Target != "" && verdict != events.Deny {
		if j.granted(c.grant) {
			return
		}
		j.outcome.Grants = appendNew(j.outcome.Grants, c.grant)
	}
	if c.cause == 0 && verdict.Stricter(strictest(own.Clean, least.Clean)) {
		c.cause = j.session.Untrusted.Cause.Seq
	}
	j.record(verdict, events.Reason{Rule: c.rule, Subject: c.subject, Cause: c.cause})
}

// leastVerdicts returns what the layers that tighten make of a rule. No exception
// in the person's own policy goes below that.
func (j *judgement) leastVerdicts(rule Rule) (least Verdicts) {
	for _, layer := range j.limits[1:] {
		set := layer.verdicts[rule.ID]
		least = Verdicts{strictest(least.Clean, set.Clean), strictest(least.Untrusted, set.Untrusted)}
	}
	return least
}

// granted reports whether an earlier yes stands. It does not for a call that
// reads a secret, just as it will not for the calls after that one.
func (j *judgement) granted(grant events.Grant) bool {
	if j.readsSecret || !j.state.Granted(j.session, grant, j.call.Time) {
		return false
	}
	j.standing = appendNew(j.standing, grant)
	return true
}

// Bounds on what a decision says about itself, beside the facts.
const (
	maxSubjects = 3
	maxWords    = 200 // bytes
)

func (j *judgement) record(verdict events.Verdict, reason events.Reason) {
	reason.Subject = clip(reason.Subject)
	said := 0
	for _, earlier := range j.objections {
		if earlier.Rule == reason.Rule && earlier.verdict == verdict {
			said++
		}
	}
	if said < maxSubjects {
		j.objections = appendNew(j.objections, objection{verdict, reason})
	}
}

// rule adds what the person has said about this call or session, and concludes.
func (j *judgement) rule() Ruling {
	call := j.call
	if rejection := j.state.Queue.Rejection(call.Session, call.Facts.Action, call.Time); rejection != nil {
		j.record(events.Deny, events.Reason{Rule: RuleRejected, Subject: rejection.Cause.What, Cause: rejection.Cause.Seq})
	}
	if call.Facts.Unwritable && j.needsLog() {
		j.record(events.Deny, events.Reason{Rule: RuleUnwritable})
	}
	stop, stopped := j.state.Stopped(j.session)
	if stopped {
		j.objections = nil
		j.record(events.Deny, events.Reason{Rule: RuleStopped, Subject: stop.What, Cause: stop.Seq})
	}

	r := j.sum()
	// The kill switch is the person's word on this very session, so it outranks a mode.
	r.Enforced = stopped || !j.policy.shadow && !j.state.Pause.Contains(call.Time)
	approval := j.state.Queue.Approval(call.Session, call.Facts.Action, call.Time)
	switch {
	case r.Verdict == events.Deny:
		r.Outcome.Grants = nil
		if r.Enforced {
			r.Outcome.IfRun = events.Consequences{}
		}
	case approval != nil && !call.Facts.Unwritable && covers(approval.Rules, r.Rules):
		r.Verdict, r.Outcome.Approval = events.Allow, approval.Seq
	case r.Verdict == events.Ask && !call.Facts.Attended:
		r.Verdict = events.Hold
	}
	return r
}

// sum lets the strictest objection win.
func (j *judgement) sum() Ruling {
	slices.SortStableFunc(j.objections, func(a, b objection) int {
		switch {
		case a.verdict.Stricter(b.verdict):
			return -1
		case b.verdict.Stricter(a.verdict):
			return 1
		}
		return 0
	})
	r := Ruling{Verdict: events.Allow, Outcome: j.outcome, Standing: j.standing}
	for _, o := range j.objections {
		r.Verdict = strictest(r.Verdict, o.verdict)
		r.Rules = appendNew(r.Rules, o.Rule)
		r.Outcome.Reasons = append(r.Outcome.Reasons, o.Reason)
	}
	return r
}

// needsLog reports whether the call must not go ahead unrecorded. A deletion
// that the person can be asked about may, since it is how a full disk is freed.
func (j *judgement) needsLog() bool {
	for _, o := range j.objections {
		freesSpace := o.Rule == RuleDeleteOutside || o.Rule == RuleWriteOutside && !j.has(events.EffectWrite)
		if o.verdict == events.Hold || o.verdict == events.Ask && (!freesSpace || !j.call.Facts.Attended) {
			return true
		}
	}
	return j.has(events.EffectUseSecret) || slices.ContainsFunc(j.call.Facts.Effects, func(e events.Effect) bool {
		return e.Kind == events.EffectSend && e.Network != events.NetworkLoopback
	})
}

func (j *judgement) has(kinds ...events.EffectKind) bool {
	return slices.ContainsFunc(j.call.Facts.Effects, func(e events.Effect) bool { return slices.Contains(kinds, e.Kind) })
}

func (j *judgement) taintUntrusted(what string) {
	j.outcome.IfRun.Untrusted = cmp.Or(j.outcome.IfRun.Untrusted, clip(what))
}

func (j *judgement) taintSensitive(what string) {
	j.outcome.IfRun.Sensitive = cmp.Or(j.outcome.IfRun.Sensitive, clip(what))
}

func covers(shown, rules []string) bool {
	return !slices.ContainsFunc(rules, func(rule string) bool { return !slices.Contains(shown, rule) })
}

func appendNew[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

// clip cuts s to about maxWords bytes, between characters.
func clip(s string) string {
	n := maxWords
	if len(s) <= n {
		return s
	}
	for n > 0 && !utf8.RuneStart(s[n]) {
		n--
	}
	return s[:n] + "…"
}
