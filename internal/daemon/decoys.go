package daemon

import (
	"github.com/fwlog/fwlog/internal/approver/queue"
	"github.com/fwlog/fwlog/projections"
)

// decoyService tells the person when a session touches a decoy. Its notifications
// run among those of the holds, which wait for them at the end.
type decoyService struct {
	holds *holdService
	// since is the size of the log when it was last looked at.
	since uint64
	told  map[decoyNews]bool
}

// decoyNews is announced once, however often the session repeats it.
type decoyNews struct {
	path, session string
	used          bool
}

func newDecoyService(d *daemon) *decoyService {
	s := &decoyService{holds: d.holds, told: map[decoyNews]bool{}}
	d.log.Read(func(state *projections.State) { s.since = state.Size })
	return s
}

func (s *decoyService) committed(state *projections.State) {
	for _, decoy := range state.Decoys {
		news := decoyNews{decoy.Path, decoy.Touched.Session, decoy.Touched.Used}
		if decoy.Touched.Seq < s.since || s.told[news] {
			continue
		}
		s.told[news] = true
		policyText := state.Policy.Text
		s.holds.tasks.Go(func() {
			err := s.holds.notify(policyText, func(command []string) error { return queue.NotifyDecoy(s.holds.ctx, command, decoy) })
			if err != nil {
				s.holds.d.Log.Error("a touched decoy was not announced", "event", decoy.Touched.Seq, "error", err)
			}
		})
	}
	s.since = state.Size
}

func (*decoyService) busy() bool { return false }

func (*decoyService) close() {}
