package query

import "github.com/fwlog/fwlog/events"

// Verdicts are all the verdicts, the most lenient first.
var Verdicts = [...]events.Verdict{events.Allow, events.Ask, events.Hold, events.Deny}
