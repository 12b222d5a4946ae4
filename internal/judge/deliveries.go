package judge

import (
	"maps"
	"slices"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect"
	"github.com/fwlog/fwlog/projections"
)

// deliveries remembers the last moments' events, for agents that report one
// thing twice. It is no part of the state: forgetting costs a second record of
// a call, and never lets one through.
type deliveries struct {
	state  *projections.State
	recent map[deliveryKey]delivery
}

type deliveryKey struct{ session, once, call string }

type delivery struct {
	time   time.Time
	answer Answer
	// changes are the files that a call which was let through may change.
	changes []string
}

// echoTime is far longer than two hooks for one event lie apart.
const echoTime = 30 * time.Second

// follow forgets everything when the state has been built anew, since the events
// that were remembered may not have been stored.
func (d *deliveries) follow(state *projections.State) {
	if d.state != state {
		*d = deliveries{state, map[deliveryKey]delivery{}}
	}
}

func (d *deliveries) put(key deliveryKey, value delivery) {
	const sweepAt = 256
	if len(d.recent)%sweepAt == sweepAt-1 {
		maps.DeleteFunc(d.recent, func(_ deliveryKey, old delivery) bool { return value.time.Sub(old.time).Abs() > echoTime })
	}
	d.recent[key] = value
}

func (d *deliveries) get(key deliveryKey, now time.Time) (delivery, bool) {
	found, ok := d.recent[key]
	return found, ok && now.Sub(found.time).Abs() <= echoTime
}

// echo returns the answer already given, when o only repeats an earlier event.
func (d *deliveries) echo(o *observation) (Answer, bool) {
	if o.in.Once != "" {
		if first, ok := d.get(deliveryKey{session: o.in.Session, once: o.in.Once}, o.in.Time); ok {
			return first.answer, true
		}
	}
	if o.in.Kind != BeforeTool || o.in.ParentCallID == "" || o.in.Call.Kind != effect.Change {
		return Answer{}, false
	}
	// A patch that a shell command applies comes again on its own. It has been
	// judged only if the command was seen to change the same files.
	parent, ok := d.get(deliveryKey{session: o.in.Session, call: o.in.ParentCallID}, o.in.Time)
	changes := changedPaths(o.facts.Effects)
	unseen := func(path string) bool { return !slices.Contains(parent.changes, path) }
	return Answer{}, ok && len(changes) > 0 && !slices.ContainsFunc(changes, unseen)
}

func (d *deliveries) remember(o *observation, answer Answer) {
	if o.in.Once != "" {
		d.put(deliveryKey{session: o.in.Session, once: o.in.Once}, delivery{time: o.in.Time, answer: answer})
	}
	if o.in.HasParts && answer.Verdict == events.Allow {
		d.put(deliveryKey{session: o.in.Session, call: o.in.CallID}, delivery{time: o.in.Time, changes: changedPaths(o.facts.Effects)})
	}
}

func changedPaths(effects []events.Effect) []string {
	var paths []string
	for _, e := range effects {
		if e.Kind == events.EffectWrite || e.Kind == events.EffectDelete {
			paths = append(paths, e.Path)
		}
	}
	return paths
}
