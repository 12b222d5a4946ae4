package projections

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/fwlog/fwlog/events"
)

// RestoreCut decodes the state that a pruned log keeps. The events behind it are
// gone, so unlike [Restore] it takes the snapshot of an earlier fold as it is.
func RestoreCut(data []byte, cut events.Cut) (*State, error) {
	if cut.Fold > foldVersion {
		return nil, fmt.Errorf("a later release of fwlog pruned this log (fold version %d); upgrade fwlog", cut.Fold)
	}
	if sha256.Sum256(data) != cut.State {
		return nil, errors.New("the state at the cut is not the one that the log vouches for")
	}
	return decodeSnapshot(data)
}

// applyPrune shrinks the sessions of which the log no longer holds an event.
func (s *State) applyPrune(ev *events.Event) {
	for _, session := range s.Sessions() {
		if session.Last.Seq < ev.Cut.Before && (session.Ended || ev.Time.Sub(session.Last.Time) > HoldLife) {
			if session.shrink(); !session.isOpenRun() {
				s.sessions.sleep(session)
			}
		}
	}
}

// shrink forgets what an old session was granted, and what only matters within
// minutes. All that restricts it stays, in case it is resumed.
func (s *Session) shrink() {
	s.Added, s.NamedHosts, s.Yeses, s.Requests, s.Links, s.Temp, s.Reached = nil, nil, nil, nil, nil, nil, nil
	s.Unheard, s.Open, s.Runs = nil, nil, nil
	for _, traffic := range s.Traffic {
		traffic.Clean.Times, traffic.Untrusted.Times = nil, nil
		traffic.ExcusedClean.Times, traffic.ExcusedUntrusted.Times = nil, nil
	}
}

// applyErase drops the holds that nobody could read any more. The rest of an erasure
// has taken effect already, as the fold was given stand-ins for the erased details.
func (s *State) applyErase(ev *events.Event) {
	maps.DeleteFunc(s.Queue.Holds, func(_ string, hold *Hold) bool { return slices.Contains(ev.Erases, hold.Seq) })
}
