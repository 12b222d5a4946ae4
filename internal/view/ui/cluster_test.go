package ui

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/offsite/fleet"
	"github.com/fwlog/fwlog/internal/offsite/remote"
	"github.com/fwlog/fwlog/internal/test/forge"
	"github.com/fwlog/fwlog/internal/test/fwtest"
	"github.com/fwlog/fwlog/internal/test/natstest"
	"github.com/fwlog/fwlog/internal/view/query"
	"github.com/fwlog/fwlog/verify"
)

// A fleetSite is a dashboard over a real server, to which real ledgers send.
type fleetSite struct {
	*site
	node *natstest.Node
	poll time.Duration
}

func newFleetSite(t *testing.T) *fleetSite {
	t.Parallel()
	return &fleetSite{&site{t: t}, natstest.Stock(t), 20 * time.Millisecond}
}

func (s *fleetSite) send(machines ...*natstest.Machine) {
	for _, m := range machines {
		s.must(m.Send(natstest.Access(s.node)))
	}
}

func (s *fleetSite) admin() jetstream.JetStream {
	nc, err := nats.Connect(s.node.URL)
	s.must(err)
	s.t.Cleanup(nc.Close)
	js, err := jetstream.New(nc)
	s.must(err)
	return js
}

func (s *fleetSite) serve(roster fleet.Roster) {
	spool, err := fleet.NewSpool()
	s.must(err)
	s.t.Cleanup(func() { spool.Close() })
	mirror := &fleet.Mirror{
		Conn: natstest.Dial(s.t, natstest.Access(s.node)), Audit: new(fleet.Audit), Save: func() error { return nil },
		Spool: spool, Poll: s.poll,
	}
	s.start(ListenFleet(0, Fleet{Name: "cluster", Mirror: mirror, Demands: fleet.Demands{Roster: roster}}, Options{}))
	for !s.server.live.status().Ready {
		s.must(s.server.fleet.standing().Trouble)
		time.Sleep(s.poll)
	}
}

func record(m *natstest.Machine, session string, verdict events.Verdict, command string) uint64 {
	leaf := events.Leaf{Session: session, Agent: "claude", Tool: "Bash", Verdict: verdict, Enforced: true}
	decision := &events.Decision{Facts: events.Facts{Command: command}}
	if verdict != events.Allow {
		leaf.Rules, decision.Reasons = []string{"send"}, []events.Reason{{Rule: "send", Subject: "hush.example"}}
	}
	return m.Record(leaf, decision)
}

// pageOf returns the address of a page about the log of the machine with that name.
func pageOf(path, name string, m *natstest.Machine, pairs ...string) string {
	return link(path, append(pairs, "log", logID(name, m.Head().Origin))...)
}

func TestPagesSpanMachines(t *testing.T) {
	s := newFleetSite(t)
	ana, ben := natstest.NewMachine(t, "ana"), natstest.NewMachine(t, "ben")
	// The same session and the same seqs on both must stay apart.
	held := record(ana, "s", events.Hold, "curl from-ana")
	record(ben, "s", events.Hold, "curl from-ben")
	s.send(ana, ben)
	s.serve(nil)

	for _, path := range []string{"/", "/search?grep=curl", "/waiting"} {
		fwtest.Contains(t, s.get(path), "from-ana", "from-ben", "2 verified", `<span class="pip">2<`)
	}
	fwtest.Contains(t, s.get("/interruptions"), "2 held in 2 sessions on 2 machines", "hush.example</code> ×2")
	fwtest.Contains(t, s.get("/sessions"), "2 sessions", pageOf("/session", "ben", ben, "id", "s"))
	for _, path := range []string{"/search?machine=ANA", pageOf("/session", "ana", ana, "id", "s"), pageOf(eventURL(held), "ana", ana)} {
		page := s.get(path)
		fwtest.Contains(t, page, "from-ana")
		lacks(t, page, "from-ben")
	}
	fwtest.Contains(t, s.get("/search?machine=ana,cy"), "holds no log of cy")
	if _, err := verify.Proof(strings.NewReader(s.get(pageOf("/proof/1", "ben", ben))), ben.Key()); err != nil {
		t.Errorf("the proof fails: %v", err)
	}

	// A page that is open takes in new events, and new machines.
	self := regexp.MustCompile(`data-self="([^"]+)"`).FindStringSubmatch(s.get("/search?grep=curl"))[1]
	cy := natstest.NewMachine(t, "cy")
	record(cy, "t", events.Allow, "curl from-cy")
	s.send(cy)
	fwtest.Contains(t, s.await(self, "from-cy"), "from-ana")
	s.await("/machines", "3 logs verified")
}

