package policy

import (
	"cmp"
	"slices"
	"strings"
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
	// Standing are the person's yeses and requests that spared a question, and
	// Allowances the seqs of the project's that did.
	Standing   []events.Grant
	Allowances []uint64
}

// Decide judges a call. It changes nothing, and its answer depends on its
// arguments alone.
func Decide(layers Layers, state *projections.State, call Call) Ruling {
	return weighAll(layers, state, call).rule()
}

// IfRun returns what a call does to its session when it has run, whatever its
// verdict would be.
func IfRun(layers Layers, state *projections.State, call Call) events.Consequences {
	return weighAll(layers, state, call).outcome.IfRun
}

func weighAll(layers Layers, state *projections.State, call Call) *judgement {
	j := newJudgement(layers, state, call)
	for _, e := range call.Facts.Effects {
		j.weigh(e)
	}
	j.weighWhole()
	return j
}

// weighWhole applies the rules that are about no one effect.
func (j *judgement) weighWhole() {
	j.applyCustom(events.Effect{})
	j.checkPin()
	j.checkTask(events.Effect{})
	j.checkLeaks()
	j.checkBudgets()
	j.checkLoop()
	j.adoptOthers()
	j.foreseeProxy()
}

// A judgement gathers the objections to one call.
type judgement struct {
	policy *Policy
	// limits are the policy's own, followed by those of each layer that tightens it.
	limits []*Limits
	// contract is that of the layer which has one.
	contract *Contract
	// floor and named judge the same call by the team's floor and by the rules that the
	// person has named, where there is a team. isFloor is set in the first of them.
	floor, named *judgement
	isFloor      bool
	// locked is set when the team lets the person loosen nothing.
	locked bool
	// enforced is false in shadow mode and during a pause.
	enforced bool

	state   *projections.State
	session *projections.Session
	call    Call
	roots   roots

	// untrusted is as of before the call: the agent chose the whole call before
	// it could read anything that the call brings in.
	untrusted bool
	// readsSecret is set when the call itself reads one, and so could send it.
	readsSecret bool
	// learnsSecret is set when that is one which the session had not read before.
	learnsSecret bool
	// leavesMachine is set when it makes a request of another machine.
	leavesMachine bool

	objections []objection
	outcome    events.Outcome
	standing   []events.Grant
	allowances []uint64
	// ungrantable is set by an objection that no allowance could lift.
	ungrantable bool
	// written are the files that the call has so far filled with its own text, and
	// copied those that it has copied or moved.
	written, copied map[string]bool
	// marks are those of outcome, for looking up.
	marks projections.Marks
	// allowed remembers which programs the person's own rules allow.
	allowed map[string]bool
	// trail spells out all that weighing has come to, for [Condense].
	trail []byte
}

type objection struct {
	verdict events.Verdict
	events.Reason
	// review is set when only a reviewer can approve it.
	review bool
}

func newJudgement(layers Layers, state *projections.State, call Call) *judgement {
	session := state.Session(call.Session)
	if session == nil {
		session = &projections.Session{ID: call.Session}
	}
	if layers.Team != nil {
		return newTeamJudgement(layers, state, session, call)
	}
	return judgementOf(layers, state, session, call)
}

func judgementOf(layers Layers, state *projections.State, session *projections.Session, call Call) *judgement {
	j := &judgement{
		policy: layers.Own, limits: append([]*Limits{&layers.Own.Limits}, layers.Tighten...),
		state: state, session: session, call: call, enforced: layers.Enforced(state, call.Time),
		roots:     roots{session.Home, session.Workspace},
		untrusted: session.Untrusted.Active(),
		written:   map[string]bool{}, copied: map[string]bool{},
		marks: projections.Marks{ByPath: map[string]projections.Mark{}}, allowed: map[string]bool{},
	}
	for _, layer := range layers.Tighten {
		j.contract = cmp.Or(j.contract, layer.contract)
	}
	j.readsSecret = slices.ContainsFunc(call.Facts.Effects, j.isSecretRead)
	j.learnsSecret = j.readsSecret && slices.ContainsFunc(call.Facts.Effects, func(e events.Effect) bool {
		return j.isSecretRead(e) && !slices.Contains(session.SecretSources, clip(secretSource(e)))
	})
	j.leavesMachine = slices.ContainsFunc(call.Facts.Effects, isRemote)
	return j
}

