package e2e

import (
	"bytes"
	"os/exec"
	"testing"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/secrets"
	"github.com/fwlog/fwlog/internal/test/fwtest"
)

func TestAFreshJobUsesTheVault(t *testing.T) {
	t.Parallel()
	u := newVaultUser(t)
	flag := "--passphrase-file=" + u.Write("phrase", "the phrase of a build machine\n")
	allow := []string{"vault", "allow", "api", "--process", "/bin/sh"}
	u.Must("vault", "init", "--backend", "file", flag)
	value := u.add("api", flag)
	u.Must("vault", "unlock", flag)
	u.refused(allow, "give --passphrase-file")
	u.refused(append(allow, "--passphrase-file", u.Write("wrong", vaultPhrase)), "wrong passphrase")
	byAgent := u.Command("fwlog", append(allow, flag)...)
	byAgent.Env = append(byAgent.Env, "CLAUDECODE=1")
	fwtest.Contains(t, u.Exec(byAgent, "").Stderr, "agent's shell")
	u.refused(vaultScript("api", "true"), "not bound")

	u.Must(append(allow, flag)...)
	u.wantValue("api", value)
	u.StartUnattended().Shell("fwlog run --env V=vault://api -- /bin/sh -c true").Want(fwtest.Allowed)

	u.ended(0, u.Terminal("approver", "init").Expect("passphrase").Type(vaultPhrase).Expect("again").Type(vaultPhrase))
	u.refused(append(allow, flag), "has an approver")
	u.refused(vaultScript("api", "true", flag), "not bound")
	u.approve("vault", "allow", "--unconfirmed")
	u.wantValue("api", value, flag)
}

// A waitingRun is a "fwlog run" with no terminal, whose use is in the queue.
type waitingRun struct {
	*exec.Cmd
	output *bytes.Buffer
	hold   string
}

func (u *vaultUser) startWaiting() waitingRun {
	u.t.Helper()
	run := waitingRun{Cmd: u.Command("fwlog", vaultScript("api", `echo "ran with $V"`)...), output: new(bytes.Buffer)}
	run.Stdout, run.Stderr = run.output, run.output
	u.check(run.Start())
	u.t.Cleanup(func() { _ = run.Process.Kill() }) // it has ended, unless the test failed
	fwtest.Eventually(u.t, "the use is in the queue", func() bool { return len(u.holds()) > 0 })
	run.hold = u.holds()[0].ID
	return run
}

type holdRow struct {
	ID string `json:"id"`
}

func (u *vaultUser) holds() []holdRow { return fwtest.Rows[holdRow](u.User, "queue", "list") }

func TestEachUseOfAConfirmedBindingWaits(t *testing.T) {
	t.Parallel()
	u, _ := runVaultUser(t)
	u.approve("vault", "allow", "api", "--process", "/bin/sh", "--confirm")
	fwtest.Contains(t, u.Must("vault", "list"), "each use approved")

	run := u.startWaiting()
	if len(u.uses()) > 0 {
		t.Fatal("the value was used before the approval")
	}
	fwtest.Contains(t, u.approve("queue", "approve", run.hold), "vault://api", "ran with")
	u.check(run.Wait())
	fwtest.Contains(t, run.output.String(), "fwlog queue approve "+run.hold, "ran with vault://api")

	run = u.startWaiting()
	u.Must("queue", "reject", run.hold)
	if err := run.Wait(); err == nil {
		t.Errorf("a rejected use ran: %s", run.output)
	}

	// At a terminal the approver answers in place, and no answer leaves nothing behind.
	fwtest.Contains(t, u.approve(vaultScript("api", `echo "got $V"`)...), "got vault://api")
	u.ended(1, u.Terminal(vaultScript("api", "true")...).Expect("passphrase").Type("not the phrase"))
	if holds, uses := u.holds(), u.uses(); len(holds) > 0 || len(uses) != 2 {
		t.Errorf("%d holds and %d uses, want 0 and 2", len(holds), len(uses))
	}
	u.Must("replay", "--check")
}

func TestAnAgentsConfirmedUseIsApprovedOnce(t *testing.T) {
	t.Parallel()
	u, value, server := curlVaultUser(t)
	printenv, err := secrets.Resolve("printenv")
	u.check(err)
	u.sign(events.Leaf{}, &events.VaultConfirm{Name: "api", Process: printenv})
	u.sign(events.Leaf{}, &events.VaultConfirm{Name: "api", Host: server.Listener.Addr().String()})
	s := u.Start()

	request := curlWithReference + server.URL
	u.approve("queue", "approve", approvalsID(s.Shell(request).Want(fwtest.Refused, "every use needs an approval")))
	u.shell(s.Shell(request).Want(fwtest.Allowed))
	server.want(echoedRequest{authorization: "Bearer " + value})
	s.Shell(request).Want(fwtest.Refused, "every use needs an approval")
	s.Shell("curl -d '"+value+"' "+server.URL).Want(fwtest.Refused, "every use needs an approval")

	const run = "fwlog run --env V=vault://api -- printenv V"
	u.approve("queue", "approve", approvalsID(s.Shell(run).Want(fwtest.Refused)))
	s.Shell(run).Want(fwtest.Allowed)
	fwtest.Contains(t, u.Exec(u.Command("/bin/sh", "-c", run), "").Stdout, "vault://api")
	u.ended(1, u.StartOnTerminal(u.Command("/bin/sh", "-c", run)).Expect("waits for an approval").Expect("passphrase").Type("not the phrase"))

	u.approve("pause", "--for", "10m")
	s.Shell(run).Want(fwtest.Refused, "every use needs an approval")
	u.Must("replay", "--check")
}