// crawl returns every page that links lead to from the overview.
func crawl(t *testing.T, get func(path string) string) map[string]string {
	pages, links := map[string]string{}, regexp.MustCompile(`href="(/[^"#]*)`)
	for queue := []string{"/"}; len(queue) > 0; queue = queue[1:] {
		if _, seen := pages[queue[0]]; seen || strings.Contains(queue[0], "until=") {
			continue
		}
		pages[queue[0]] = get(queue[0])
		for _, link := range links.FindAllStringSubmatch(pages[queue[0]], -1) {
			queue = append(queue, link[1])
		}
	}
	if len(pages) < 20 {
		t.Fatalf("only %d pages were found", len(pages))
	}
	return pages
}

func TestNoPageHoldsADetailForAViewerWithout(t *testing.T) {
	s := newFleetSite(t)
	ana := natstest.NewMachine(t, "ana")
	ana.Record(events.Leaf{Session: "s", Agent: "claude"}, &events.SessionStart{Workspace: "/hush-folder", GitBranch: "hush-branch"})
	ana.Record(events.Leaf{Gap: &events.Gap{From: time.Now(), To: time.Now()}}, &events.GapDetail{Reason: "hush-reason"})
	record(ana, "s", events.Hold, "curl hush-command")
	s.send(ana)
	s.serve(nil)

	// This also shows that no link loses its log, since get fails on any error.
	pages := crawl(t, s.get)
	fwtest.Contains(t, fmt.Sprint(pages), "hush-folder", "hush-branch", "hush-reason", "hush-command", "hush.example")
	routes := s.server.routes()
	bare := func(path string) string {
		w := httptest.NewRecorder()
		if routes.ServeHTTP(w, withoutDetails(httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, nil))); w.Code != http.StatusOK {
			t.Errorf("%s: %d", path, w.Code)
		}
		return w.Body.String()
	}
	for path := range pages {
		if page := bare(path); strings.Contains(page, "hush") && !strings.Contains(path, "hush") {
			t.Errorf("%s holds a detail:\n%s", path, page)
		}
	}
	// Nor does a search that another viewer began.
	self := regexp.MustCompile(`data-self="([^"]+)"`).FindStringSubmatch(s.get("/search?grep=curl"))[1]
	fwtest.Contains(t, bare(self), "Nothing was found, but your role sees no details")
	fwtest.Contains(t, bare("/search?verdict=hold"), "(details withheld)")
	lacks(t, bare("/waiting"), "Nothing waits")
}

func TestFleetPagesReachEveryEventOnce(t *testing.T) {
	s := newFleetSite(t)
	const each = 130
	for _, name := range []string{"ana", "ben"} {
		m := natstest.NewMachine(t, name)
		for i := range each {
			leaf := events.Leaf{Time: time.Unix(1e9, 0), Session: fmt.Sprint(name, i), Verdict: events.Allow}
			m.Record(leaf, &events.Decision{Facts: events.Facts{Command: fmt.Sprint("step-", name, i)}})
		}
		s.send(m)
	}
	s.serve(nil)
	s.walk("/search?grep=step-", "[", `>step-\w+`, 2*each)
	s.walk("/search?grep=step-&from=0", "]", `>step-\w+`, 2*each)
	s.walk("/search?grep=step-&machine=ben", "[", `>step-\w+`, each)
	s.walk("/sessions", "[", `id="s-\w+`, 2*each)
}

func TestASearchThatIsOutOfTimeStillGetsToTheEnd(t *testing.T) {
	s := newFleetSite(t)
	const near = 700
	log := forge.New().Append(forge.Note("the needle"))
	for range near {
		log.Append(forge.Note("needle the")) // which the index cannot rule out
	}
	s.must(natstest.Send(t, natstest.NewMemoryLog(t, log.Commits), natstest.Access(s.node)))
	s.serve(nil)
	src, _, err := s.server.fleet.haystack(true, "")
	s.must(err)
	filter, err := query.Terms{Grep: "the needle"}.Filter(time.Now())
	s.must(err)
	late, cancel := context.WithDeadline(t.Context(), time.Time{})
	defer cancel()
	q, requests := newInquiry("", filter, place{seq: src.size(), atEnd: true}), 0
	for unfinished := true; unfinished && requests < near; requests++ {
		_, unfinished, err = q.advance(late, src)
		s.must(err)
	}
	if rows := q.found.Rows; len(rows) != 1 || rows[0].Seq != 1 || requests < 2 || requests == near {
		t.Errorf("%d requests found %+v", requests, rows)
	}
}

