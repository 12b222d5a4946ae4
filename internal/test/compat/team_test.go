package compat

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/team"
	"github.com/fwlog/fwlog/internal/test/fwtest"
	"github.com/fwlog/fwlog/internal/test/natstest"
)

// An auditor need not upgrade because a machine has joined a team.
func checkTeamBundle(t *testing.T, c comparison) {
	founded := natstest.Found(t, 1)
	machine := founded.Join(founded.Invite("laptop"))
	founded.Publish(natstest.ReviewedDeploys)
	machine.Must("team", "heartbeat")
	session := machine.StartUnattended()
	session.Shell("make deploy").Want(fwtest.Refused)
	var waiting []team.Review
	fwtest.Eventually(t, "the call can be reviewed", func() bool {
		waiting = fwtest.Rows[team.Review](founded.Admin, "fleet", "queue")
		return len(waiting) == 1 && waiting[0].Item != nil
	})
	founded.Admin.Terminal("fleet", "approve", waiting[0].ID).Expect("Passphrase").Type(natstest.Passphrase).Expect("approved").Wait()
	machine.Must("team", "heartbeat")
	session.Shell("make deploy").Want(fwtest.Allowed)
	founded.Admin.Must(natstest.WithPassphrase(founded.Admin, "fleet", "stop", "--all")...)
	fwtest.Eventually(t, "the stop is recorded", func() bool { return len(machine.Events(events.TypeTeamStop)) == 1 })

	bundle := filepath.Join(machine.Home, "log.jsonl")
	machine.Must("log", "export", "--out", bundle)
	key := strings.TrimSpace(machine.Must("log", "key"))
	newUser(t, c.released).Must("log", "verify", bundle, "--key", key, "--strict")
}
