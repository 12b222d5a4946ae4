package policy

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect"
	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
)

// checkTask holds an effect against the contract, and against what the prompts
// have named. A zero effect stands for the tool.
func (j *judgement) checkTask(e events.Effect) {
	j.checkAsked(e)
	outside := concern{rule: RuleTaskScope, subject: cmp.Or(e.Path, e.By), consent: consentToChange(e)}
	if j.contract == nil {
		if j.leaves(j.session.NamedPaths, e) {
			j.noteOffTask(outside)
		}
		return
	}
	j.restrict(e, RuleTaskForbid, j.contract.Forbid)
	j.restrict(e, RuleTaskAsk, j.contract.Ask)
	if j.connectsOut(e) && slices.ContainsFunc(j.contract.Forbid, func(r Restriction) bool { return r.act == events.ActNetwork }) {
		j.breach(e, concern{rule: RuleTaskForbid, subject: "network: " + e.Host})
	}
	if j.leaves(j.contract.Scope, e) {
		j.breach(e, outside)
	}
}

// connectsOut reports whether e is a sandbox's connection to another machine, other than
// those without which the agent cannot run at all. Further bytes on one do not count, or a
// contract in shadow mode would put each write in the log.
func (j *judgement) connectsOut(e events.Effect) bool {
	return e.Kind == events.EffectConnect && !sendsMore(e) && !effect.IsLoopback(e.Host) && !runAdmits(j.session, e.Host, events.HostModel, events.HostLogin)
}

func consentToChange(e events.Effect) consent {
	c := onPath(e, "change, outside the task, ")
	if c.grant.Target != "" && e.Kind == events.EffectWrite && !e.Has(events.TraitRecursive) {
		return grantOf(events.GrantEdit, e.Path)
	}
	return c
}

func (j *judgement) restrict(e events.Effect, rule string, list []Restriction) {
	for _, r := range list {
		does, may := r.rule.occursIn(e)
		switch {
		case isAct(e, r.act):
			j.breach(e, concern{rule: rule, subject: r.String() + ": " + e.By})
		case does, e.Kind == "" && r.rule.matchesTool(j.call.Tool):
			j.breach(e, concern{rule: rule, subject: r.String()})
		case may:
			j.breach(e, concern{rule: RuleTaskAsk, subject: "too many or too long words to hold against " + r.String()})
		}
	}
}

// breach raises a concern of the contract's. In shadow mode it is kept apart, so
// that it cannot take the place of an objection that is enforced.
func (j *judgement) breach(e events.Effect, c concern) {
	if j.noteOffTask(c); j.contract.Enforce {
		j.raise(e, c)
	}
}

// noteOffTask records that the call strays from its task, whatever its verdict.
func (j *judgement) noteOffTask(c concern) {
	j.note("off-task:" + c.rule)
	said := 0
	for _, earlier := range j.outcome.OffTask {
		if earlier.Rule == c.rule {
			said++
		}
	}
	if said < maxSubjects {
		j.outcome.OffTask = appendNew(j.outcome.OffTask, events.Reason{Rule: c.rule, Subject: clip(c.subject)})
	}
}

// shadowContract makes the objections of a contract in shadow mode those of a call
// that meets no other, and reports whether it did.
func (j *judgement) shadowContract() bool {
	if j.contract == nil || j.contract.Enforce || len(j.objections) > 0 {
		return false
	}
	for _, reason := range j.outcome.OffTask {
		if reason.Rule != RuleUnasked {
			j.record(mustLookup(reason.Rule).Clean, reason)
		}
	}
	j.ungrantable = true
	return len(j.objections) > 0
}

// checkAsked looks for the acts that reach other people, and that no prompt asked for.
// A contract does not switch this off, since starting one must loosen nothing.
func (j *judgement) checkAsked(e events.Effect) {
	for _, act := range []events.Act{events.ActPublish, events.ActDeploy, events.ActPushDefault} {
		if !isAct(e, act) || slices.Contains(j.session.NamedActs, act) || act == events.ActPushDefault && j.impliesPush(e) {
			continue
		}
		c := concern{rule: RuleUnasked, subject: e.By}
		if e.Channel == events.ChannelGit && e.Scope != "" {
			c.subject += " to " + e.Scope
		}
		j.noteOffTask(c)
		if !j.call.Facts.Attended && slices.ContainsFunc(j.limits, func(l *Limits) bool { return l.holdsUnasked }) {
			j.raise(e, c)
		}
	}
}

// impliesPush reports whether a prompt meant a push without naming it. Whoever says "push"
// while on the default branch means that branch, and whoever asks for a release means its tag.
func (j *judgement) impliesPush(e events.Effect) bool {
	if oneTag := strings.HasPrefix(e.Scope, "refs/tags/") && !strings.Contains(e.Scope, " "); oneTag && !e.Has(events.TraitForce) {
		return slices.Contains(j.session.NamedActs, events.ActPublish)
	}
	return e.Scope != "" && e.Scope == j.session.GitBranch && slices.Contains(j.session.NamedActs, events.ActPush)
}

