package judge

import (
	"github.com/go-json-experiment/json"

	"github.com/fwlog/fwlog/events"
)

// minCommand is how much of a command is kept at the cost of its effects.
const minCommand = 1024

// maxEffects is more than an event can hold, even of the shortest effects.
const maxEffects = 2000

var tooMany = events.Effect{Kind: events.EffectOversize, Note: "it does more things than one event can record"}

// bounded gives up at once on effects that [observation.shrink] would drop. The
// rules compare effects with each other, and every session waits while they do.
func bounded(effects []events.Effect) []events.Effect {
	if len(effects) > maxEffects {
		return []events.Effect{tooMany}
	}
	return effects
}

// excess returns by how many bytes a decision overruns an event, with a margin
// for its salt and for the note of a cut.
func excess(decision *events.Decision) int {
	const margin = 160
	encoded, _ := json.Marshal(decision, lenient) // it has just been encoded once
	return max(len(encoded)-events.MaxPart, 0) + margin
}

// shrink makes room in facts, and reports whether it could. The command's text
// gives way first, since no rule reads it. Effects that cannot be recorded are
// replaced by one that gets the call refused.
func (o *observation) shrink(facts *events.Facts, excess int) bool {
	switch {
	case len(facts.Command) > minCommand:
		// Escapes make the stored text longer than the text itself.
		stored, _ := json.Marshal(facts.Command, lenient)
		keep := int(int64(len(facts.Command)) * int64(max(len(stored)-excess, 0)) / int64(len(stored)))
		facts.Command = cut(facts.Command, max(keep, minCommand))
		if facts.Cut.Size == 0 {
			facts.Cut = o.whole()
		}
	case len(facts.Effects) != 1 || facts.Effects[0].Note != tooMany.Note:
		facts.Effects, facts.Leaks = []events.Effect{tooMany}, nil
	default:
		return false
	}
	return true
}
