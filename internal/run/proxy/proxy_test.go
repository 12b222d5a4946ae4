package proxy_test

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/run/proxy"
	"github.com/fwlog/fwlog/internal/test/fwtest"
)

func TestWhatIsAdmittedIsRecordedOnceAndBeforeItIsDialled(t *testing.T) {
	r := newRig(t, "[hosts]\nallow = ['docs.example.com']\n[send]\nallow = ['api.example.com']")
	r.sign(events.Leaf{}, &events.Registries{Registries: []events.Registry{{Manager: "npm", Host: "mirror.example.com"}}})
	r.check(r.startRun(run{
		program: "claude", origin: "https://git.example.com/team/app.git", allow: []string{"*.flag.example", "FLAG.example.com."},
		outside: []string{"ANTHROPIC_BASE_URL=https://model.example.com/v1"},
	}))
	r.serve(func(w http.ResponseWriter, req *http.Request) {
		fmt.Fprint(w, "recorded: ", slices.Contains(r.acts(), "allow connect to "+req.Host))
	})
	var want []string
	for name := range strings.FieldsSeq("docs api mirror git flag model") {
		host := name + ".example.com"
		r.get("https://"+host, "200 recorded: true")
		r.get("https://"+host, "200")
		want = append(want, "allow connect to "+host)
	}
	r.get("http://deep.flag.example/a?b=c", "200")
	r.wantActs(append(want, "allow GET deep.flag.example/a")...)
	if got := r.totals("docs.example.com"); got.Requests != 2 || got.Sent == 0 || got.Received == 0 || !got.Metered || r.totals("model.example.com").Metered {
		t.Errorf("the totals are %+v", got)
	}
}

func TestAnotherHostIsHeldUntilItIsApproved(t *testing.T) {
	r := newRig(t, `mode = "shadow"`+"\n[hosts]\ndeny = ['paste.example.com']")
	r.start("docs.example.com", "paste.example.com")
	r.get("https://other.example.com", "403 fwlog holds", "(other.example.com) [sandbox-host]", "fwlog queue approve ")
	r.get("http://other.example.com/page", "403 fwlog holds")
	r.get("https://paste.example.com", "403 fwlog denied", "[denied-host]")
	r.wantDialled()
	if len(r.resolved) > 0 || !slices.Equal(r.proxy.Refused(), []string{"other.example.com", "paste.example.com"}) {
		t.Errorf("resolved %q, and refused %q", r.resolved, r.proxy.Refused())
	}

	r.approve(false)
	r.get("https://other.example.com", "200")
	r.get("https://other.example.com", "403")
	r.approve(true)
	r.get("https://other.example.com", "200")
	r.get("http://other.example.com/page", "200 GET other.example.com/page")
	r.get("https://other.example.com:8443", "403")
	r.get("https://docs.example.com:8443", "403")
}

func TestTheStatusLineOfARefusedTunnelSaysWhy(t *testing.T) {
	r := newRig(t, "")
	r.start()
	for request, want := range map[string]string{
		"CONNECT other.example:443":   "HTTP/1.1 403 fwlog holds this call for approval: it connects to a host that the sandbox does not admit",
		"CONNECT other.example":       "HTTP/1.1 400",
		"CONNECT other.example:70000": "HTTP/1.1 400",
		"GET /":                       "HTTP/1.1 400",
		"GET ftp://other.example/":    "HTTP/1.1 400",
	} {
		conn, err := net.Dial("tcp", r.address)
		r.check(err)
		fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: other.example\r\n\r\n", request)
		line, _ := bufio.NewReader(conn).ReadString('\n')
		fwtest.Contains(t, line, want)
		conn.Close()
	}
	r.wantDialled()
}

