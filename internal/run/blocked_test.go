package run

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/fwlog/fwlog/events"
)

func TestEachBlockedWriteIsListedOrCounted(t *testing.T) {
	t.Parallel()
	listed, failed := 0, false
	b := newBlockedWrites(func(writes []events.BlockedWrite) error {
		if _, err := events.NewDraft(events.Leaf{}, &events.SandboxBlocked{Writes: writes}); err != nil {
			t.Error(err)
		}
		if !failed {
			failed = true
			return errors.New("the daemon does not answer")
		}
		listed += len(writes)
		return nil
	})
	const all = maxBlocked + 50
	escaped := strings.Repeat("\x01", maxBlockedPath-4)
	b.add(events.BlockedWrite{Path: escaped + "too long"})
	for i := range all - 1 {
		b.add(events.BlockedWrite{Path: fmt.Sprint(escaped, i), Program: escaped})
		b.add(events.BlockedWrite{Path: escaped + "0", Program: escaped})
	}
	if unlisted := b.close(); listed+unlisted != all || listed < maxBlocked-blockedPerEvent || listed >= maxBlocked {
		t.Errorf("of %d, %d are listed and %d counted", all, listed, unlisted)
	}
}
