package e2e

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/offsite"
	"github.com/fwlog/fwlog/internal/offsite/remote"
	"github.com/fwlog/fwlog/internal/test/fwtest"
	"github.com/fwlog/fwlog/internal/test/natstest"
)

// TestCluster runs on three nodes with the shipped configuration. Its parts share
// them, so those that count logs come first and those that break nodes last.
func TestCluster(t *testing.T) {
	t.Parallel()
	machines := map[string]func(*testing.T, member){
		"old-home":      clusterOldHomeIsCaught,
		"wiped":         clusterWipedLedgerIsRestored,
		"lost":          clusterLostHomeGetsASuccessor,
		"leaving":       clusterRemovalIsForwardedFirst,
		"rolled-back":   clusterRolledBackLogIsRestored,
		"damaged":       clusterRemoteFollowsRecovery,
		"replaced":      clusterReplacedLogIsCaught,
		"with-approver": clusterChangesNeedTheApprover,
	}
	quick := map[string]bool{"old-home": true, "wiped": true, "lost": true, "leaving": true}
	names := []string{"ana", "bob", "cyd", "dee", "busy", "patient", "hung"}
	for name := range machines {
		names = append(names, name)
	}
	team := natstest.StartTeam(t, names...)

	t.Run("fleet", func(t *testing.T) { clusterAudit(t, team) })
	t.Run("permissions", func(t *testing.T) { clusterPermissions(t, team) })
	t.Run("machine", func(t *testing.T) {
		for name, test := range machines {
			if quick[name] || fwtest.Full() {
				t.Run(name, func(t *testing.T) { test(t, newMember(t, team, name)) })
			}
		}
	})
	t.Run("leader killed", func(t *testing.T) { clusterLeaderKilled(t, newMember(t, team, "busy")) })
	if fwtest.Full() {
		t.Run("long outage", func(t *testing.T) { clusterLongOutage(t, newMember(t, team, "patient")) })
		t.Run("hung", func(t *testing.T) { clusterHung(t, newMember(t, team, "hung")) })
	}
}

// A member is a user whom the cluster admits.
type member struct {
	*fwtest.User
	t    *testing.T
	team *natstest.Team
	name string
}

func newMember(t *testing.T, team *natstest.Team, name string) member {
	return member{fwtest.New(t), t, team, name}
}

// reach returns the servers' URLs, and then the flags for the member's keys.
func (m member) reach() []string {
	access := m.team.Access(m.name)
	return []string{strings.Join(access.URLs, ","), "--nkey", access.NKey, "--tlsca", access.TLSCA}
}

func (m member) addArgs(flags ...string) []string {
	return append(append([]string{"remote", "add", "--name", "team"}, m.reach()...), flags...)
}

func (m member) join(flags ...string) member {
	m.t.Helper()
	m.Must(m.addArgs(flags...)...)
	return m
}

// work has count calls judged in a new session, and each allowed.
func (m member) work(count int) {
	m.t.Helper()
	session := m.Session()
	for i := range count {
		session.Shell("echo " + m.name + "-private-" + strconv.Itoa(i)).Want(fwtest.Allowed)
	}
}

func (m member) sync() {
	m.t.Helper()
	m.Must("remote", "sync", "--timeout", "60s")
}

// rest leaves no daemon, and a copy that holds the closing seal.
func (m member) rest() {
	m.t.Helper()
	fwtest.Eventually(m.t, "the copy gets the closing seal", func() bool {
		m.sync()
		m.Must("daemon", "stop")
		return m.status().Condition == offsite.Current
	})
}

func (m member) status() followerRow {
	m.t.Helper()
	statuses := fwtest.Rows[followerRow](m.User, "remote", "status")
	if len(statuses) != 1 {
		m.t.Fatalf("the remotes are %+v", statuses)
	}
	return statuses[0]
}

func (m member) key() string { return strings.TrimSpace(m.Must("log", "key")) }

func (m member) leaves() string { return m.Must("tail", "--all", "--raw") }

