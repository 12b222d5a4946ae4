package ui

import (
	"context"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/test/fwtest"
	"github.com/fwlog/fwlog/internal/view/audit"
	"github.com/fwlog/fwlog/ledger"
)

// A site is a dashboard over a real ledger, and a visitor to it.
type site struct {
	t      testing.TB
	dir    string
	writer *ledger.Ledger
	server *Server
	client *http.Client
}

func newSite(t *testing.T) *site {
	t.Parallel()
	s := &site{t: t, dir: t.TempDir()}
	s.open()
	return s
}

func (s *site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) open() {
	writer, err := ledger.Open(s.t.Context(), s.dir, ledger.Options{NoSync: true})
	s.must(err)
	s.writer = writer
	s.t.Cleanup(func() { writer.Close() })
}

func (s *site) add(leaf events.Leaf, detail events.Detail) uint64 {
	draft, err := events.NewDraft(leaf, detail)
	if err != nil {
		s.t.Fatal(err)
	}
	seq, err := s.writer.Append(s.t.Context(), draft)
	if err != nil {
		s.t.Fatal(err)
	}
	return seq
}

func (s *site) call(session, command string, outcome events.Outcome) uint64 {
	leaf := events.Leaf{Session: session, Agent: "claude", Tool: "Bash", Verdict: events.Allow, Enforced: true}
	return s.add(leaf, &events.Decision{Facts: events.Facts{Command: command}, Outcome: outcome})
}

// serve starts the dashboard, over what wrap makes of the log if it is set.
func (s *site) serve(wrap func(Log) Log) {
	log, err := OpenHome(s.t.Context(), home.Dir(s.dir), "")
	s.must(err)
	if wrap != nil {
		log = wrap(log)
	}
	s.listen(log, Options{})
}

func (s *site) listen(log Log, opts Options) { s.start(Listen(0, log, opts)) }

func (s *site) start(server *Server, err error) {
	s.must(err)
	s.server = server
	done := make(chan error)
	go func() { done <- s.server.Serve(s.t.Context()) }()
	s.t.Cleanup(func() {
		if err := <-done; err != nil {
			s.t.Error(err)
		}
	})
	jar, _ := cookiejar.New(nil)
	s.client = &http.Client{Jar: jar}
	s.get("/version?token=" + s.server.gate.token)
}

func (s *site) settle() {
	fwtest.Eventually(s.t, "the log has been read and verified", func() bool {
		s.get("/version")
		status := s.server.live.status()
		return status.Ready && !status.Checking() && status.Indexed == s.writer.Head().Size
	})
}

