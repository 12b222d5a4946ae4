package remote_test

import (
	"errors"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/offsite/remote"
	"github.com/fwlog/fwlog/internal/test/fwtest"
	"github.com/fwlog/fwlog/internal/test/natstest"
	"github.com/fwlog/fwlog/verify"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func onlyInFull(t *testing.T) {
	t.Helper()
	fwtest.Long(t, "it starts a cluster of its own")
	t.Parallel()
}

// wantExactCopy reads m's copy as an auditor would. The checker takes each
// event once and in order, so a lost or repeated commit fails it.
func wantExactCopy(t *testing.T, conn *remote.Conn, m *natstest.Machine) {
	t.Helper()
	extent, err := conn.Extent(t.Context())
	must(t, err)
	span := remote.Span{Of: remote.Copy{Origin: m.Head().Origin}, Through: extent.Last}
	report, err := verify.Log(t.Context(), remote.Commits(conn.Read(t.Context(), span)), verify.Options{Key: m.Key(), RequireDetails: true})
	must(t, err)
	if report.Head != string(m.Head().Note) {
		t.Fatalf("the copy holds %d events, and the log %d", report.Size, m.Head().Size)
	}
}

func TestKillingTheLeaderMidBacklog(t *testing.T) {
	onlyInFull(t)
	team := natstest.StartTeam(t, "ana")
	ana := natstest.NewMachine(t, "laptop")
	// Commits so large that a message takes few, and the backlog many round trips.
	for range 60 {
		ana.Record(events.Leaf{}, &events.Notice{Name: strings.Repeat("x", 60_000)})
	}
	backlog, leader := ana.Head().Size, team.Leader()

	var failures atomic.Int32
	partway := make(chan struct{})
	killed := make(chan struct{})
	f, _ := natstest.Forward(t, ana.Reader(), team.Access("ana"), func(p remote.Progress, err error) {
		if err != nil && p.Copied > 0 {
			failures.Add(1)
		}
		switch {
		case p.Copied > backlog/2:
			<-killed // however slow the kill, the backlog does not run out before it
		case p.Copied > 0:
			select {
			case partway <- struct{}{}:
			default:
			}
		}
	})
	f.Advance(backlog)
	<-partway
	leader.Kill()
	close(killed)
	ana.Work(20)
	must(t, ana.Wait(f))
	if failures.Load() == 0 {
		t.Error("the forwarder never noticed that the leader died")
	}
	wantExactCopy(t, team.Dial(natstest.Auditor), ana)
}

// A stopped server has the message in its socket, and stores it when it goes on:
// after the forwarder has given up on the answer.
func TestLateAcknowledgementRepeatsNothing(t *testing.T) {
	t.Parallel()
	node := natstest.Stock(t)
	m := natstest.NewMachine(t, "laptop")
	failed := make(chan error, 100)
	f, _ := natstest.Forward(t, m.Reader(), natstest.Access(node), func(_ remote.Progress, err error) {
		if errors.Is(err, remote.ErrUnreachable) {
			failed <- err
		}
	})
	must(t, m.Wait(f))
	node.Signal(syscall.SIGSTOP)
	m.Work(3)
	f.Advance(m.Head().Size)
	fwtest.Eventually(t, "a send times out", func() bool { return len(failed) > 0 })
	node.Signal(syscall.SIGCONT)
	m.Work(3)
	must(t, m.Wait(f))
	wantExactCopy(t, natstest.Dial(t, natstest.Access(node)), m)
}

func TestStockClusterNeedsNoPreparation(t *testing.T) {
	onlyInFull(t)
	nodes := natstest.StockCluster(t, 3)
	m := natstest.NewMachine(t, "laptop")
	m.Work(3)
	must(t, m.Send(natstest.Access(nodes[0])))
	wantExactCopy(t, natstest.Dial(t, natstest.Access(nodes[1])), m)

	nc, err := nats.Connect(nodes[2].URL)
	must(t, err)
	defer nc.Close()
	js, err := jetstream.New(nc)
	must(t, err)
	stream, err := js.Stream(t.Context(), remote.Stream)
	must(t, err)
	if replicas := stream.CachedInfo().Config.Replicas; replicas != 3 {
		t.Errorf("the stream has %d replicas", replicas)
	}
}