// newAuditor returns a user with read-only credentials, in NATS's own variables.
func newAuditor(t *testing.T, team *natstest.Team) *fwtest.User {
	u, access := fwtest.New(t), team.Access(natstest.Auditor)
	u.Env = append(u.Env, "NATS_URL="+strings.Join(access.URLs, ","), "NATS_NKEY="+access.NKey, "NATS_CA="+access.TLSCA)
	return u
}

// copied returns the leaves of the log with key, as an auditor is given them.
func (m member) copied(key string) string {
	m.t.Helper()
	return newAuditor(m.t, m.team).Must("fleet", "tail", "--all", "--raw", "--machine", remote.OriginOf(key))
}

// wantExactCopy fails if the cluster lost, repeated or changed any event.
func (m member) wantExactCopy() {
	m.t.Helper()
	m.rest()
	if copied, local := m.copied(m.key()), m.leaves(); copied != local {
		m.t.Errorf("the copy has %d events, and the log %d others", strings.Count(copied, "\n"), strings.Count(local, "\n"))
	}
	m.Must("verify", "--remote")
}

func (m member) delete(parts ...string) {
	m.t.Helper()
	for _, part := range parts {
		if err := os.RemoveAll(filepath.Join(m.Data, part)); err != nil {
			m.t.Fatal(err)
		}
	}
}

func (m member) wantDecisions(count int) {
	m.t.Helper()
	if got := len(m.Events(events.TypeDecision)); got != count {
		m.t.Errorf("the log has %d decisions, want %d", got, count)
	}
}

func clusterLeaderKilled(t *testing.T, m member) {
	m.join()
	leader := m.team.Leader()
	var (
		agents   sync.WaitGroup
		answered atomic.Int64
		enough   atomic.Bool
	)
	stop := func() { enough.Store(true); agents.Wait() }
	defer stop()
	for range 2 {
		agents.Go(func() {
			for ; !enough.Load(); answered.Add(1) {
				m.work(1)
			}
		})
	}
	await := func(more int64) {
		target := answered.Load() + more
		fwtest.Eventually(t, "hooks are answered", func() bool { return answered.Load() >= target })
	}
	await(10)
	leader.Kill()
	await(20)
	stop()

	m.wantExactCopy()
	m.wantDecisions(int(answered.Load()))
	leader.Start()
}

func clusterLongOutage(t *testing.T, m member) {
	m.join().work(5)
	m.sync()
	for _, node := range m.team.Nodes {
		node.Kill()
	}
	for range 3 {
		m.work(50)
		fwtest.Contains(t, m.Want(3, "remote", "sync", "--timeout", "1s").Stderr, "no server answers")
		m.Must("daemon", "stop")
	}
	if s := m.status(); s.Condition != offsite.Failing || s.Pending < 150 {
		t.Errorf("during the outage the status is %+v", s)
	}
	m.Must("status")
	m.Want(3, "verify", "--remote")

	m.work(1)
	for _, node := range m.team.Nodes {
		node.Start()
	}
	fwtest.Eventually(t, "the daemon catches up unasked", func() bool { return m.status().Condition == offsite.Current })
	m.wantExactCopy()
	m.wantDecisions(156)
}

// Stopped nodes keep their sockets open and never answer, so whatever waited
// for one would fail: a hook at its deadline, and a stop by being a kill.
func clusterHung(t *testing.T, m member) {
	m.join().work(1)
	m.sync()
	signal := func(signal syscall.Signal) {
		for _, node := range m.team.Nodes {
			node.Signal(signal)
		}
	}
	signal(syscall.SIGSTOP)
	defer signal(syscall.SIGCONT)
	// First on a connection that was made before, then while one is being made.
	for range 2 {
		m.work(20)
		if said := m.Want(0, "daemon", "stop"); strings.Contains(said.Stdout+said.Stderr, "kill") {
			t.Errorf("the daemon did not stop by itself: %+v", said)
		}
		if all := m.Events(); all[len(all)-1].Type != events.TypeSeal {
			t.Error("the daemon stopped without its seal")
		}
	}
	signal(syscall.SIGCONT)
	m.wantExactCopy()
	m.wantDecisions(41)
}