func (s *site) request(client *http.Client, method, host, path string) (*http.Response, string) {
	s.t.Helper()
	req, _ := http.NewRequestWithContext(s.t.Context(), method, "http://"+s.server.listener.Addr().String()+path, nil)
	req.Host = host
	resp, err := client.Do(req)
	if err != nil {
		s.t.Fatal(err)
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	return resp, html.UnescapeString(string(body))
}

func (s *site) get(path string) string {
	s.t.Helper()
	resp, body := s.request(s.client, http.MethodGet, "", path)
	if resp.StatusCode != http.StatusOK {
		s.t.Fatalf("%s: %s\n%s", path, resp.Status, body)
	}
	return body
}

func TestGate(t *testing.T) {
	s := newSite(t)
	s.serve(nil)
	stranger := &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	token := "?token=" + s.server.gate.token
	for _, c := range []struct {
		client             *http.Client
		method, host, path string
		want               int
	}{
		{stranger, "GET", "", "/", 403},
		{stranger, "GET", "", "/static/app.js", 403},
		{stranger, "GET", "", "/version", 403},
		{stranger, "GET", "", "/?token=", 403},
		{stranger, "GET", "", "/" + token + "x", 403},
		{stranger, "GET", "rebound.example", "/" + token, 403},
		{stranger, "GET", "localhost.example:80", "/" + token, 403},
		{stranger, "GET", "localhost:9", "/" + token, 303},
		{s.client, "GET", "", "/", 200},
		{s.client, "POST", "", "/", 405},
		{s.client, "GET", "", "/nothing", 404},
		{s.client, "GET", "", "/templates/layout.html", 404},
		{s.client, "GET", "", "/event/7", 404},
		{s.client, "GET", "", "/proof/7", 404},
		{s.client, "GET", "", "/event/-1", 400},
		{s.client, "GET", "", "/search?before=x", 400},
		{s.client, "GET", "", "/interruptions?since=x", 400},
	} {
		resp, _ := s.request(c.client, c.method, c.host, c.path)
		if resp.StatusCode != c.want || resp.Header.Get("Content-Security-Policy") != contentPolicy {
			t.Errorf("%s %s%s: %s with %v, want %d", c.method, c.host, c.path, resp.Status, resp.Header, c.want)
		}
	}
	resp, _ := s.request(stranger, "GET", "", "//elsewhere.example/"+token+"&a=b")
	cookie := resp.Cookies()[0]
	if to := resp.Header.Get("Location"); to != "/elsewhere.example/?a=b" || !cookie.HttpOnly || cookie.SameSite != http.SameSiteStrictMode {
		t.Errorf("the token leads to %s with the cookie %v", to, cookie)
	}
}

// walk turns pages with a key, and wants so many matches of pattern, each once.
func (s *site) walk(start, key, pattern string, want int) {
	s.t.Helper()
	next := regexp.MustCompile(`href="([^"]+)" rel="\w+" data-key="\` + key)
	seen, total := make(map[string]bool), 0
	for link := []string{"", start}; link != nil; {
		page := s.get(link[1])
		for _, item := range regexp.MustCompile(pattern).FindAllString(page, -1) {
			seen[item], total = true, total+1
		}
		link = next.FindStringSubmatch(page)
	}
	if total != want || len(seen) != want {
		s.t.Errorf("from %s, the pages hold %d rows of which %d differ, want %d", start, total, len(seen), want)
	}
}

func TestPagesReachEveryEventOnce(t *testing.T) {
	s := newSite(t)
	const calls = 2*timelineRows + 30
	for i := range calls {
		s.call("long", fmt.Sprint("step-", i), events.Outcome{})
		s.call(fmt.Sprint("long", i%120), "other", events.Outcome{})
	}
	s.serve(nil)
	s.settle()
	for _, c := range []struct {
		start, key, item string
		want             int
	}{
		{"/search?grep=step-", "[", `>step-\d+`, calls},
		{"/search?grep=step-&from=0", "]", `>step-\d+`, calls},
		{"/search?grep=step-&verdict=deny&verdict=allow", "[", `>step-\d+`, calls},
		{"/session?id=long", "[", `>(step-\d+|other)`, calls},
		{"/session?id=long&from=0", "]", `>(step-\d+|other)`, calls},
		{"/sessions", "[", `id="s-\w+"`, 121},
	} {
		s.walk(c.start, c.key, c.item, c.want)
	}
	fwtest.Contains(t, s.get("/session?id=long&at=401"), ">step-199<", ">step-200<", ">step-201<")
}

func TestAnOpenPageGrowsToALimit(t *testing.T) {
	s := newSite(t)
	s.call("s", "step-first", events.Outcome{})
	s.serve(nil)
	s.settle()
	self := regexp.MustCompile(`data-self="([^"]+)"`)
	timeline, search := self.FindStringSubmatch(s.get("/session?id=s"))[1], self.FindStringSubmatch(s.get("/search?grep=step-"))[1]
	for range grownRows - 1 {
		s.call("s", "step-between", events.Outcome{})
	}
	s.call("s", "step-last", events.Outcome{})
	s.settle()
	for address, want := range map[string][]string{timeline: {"step-first", "Later events"}, search: {"step-last", ">Older<"}} {
		page := s.await(address, want[0])
		if fwtest.Contains(t, page, want...); strings.Count(page, ">step-") != grownRows {
			t.Errorf("%s has %d rows", address, strings.Count(page, ">step-"))
		}
	}
}

