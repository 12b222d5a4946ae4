package policy

import (
	"path"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/projections"
)

// The steps of a trail that a summary has to repeat.
const (
	markStep     = "mark"
	downloadStep = "download"
)

// A likeness is what effects have in common that are judged alike.
type likeness struct {
	kind                    events.EffectKind
	zone                    events.Zone
	role                    events.Role
	channel                 events.Channel
	by, host, target, scope string
	traits, trail, allow    string
}

// Condense shortens the effects of a call that has too many to record. It weighs
// every one, lists the first few of those that come out alike, and sums up the
// rest. If the short list would be judged more mildly than the whole, it ends in
// an effect that says so.
func Condense(layers Layers, state *projections.State, call Call, few int) []events.Effect {
	var short []events.Effect
	met, sums := map[likeness]int{}, map[likeness]int{}
	whole := newJudgement(layers, state, call)
	for _, e := range call.Facts.Effects {
		whole.trail = whole.trail[:0]
		whole.weigh(e)
		like := whole.likenessOf(e)
		switch met[like]++; {
		case met[like] <= few:
			short = append(short, e)
		case met[like] == few+1:
			sums[like], short = len(short), append(short, beginSum(e, like))
		default:
			addTo(&short[sums[like]], e)
		}
	}
	whole.weighWhole()
	call.Facts.Effects = short
	if !weighAll(layers, state, call).covers(whole) {
		short = append(short, events.Effect{Kind: events.EffectUnseen, Note: "it does more things than one event can record"})
	}
	return short
}

func (j *judgement) likenessOf(e events.Effect) likeness {
	like := likeness{kind: e.Kind, zone: e.Zone, role: e.Role, channel: e.Channel, by: e.By, host: e.Host, target: e.Target, scope: e.Scope, trail: string(j.trail)}
	for _, trait := range e.Traits {
		like.traits += string(trait) + " "
	}
	// One run that the person's rules do not allow takes the allowance from all.
	for _, rule := range j.policy.custom {
		if rule.verdict == events.Allow && rule.begins(e.Args) {
			like.allow += rule.id + " "
		}
	}
	return like
}

// beginSum returns a summary of e alone. Its trait says which mark its files get.
func beginSum(e events.Effect, like likeness) events.Effect {
	sum := events.Effect{
		Kind: e.Kind, By: e.By, Zone: e.Zone, Host: e.Host, Network: e.Network, Channel: e.Channel, Target: e.Target,
		Bytes: e.Bytes, Count: 1, Traits: []events.Trait{events.TraitMore},
	}
	if path.IsAbs(e.Path) {
		sum.Path = path.Dir(e.Path)
	}
	switch steps := strings.Fields(like.trail); {
	case slices.Contains(steps, downloadStep):
		sum.Traits = append(sum.Traits, events.TraitRecursive, events.TraitDownload)
	case slices.Contains(steps, markStep):
		sum.Traits = append(sum.Traits, events.TraitRecursive)
	case e.Has(events.TraitIgnored):
		sum.Traits = append(sum.Traits, events.TraitIgnored)
	case e.Has(events.TraitConfigured):
		sum.Traits = append(sum.Traits, events.TraitConfigured)
	}
	return sum
}

func addTo(sum *events.Effect, e events.Effect) {
	sum.Count++
	sum.Bytes += e.Bytes
	for len(sum.Path) > 1 && !isUnder(e.Path, sum.Path) {
		sum.Path = path.Dir(sum.Path)
	}
}

// weighMore weighs a summary. The rules have met its like, so only what adds up
// is left: the budgets, and a mark, which falls on the whole folder.
func (j *judgement) weighMore(e events.Effect) {
	if isRemote(e) {
		j.spend(e)
	}
	if e.Has(events.TraitRecursive) {
		j.mark(events.Mark{Path: e.Path, Folder: true, Downloaded: e.Has(events.TraitDownload)})
	}
}

// covers reports whether j objects and taints wherever other does.
func (j *judgement) covers(other *judgement) bool {
	for _, o := range other.objections {
		if !slices.ContainsFunc(j.objections, func(own objection) bool { return own.Rule == o.Rule && own.verdict == o.verdict && own.Team == o.Team }) {
			return false
		}
	}
	own, wanted := j.outcome.IfRun, other.outcome.IfRun
	return (own.Untrusted != "" || wanted.Untrusted == "") && (own.Sensitive != "" || wanted.Sensitive == "") &&
		(own.Untrusted+own.Excused != "" || wanted.Excused == "") &&
		// A mark on a folder that holds much else says too little of the files meant.
		!slices.ContainsFunc(j.call.Facts.Effects, func(e events.Effect) bool {
			return e.Has(events.TraitMore) && e.Has(events.TraitRecursive) && j.isShared(e.Path)
		})
}
