package projections_test

import (
	"testing"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/test/fwtest"
)

func TestAnotherProgramsEventChangesNoState(t *testing.T) {
	t.Parallel()
	h := newHistory(t, nil)
	h.allow(events.Consequences{})
	before, _ := snapshotOf(t, &h.live)
	h.add(events.Leaf{Critical: true}, &events.Custom{Type: "x.session.stop"})
	h.live.Size--
	if after, _ := snapshotOf(t, &h.live); string(after) != string(before) {
		t.Errorf("the state was\n%s\nand is\n%s", before, after)
	}
	for _, own := range fwtest.EventTypes(t) {
		if own.IsExternal() {
			t.Errorf("%s has a name that is kept for other programs", own)
		}
	}
}