// The dialler only notes these addresses. Each connection goes to the test's own server.
func TestAddressesOffTheOpenInternetMustBeNamed(t *testing.T) {
	r := newRig(t, "[hosts]\nallow = ['*']")
	r.names = map[string][]string{
		"office.example": {"10.0.0.5"}, "named.example": {"10.0.0.6"}, "self.example": {"127.0.0.1"}, "localhost": {"127.0.0.1"},
		"cloud.example": {"169.254.169.254"}, "mapped.example": {"::ffff:169.254.169.254"}, "both.example": {"10.0.0.7", publicAddress},
		"mirror.example": {"10.0.0.8"}, "git.example": {"169.254.169.254"},
	}
	r.sign(events.Leaf{}, &events.Registries{Registries: []events.Registry{{Manager: "npm", Host: "mirror.example"}}})
	r.check(r.startRun(run{origin: "http://git.example/app", allow: []string{"office.example", "10.0.0.6", "localhost:5432", "169.254.170.2"}}))

	r.get("http://office.example", "403", "(10.0.0.5) [private-address]")
	r.wantDialled()
	r.approve(true)
	r.get("http://office.example", "200")
	r.wantDialled("10.0.0.5:80")

	for _, host := range []string{"self.example", "self.example:5432", "localhost:2375", "127.0.0.1", "0x7f.1", "[::1]", "0.0.0.0", "10.0.0.6:8080", "100.64.0.1"} {
		r.get("http://"+host, "403", "[private-address]")
	}
	for _, host := range []string{"cloud.example", "mapped.example", "git.example", "169.254.169.254", "169.254.1.1", "metadata.google.internal", "[64:ff9b::a9fe:a9fe]"} {
		r.get("http://"+host, "403 fwlog denied", "[cloud-metadata]")
	}
	r.wantDialled()

	r.resolved = nil
	for _, host := range []string{"named.example", "both.example", "mirror.example", "localhost:5432", "169.254.170.2"} {
		r.get("http://"+host, "200")
	}
	r.wantDialled("10.0.0.6:80", publicAddress+":80", "10.0.0.8:80", "127.0.0.1:5432", "169.254.170.2:80")
	if want := []string{"named.example", "both.example", "mirror.example", "localhost"}; !slices.Equal(r.resolved, want) {
		t.Errorf("resolved %q, want each of %q once", r.resolved, want)
	}
}

func TestATunnelCannotAskForAnotherHost(t *testing.T) {
	r := newRig(t, "[hosts]\nlimit = ['GET limited.example.com']")
	received := make(chan []byte)
	r.servePort("443", func(conn net.Conn) {
		all, _ := io.ReadAll(conn)
		received <- all
	})
	r.start("docs.example.com", "limited.example.com")
	for _, try := range []func(net.Conn){
		func(conn net.Conn) { _ = tls.Client(conn, &tls.Config{ServerName: "other.example.com"}).Handshake() },
		func(conn net.Conn) { _ = tls.Client(conn, &tls.Config{ServerName: publicAddress}).Handshake() },
		func(conn net.Conn) { fmt.Fprint(conn, "GET / HTTP/1.1\r\n\r\n") },
		func(conn net.Conn) { fmt.Fprint(conn, "\x16\x03\x01\x00\x04\x09\x00\x00\x00") },
	} {
		try(r.tunnel("docs.example.com:443"))
		if got := <-received; len(got) > 0 {
			t.Errorf("the server was sent %q", got)
		}
	}

	if tls.Client(r.tunnel("limited.example.com:443"), &tls.Config{ServerName: "other.example.com"}).Handshake() == nil {
		t.Error("the proxy answered as another host")
	}
	conn := r.tunnel("limited.example.com:80")
	fmt.Fprint(conn, "GET / HTTP/1.1\r\nHost: other.example.com\r\nConnection: close\r\n\r\n")
	reply, _ := io.ReadAll(conn)
	fwtest.Contains(t, string(reply), "403", `a request in it is for "other.example.com"`, "[host-mismatch]")
	if denied := slices.DeleteFunc(r.acts(), func(act string) bool { return !strings.HasPrefix(act, "deny") }); len(denied) != 6 {
		t.Errorf("the log has %q, want 6 refusals", denied)
	}
}

