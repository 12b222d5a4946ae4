package ui

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/approver/desk"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/team"
	"github.com/fwlog/fwlog/internal/view/query"
	"github.com/fwlog/fwlog/projections"
)

// A teamDesk is the desk of the team whose cluster is being watched.
type teamDesk struct {
	desk.Team
	cluster *cluster
}

func newTeamDesk(c *cluster) teamDesk {
	return teamDesk{func() (team.Desk, []team.Waiting) {
		standing := c.standing()
		return standing.Desk, standing.Requests
	}, c}
}

// Keys refuses to go by an old list of members, which could lack the removal of a passkey.
// It does ride out an election, or a node's restart.
func (d teamDesk) Keys(ctx context.Context) ([]desk.Key, error) {
	const missedPolls = 60
	if time.Since(d.cluster.standing().heard) > missedPolls*d.cluster.Mirror.Poll {
		return nil, errors.New("the team's members have not been read lately")
	}
	return d.Team.Keys(ctx)
}

// homeDesk returns the desk of the home whose log is being watched.
func homeDesk(dir home.Dir, live watcher) desk.Home {
	log := func() *machine { return live.machines(true)[0] }
	return desk.Home{
		Dir:    dir,
		Update: live.update,
		Read: func(f func(*projections.State) error) (err error) {
			// A part of the log could lack the removal of a passkey.
			if status := live.status(); !status.Ready || status.Unreadable != nil {
				return cmp.Or(status.Unreadable, errors.New("the log is still being read"))
			}
			log().read(func(x *query.Index) { err = f(&x.State) })
			return err
		},
		Event: func(seq uint64) (events.Event, error) {
			row, err := query.Get(log(), seq)
			return row.Event, err
		},
	}
}
