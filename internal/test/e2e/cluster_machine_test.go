package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/offsite/fleet"
	"github.com/fwlog/fwlog/internal/offsite/remote"
	"github.com/fwlog/fwlog/internal/test/fwtest"
	"github.com/fwlog/fwlog/ledger"
)

// rollBack puts back a backup of the whole home, from before some more work, and
// returns the leaves that the copy holds.
func (m member) rollBack() (copied string) {
	m.t.Helper()
	m.join().work(2)
	m.rest()
	backup := filepath.Join(m.Home, "backup")
	if r := m.Exec(m.Command("cp", "-Rp", m.Data, backup), ""); r.Code != 0 {
		m.t.Fatalf("back the home up: %+v", r)
	}
	m.work(3)
	m.rest()
	copied = m.leaves()
	m.delete(".")
	if err := os.Rename(backup, m.Data); err != nil {
		m.t.Fatal(err)
	}
	return copied
}

func (m member) restore(args ...string) ledger.Recovery {
	m.t.Helper()
	return fwtest.Rows[ledger.Recovery](m.User, append([]string{"remote", "restore"}, args...)...)[0]
}

// audited returns what a new auditor finds of the log with key.
func (m member) audited(key string) fleet.Finding {
	m.t.Helper()
	findings := fleetFindings(m.t, newAuditor(m.t, m.team).Run("fleet", "verify", "--json"))
	i := slices.IndexFunc(findings, func(f fleet.Finding) bool { return f.Key == key })
	if i < 0 {
		m.t.Fatalf("%s is not among %+v", key, findings)
	}
	return findings[i]
}

func clusterOldHomeIsCaught(t *testing.T, m member) {
	copied := m.rollBack()
	m.Must("verify") // in itself the old home is sound
	fwtest.Contains(t, m.Want(1, "verify", "--remote").Stdout, "rolled back")

	// It grows past the copy, so that its size no longer gives it away.
	m.work(8)
	fwtest.Eventually(t, "the daemon records it unasked", func() bool { return len(m.Events(events.TypeRemoteDiverged)) > 0 })
	m.delete("cache")
	for _, command := range []string{"status", "remote status", "remote sync", "doctor"} {
		fwtest.Contains(t, m.Want(1, strings.Fields(command)...).Stdout, "no prefix of this log")
	}
	fwtest.Contains(t, m.Want(1, "verify", "--remote").Stdout, "another signed history")

	m.Must("daemon", "stop")
	m.Want(1, m.addArgs()...) // adding it again has it looked at again, and no more
	m.Must("daemon", "stop")
	if m.copied(m.key()) != copied {
		t.Error("the copy was written to")
	}
}

func clusterRolledBackLogIsRestored(t *testing.T, m member) {
	copied := m.rollBack()
	old := m.key()
	// The old home's seal key has been spent since.
	done := m.restore()
	if !done.Successor || m.Must("tail", "--all", "--raw", "--home", filepath.Join(done.Evidence, "copy")) != copied {
		t.Errorf("the restore gave %+v", done)
	}
	m.work(1)
	m.wantExactCopy()
	if f := m.audited(done.Key); f.Result != fleet.OK || f.Predecessor != remote.OriginOf(old) {
		t.Errorf("the auditor finds %+v", f)
	}
}

func clusterWipedLedgerIsRestored(t *testing.T, m member) {
	m.join().work(3)
	m.rest()
	key, leaves := m.key(), m.leaves()
	fwtest.Contains(t, m.Want(1, "remote", "restore").Stderr, "nothing to restore")

	m.delete("ledger", "cache")
	m.Want(1, "verify")
	if done := m.restore(); done.Successor || done.Key != key || m.leaves() != leaves {
		t.Fatalf("the restore gave %+v", done)
	}
	m.Must("verify", "--key", key)
	m.work(2)
	m.wantExactCopy()
	m.wantDecisions(5)
}