func TestAHostCanBeLimitedToMethodsAndPaths(t *testing.T) {
	r := newRig(t, "[hosts]\nlimit = ['GET git.example.com', 'post git.example.com/*/*/git-upload-pack']")
	r.check(r.startRun(run{origin: "git@git.example.com:team/app.git", allow: []string{"git.example.com"}}))
	r.get("https://git.example.com/team/app/info/refs?service=git-upload-pack", "200 GET git.example.com/team/app/info/refs?service=git-upload-pack")
	fwtest.Contains(t, r.do("POST", "https://git.example.com/team/app/git-upload-pack", "want"), "200 POST", "4 bytes")
	r.wantDialled(publicAddress + ":443")
	for _, request := range []string{
		"POST /team/app/git-receive-pack", "PUT /team/app/git-upload-pack", "GET /team/app",
		"POST /team/app/git-upload-pack/../git-receive-pack", "POST /team/app/git-upload-pack/%2e%2e/git-receive-pack",
	} {
		method, path, _ := strings.Cut(request, " ")
		for _, scheme := range []string{"https", "http"} {
			fwtest.Contains(t, r.do(method, scheme+"://git.example.com"+path, "data"), "403 fwlog denied", method+" git.example.com/team/app", "[host-limit]")
		}
	}
	r.get("https://git.example.com:22", "403", "whose requests cannot be read")
	r.wantDialled()
}

func TestBudgetsAreCountedOnTheWire(t *testing.T) {
	r := newRig(t, "[budgets.untrusted]\nhost_bytes = '20 KiB'\nrequests = 100")
	r.check(r.startRun(run{origin: "https://git.example.com/app", allow: []string{"api.example.com"}}))
	r.taint()
	large := strings.Repeat("x", 200<<10)
	fwtest.Contains(t, r.do("POST", "https://git.example.com", large), "200 POST")

	var uploads sync.WaitGroup
	for range 4 {
		uploads.Go(func() {
			if got := r.do("POST", "https://api.example.com", large); strings.HasPrefix(got, "200") {
				t.Errorf("an upload past the budget got %q", got)
			}
		})
	}
	uploads.Wait()
	var last events.Event
	for _, ev := range r.events() {
		if ev.Verdict == events.Hold {
			last = ev
		}
	}
	if !slices.Equal(last.Rules, []string{"over-budget"}) {
		t.Fatalf("the log has %q", r.acts())
	}
	if sent := r.totals("api.example.com").Sent; sent == 0 || sent > 20<<10 {
		t.Errorf("%d bytes were sent under a budget of 20 KiB", sent)
	}
}

func TestAnApprovalLetsAnUploadGoOverTheBudget(t *testing.T) {
	r := newRig(t, "[budgets.clean]\nhost_bytes = '20 KiB'")
	r.start("api.example.com")
	large := strings.Repeat("x", 100<<10)
	fwtest.Contains(t, r.do("POST", "http://api.example.com", large), "403", "more than 20 KiB to api.example.com")
	r.approve(true)
	fwtest.Contains(t, r.do("POST", "https://api.example.com", large), "200 POST", "102400 bytes")
}

func TestARequestThatBothSeeSpendsOneBudget(t *testing.T) {
	r := newRig(t, "[hosts]\nallow = ['docs.example.com']\n[budgets.clean]\nrequests = 3\n[budgets.untrusted]\nrequests = 3")
	r.start()
	const fetch = "curl -so /dev/null https://docs.example.com/"
	for i := range 3 {
		c := r.shell(fetch)
		if c.reply != "" {
			t.Fatalf("request %d: %s", i, c.reply)
		}
		r.get("https://docs.example.com", "200")
		r.ran(c)
	}
	fwtest.Contains(t, r.shell(fetch).reply, "holds this call", "[over-budget]")
	r.get("https://docs.example.com", "403", "more than 3 requests")
	r.totals("docs.example.com")
	if traffic := r.state().Session(runID).Traffic["docs.example.com"]; traffic.Requests != 3 {
		t.Errorf("the run was charged %+v, want 3 requests", traffic)
	}
	all := r.events()
	first := slices.IndexFunc(all, func(ev events.Event) bool { return ev.Tool == proxy.Tool })
	if whole := all[all[first].Detail.(*events.Decision).PartOf]; whole.Call != "call-1" {
		t.Errorf("the connection is part of %+v", whole.Leaf)
	}
}

