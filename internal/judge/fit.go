package judge

import (
	"github.com/go-json-experiment/json"

	"github.com/fwlog/fwlog/events"
)

// minCommand is how much of a command is kept at the cost of its effects.
const minCommand = 1024

// manyEffects is more than an event holds of any but the shortest effects.
const manyEffects = 256

// alikeSteps are how many effects of a kind are listed, as room gets short.
var alikeSteps = []int{16, 4, 1}

var tooMany = events.Effect{Kind: events.EffectOversize, Note: "it does more different things than one event can record"}

// A fitting makes a call's facts smaller, step by step, until they fit an event.
type fitting struct {
	*observation
	// condense shortens all the call's effects to a few of each kind.
	condense func(few int) []events.Effect
	steps    []int
}

// excess returns by how many bytes a decision overruns an event, with a margin
// for its salt and for the note of a cut.
func excess(decision *events.Decision) int {
	const margin = 160
	encoded, _ := json.Marshal(decision, lenient) // it has just been encoded once
	return max(len(encoded)-events.MaxPart, 0) + margin
}

// shrink makes room in facts, and reports whether it could. Effects that are alike
// are summed up first, and then the command's text gives way, since no rule reads
// it. Effects that still cannot be recorded are replaced by one that gets the
// call refused.
func (f *fitting) shrink(facts *events.Facts, excess int) bool {
	switch {
	case len(f.steps) == len(alikeSteps):
		f.step(facts)
	case len(facts.Command) > minCommand:
		// Escapes make the stored text longer than the text itself.
		stored, _ := json.Marshal(facts.Command, lenient)
		keep := int(int64(len(facts.Command)) * int64(max(len(stored)-excess, 0)) / int64(len(stored)))
		facts.Command = cut(facts.Command, max(keep, minCommand))
		if facts.Cut.Size == 0 {
			facts.Cut = f.whole()
		}
	case len(f.steps) > 0:
		f.step(facts)
	case len(facts.Effects) != 1 || facts.Effects[0].Note != tooMany.Note:
		facts.Effects, facts.Leaks = []events.Effect{tooMany}, nil
	default:
		return false
	}
	return true
}

func (f *fitting) step(facts *events.Facts) {
	facts.Effects, f.steps = f.condense(f.steps[0]), f.steps[1:]
}
