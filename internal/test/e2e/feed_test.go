package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/xeipuuv/gojsonschema"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/test/fwtest"
	"github.com/fwlog/fwlog/internal/test/natstest"
)

// fed checks each line against the published schema, and returns the seqs by origin.
func fed(t *testing.T, lines string) map[string][]uint64 {
	t.Helper()
	schema := orPanic(gojsonschema.NewSchema(gojsonschema.NewBytesLoader(orPanic(os.ReadFile("../../../docs/event.schema.json")))))
	seqs := map[string][]uint64{}
	for line := range strings.Lines(lines) {
		var row struct {
			Origin string `json:"origin"`
			Seq    uint64 `json:"seq"`
		}
		result, err := schema.Validate(gojsonschema.NewStringLoader(line))
		if err != nil || !result.Valid() || json.Unmarshal([]byte(line), &row) != nil {
			t.Fatalf("%s\n%v %v", line, err, result)
		}
		seqs[row.Origin] = append(seqs[row.Origin], row.Seq)
	}
	return seqs
}

// wantFed requires that lines hold the events of one log from from, up to and without to.
func wantFed(t *testing.T, lines string, from, to uint64) {
	t.Helper()
	var got, want []uint64
	for _, seqs := range fed(t, lines) {
		got = append(got, seqs...)
	}
	for seq := from; seq < to; seq++ {
		want = append(want, seq)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("want the events %v, got %v", want, got)
	}
}

func TestFeedingALog(t *testing.T) {
	fwtest.Long(t, "it runs fwlog twenty times, and follows the log")
	r := newRecord(t)
	size := func() uint64 { return uint64(len(r.Events())) }
	fwtest.Contains(t, r.Want(3, "feed", "--cursor", "c").Stderr, "no log")
	s := r.StartUnattended()
	s.Shell("cat src/app.go").Ran("package main")
	s.Shell("fwlog log feed --cursor c --exec ls").Want(fwtest.Refused)
	first := size()
	wantFed(t, r.Must("log", "feed", "--cursor", "state/c"), 0, first)
	wantFed(t, r.Must("feed", "--cursor", "state/c"), 0, 0)

	alerts := []string{"feed", "--cursor", "alerts", "--from-now", "--verdict", "hold,deny", "--exec", `echo "ALERT $FWLOG_EVENT_SUMMARY"`}
	if said := r.Must(alerts...); said != "" {
		t.Errorf("a feed from now gave %q", said)
	}
	s.Taint()
	s.Shell("npm publish").Want(fwtest.Refused)
	following := r.Terminal(append(alerts, "-f")...).Expect("npm publish")
	fwtest.Contains(t, r.Want(1, alerts...).Stderr, "another feed")
	s.Shell("npm publish --tag next")
	if screen := following.Expect("--tag next").Type("\x03").Wait(); screen.Code != 0 || strings.Count(screen.Stdout, "ALERT") != 2 {
		t.Errorf("got %+v", screen)
	}

	r.Want(1, "feed", "--cursor", "state/c", "--exec", "./missing")
	wantFed(t, r.Must("feed", "--cursor", "state/c"), first, size())
	fwtest.Contains(t, r.Must("feed", "--cursor", "ocsf", "--format", "OCSF", "--verdict", "hold"), `"class_uid":6003`)
	fwtest.Contains(t, r.Want(1, "feed", "--cursor", "src/app.go").Stderr, "is not a cursor")
	for _, flags := range []string{"--format=otlp", "--otlp=localhost:4318", "--exec=", "--exec= ", "--cursor=", "--cursor=-", "--verdict=no"} {
		r.Want(2, "feed", "--cursor", "c", flags)
	}
}

func TestAFeedThatIsKilledRepeatsOneAlertAtMost(t *testing.T) {
	r := newRecord(t)
	r.Start().Shell("ls").Ran("")
	// The alert kills the feed that ran it, once at each event.
	const alert = `echo $FWLOG_EVENT_SEQ >> seen; test -e $FWLOG_EVENT_SEQ || { touch $FWLOG_EVENT_SEQ; kill -9 $PPID; }`
	var want strings.Builder
	for seq := range r.Events() {
		r.Run("feed", "--cursor", "c", "--exec", alert)
		fmt.Fprintf(&want, "%d\n%d\n", seq, seq)
	}
	r.Must("feed", "--cursor", "c", "--exec", alert)
	if seen := string(r.read(filepath.Join(r.Project, "seen"))); seen != want.String() {
		t.Errorf("got %q", seen)
	}
}