func clusterLostHomeGetsASuccessor(t *testing.T, m member) {
	m.join().work(3)
	m.rest()
	old, leaves := m.key(), m.leaves()

	m.delete(".")
	m.Want(2, "remote", "restore")
	done := m.restore(m.reach()...)
	if !done.Successor || done.Key == old || done.Key != m.key() {
		t.Fatalf("the restore gave %+v", done)
	}
	kept := filepath.Join(done.Evidence, "copy")
	if m.Must("tail", "--all", "--raw", "--home", kept) != leaves {
		t.Error("the old log was not kept whole")
	}
	m.Want(1, "verify", "--key", old)
	m.work(1)
	m.wantExactCopy() // so the remote has carried over
	// The log key went with the home, so nothing proves that this is the same machine.
	if f := m.audited(done.Key); f.Result != fleet.Rekeyed || f.Predecessor != remote.OriginOf(old) {
		t.Errorf("the auditor finds %+v", f)
	}
}

func clusterRemoteFollowsRecovery(t *testing.T, m member) {
	m.join().work(2)
	m.rest()
	old, leaves := m.key(), m.leaves()

	m.delete("ledger")
	m.Must("log", "recover")
	m.work(1)
	m.wantExactCopy()
	if m.copied(old) != leaves {
		t.Error("the old log's copy changed")
	}
	if f := m.audited(old); f.Result != fleet.OK || !slices.Equal(f.Successors, []string{remote.OriginOf(m.key())}) {
		t.Errorf("the auditor finds %+v", f)
	}
}

func clusterReplacedLogIsCaught(t *testing.T, m member) {
	m.join().work(2)
	m.rest()
	old := m.key()

	m.delete(".")
	m.work(1)
	fwtest.Contains(t, m.Want(3, "verify", "--remote").Stderr, "--remote=URL")
	m.join()
	m.sync()
	fwtest.Contains(t, m.Want(1, "verify", "--remote").Stdout, "replaced", remote.OriginOf(old))
	if f := m.audited(m.key()); f.Result != fleet.Rekeyed {
		t.Errorf("the auditor finds %+v", f)
	}

	// The successor of the restored log also owns up to the one that it displaces.
	m.restore()
	m.sync()
	m.Must("verify", "--remote")
}

func clusterRemovalIsForwardedFirst(t *testing.T, m member) {
	m.join().work(2)
	m.Must("remote", "remove", "team")
	fwtest.Eventually(t, "the remote is told", func() bool { return m.Must("remote", "status") == "" })
	removal := m.Events(events.TypeRemoteRemove)[0]
	m.work(2)
	m.Must("daemon", "stop")
	if f := m.audited(m.key()); !f.Left || f.Size != removal.Seq+1 {
		t.Errorf("event %d is the removal, and the auditor finds %+v", removal.Seq, f)
	}
	m.join().wantExactCopy()
}

func clusterChangesNeedTheApprover(t *testing.T, m member) {
	const passphrase = "seven quiet herons"
	wantDone := func(tty *fwtest.Terminal) {
		t.Helper()
		if r := tty.Wait(); r.Code != 0 {
			t.Fatalf("%+v", r)
		}
	}
	wantDone(m.Terminal("approver", "init").Expect("passphrase").Type(passphrase).Expect("again").Type(passphrase))
	for _, change := range []struct {
		args []string
		adds events.Type
	}{{m.addArgs(), events.TypeRemoteAdd}, {[]string{"remote", "remove"}, events.TypeRemoteRemove}} {
		m.Want(1, change.args...)
		wantDone(m.Terminal(change.args...).Expect(m.team.Nodes[0].URL).Expect("passphrase").Type(passphrase))
		if added := m.Events(change.adds); len(added) != 1 || added[0].Signature == "" {
			t.Fatalf("the %s events are %+v", change.adds, added)
		}
	}
	if f := m.audited(m.key()); f.Result != fleet.OK || !f.Left {
		t.Errorf("the auditor finds %+v", f)
	}
}
