package daemon

import (
	"context"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/log/book"
	"github.com/fwlog/fwlog/internal/offsite"
	"github.com/fwlog/fwlog/internal/sys/version"
	"github.com/fwlog/fwlog/internal/team"
	"github.com/fwlog/fwlog/projections"
)

// teamService runs the link to the team that the log has joined.
type teamService struct {
	*team.Link
	d *daemon
	// setUp and holds are as of the last commit.
	setUp uint64
	holds int
	// asking is set while a request waits for a reviewer.
	asking atomic.Bool

	stop    context.CancelFunc
	running sync.WaitGroup
}

func newTeamService(d *daemon) *teamService {
	s := &teamService{Link: team.NewLink(d.log, d.holds.dossier, d.Log), d: d}
	var ctx context.Context
	ctx, s.stop = context.WithCancel(context.Background())
	s.running.Go(func() { s.Run(ctx) })
	handle(d, team.BeatMethod, s.beat)
	return s
}

// committed leaves a new hold to the holdService, which first saves its preview.
func (s *teamService) committed(state *projections.State) {
	asking := len(state.Authority.Team.Requests) > 0
	if state.SetUp != s.setUp || asking && len(state.Queue.Holds) < s.holds {
		s.Wake()
	}
	s.setUp, s.holds = state.SetUp, len(state.Queue.Holds)
	s.asking.Store(asking)
}

// busy keeps the daemon for the answer, so that the agent's next try finds it.
func (s *teamService) busy() bool { return s.asking.Load() }

func (s *teamService) close() {
	s.stop()
	s.running.Wait()
}

func (s *teamService) beat(ctx context.Context, _ request, hooks []events.HookState) (unreached string, err error) {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	if err := s.Sync(ctx); err != nil {
		unreached = err.Error()
	}
	return unreached, s.d.commit(func(page *book.Page) error {
		pulse := events.Pulse{Version: version.Release, Revision: page.State.Authority.Team.PolicyRevision, Hooks: hooks}
		_, err := page.Add(events.Leaf{Time: s.d.Now(), Team: &events.TeamLeaf{Heartbeat: &pulse}}, &events.Heartbeat{})
		return err
	})
}

// joinManaged has a log join by the machine's managed file, before any call is judged.
// One that has an approver, or a team, waits for its person to run 'fwlog team join'.
func (d *daemon) joinManaged() error {
	var settled bool
	d.log.Read(func(state *projections.State) { settled = state.Authority.Team.Joined() || state.Authority.Enrolled() })
	if settled || d.Managed == "" {
		return nil
	}
	invitation, err := team.ReadManaged(d.Managed)
	if invitation == nil {
		return err
	}
	err = d.commit(func(page *book.Page) error {
		drafts, err := invitation.Join(d.Home, page.State, team.Job(os.Getenv))
		for i := 0; i < len(drafts) && err == nil; i++ {
			_, err = page.AddDraft(drafts[i])
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("join the team of %s: %w", d.Managed, err)
	}
	return nil
}

// syncRunner gives the seal at a session's end a moment to reach the cluster, if the
// machine is a runner that may be thrown away as soon as its agent exits.
func (d *daemon) syncRunner() {
	var runner bool
	d.log.Read(func(state *projections.State) { runner = state.Authority.Team.Pool })
	if runner {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = d.offsite.set.Sync(ctx, offsite.ID{Kind: offsite.Remote, Name: team.RemoteName}) // 'team finish' reports a failure
	}
}
