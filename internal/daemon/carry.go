package daemon

import (
	"github.com/fwlog/fwlog/internal/log/carry"
	"github.com/fwlog/fwlog/projections"
)

// carryService keeps the copy of the set-up that recovery falls back on.
type carryService struct {
	d *daemon
	// key and setUp identify the state that the copy is of.
	key   string
	setUp uint64
}

func newCarryService(d *daemon) *carryService {
	saved, _ := carry.Load(d.Home, d.digestKey) // a bad copy is replaced
	return &carryService{d, saved.Key, saved.SetUp}
}

// committed writes in the sequencer's turn, but only for a new log and after the
// rare events that set something up.
func (s *carryService) committed(state *projections.State) {
	if state.SetUp == s.setUp && state.Key() == s.key {
		return
	}
	s.key, s.setUp = state.Key(), state.SetUp
	if err := carry.From(state).Save(s.d.Home, s.d.digestKey); err != nil {
		s.d.Log.Warn("could not save what a successor would carry over", "error", err)
	}
}

func (*carryService) busy() bool { return false }

func (*carryService) close() {}
