package query

import (
	"cmp"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/sys/term"
)

// Reasons returns the objections to a call. Where its detail is withheld, they
// name only the rules.
func Reasons(e events.Event) []events.Reason {
	var reasons []events.Reason
	if decision, ok := e.Detail.(*events.Decision); ok {
		reasons = slices.Clone(decision.Reasons)
	}
	for _, rule := range e.Rules {
		if !slices.ContainsFunc(reasons, func(r events.Reason) bool { return r.Rule == rule }) {
			reasons = append(reasons, events.Reason{Rule: rule})
		}
	}
	return reasons
}

// DescribeEffect says what an effect acts on, and what else is known of it.
func DescribeEffect(e events.Effect) (what, note string) {
	what = cmp.Or(e.Target, e.Host, e.Path, e.By)
	if e.Kind == events.EffectRun {
		what = cmp.Or(e.Path, e.By)
	}
	if e.Has(events.TraitMore) {
		return term.Number(e.Count) + " more like it" + after(", in ", e.Path), ""
	}
	var notes []string
	if e.Host != "" && !strings.HasPrefix(what, e.Host) {
		add(&notes, "at "+e.Host)
	}
	add(&notes, after("from ", e.From), string(e.Role), string(e.Network))
	if e.Zone != events.ZoneWorkspace {
		add(&notes, string(e.Zone))
	}
	if size := cmp.Or(e.Bytes, e.Content.Size); size > 0 {
		add(&notes, term.Size(size))
	}
	for _, trait := range e.Traits {
		add(&notes, string(trait))
	}
	if loss := e.Loss; loss != nil {
		add(&notes, term.Count(loss.Files, "file")+" held nowhere else", after("older than the session: ", loss.First), loss.Doubt)
	}
	add(&notes, e.Note)
	return what, strings.Join(notes, ", ")
}