func TestAFullFileIsLeftWithoutHalfALine(t *testing.T) {
	r := newRecord(t)
	r.Start().Shell("ls").Ran("")
	const feed = `"$0" feed --cursor c >> out`
	run := func(script string) int {
		return r.Exec(r.Command("sh", "-c", script, filepath.Join(r.Programs, "fwlog")), "").Code
	}
	if full, again := run("ulimit -f 1; "+feed), run(feed); full != 1 || again != 0 {
		t.Fatalf("the feeds exit %d and %d", full, again)
	}
	wantFed(t, string(r.read(filepath.Join(r.Project, "out"))), 0, uint64(len(r.Events())))
}

func TestAFeedGoesThroughARecovery(t *testing.T) {
	r := newRecord(t)
	s := r.Start()
	first := uint64(len(fed(t, r.Must("feed", "--cursor", "c"))[r.origin()]))
	r.Write("late", string(r.read(filepath.Join(r.Project, "c"))))
	s.Shell("ls intact")
	s.Shell("ls damaged")
	old, size := r.origin(), uint64(len(r.Events()))
	r.StopDaemon()
	readingDamage(t, r.User, "ls damaged")
	if said := r.Want(1, "feed", "--cursor", "early"); strings.Contains(said.Stdout, "damaged") || !strings.Contains(said.Stderr, "damaged") {
		t.Errorf("got %+v", said)
	}
	r.Must("log", "recover")

	after := r.Want(0, "feed", "--cursor", "c")
	fwtest.Contains(t, after.Stderr, "has given way", fmt.Sprintf("any events that the old one had from %d on are lost", size-1))
	if seqs := fed(t, after.Stdout); seqs[old][0] != first || len(seqs[old]) != int(size-1-first) || len(seqs[r.origin()]) != len(r.Events()) {
		t.Errorf("got %v", seqs)
	}

	r.ok(os.RemoveAll(r.path("evidence")))
	fwtest.Contains(t, r.Want(1, "feed", "--cursor", "late").Stderr, "no longer holds", "--skip-lost")
	skipped := r.Want(0, "feed", "--cursor", "late", "--skip-lost")
	fwtest.Contains(t, skipped.Stderr, "skipped")
	wantFed(t, skipped.Stdout, 0, uint64(len(r.Events())))
}

func TestAFeedPassesNoPrunedEventInSilence(t *testing.T) {
	fwtest.Long(t, "a prune and an erasure each restart the writer")
	r := newRecord(t)
	s := r.Start()
	r.Must("feed", "--cursor", "behind")
	s.Shell("ls early")
	cut := uint64(len(r.Events()))
	r.Must("feed", "--cursor", "level")
	out := orPanic(os.Create(filepath.Join(r.Home, "out")))
	defer out.Close()
	following := r.Command("fwlog", "feed", "--cursor", "live", "-f")
	following.Stdout = out
	r.ok(following.Start())
	t.Cleanup(func() { _ = following.Process.Kill() })
	call := func(command string) {
		s.Shell(command)
		fwtest.Eventually(t, "the feed gives "+command, func() bool { return strings.Contains(string(r.read(out.Name())), command) })
	}
	call("ls kept")
	r.Must("prune", "--to", fmt.Sprint(cut-1), "--archive", filepath.Join(r.Home, "archive"))
	call("ls regretted")
	r.Must("erase", lastCall(r.User), "--reason", "a test")
	call("ls late")
	r.ok(following.Process.Signal(os.Interrupt), following.Wait())
	r.StopDaemon()
	size := cut + uint64(strings.Count(r.Must("tail", "--all", "--json"), "\n"))
	wantFed(t, string(r.read(out.Name()))+r.Must("feed", "--cursor", "live"), 0, size)

	fwtest.Contains(t, r.Want(1, "feed", "--cursor", "behind").Stderr, "were pruned", "--skip-lost")
	for flags, notice := range map[string]bool{"behind --skip-lost": true, "new": true, "level": false} {
		said := r.Want(0, append([]string{"feed", "--cursor"}, strings.Fields(flags)...)...)
		wantFed(t, said.Stdout, cut, size)
		if strings.Contains(said.Stderr, "were pruned") != notice || strings.Contains(said.Stdout, "regretted") || !strings.Contains(said.Stdout, `"erased":true`) {
			t.Errorf("with %s, got %+v", flags, said)
		}
	}
}