func TestACallThatBothSeeNeedsOneApproval(t *testing.T) {
	r := newRig(t, "[rules]\nsend = 'hold'")
	r.start()
	const send = "curl -d x https://api.example.com/"
	fwtest.Contains(t, r.shell(send).reply, "holds this call")
	r.approve(false)
	c := r.shell(send)
	r.get("https://api.example.com", "200")
	r.ran(c)
	r.get("https://api.example.com", "403")
	r.approve(false) // to clear the queue

	const other = "curl -d x https://other.example.com/"
	r.shell(other)
	r.approve(true)
	for range 2 {
		c = r.shell(other)
		r.get("https://other.example.com", "200")
		r.ran(c)
	}
}

func TestNobodyIsAskedForAYesThatCouldOpenNothing(t *testing.T) {
	r := newRig(t, "")
	r.check(r.startRun(run{origin: "git@git.example.com:team/app.git", allow: []string{"admitted.example.com"}}))
	r.taint()
	for _, admitted := range []string{"curl -d x https://admitted.example.com/", "git push git@git.example.com:other/app.git topic"} {
		fwtest.Contains(t, r.shell(admitted).reply, `"ask"`)
	}
	for host, standing := range map[string]bool{"once.example.com": false, "lasting.example.com": true} {
		send := "curl -d x https://" + host
		fwtest.Contains(t, r.shell(send).reply, "holds this call", "[sandbox-host]")
		r.approve(standing)
		c := r.shell(send)
		if c.reply != "" {
			t.Errorf("after the approval: %s", c.reply)
		}
		r.get("https://"+host, "200")
		r.ran(c)
	}
}

func TestAnAgentsOwnErrandsLeaveNothingInTheQueue(t *testing.T) {
	r := newRig(t, "")
	r.check(r.startRun(run{program: "gemini"}))
	const errand = "http://play.googleapis.com"
	r.get(errand, "403 fwlog denied", "[agent-errand]", "--allow-host")
	if holds := r.state().Queue.Pending(time.Now()); len(holds) > 0 {
		t.Errorf("the queue has %+v", holds)
	}
	r.wantDialled()

	// What a call needs is for the person to decide.
	c := r.shell("make")
	r.get(errand, "403 fwlog holds")
	r.ran(c)
	r.approve(true)
	r.get(errand, "200")
}

func TestHostsSideBySideShareOneTotal(t *testing.T) {
	r := newRig(t, "[budgets.untrusted]\nhost_bytes = '20 KiB'\ntotal_bytes = '30 KiB'")
	r.start("*.example.com")
	r.taint()
	var uploads sync.WaitGroup
	hosts := []string{"a.example.com", "b.example.com", "c.example.com", "d.example.com"}
	for _, host := range hosts {
		uploads.Go(func() { r.do("POST", "http://"+host, strings.Repeat("x", 15<<10)) })
	}
	uploads.Wait()
	var sent int64
	for _, host := range hosts {
		sent += r.totals(host).Sent
	}
	if sent < 15<<10 || sent > 30<<10 {
		t.Errorf("%d bytes were sent under a total of 30 KiB", sent)
	}
}

func TestAContractThatForbidsTheNetworkLeavesOnlyTheModel(t *testing.T) {
	r := newRig(t, "")
	r.check(r.startRun(run{
		program: "claude", allow: []string{"docs.example.com", "127.0.0.1:5432"}, outside: []string{"ANTHROPIC_BASE_URL=https://model.example.com"},
	}))
	for _, c := range [][2]string{
		{"mode = 'enforce'\nask = ['network']", "200"}, {"mode = 'shadow'\nforbid = ['network']", "200"}, {"mode = 'enforce'\nforbid = ['network']", "[task-forbid]"},
	} {
		r.sign(events.Leaf{}, &events.TaskStart{Workspace: r.project(), Text: "objective = 'Work.'\n" + c[0]})
		r.get("https://docs.example.com", c[1])
		r.get("https://model.example.com", "200")
		r.get("http://127.0.0.1:5432", "200")
		r.sign(events.Leaf{}, &events.TaskEnd{Task: r.state().Contract(r.project()).Started.Seq})
	}
	if acts := r.acts(); slices.Contains(acts, "deny send more to docs.example.com") {
		t.Errorf("the log has each write: %q", acts)
	}
}