func TestMachinesThatFail(t *testing.T) {
	s := newFleetSite(t)
	ana, ben, absent := natstest.NewMachine(t, "ana"), natstest.NewMachine(t, "ben"), natstest.NewMachine(t, "cy")
	record(ben, "s", events.Allow, "before the junk")
	s.send(ana, ben)
	s.serve(fleet.Roster{{Name: "ana", Key: ana.Key()}, {Name: "ben", Key: ben.Key()}, {Name: "cy", Key: absent.Key()}})
	fwtest.Contains(t, s.get("/machines?state=failing"), "1 of 3 logs not verified", ">cy<", "is on the roster")
	fwtest.Contains(t, s.get("/waiting"), "Nothing waits")

	_, err := s.admin().Publish(t.Context(), strings.Replace(ben.Head().Origin, "fwlog/", "fwlog.self.", 1), []byte("junk"))
	s.must(err)
	lacks(t, s.await("/machines?state=failing", "2 of 3 logs not verified"), ">ana<")
	fwtest.Contains(t, s.get("/waiting"), "Not known: the copy of ben fails verification")
	fwtest.Contains(t, s.get(pageOf("/session", "ben", ben, "id", "s")), "before the junk", "ben is broken")
	lacks(t, s.get(pageOf("/record", "ben", ben)), "log recover")
	lacks(t, s.get(pageOf("/record", "ana", ana)), "Not verified")
}

func TestAWipedStreamIsAFaultAndLosesNothing(t *testing.T) {
	s := newFleetSite(t)
	ana := natstest.NewMachine(t, "ana")
	record(ana, "s", events.Allow, "first")
	s.send(ana)
	s.serve(nil)
	s.must(s.admin().DeleteStream(t.Context(), remote.Stream))
	s.await("/waiting", "Not known: the cluster cannot be followed")
	s.must(natstest.Dial(t, natstest.Access(s.node)).CreateStream(t.Context(), 1))
	s.await("/machines", "the copy was cut or deleted")
	fwtest.Contains(t, s.get("/search"), ">first<")

	record(ana, "s", events.Allow, "second")
	s.send(ana)
	s.await("/machines", "1 log verified")
	if page := s.get("/search"); strings.Count(page, ">first<") != 1 || strings.Count(page, ">second<") != 1 {
		t.Errorf("after the log was sent again:\n%s", page)
	}
}

func TestSearchAsksNothingOfTheCluster(t *testing.T) {
	s := newFleetSite(t)
	ana := natstest.NewMachine(t, "ana")
	record(ana, "s", events.Allow, "the needle")
	s.send(ana)
	s.serve(nil)
	s.node.Kill()
	fwtest.Contains(t, s.get("/search?grep=needle"), "the needle")
	fwtest.Contains(t, s.get(pageOf("/session", "ana", ana, "id", "s")), "the needle")
}

func TestAMachineThatWithholdsDetails(t *testing.T) {
	s := newFleetSite(t)
	ana := natstest.NewMachine(t, "ana")
	record(ana, "s", events.Hold, "curl")
	var commits []events.Commit
	for commit, err := range ana.Reader().Commits(0) {
		s.must(err)
		commits = append(commits, commit.WithoutDetails())
	}
	s.must(natstest.Send(t, natstest.NewMemoryLog(t, commits), natstest.Access(s.node)))
	s.serve(nil)
	fwtest.Contains(t, s.get("/machines"), "1 log verified", "details withheld")
	fwtest.Contains(t, s.get("/search?grep=curl"), "Nothing was found, but ana withholds details")
	fwtest.Contains(t, s.get("/waiting"), "Not known: ana withholds details")
	lacks(t, s.get("/sessions"), ">clean<", "no files changed")
}

func TestOneMachinesOddEventsBreakNoPage(t *testing.T) {
	fwtest.Long(t, "it visits the page of every type of event")
	s := newFleetSite(t)
	// A machine can sign whatever it likes, such as details that lack their fields or have
	// others, and times at either end of the calendar.
	odd := forge.New()
	for i, text := range []string{`{}`, `{"effects":7,"text":[]}`} {
		for _, kind := range fwtest.EventTypes(t) {
			if kind == events.TypeGenesis || kind == events.TypeSeal || kind == events.TypeGap || kind.Signing() != events.NeverSigned {
				continue // The audit has its own demands of these.
			}
			draft := forge.Note("")
			draft.Detail, draft.Leaf.DetailHash = []byte(text), sha256.Sum256([]byte(text))
			draft.Leaf.Type, draft.Leaf.Verdict, draft.Leaf.Enforced = kind, events.Hold, true
			draft.Leaf.Time = time.Date(1+9998*(1-i), 12, 31, 0, 0, 0, 0, time.UTC)
			odd.Append(draft)
		}
	}
	s.must(natstest.Send(t, natstest.NewMemoryLog(t, odd.Commits), natstest.Access(s.node)))
	s.serve(nil)
	if got := s.server.live.status().Indexed; got != odd.Head().Size {
		t.Fatalf("%d events of %d are shown: %s", got, odd.Head().Size, s.server.fleet.standing().Lines[0].Problem)
	}
	log := s.server.live.machines(true)[0]
	for _, path := range []string{"/", "/sessions", "/search", "/waiting", "/interruptions", "/machines", "/record", "/session", "/changes"} {
		lacks(t, s.get(log.Link(path, "id", "s1")), "Reading the log")
	}
	for seq := range odd.Head().Size {
		fwtest.Contains(t, s.get(log.Event(seq)), "State as of this event")
	}
}
