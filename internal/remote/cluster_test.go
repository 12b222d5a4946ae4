package remote_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/natstest"
	"github.com/fwlog/fwlog/internal/remote"
	"github.com/fwlog/fwlog/verify"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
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

func TestKillingTheLeaderMidStream(t *testing.T) {
	t.Parallel()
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

func TestLongOutage(t *testing.T) {
	t.Parallel()
	team := natstest.StartTeam(t, "ana")
	ana := natstest.NewMachine(t, "laptop")
	f, _ := natstest.Forward(t, ana.Reader(), team.Access("ana"), nil)
	ana.Work(5)
	must(t, ana.Wait(f))

	for _, node := range team.Nodes {
		node.Kill()
	}
	// More failures than NATS's client puts up with, so the connection is given up.
	for range 8 {
		ana.Work(100)
		f.Advance(ana.Head().Size)
		if err := f.Try(t.Context()); !errors.Is(err, remote.ErrUnreachable) {
			t.Fatalf("with every node down: %v", err)
		}
	}
	for _, node := range team.Nodes {
		node.Start()
	}
	must(t, ana.Wait(f))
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
	<-failed
	node.Signal(syscall.SIGCONT)
	m.Work(3)
	must(t, m.Wait(f))
	wantExactCopy(t, natstest.Dial(t, natstest.Access(node)), m)
}

func TestStockClusterNeedsNoPreparation(t *testing.T) {
	t.Parallel()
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

func TestShippedPermissions(t *testing.T) {
	t.Parallel()
	team := natstest.StartTeam(t, "ana", "bob")
	ana, bob := natstest.NewMachine(t, "a"), natstest.NewMachine(t, "b")
	ana.Work(3)
	bob.Work(3)
	must(t, ana.Send(team.Access("ana")))
	must(t, bob.Send(team.Access("bob")))
	id := func(m *natstest.Machine) string { return strings.TrimPrefix(m.Head().Origin, "fwlog/") }
	anas, bobs := "fwlog.ana."+id(ana), "fwlog.bob."+id(bob)
	before := team.Info(jetstream.WithSubjectFilter(">"))
	if c := before.Config; c.Replicas != 3 || len(before.Cluster.Replicas) != 2 || before.State.Subjects[anas] == 0 || before.State.Subjects[bobs] == 0 {
		t.Fatalf("the stream is %+v, and holds %v", c, before.State.Subjects)
	}

	consumer := func(name, fields string) string {
		return fmt.Sprintf(`{"stream_name":"FWLOG","config":{"name":%q,"ack_policy":"none",%s}}`, name, fields)
	}
	filter := func(subject string) string { return fmt.Sprintf(`"filter_subject":%q`, subject) }
	type request struct{ subject, body, header string }
	changes := []request{
		{subject: "$JS.API.STREAM.DELETE.FWLOG"},
		{subject: "$JS.API.STREAM.PURGE.FWLOG"},
		{subject: "$JS.API.STREAM.MSG.DELETE.FWLOG", body: `{"seq":1}`},
		{subject: "$JS.API.STREAM.UPDATE.FWLOG", body: `{"name":"FWLOG","subjects":["fwlog.*.*"],"max_msgs":1}`},
		{subject: "$JS.API.STREAM.CREATE.MINE", body: `{"name":"MINE","sources":[{"name":"FWLOG"}]}`},
		{subject: "$JS.API.STREAM.LEADER.STEPDOWN.FWLOG"},
		{subject: "$JS.API.STREAM.SNAPSHOT.FWLOG", body: `{"deliver_subject":"x"}`},
		{subject: bobs, body: "x"},
		{subject: "$JS.API.CONSUMER.CREATE.FWLOG.ana." + anas, body: consumer("ana", filter(anas)+`,"deliver_subject":"`+bobs+`"`)},
		{subject: "$JS.API.CONSUMER.CREATE.FWLOG.ana." + anas, body: consumer("ana", filter(anas)+`,"deliver_subject":"$JS.API.STREAM.DELETE.FWLOG"`)},
	}
	own := "fwlog.self." + id(ana)
	refused := map[string][]request{
		natstest.Auditor: append([]request{{subject: own, body: "x"}}, changes...),
		"ana": append([]request{
			{own, "x", "Nats-Rollup: all"},
			{own, "x", "Nats-Rollup: sub"},
			{own, "x", "Nats-TTL: 1s"},
			{own, "x", "Nats-Schedule: @every 1s"},
			{subject: "$JS.API.STREAM.INFO.FWLOG"},
			{subject: "$JS.API.STREAM.MSG.GET.FWLOG", body: `{"seq":2}`},
			{subject: "$JS.API.DIRECT.GET.FWLOG", body: `{"seq":2}`},
			{subject: "$JS.API.DIRECT.GET.FWLOG." + bobs},
			{subject: "$JS.API.DIRECT.GET.FWLOG.fwlog.self." + id(bob)},
			{subject: "$JS.API.DIRECT.GET.FWLOG." + own, body: `{"last_by_subj":"` + bobs + `"}`},
			{subject: "$JS.API.CONSUMER.CREATE.FWLOG.ana", body: consumer("ana", filter(bobs))},
			{subject: "$JS.API.CONSUMER.CREATE.FWLOG.ana." + bobs, body: consumer("ana", filter(bobs))},
			{subject: "$JS.API.CONSUMER.CREATE.FWLOG.ana." + anas, body: consumer("ana", filter(bobs))},
			{subject: "$JS.API.CONSUMER.CREATE.FWLOG.ana." + anas, body: consumer("ana", `"filter_subjects":["`+bobs+`"]`)},
			{subject: "$JS.API.CONSUMER.CREATE.FWLOG.second." + anas, body: consumer("second", filter(anas))},
			{subject: "$JS.API.CONSUMER.MSG.NEXT.FWLOG.bob"},
			{subject: "$JS.API.CONSUMER.DELETE.FWLOG.bob"},
		}, changes...),
	}
	// The same probe must see a request through when it is allowed.
	create := request{subject: "$JS.API.CONSUMER.CREATE.FWLOG.bob." + bobs, body: consumer("bob", filter(bobs)+`,"durable_name":"bob"`)}
	granted := func(nc *nats.Conn, r request) (bool, string) {
		msg := &nats.Msg{Subject: r.subject, Data: []byte(r.body), Header: nats.Header{}}
		if name, value, ok := strings.Cut(r.header, ": "); ok {
			msg.Header.Set(name, value)
		}
		reply, err := nc.RequestMsg(msg, 30*time.Second)
		if errors.Is(err, nats.ErrNoResponders) {
			return false, ""
		}
		must(t, err)
		return reply.Header.Get("Status") == "" && !strings.Contains(string(reply.Data), `"error":`), string(reply.Data)
	}
	if ok, reply := granted(team.Client("bob"), create); !ok {
		t.Fatalf("bob may not read his own log: %s", reply)
	}
	for member, requests := range refused {
		nc := team.Client(member)
		for _, r := range requests {
			if ok, reply := granted(nc, r); ok {
				t.Errorf("%s was granted %+v: %.100q", member, r, reply)
			}
		}
	}

	// An answer addressed to another's log comes back to the asker's own account.
	for member, subject := range map[string]string{"ana": "$JS.API.DIRECT.GET.FWLOG." + own, natstest.Auditor: "$JS.API.STREAM.INFO.FWLOG"} {
		nc := team.Client(member)
		answers, err := nc.SubscribeSync(bobs)
		must(t, err)
		must(t, nc.PublishRequest(subject, bobs, nil))
		_, err = answers.NextMsg(30 * time.Second)
		must(t, err)
	}
	// Nor does a machine overhear another.
	eavesdropper := team.Client("ana")
	overheard, err := eavesdropper.SubscribeSync(">")
	must(t, err)
	must(t, eavesdropper.Flush())
	bob.Work(1)
	must(t, bob.Send(team.Access("bob")))
	must(t, eavesdropper.Flush())
	if count, _, _ := overheard.Pending(); count > 0 {
		t.Errorf("ana overheard %d messages", count)
	}

	if after := team.Info(); after.State.Msgs != before.State.Msgs+1 || after.State.FirstSeq != 1 {
		t.Errorf("the stream went from %+v to %+v", before.State, after.State)
	}
	auditor := team.Dial(natstest.Auditor)
	wantExactCopy(t, auditor, bob)

	t.Run("a machine reads its own log back", func(t *testing.T) {
		for range 2 { // the second time under the same consumer name
			got, err := team.Dial("ana").Compare(t.Context(), ana.Reader(), []string{ana.Key()})
			if want := (remote.Comparison{Copied: ana.Head().Size}); err != nil || got != want {
				t.Fatalf("got %+v, %v", got, err)
			}
		}
	})
	t.Run("a machine's second log is kept, and is no successor", func(t *testing.T) {
		second := natstest.NewMachine(t, "a")
		must(t, second.Send(team.Access("ana")))
		wantExactCopy(t, auditor, second)
		got, err := team.Dial("ana").Compare(t.Context(), second.Reader(), []string{second.Key()})
		if err != nil || !strings.Contains(got.Problem, "replaced") || !strings.Contains(got.Problem, ana.Head().Origin) {
			t.Fatalf("got %+v, %v", got, err)
		}
	})
	t.Run("an auditor cannot pass for a machine", func(t *testing.T) {
		if err := auditor.Probe(t.Context()); !errors.Is(err, remote.ErrNoStream) {
			t.Fatalf("got %v", err)
		}
	})
	t.Run("a stranger is turned away", func(t *testing.T) {
		access := team.Access("ana")
		access.NKey = ""
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		if _, err := remote.Dial(ctx, access); !errors.Is(err, nats.ErrAuthorization) {
			t.Fatalf("got %v", err)
		}
	})
}