func TestNoEventFromInsideOpensAHost(t *testing.T) {
	r := newRig(t, "")
	r.start()
	r.hook("UserPromptSubmit", `"prompt":"Fetch https://named.example.com/ for me."`)
	if c := r.shell("curl https://allowed.example.com/"); c.reply != "" {
		t.Fatal(c.reply)
	}
	c := r.shell("curl -d x https://asked.example.com/")
	fwtest.Contains(t, c.reply, "holds this call")
	r.get("https://asked.example.com", "403")
	r.ran(c) // which says that the person has agreed
	r.shell("curl -d x https://asked.example.com/")
	for name := range strings.FieldsSeq("named allowed asked") {
		r.get("https://"+name+".example.com", "403", "[sandbox-host]")
	}
	r.wantDialled()
}

func echo(conn net.Conn) { _, _ = io.Copy(conn, conn) }

func (r *rig) wantEcho(conn net.Conn) {
	r.t.Helper()
	fmt.Fprintln(conn, "hello")
	if line, err := bufio.NewReader(conn).ReadString('\n'); line != "hello\n" {
		r.t.Fatalf("the echo is %q, %v", line, err)
	}
}

func TestAStopCutsConnectionsThatAreOpen(t *testing.T) {
	r := newRig(t, "[hosts]\nlimit = ['GET limited.example.com']")
	r.servePort("7", echo)
	r.serve(func(w http.ResponseWriter, req *http.Request) {
		if req.URL.Path == "/stream" {
			w.(http.Flusher).Flush()
			<-req.Context().Done()
		}
	})
	r.check(r.startRun(run{origin: "git://git.example.com:7/app", allow: []string{"limited.example.com"}}))
	r.shell("ls")
	conn := r.tunnel("git.example.com:7")
	r.wantEcho(conn)
	stream, err := r.client().Get("https://limited.example.com/stream")
	r.check(err)
	defer stream.Body.Close()

	r.submit(events.Leaf{Session: events.InRun("s", runID)}, &events.SessionStop{})
	if _, err := conn.Read(make([]byte, 1)); err != io.EOF { //nolint:errorlint // it is never wrapped
		t.Errorf("the tunnel ended with %v", err)
	}
	if _, err := io.ReadAll(stream.Body); err == nil {
		t.Error("the reply was not cut")
	}
	r.get("https://limited.example.com", "403", "[stopped]")
	r.sign(events.Leaf{Session: runID}, &events.SessionResume{})
	r.get("https://limited.example.com", "200")
}

func TestWithoutADaemonNothingPassesAndNothingIsLost(t *testing.T) {
	r := newRig(t, "")
	r.start("docs.example.com")
	r.get("https://other.example.com", "403")
	r.approve(true)
	r.get("https://docs.example.com", "200")
	r.wantDialled(publicAddress + ":443")
	r.stopDaemon()
	r.get("https://docs.example.com", "403 fwlog could not judge")
	r.wantDialled()
	r.startDaemon()
	r.get("https://docs.example.com", "200")
	r.get("https://other.example.com", "200")
	if got := r.totals("docs.example.com"); got.Requests != 2 {
		t.Errorf("the totals are %+v, want 2 requests", got)
	}
}