// weigh judges one effect.
func (j *judgement) weigh(e events.Effect) {
	j.weighInOthers(e)
	if e.Has(events.TraitMore) {
		j.weighMore(e)
		return
	}
	j.checkDenied(e)
	j.checkTask(e)
	j.weighLoss(e)
	switch e.Kind {
	case events.EffectRun:
		j.weighRun(e)
	case events.EffectRead:
		j.weighRead(e)
	case events.EffectWrite, events.EffectDelete:
		j.weighChange(e)
	case events.EffectFetch, events.EffectSend:
		j.weighRequest(e)
	case events.EffectScriptedSend: // which only the task's rules weigh
	case events.EffectConnect:
		j.weighConnection(e)
	case events.EffectUseSecret:
		j.weighSecretUse(e)
	case events.EffectInstall:
		j.raise(e, concern{rule: RuleInstall, subject: e.Target, waived: j.policy.packages.has(e.Target), consent: j.consentToInstall(e)})
	case events.EffectMalware:
		j.weighMalware(e)
	case events.EffectLookalike:
		j.weighLookalike(e)
	case events.EffectReadCredential:
		if j.isSecretRead(e) {
			j.raise(e, concern{rule: RuleCredentials, subject: e.By, consent: j.again(events.GrantRepeat, e, e.By)})
			j.taintSensitive(secretSource(e))
		}
	case events.EffectStartAgent:
		program, _, _ := strings.Cut(e.By, " ")
		j.raise(e, concern{rule: RuleStartAgent, subject: e.By, consent: grantOf(events.GrantAgent, program)})
	case events.EffectInlineCode:
		j.weighCode(e)
	case events.EffectDestroy, events.EffectErase, events.EffectIrreversible, events.EffectElevate:
		subject := strings.Join(slices.DeleteFunc([]string{cmp.Or(e.Note, e.By), e.Path, e.Scope}, func(s string) bool { return s == "" }), " in ")
		j.raise(e, concern{rule: ruleOfEffect[e.Kind], subject: subject, consent: j.consentToHazard(e, subject)})
	case events.EffectDiscard:
		j.outcome.IfRun.Edits = true
	case events.EffectSample:
		j.weighSampling(e)
	case events.EffectUnknownTool:
		j.raise(e, concern{rule: RuleUnknownTool, subject: j.call.Tool, consent: j.again(events.GrantResend, e, j.call.Tool)})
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
	events.EffectErase:        RuleErase,
	events.EffectIrreversible: RuleIrreversible,
	events.EffectRunStream:    RuleRunStream,
	events.EffectDestroy:      RuleDestroy,
	events.EffectElevate:      RuleSudo,
	events.EffectTamper:       RuleGuard,
	events.EffectUnparsable:   RuleUnparsable,
	events.EffectUnseen:       RuleUnseen,
}

// checkDenied applies what holds for every kind of effect.
func (j *judgement) checkDenied(e events.Effect) {
	if e.Role == events.RoleVital && e.Kind != events.EffectRead && e.Kind != events.EffectRun {
		j.raise(e, concern{rule: RuleWipe, subject: e.Path})
	}
	if e.Network == events.NetworkMetadata {
		j.raise(e, concern{rule: RuleMetadata, subject: e.Host, waived: j.namesMetadata(e)})
	}
	for _, l := range j.limits {
		if l.deniedHosts.has(e.Host) {
			j.raise(e, concern{rule: RuleDeniedHost, subject: e.Host})
		}
		j.checkRecipients(e, l)
		mayBeDenied := e.Has(events.TraitUnnamed) && len(l.deniedServers) > 0
		if e.Channel == events.ChannelMCP && (l.deniedServers.has(e.Target) || mayBeDenied) {
			j.raise(e, concern{rule: RuleDeniedServer, subject: e.Target})
		}
		for _, file := range []string{e.Path, e.From} {
			if l.deniedPaths.hasInAnyCase(file, j.roots) {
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
	consent
	// waived is set when the person's policy lists the subject as an exception.
	waived bool
	// signed is set when a yes in the agent's own prompt will not do.
	signed bool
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
	if j.note(c.rule); verdict == events.Allow {
		return
	}
	demanded := least.in(j.untrusted).Stricter(events.Allow)
	if c.signed {
		verdict = strictest(verdict, events.Hold)
	}
	if verdict != events.Deny && !j.policy.reviews(c.rule) && j.settled(c.consent, verdict, demanded) {
		return
	}
	if c.grant.Target == "" || len(c.grant.Target) > maxTarget || verdict == events.Deny || len(j.outcome.Grants) == maxGrants { // a yes then stands for less
		j.ungrantable = true
	} else {
		j.outcome.Grants, j.ungrantable = appendNew(j.outcome.Grants, c.grant), j.ungrantable || demanded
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

// Bounds on what a decision says about itself, beside the facts.
const (
	maxSubjects = 3
	maxGrants   = 64
	maxWords    = 200 // bytes
	maxTarget   = 600 // of a grant
)

func (j *judgement) record(verdict events.Verdict, reason events.Reason) {
	j.note(string(verdict))
	reason.Subject, reason.Team = clip(reason.Subject), j.isFloor
	o := objection{verdict: verdict, Reason: reason}
	if j.policy.reviews(reason.Rule) && verdict != events.Deny {
		o.verdict, o.review = events.Hold, true
	}
	j.object(o)
}

func (j *judgement) object(o objection) {
	said := 0
	for _, earlier := range j.objections {
		if earlier.Rule == o.Rule && earlier.verdict == o.verdict {
			said++
		}
	}
	if said < maxSubjects {
		j.objections = appendNew(j.objections, o)
	}
}

func (j *judgement) has(kinds ...events.EffectKind) bool {
	return slices.ContainsFunc(j.call.Facts.Effects, func(e events.Effect) bool { return slices.Contains(kinds, e.Kind) })
}

func (j *judgement) note(step string) { j.trail = append(append(j.trail, step...), ' ') }

func (j *judgement) taintUntrusted(what string) {
	j.note("untrusted")
	j.outcome.IfRun.Untrusted = cmp.Or(j.outcome.IfRun.Untrusted, clip(what))
}

func (j *judgement) taintSensitive(what string) {
	j.note("sensitive")
	// One source is recorded, and only a new one ends the session's yeses.
	isKnown := func(source string) bool { return source == "" || slices.Contains(j.session.SecretSources, source) }
	if recorded := &j.outcome.IfRun.Sensitive; *recorded == "" || isKnown(*recorded) && !isKnown(clip(what)) {
		*recorded = clip(what)
	}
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