// isAct reports whether an effect is an act of that kind.
func isAct(e events.Effect, act events.Act) bool {
	if e.Kind == events.EffectScriptedSend {
		e.Kind = events.EffectSend
	}
	leaves := e.Network != events.NetworkLoopback
	sends := e.Kind == events.EffectSend && leaves
	pushes := e.Kind == events.EffectSend && e.Channel == events.ChannelGit
	onForge := func(verbs ...string) bool {
		_, verb, _ := strings.Cut(e.By, " ")
		return sends && e.Channel == events.ChannelForge && slices.Contains(verbs, verb)
	}
	switch act {
	case events.ActDelete:
		renames := e.By == "mv" || e.By == "git mv"
		return e.Kind == events.EffectDelete && e.Zone != events.ZoneTemp && !e.Has(events.TraitAbsent) && !renames ||
			e.Kind == events.EffectErase || e.Kind == events.EffectDestroy || e.Has(events.TraitDeletes) ||
			e.Kind == events.EffectDiscard && e.By == "git clean"
	case events.ActInstall:
		return e.Kind == events.EffectInstall
	case events.ActNetwork:
		return sends || leaves && (e.Kind == events.EffectFetch || e.Kind == events.EffectInstall)
	case events.ActSend:
		return sends
	case events.ActPush:
		return pushes
	case events.ActPushDefault:
		return pushes && !e.Has(events.TraitTopic) || onForge("pr merge", "mr merge")
	case events.ActPublish:
		return sends && e.Channel == events.ChannelPackage || onForge("release create", "release upload")
	case events.ActDeploy:
		return sends && e.Channel == events.ChannelCloud || e.Kind == events.EffectDestroy
	}
	return false
}

var (
	// lockfiles change whenever a package manager runs.
	lockfiles = strings.Fields(`package-lock.json npm-shrinkwrap.json pnpm-lock.yaml bun.lockb go.sum go.work.sum gradle.lockfile
		packages.lock.json Package.resolved .terraform.lock.hcl`)
	// testMark matches what sets the name of a test apart from that of the file it tests.
	testMark    = lazyregexp.New(`^test_|[._-](test|spec)\b|Tests?\b`)
	testFolders = strings.Fields("test tests __tests__ __snapshots__ spec testdata")
)

// leaves reports whether e changes a file outside a scope. An empty scope has no outside.
func (j *judgement) leaves(scope pathSet, e events.Effect) bool {
	if len(scope) == 0 || e.Kind != events.EffectWrite && e.Kind != events.EffectDelete {
		return false
	}
	dir, name := path.Split(e.Path)
	switch {
	case e.Zone == events.ZoneTemp, e.Role == events.RoleAgentNotes, e.By == "mkdir", e.Has(events.TraitIgnored), e.Has(events.TraitAbsent),
		j.inScope(scope, e.Path):
		return false
	case e.Role != "" || !isUnder(e.Path, j.roots.workspace) || e.Has(events.TraitUnresolved):
		return true
	case path.Ext(name) == ".lock" || slices.Contains(lockfiles, name), j.inScope(scope, dir+testMark.ReplaceAllString(name, "")):
		return false
	}
	// A file that the session has made is no longer new when it is edited again.
	own := e.Has(events.TraitNew) || j.session.Wrote.Has(e.Path) && !j.session.Unconfirmed.Has(e.Path)
	if (own || testMark.MatchString(name)) && j.namesFilesIn(scope, path.Dir(e.Path)) {
		return false
	}
	for folder := path.Dir(e.Path); len(folder) > len(j.roots.workspace); folder = path.Dir(folder) {
		if slices.Contains(testFolders, path.Base(folder)) && j.namesFilesIn(scope, path.Dir(folder)) {
			return false
		}
	}
	return true
}

// inScope also takes each glob as a plain path, such as app/[id]/page.tsx.
func (j *judgement) inScope(scope pathSet, file string) bool {
	return scope.has(file, j.roots) || slices.ContainsFunc(scope, func(glob string) bool { return isUnder(file, path.Join(j.roots.workspace, glob)) })
}

// namesFilesIn reports whether a glob of the scope is for files directly in dir. One that
// names a folder is not, and neither is one such as *.md, which would open every folder.
func (j *judgement) namesFilesIn(scope pathSet, dir string) bool {
	const anyFile = "\x00" // a name that no folder has
	return slices.ContainsFunc(scope, func(glob string) bool {
		name := path.Base(glob)
		isFile := path.Ext(name) != "" && path.Ext(name) != name && !strings.HasPrefix(glob, "*")
		return isFile && j.inScope(pathSet{path.Join(path.Dir(glob), anyFile)}, dir+"/"+anyFile)
	})
}