func (r record) origin() string {
	origin, _, _ := strings.Cut(r.Must("log", "key"), "+")
	return origin
}

func TestEveryReleasesEventsFitTheSchema(t *testing.T) {
	t.Parallel()
	for _, archive := range orPanic(filepath.Glob(filepath.Join(orPanic(filepath.Abs(frozenHomes)), "*.tar.gz"))) {
		u := fwtest.New(t)
		runTar(t, u, "-xzf", archive)
		held := u.Events() // from the cut on, if it was pruned
		wantFed(t, u.Must("feed", "--cursor", "c"), held[0].Seq, held[len(held)-1].Seq+1)
	}
}

func TestAnAuditorIsShownAnErasure(t *testing.T) {
	fwtest.Long(t, "it starts a server")
	r, node := newRecord(t), natstest.Stock(t)
	r.Env = append(r.Env, "NATS_URL="+node.URL)
	r.Start().Shell("ls regretted")
	r.Must("erase", lastCall(r.User), "--reason", "a test")
	r.Must("remote", "add", node.URL)
	r.Must("remote", "sync")
	fwtest.Contains(t, r.Must("fleet", "verify"), "1 erasure")
	fwtest.Contains(t, r.Must("fleet", "list"), "1 erasure")
	_, erasures, _ := strings.Cut(r.Must("fleet", "list", "--prometheus"), "\nfwlog_log_erasures{")
	sample, _, _ := strings.Cut(erasures, "\n")
	fwtest.Contains(t, sample, `"} 1`)
}

func TestFeedingAFleet(t *testing.T) {
	fwtest.Long(t, "it waits out a restart of the server")
	auditor := newRecord(t)
	node := natstest.Stock(t)
	auditor.Env = append(auditor.Env, "NATS_URL="+node.URL)
	ana, bob := natstest.NewMachine(t, "ana"), natstest.NewMachine(t, "bob")
	say := func(m *natstest.Machine, text string) {
		m.Record(events.Leaf{}, &events.Notice{Name: text})
		auditor.ok(m.Send(natstest.Access(node)))
	}
	// Bob is offline, so his event arrives after a later one of Ana's.
	bob.Work(1)
	say(ana, "first")
	wantFed(t, auditor.Must("fleet", "feed", "--cursor", "c"), 0, 2)
	say(bob, "back")
	wantFed(t, auditor.Must("fleet", "feed", "--cursor", "c"), 0, 3)
	wantFed(t, auditor.Must("fleet", "feed", "--cursor", "c"), 0, 0)
	wantFed(t, auditor.Must("fleet", "feed", "--cursor", "bobs", "--machine", "bob"), 0, 3)
	wantFed(t, auditor.Must("fleet", "feed", "--cursor", "now", "--from-now"), 0, 0)
	fwtest.Contains(t, auditor.Want(1, "feed", "--cursor", "c").Stderr, "fleet feed")

	following := auditor.Terminal("fleet", "feed", "--cursor", "c", "-f", "--exec", `echo "$FWLOG_EVENT_MACHINE $FWLOG_EVENT_SUMMARY"`)
	say(ana, "live")
	following.Expect("ana notice: live")
	node.Kill()
	following.Expect("trying again")
	node.Start()
	say(bob, "later")
	following.Expect("bob notice: later")

	junk := strings.Replace(bob.Head().Origin, "fwlog/", "fwlog.self.", 1)
	orPanic(customServer{auditor, node}.admin().Publish(t.Context(), junk, []byte("junk")))
	following.Expect("not written by fwlog")
	say(ana, "still")
	if screen := following.Expect("ana notice: still").Type("\x03").Wait(); screen.Code != 1 || strings.Count(screen.Stdout, "not written") != 1 {
		t.Errorf("got %+v", screen)
	}
	wantFed(t, auditor.Want(1, "fleet", "feed", "--cursor", "bobs", "--machine", "bob").Stdout, 3, 4)
	fwtest.Contains(t, auditor.Must("fleet", "list", "--prometheus"),
		`fwlog_log_verified{machine="ana",origin="`+ana.Head().Origin+`"} 1`, `fwlog_log_verified{machine="bob",origin="`+bob.Head().Origin+`"} 0`)
}
