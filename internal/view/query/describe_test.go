package query

import (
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
		draft, err := events.NewDraft(leaves[typ], &events.Custom{Type: typ, JSON: []byte(details[typ])})
		if err != nil {
			t.Fatal(err)
		}
		ev, err := draft.Event(1)
		if _, unknown := ev.Detail.(*events.Custom); err != nil || unknown {
			t.Errorf("%s does not decode into a detail of its own: %v", typ, err)
		}
		if Describe(ev) == "" {
			t.Errorf("%s has no line in describe.go", typ)
		}
	}
}
