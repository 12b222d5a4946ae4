package fleet_test

import (
	"flag"
	"fmt"
	"io/fs"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/offsite/fleet"
	"github.com/fwlog/fwlog/internal/offsite/remote"
	"github.com/fwlog/fwlog/internal/test/forge"
	"github.com/fwlog/fwlog/internal/test/natstest"
	"github.com/fwlog/fwlog/ledger"
)

var (
	machines = flag.Int("machines", 100, "how many machines send at once")
	enrolled = flag.Int("enrolled", 0, "how many machines the cluster admits, if more than send")
	commits  = flag.Int("commits", 200, "how many commits each machine sends one by one, and then as a backlog")
)

// BenchmarkFleet has machines forward to three nodes with the shipped
// configuration, and an auditor verify it all. docs/remotes.md explains the figures.
func BenchmarkFleet(b *testing.B) {
	if b.N > 1 {
		b.Fatal("run it with -benchtime 1x")
	}
	names := make([]string, max(*machines, *enrolled))
	for i := range names {
		names[i] = "m" + strconv.Itoa(i)
	}
	work := realisticWork(b, 2**commits)
	began := time.Now()
	team := natstest.StartTeam(b, names...)
	b.ReportMetric(time.Since(began).Seconds(), "start-s")

	logs, forwarders := make([]*natstest.MemoryLog, *machines), make([]*remote.Forwarder, *machines)
	for i := range logs {
		log := forge.New()
		for _, drafts := range work {
			log.Append(drafts...)
		}
		logs[i] = natstest.NewMemoryLog(b, log.Commits)
		forwarders[i], _ = natstest.Forward(b, logs[i], team.Access(names[i]), nil)
	}
	// forward returns how long the machines take to get to the end of work[:count].
	forward := func(count int) float64 {
		return atOnce(b, func(i int) error { return natstest.Wait(b, forwarders[i], 1+eventsIn(work[:count])) })
	}
	total := func(work [][]events.Draft) float64 { return float64(eventsIn(work)) * float64(*machines) }

	forward(0) // connects them
	for _, log := range logs {
		log.Singly = true
	}
	live := forward(*commits)
	b.ReportMetric(total(work[:*commits])/live, "live-events/s")
	info := team.Info()
	b.ReportMetric(barePublishing(b, team, int(info.State.Bytes/info.State.Msgs))/live, "live/bare")

	for _, log := range logs {
		log.Singly = false
	}
	b.ReportMetric(total(work[*commits:])/forward(len(work)), "backlog-events/s")
	b.ReportMetric(folderSize(b, filepath.Join(team.Nodes[0].Store(), "jetstream", "FWLOG", "streams", remote.Stream))/total(work), "disk-B/event")
	b.ReportMetric(largestResident(b, team.Nodes)/1e6, "node-MB")

	began = time.Now()
	conn, audit := team.Dial(natstest.Auditor), new(fleet.Audit)
	extent, err := conn.Extent(b.Context())
	must(b, err)
	checked, err := audit.Update(b.Context(), conn, extent, true, func(uint64) {})
	must(b, err)
	b.ReportMetric(float64(checked)/time.Since(began).Seconds(), "verify-events/s")
	if want := uint64(total(work)) + uint64(*machines); checked != want {
		b.Fatalf("the auditor verified %d events of %d", checked, want)
	}
	state := filepath.Join(b.TempDir(), "state.json")
	must(b, audit.Save(state, natstest.URLs(team.Nodes)))
	b.ReportMetric(folderSize(b, state)/float64(*machines), "state-B/log")
	b.ReportMetric(0, "ns/op")
}

// realisticWork returns count commits of the sessions that fwbench makes up.
func realisticWork(b *testing.B, count int) (work [][]events.Draft) {
	dir := b.TempDir()
	if out, err := exec.Command("go", "run", "../../test/fwbench", "fill", dir, strconv.Itoa(3*count)).CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	log, err := ledger.OpenReader(dir)
	must(b, err)
	defer log.Close()
	for commit, err := range log.Commits(1) {
		must(b, err)
		var drafts []events.Draft
		for _, record := range commit.Records {
			leaf, err := events.ParseLeaf(record.Leaf)
			must(b, err)
			if leaf.Seal == nil { // it is good for that log alone
				drafts = append(drafts, events.Draft{Leaf: leaf, Detail: append([]byte(nil), record.Detail...)})
			}
		}
		if drafts != nil {
			work = append(work, drafts)
		}
	}
	return work[:count]
}

func eventsIn(work [][]events.Draft) (count uint64) {
	for _, drafts := range work {
		count += uint64(len(drafts))
	}
	return count
}

// atOnce returns the seconds that it takes to run f for every machine.
func atOnce(b *testing.B, f func(machine int) error) float64 {
	var all errgroup.Group
	began := time.Now()
	for i := range *machines {
		all.Go(func() error { return f(i) })
	}
	must(b, all.Wait())
	return time.Since(began).Seconds()
}

// barePublishing returns the seconds that NATS's own client takes for as many
// messages, to a plain stream on the same nodes.
func barePublishing(b *testing.B, team *natstest.Team, size int) float64 {
	clients := make([]jetstream.JetStream, *machines)
	for i := range clients {
		nc := team.Client(natstest.Admin)
		defer nc.Close()
		var err error
		clients[i], err = jetstream.New(nc, jetstream.WithDefaultTimeout(time.Minute))
		must(b, err)
	}
	_, err := clients[0].CreateStream(b.Context(), jetstream.StreamConfig{Name: "BARE", Subjects: []string{"bare.*"}, Replicas: 3})
	must(b, err)
	message := make([]byte, size)
	return atOnce(b, func(i int) (err error) {
		for sent := 0; sent < *commits && err == nil; sent++ {
			_, err = clients[i].Publish(b.Context(), fmt.Sprint("bare.", i), message)
		}
		return err
	})
}

func folderSize(b *testing.B, dir string) (size float64) {
	must(b, filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().IsRegular() {
			size += float64(info.Size())
		}
		return err
	}))
	return size
}

func largestResident(b *testing.B, nodes []*natstest.Node) (bytes float64) {
	for _, node := range nodes {
		out, err := exec.Command("ps", "-o", "rss=", "-p", strconv.Itoa(node.PID())).Output()
		must(b, err)
		kiB, err := strconv.ParseFloat(strings.TrimSpace(string(out)), 64)
		must(b, err)
		bytes = max(bytes, kiB*1024)
	}
	return bytes
}
