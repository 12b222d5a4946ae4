package e2e

import (
	"os"
	"testing"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/test/forge"
	"github.com/fwlog/fwlog/internal/test/fwtest"
	"github.com/fwlog/fwlog/internal/test/natstest"
	"github.com/fwlog/fwlog/internal/test/witnesstest"
)

// freezeATeamMember returns the archive of a home whose first log met with every
// mishap, and whose second joined a team and left it.
func freezeATeamMember(t *testing.T) string {
	f := newFreezer(t)
	f.Must("vault", "init", "--backend", "file", "--passphrase-file", f.Write("phrase", frozenPhrase))
	f.addSecret("api", frozenValue)
	f.Must("vault", "allow", "api", "--host", "api.example", "--passphrase-file", f.Write("phrase", frozenPhrase))
	f.useAWitness()
	f.divergeFromARemote()
	f.loseEvents()
	f.person("approver", "init")
	f.person("approver", "reset")
	f.person("approver", "rotate")
	f.person("vault", "allow", "api", "--host", "api.example")
	download := f.Start().Shell("curl -o setup.sh https://example.com/setup.sh")
	f.Write("setup.sh", "echo set up\n")
	download.Ran("")
	f.StopDaemon()
	f.Write(f.beside("predecessor"), f.Must("export"))
	f.Write(f.beside("predecessor-key"), f.Must("key"))

	f.check(os.Remove(f.beside(".fwlog/head")))
	f.person("log", "recover")
	f.person("vault", "allow", "--unconfirmed")
	f.serveInATeam()
	return f.finish("predecessor", "predecessor-key")
}

func (f freezer) useAWitness() {
	w := witnesstest.New(f.t, f.User)
	w.Admit()
	f.Must("witness", "add", w.URL, "--key", w.Key)
	f.Must("witness", "remove", w.URL)
}

func (f freezer) divergeFromARemote() {
	f.Must("remote", "add", natstest.Stock(f.t).URL, "--name", "hub")
	rollBack := backUp(f.t, f.User)
	f.Start().Shell("ls")
	f.Must("remote", "sync")
	rollBack()
	f.Start().Shell("pwd")
	fwtest.Eventually(f.t, "the daemon notices", func() bool { return len(f.Events(events.TypeRemoteDiverged)) > 0 })
	f.Must("remote", "remove", "hub", "--force")
}

// loseEvents leaves a gap, which only a full disk would cause, and then half a write.
func (f freezer) loseEvents() {
	r := record{f.User, f.t}
	r.append(forge.Gap(3))
	block := r.store().BlockPath(1)
	acknowledged, head := len(r.read(block)), r.read(r.path("head"))
	r.append(forge.Note("never acknowledged"))
	r.Write(block, string(r.read(block)[:acknowledged+200]))
	r.Write(r.path("head"), string(head))
}

func (f freezer) serveInATeam() {
	team := natstest.Found(f.t, 1)
	team.Publish(natstest.ReviewedDeploys)
	review := func(args ...string) { typing(f.t, team.Admin, 0, oneSecret, append([]string{"fleet"}, args...)...) }
	withFrozenPhrase(f.t, f.withOnlyNpm(), "team", "join", team.Invite("laptop"), "--agent", "claude", "--no-timer")
	f.Must("team", "heartbeat")

	s := f.StartUnattended()
	s.Shell("make deploy").Want(fwtest.Refused, "reviewer")
	review("approve", waitingFor(f.t, team.Admin).ID)
	recorded(f.t, f.User, events.TypeTeamApproval, 1)
	s.Shell("make deploy").Want(fwtest.Allowed)
	s.Shell("make deploy TARGET=moon").Want(fwtest.Refused, "reviewer")
	review("reject", waitingFor(f.t, team.Admin).ID, "--reason", "not the moon")
	recorded(f.t, f.User, events.TypeTeamRejection, 1)
	s.Shell("make deploy TARGET=mars").Want(fwtest.Refused, "reviewer")
	waitingFor(f.t, team.Admin)
	f.Must("queue", "reject", "--all")
	recorded(f.t, f.User, events.TypeReviewWithdraw, 1)

	review("stop", "--machine", "laptop", "--reason", "a leak")
	recorded(f.t, f.User, events.TypeTeamStop, 1)
	review("resume", "--machine", "laptop")
	recorded(f.t, f.User, events.TypeTeamResume, 1)
	withServiceManager(f.t, f.User)
	f.person("team", "leave")
	f.Must("uninstall")
}