func TestSessionsShowTheirBranchAndFiles(t *testing.T) {
	s := newSite(t)
	leaf := events.Leaf{Session: "s", Agent: "claude"}
	s.add(leaf, &events.SessionStart{Workspace: "/w", GitBranch: "fix/rounding"})
	leaf.Tool, leaf.Verdict = "Write", events.Allow
	for _, path := range []string{"/w/a", "/w/b", "/w/a"} {
		s.add(leaf, &events.Decision{Facts: events.Facts{Effects: []events.Effect{{Kind: events.EffectWrite, Path: path}}}})
	}
	s.serve(nil)
	s.settle()
	fwtest.Contains(t, s.get("/sessions"), "fix/rounding", "2 files changed")
}

func TestSearchDropsNoRepeatedTerm(t *testing.T) {
	s := newSite(t)
	s.serve(nil)
	fwtest.Contains(t, s.get("/search?verdict=deny&verdict=ask"), "--verdict deny,ask")
	fwtest.Contains(t, s.get("/search?host=a.example&host=b.example"), "host: it may be given only once")
}

func TestStateAsOfAnEvent(t *testing.T) {
	s := newSite(t)
	spend := events.Consequences{Spend: []events.Spend{{To: "api.example", Bytes: 2048}}}
	clean := s.call("s", "curl", events.Outcome{IfRun: spend})
	s.add(events.Leaf{Gap: &events.Gap{From: time.Now(), To: time.Now(), Lost: 3}}, &events.GapDetail{})
	s.call("s", "curl", events.Outcome{IfRun: spend})
	untrusted := s.call("s", "curl", events.Outcome{IfRun: spend})
	s.add(events.Leaf{Session: "s"}, &events.SessionClear{Through: untrusted})
	s.serve(nil)
	s.settle()
	fwtest.Contains(t, s.get(eventURL(clean)), "<dd>clean</dd>", "2 KiB of 4 MiB", "1 of 300 requests")
	fwtest.Contains(t, s.get(eventURL(untrusted)), "during a gap", "4 KiB of 64 KiB", "2 of 40 requests", "4 KiB of 256 KiB")
	timeline := s.get("/session?id=s")
	if fwtest.Contains(t, timeline, "Untrusted from here on", "bad signature"); strings.Contains(timeline, "Cleared by") {
		t.Error("a clearing that nobody signed shows as the approver's")
	}
	// 'fwlog verify' fails this log too, but its files are whole.
	record := s.get("/record")
	if fwtest.Contains(t, record, "Not verified", "no good signature", "3 events lost", "Bad signature"); strings.Contains(record, "log recover") {
		t.Error("recovery is offered for a log that is not damaged")
	}
}

func TestAGapIsAWarningAndNoFault(t *testing.T) {
	s := newSite(t)
	s.add(events.Leaf{Gap: &events.Gap{From: time.Now(), To: time.Now(), Lost: 3}}, &events.GapDetail{})
	if err := s.writer.Seal(t.Context()); err != nil {
		t.Fatal(err)
	}
	s.serve(nil)
	s.settle()
	fwtest.Contains(t, s.get("/record"), "Verified, 1 warning", "Sealed until", "3 events lost")
}

// A slowLog stands for a long one: its background work waits for release.
type slowLog struct {
	Log
	release <-chan struct{}
}

func (l slowLog) Refresh() (bool, error) {
	<-l.release
	return l.Log.Refresh()
}

func (l slowLog) Verify(ctx context.Context, onlyNew bool, progress func(uint64)) (*audit.Result, error) {
	<-l.release
	return l.Log.Verify(ctx, onlyNew, progress)
}

func TestPagesDoNotWaitForTheIndex(t *testing.T) {
	s := newSite(t)
	stop := s.add(events.Leaf{Session: "s", Verdict: events.Deny, Enforced: true}, &events.Decision{Facts: events.Facts{Command: "the stop"}})
	held, release := context.WithCancel(t.Context())
	defer release()
	s.serve(func(log Log) Log { return slowLog{log, held.Done()} })
	for _, path := range []string{"/", "/search", eventURL(stop)} {
		fwtest.Contains(t, s.get(path), "the stop", "Verifying")
	}
	for _, path := range []string{"/sessions", "/session?id=s", "/waiting", "/interruptions", "/record"} {
		fwtest.Contains(t, s.get(path), "Reading the log")
	}
	release()
	s.settle()
	fwtest.Contains(t, s.get("/session?id=s"), "the stop", "Verified")
}
