package query

import (
	"cmp"
	"testing"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/test/fwtest"
)

func TestEveryTypeIsDescribed(t *testing.T) {
	// Some types are described by their leaf, or by one member alone.
	leaves := map[events.Type]events.Leaf{
		events.TypeGenesis: {Genesis: new(events.Genesis)}, events.TypeSeal: {Seal: new(events.Seal)}, events.TypeGap: {Gap: new(events.Gap)},
	}
	details := map[events.Type]string{events.TypeDecision: `{"command":"ls"}`, events.TypeNotice: `{"name":"PreCompact"}`}
	for _, typ := range fwtest.EventTypes(t) {
		draft := events.Draft{Leaf: leaves[typ], Detail: []byte(cmp.Or(details[typ], "{}"))}
		draft.Leaf.Type = typ
		ev, err := draft.Event(1)
		if _, unknown := ev.Detail.(*events.Custom); err != nil || unknown {
			t.Errorf("%s does not decode into a detail of its own: %v", typ, err)
		}
		if Describe(ev) == "" {
			t.Errorf("%s has no line in describe.go", typ)
		}
	}
}
