package e2e

import (
	"testing"

	"github.com/fwlog/fwlog/internal/test/fwtest"
	"github.com/fwlog/fwlog/internal/test/natstest"
)

func TestARunAtATerminalWaitsForAReviewer(t *testing.T) {
	fwtest.Long(t, teamNeedsTime)
	t.Parallel()
	founded := natstest.Found(t, 1)
	founded.Publish("review.rules = 'vault-confirm'")
	ana := founded.Join(founded.Invite("ana", "--role", "reviewer"))
	u := &vaultUser{User: founded.Join(founded.Invite("ben")), t: t}
	u.ended(0, u.Terminal("approver", "init").Expect("passphrase").Type(vaultPhrase).Expect("again").Type(vaultPhrase))
	flag := "--passphrase-file=" + u.Write("phrase", vaultPhrase)
	u.Must("vault", "init", "--backend", "file", flag)
	u.add("api", flag)
	u.approve("vault", "allow", "api", "--process", "/bin/sh", "--confirm")

	run := u.Terminal(vaultScript("api", `echo "got $V"`, flag)...).Expect("the team's reviewers")
	fwtest.Contains(t, typing(t, ana, 0, []string{"Passphrase of the reviewer"}, "fleet", "approve", waitingFor(t, ana).ID), "vault://api")
	fwtest.Contains(t, u.ended(0, run), "got vault://api")
	u.Must("replay", "--check")
}
