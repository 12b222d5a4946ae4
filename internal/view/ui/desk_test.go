package ui

import (
	"testing"

	"github.com/fwlog/fwlog/internal/offsite/fleet"
	"github.com/fwlog/fwlog/internal/team"
	"github.com/fwlog/fwlog/internal/test/fwtest"
	"github.com/fwlog/fwlog/internal/test/natstest"
)

func TestAFleetsDashboardThatCannotHearOfARemovalKnowsNoPasskeys(t *testing.T) {
	fwtest.Long(t, "it waits for what is known to grow old")
	s := newFleetSite(t)
	s.send(natstest.NewMachine(t, "ana"))
	spool, err := fleet.NewSpool()
	s.must(err)
	t.Cleanup(func() { spool.Close() })
	conn := natstest.Dial(t, natstest.Access(s.node))
	mirror := &fleet.Mirror{Conn: conn, Audit: &fleet.Audit{Membership: new(team.Membership)}, Save: func() error { return nil }, Spool: spool, Poll: s.poll}
	s.start(ListenFleet(0, Fleet{Mirror: mirror}, Options{}))
	known := func() bool {
		_, err := newTeamDesk(s.server.fleet).Keys(t.Context())
		return err == nil
	}
	fwtest.Eventually(t, "the passkeys are known", known)
	conn.Close()
	fwtest.Eventually(t, "the passkeys are no longer known", func() bool { return !known() })
}
