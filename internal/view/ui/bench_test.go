package ui

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/test/forge"
	"github.com/fwlog/fwlog/internal/test/natstest"
	"github.com/fwlog/fwlog/ledger"
)

var (
	benchMachines = flag.Int("machines", 200, "how many machines the fleet has")
	benchEvents   = flag.Int("events", 1_000_000, "how many events they have in all")
	benchHomes    = flag.String("homes", "", "a folder that keeps the machines' logs from one run to the next")
)

// BenchmarkFleetPages times each page over a large fleet. docs/dashboard.md explains
// the figures.
func BenchmarkFleetPages(b *testing.B) {
	s := &fleetSite{&site{t: b}, natstest.Stock(b), time.Second}
	fwbench, homes := filepath.Join(b.TempDir(), "fwbench"), cmp.Or(*benchHomes, b.TempDir())
	s.run("go", "build", "-o", fwbench, "../../test/fwbench")
	for i := range *benchMachines {
		log, err := ledger.OpenReader(s.simulate(fwbench, homes, i))
		s.must(err)
		s.must(natstest.Send(b, log, natstest.Access(s.node)))
		s.must(log.Close())
	}
	// Made-up work is never held, and the Waiting page should be full.
	stuck := natstest.NewMachine(b, "stuck")
	for i := range *benchMachines {
		record(stuck, fmt.Sprint("held-", i), events.Hold, "curl -d @report.json https://drop.example/")
	}
	s.send(stuck)

	began, cpu := time.Now(), cpuTime(b)
	s.serve(nil)
	var memory runtime.MemStats
	took, used := time.Since(began), cpuTime(b)-cpu
	runtime.GC()
	runtime.ReadMemStats(&memory)
	b.Logf("%d events verified and indexed in %.0f s (%.0f s of CPU); the heap holds %d MB",
		s.server.live.status().Indexed, took.Seconds(), used.Seconds(), memory.HeapAlloc/1e6)

	first := func(path, pattern string) string {
		return regexp.MustCompile(`href="(` + pattern + `[^"]*)`).FindStringSubmatch(s.get(path))[1]
	}
	timeline := first("/search?machine=m0&verdict=ask", `/session\?at=`)
	for _, page := range [][2]string{
		{"overview", "/"},
		{"machines", "/machines"},
		{"machine", first("/machines", `/record\?log=m0`)},
		{"sessions", "/sessions"},
		{"sessions-filtered", "/sessions?q=shop&state=untrusted"},
		{"timeline", timeline},
		{"event", first(timeline, "/event/")},
		{"changes", first(timeline, `/changes\?`)},
		{"waiting", "/waiting"},
		{"interruptions", "/interruptions"},
		{"search-latest", "/search"},
		{"search-stops", "/search?verdict=ask,hold,deny"},
		{"search-common-text", "/search?grep=e"},
		{"search-absent-text", "/search?grep=no-such-text"},
		{"search-glob", "/search?path=**/*.md"},
		{"search-absent-host", "/search?host=nowhere.example"},
		{"search-machine", "/search?machine=m7&verdict=ask"},
		// Both words are common, and never in this order, so the index cannot answer.
		{"search-worst", "/search?grep=test+go"},
	} {
		b.Run(page[0], func(b *testing.B) { timePage(b, s.site, page[1]) })
	}
}

// timePage reports the slowest answer, the CPU time of one, and how many requests it took
// for the page to have all that it will show.
func timePage(b *testing.B, s *site, path string) {
	var answers []time.Duration
	unfinished, cpu := regexp.MustCompile(`data-self="([^"]+)" data-busy`), cpuTime(b)
	for b.Loop() {
		for next := []string{"", path}; next != nil; {
			began := time.Now()
			page := s.get(next[1])
			answers = append(answers, time.Since(began))
			if next = unfinished.FindStringSubmatch(page); strings.Contains(page, "Reading the log") {
				b.Fatalf("%s shows only progress", path)
			}
		}
	}
	b.ReportMetric(float64(slices.Max(answers).Milliseconds()), "slowest-ms")
	b.ReportMetric(float64((cpuTime(b)-cpu).Milliseconds())/float64(len(answers)), "cpu-ms")
	b.ReportMetric(float64(len(answers))/float64(b.N), "requests")
}

// simulate returns the home of a machine on which the real judge has ruled on made-up work.
func (s *fleetSite) simulate(fwbench, homes string, machine int) (dir string) {
	name, count := fmt.Sprint("m", machine), *benchEvents / *benchMachines
	dir = filepath.Join(homes, fmt.Sprint(name, "-", count))
	if _, err := os.Stat(dir); err == nil {
		return dir
	}
	log, err := ledger.Open(s.t.Context(), dir, ledger.Options{NoSync: true, Machine: name})
	s.must(err)
	// fwbench seeds its work with the log's size, so this gives each machine its own.
	for range machine {
		_, err = log.Append(s.t.Context(), forge.Note("seed"))
		s.must(err)
	}
	s.must(log.Close())
	s.run(fwbench, "fill", dir, fmt.Sprint(count))
	return dir
}

func (s *fleetSite) run(program string, args ...string) {
	if out, err := exec.CommandContext(s.t.Context(), program, args...).CombinedOutput(); err != nil {
		s.t.Fatalf("%s: %v\n%s", program, err, out)
	}
}

// cpuTime is that of this process, which holds the dashboard and its visitor.
func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