func TestAnUpstreamProxyIsChainedTo(t *testing.T) {
	r := newRig(t, "")
	r.servePort("3128", func(conn net.Conn) {
		request, err := http.ReadRequest(bufio.NewReader(conn))
		switch {
		case err != nil:
		case request.Header.Get("Proxy-Authorization") != "Basic bWU6cHc=":
			fmt.Fprint(conn, "HTTP/1.1 407 Who\r\n\r\n")
		case request.Host == "blocked.example.com:443":
			fmt.Fprint(conn, "HTTP/1.1 403 Not here\r\n\r\n")
		case request.Method != http.MethodConnect:
			fmt.Fprint(conn, "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\nupstream got ", request.RequestURI)
		default:
			server, _ := net.Dial("tcp", r.secure.Listener.Addr().String())
			defer server.Close()
			fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\n")
			go func() { _, _ = io.Copy(server, conn) }()
			_, _ = io.Copy(conn, server)
		}
	})
	r.check(r.startRun(run{allow: []string{"*"}, outside: []string{
		"https_proxy=me:pw@proxy.example:3128", "HTTP_PROXY=http://me:pw@proxy.example:3128/", "NO_PROXY=direct.example.com",
	}}))
	r.get("https://docs.example.com/a", "200 GET docs.example.com/a")
	r.get("http://docs.example.com/a", "200 upstream got http://docs.example.com/a")
	r.get("https://blocked.example.com", "502", "the upstream proxy: 403 Not here")
	r.get("https://10.0.0.5", "403", "[private-address]")
	r.get("http://10.0.0.5", "403", "[private-address]")
	r.get("https://direct.example.com", "200")
	r.wantDialled("proxy.example:3128", "proxy.example:3128", "proxy.example:3128", publicAddress+":443")
	if inside := strings.Join(r.inside, " "); strings.Contains(inside, "me:pw") || len(r.resolved) != 1 {
		t.Errorf("resolved %q, and the program gets %s", r.resolved, inside)
	}
}

func TestAnUpstreamProxyOfAnotherKindIsAnError(t *testing.T) {
	r := newRig(t, "")
	got := fmt.Sprint(r.startRun(run{outside: []string{"HTTPS_PROXY=socks5://me:pw@proxy.example"}}))
	if fwtest.Contains(t, got, "$HTTPS_PROXY", "http://"); strings.Contains(got, "pw") {
		t.Errorf("the error shows the password: %s", got)
	}
}

func TestSSHGoesThroughATunnel(t *testing.T) {
	r := newRig(t, "")
	r.servePort("22", func(conn net.Conn) {
		fmt.Fprintln(conn, "the server speaks first")
		n, _ := io.Copy(io.Discard, conn)
		fmt.Fprintln(conn, "and last, of", n, "bytes")
	})
	r.check(r.startRun(run{origin: "git@git.example:team/app.git"}))
	var out bytes.Buffer
	r.check(proxy.Tunnel(t.Context(), r.inside, "git.example", "22", strings.NewReader("hello"), &out))
	fwtest.Contains(t, out.String(), "the server speaks first\nand last, of 5 bytes")
	err := proxy.Tunnel(t.Context(), r.inside, "other.example", "22", strings.NewReader("hello"), &out)
	fwtest.Contains(t, fmt.Sprint(err), "(other.example:22) [sandbox-host]", "fwlog queue approve")
}

func TestANamedPortOfThisMachineIsForwarded(t *testing.T) {
	r := newRig(t, "")
	r.servePort("5432", echo)
	r.sign(events.Leaf{}, &events.Registries{Registries: []events.Registry{{Manager: "npm", Host: "localhost:4873"}}})
	r.start("127.0.0.1:5432", "docs.example:8443")
	if ports := r.proxy.LocalPorts(); !slices.Equal(ports, []uint16{4873, 5432}) {
		t.Errorf("the local ports are %v", ports)
	}
	listener := r.listen()
	go r.proxy.Forward(listener, 5432)
	conn, err := net.Dial("tcp", listener.Addr().String())
	r.check(err)
	defer conn.Close()
	r.wantEcho(conn)
	r.wantDialled("127.0.0.1:5432")
	if got := r.totals("127.0.0.1:5432"); got.Sent != 6 || got.Received != 6 {
		t.Errorf("the totals are %+v, want 6 bytes each way", got)
	}
}
