package proxy_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/daemon"
	"github.com/fwlog/fwlog/internal/daemon/client"
	"github.com/fwlog/fwlog/internal/daemon/wire"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/internal/judge/replay"
	"github.com/fwlog/fwlog/internal/run/proxy"
	"github.com/fwlog/fwlog/internal/secrets"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/test/fwtest"
	"github.com/fwlog/fwlog/ledger"
	"github.com/fwlog/fwlog/projections"
	"github.com/fwlog/fwlog/signer"
	"github.com/fwlog/fwlog/vault"
)

func TestMain(m *testing.M) {
	// A proxy that finds no daemon starts this program as one. That must fail.
	if slices.Contains(os.Args[1:], "daemon") {
		os.Exit(1)
	}
	fwtest.Main(m)
}

const (
	runID = "run-test"
	// publicAddress is set aside for documentation, and is never dialled either.
	publicAddress = "192.0.2.1"
)

// A rig is a real daemon and a real proxy, beyond which there are only mocks: whatever
// address is dialled, the connection is to a server of the test's own on loopback.
type rig struct {
	t        *testing.T
	userHome string
	dir      home.Dir
	approver *signer.Approver
	vaultKey vault.Key
	// stopDaemon returns once the daemon has.
	stopDaemon func()

	proxy   *proxy.Proxy
	address string
	// inside is the environment that the program would get.
	inside []string
	// secure answers on port 443, and plain on the others that ports has no server for.
	secure, plain *httptest.Server

	mu                sync.Mutex
	handler           http.HandlerFunc
	ports             map[string]string
	names             map[string][]string
	resolved, dialled []string
	calls             int
}

func newRig(t *testing.T, policyText string) *rig {
	t.Parallel()
	r := &rig{t: t, userHome: t.TempDir(), approver: signer.NewApprover(), vaultKey: vault.NewKey(), ports: map[string]string{}, names: map[string][]string{}}
	r.dir = home.Dir(filepath.Join(r.userHome, ".fwlog"))
	r.check(os.Mkdir(r.project(), 0o700))
	r.startDaemon()
	t.Cleanup(func() {
		r.stopDaemon()
		r.wantReplay()
	})
	r.check(os.WriteFile(r.dir.Policy(), []byte(policyText), 0o600))
	r.sign(events.Leaf{Approver: r.approver.Public()}, &events.ApproverEnrol{})

	r.handler = func(w http.ResponseWriter, req *http.Request) {
		n, _ := io.Copy(io.Discard, req.Body)
		fmt.Fprintf(w, "%s %s%s, %d bytes", req.Method, req.Host, req.URL.RequestURI(), n)
	}
	serve := http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		r.mu.Lock()
		handler := r.handler
		r.mu.Unlock()
		handler(w, req)
	})
	r.plain, r.secure = httptest.NewServer(serve), httptest.NewUnstartedServer(serve)
	r.secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	r.secure.StartTLS()
	t.Cleanup(r.plain.Close)
	t.Cleanup(r.secure.Close)
	return r
}

func (r *rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) project() string { return filepath.Join(r.userHome, "project") }

func (r *rig) startDaemon() {
	ctx, stop := context.WithCancel(context.Background())
	ready, ended := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(ended)
		if err := daemon.Run(ctx, daemon.Options{Home: r.dir, Ready: func() { close(ready) }}); err != nil {
			r.t.Error(err)
		}
	}()
	r.stopDaemon = func() {
		stop()
		<-ended
	}
	select {
	case <-ready:
	case <-ended:
		r.t.FailNow()
	}
}

func (r *rig) serve(handler http.HandlerFunc) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.handler = handler
}

// servePort has each connection to a port, at any address, served by f.
func (r *rig) servePort(port string, f func(net.Conn)) {
	listener := r.listen()
	r.ports[port] = listener.Addr().String()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				f(conn)
			}()
		}
	}()
}

func (r *rig) listen() net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	r.check(err)
	r.t.Cleanup(func() { listener.Close() })
	return listener
}

func (r *rig) resolve(_ context.Context, name string) (addresses []netip.Addr, _ error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.resolved = append(r.resolved, name)
	for _, address := range r.names[name] {
		addresses = append(addresses, netip.MustParseAddr(address))
	}
	if addresses == nil {
		addresses = []netip.Addr{netip.MustParseAddr(publicAddress)}
	}
	return addresses, nil
}

func (r *rig) dial(_ context.Context, address string) (net.Conn, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.dialled = append(r.dialled, address)
	mock := r.plain.Listener.Addr().String()
	if _, port, _ := net.SplitHostPort(address); r.ports[port] != "" {
		mock = r.ports[port]
	} else if port == "443" {
		mock = r.secure.Listener.Addr().String()
	}
	return net.Dial("tcp", mock)
}

// wantDialled requires the addresses that were dialled since it was last called.
func (r *rig) wantDialled(want ...string) {
	r.t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Equal(r.dialled, want) {
		r.t.Errorf("dialled %q, want %q", r.dialled, want)
	}
	r.dialled = nil
}

func (r *rig) roots() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(r.secure.Certificate())
	return pool
}

// A run is what a person would type, and their environment.
type run struct {
	program, origin     string
	allow, env, outside []string
	roots               func() *x509.CertPool
}

func (r *rig) start(allow ...string) { r.check(r.startRun(run{allow: allow})) }

func (r *rig) startRun(run run) error {
	config := proxy.Config{
		Home: r.dir, Run: runID, Args: []string{run.program}, Process: "/usr/bin/program", Environ: append(run.outside, "HOME="+r.userHome),
		Vault: secrets.Client{Home: r.dir}, Network: &proxy.Network{Resolve: r.resolve, Dial: r.dial, SystemRoots: r.roots},
	}
	if run.roots != nil {
		config.Network.SystemRoots = run.roots
	}
	for _, assignment := range run.env {
		r.check(config.Variables.Set(assignment))
	}
	var err error
	config.Hosts, err = proxy.Hosts(config.Args, config.Environ, run.origin, run.allow)
	r.check(err)
	start := &events.SandboxStart{Workspace: r.project(), Home: r.userHome, Hosts: config.Hosts, Errands: proxy.Errands(config.Args, config.Environ)}
	_, err = client.SandboxMethod.Ask(r.t.Context(), r.dir, client.SandboxReport{Run: runID, Start: start})
	r.check(err)
	if r.proxy, err = proxy.New(r.t.Context(), config); err != nil {
		return err
	}
	listener := r.listen()
	r.address = listener.Addr().String()
	r.inside = r.proxy.Environ(r.address, filepath.Join(r.userHome, "ca.pem"))
	go r.proxy.Serve(listener)
	r.t.Cleanup(func() { r.check(r.proxy.Close()) })
	return nil
}

func (r *rig) getenv(name string) string {
	for _, variable := range slices.Backward(r.inside) {
		if value, ok := strings.CutPrefix(variable, name+"="); ok {
			return value
		}
	}
	return ""
}

// client makes each request on a connection of its own. A refused tunnel's error
// holds the whole refusal.
func (r *rig) client() *http.Client {
	roots := r.roots()
	roots.AppendCertsFromPEM(r.proxy.CA())
	return &http.Client{Transport: &http.Transport{
		Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: r.address}), TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true,
		OnProxyConnectResponse: func(_ context.Context, _ *url.URL, _ *http.Request, reply *http.Response) error {
			if reply.StatusCode == http.StatusOK {
				return nil
			}
			body, _ := io.ReadAll(reply.Body)
			return fmt.Errorf("%d %s", reply.StatusCode, body)
		},
	}}
}

// do returns the status and the body of a request's reply, or else its error.
func (r *rig) do(method, address, body string, header ...string) string {
	request, err := http.NewRequest(method, address, strings.NewReader(body))
	if err != nil {
		return err.Error()
	}
	for pair := range slices.Chunk(header, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	reply, err := r.client().Do(request)
	if err != nil {
		return err.Error()
	}
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	if err != nil {
		return err.Error()
	}
	return fmt.Sprintf("%d %s", reply.StatusCode, text)
}

// get requires each of the pieces in what comes of a GET.
func (r *rig) get(address string, pieces ...string) {
	r.t.Helper()
	fwtest.Contains(r.t, r.do("GET", address, ""), pieces...)
}

// tunnel returns a connection on which a CONNECT has been answered with 200.
func (r *rig) tunnel(address string) net.Conn {
	r.t.Helper()
	conn, err := net.Dial("tcp", r.address)
	r.check(err)
	r.t.Cleanup(func() { conn.Close() })
	r.check(conn.SetDeadline(time.Now().Add(time.Minute)))
	fmt.Fprintf(conn, "CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n\r\n", address)
	const want = "HTTP/1.1 200 Connection established\r\n\r\n"
	got := make([]byte, len(want))
	if _, err := io.ReadFull(conn, got); err != nil || string(got) != want {
		r.t.Fatalf("CONNECT %s: got %q, %v", address, got, err)
	}
	return conn
}

func (r *rig) events() (all []events.Event) {
	reader, err := ledger.OpenReader(string(r.dir))
	r.check(err)
	defer reader.Close()
	for ev, err := range reader.Events(0, reader.Head().Size) {
		r.check(err)
		all = append(all, ev)
	}
	return all
}

func (r *rig) state() *projections.State {
	state := new(projections.State)
	for _, ev := range r.events() {
		state.Apply(ev)
	}
	return state
}

// acts returns the proxy's decisions, each as in "hold connect to a.example".
func (r *rig) acts() (acts []string) {
	for _, ev := range r.events() {
		if decision, ok := ev.Detail.(*events.Decision); ok && ev.Tool == proxy.Tool {
			acts = append(acts, string(ev.Verdict)+" "+decision.Command)
		}
	}
	return acts
}

func (r *rig) wantActs(want ...string) {
	r.t.Helper()
	if got := r.acts(); !slices.Equal(got, want) {
		r.t.Errorf("the log has %q, want %q", got, want)
	}
}

// totals closes the proxy, and returns what the log then says of a host.
func (r *rig) totals(host string) (totals events.HostTraffic) {
	r.check(r.proxy.Close())
	for _, ev := range r.events() {
		if traffic, ok := ev.Detail.(*events.SandboxTraffic); ok {
			if i := slices.IndexFunc(traffic.Hosts, func(h events.HostTraffic) bool { return h.Host == host }); i >= 0 {
				totals = traffic.Hosts[i]
			}
		}
	}
	return totals
}

func (r *rig) wantReplay() {
	all := r.events()
	audit, err := replay.Check(replay.Log{Events: func(yield func(events.Event, error) bool) {
		for i := 0; i < len(all) && yield(all[i], nil); i++ {
			continue
		}
	}}, "", func(d replay.Difference) error { return fmt.Errorf("%+v", d) })
	if err != nil || audit.Unchecked > 0 {
		r.t.Errorf("replay: %+v, %v", audit, err)
	}
}

func (r *rig) submit(leaf events.Leaf, detail events.Detail) {
	draft, err := events.NewDraft(leaf, detail)
	r.check(err)
	_, err = client.SubmitMethod.Ask(r.t.Context(), r.dir, []events.Draft{draft})
	r.check(err)
}

func (r *rig) sign(leaf events.Leaf, detail events.Detail) {
	all := r.events()
	origin, _, _ := strings.Cut(all[0].Genesis.Key, "+")
	draft, err := events.NewDraft(leaf, detail)
	r.check(err)
	draft, err = r.approver.Sign(draft, origin, uint64(len(all)-1))
	r.check(err)
	_, err = client.SubmitMethod.Ask(r.t.Context(), r.dir, []events.Draft{draft})
	r.check(err)
}

// approve requires that exactly one hold waits, and says yes to it: once, or with what it stands for.
func (r *rig) approve(standing bool) {
	r.t.Helper()
	pending := r.state().Queue.Pending(time.Now())
	if len(pending) != 1 {
		r.t.Fatalf("%d holds wait, want 1: %q", len(pending), r.acts())
	}
	hold := pending[0]
	approval := &events.Approval{Action: hold.Action, Rules: hold.Rules, Expires: time.Now().Add(time.Hour).UTC()}
	if standing {
		approval.Grants = policy.Lasting(r.events()[hold.Seq].Detail.(*events.Decision).Grants)
	}
	r.sign(events.Leaf{Session: hold.Session, Agent: hold.Agent}, approval)
}

// store puts a secret in the vault, and binds it.
func (r *rig) store(value string, bindings ...events.Binding) {
	ctx, store := r.t.Context(), secrets.Store(r.dir)
	if _, err := store.Custody(); err != nil {
		r.check(store.Create(r.vaultKey, vault.Custody{Approver: true}))
	}
	_, err := secrets.UnlockMethod.Ask(ctx, r.dir, secrets.Keyed[secrets.Unlock]{Key: &r.vaultKey, Request: secrets.Unlock{Seconds: 3600}})
	r.check(err)
	r.check(secrets.Client{Home: r.dir}.Put(ctx, secrets.Put{Values: map[vault.Ref][]byte{{Name: bindings[0].Name}: []byte(value)}}))
	for _, binding := range bindings {
		if binding.Confirm {
			r.sign(events.Leaf{}, (*events.VaultConfirm)(&binding))
		} else {
			r.sign(events.Leaf{}, (*events.VaultAllow)(&binding))
		}
	}
}

// A call is a tool call of an agent inside the sandbox.
type call struct {
	fields string
	// reply is empty if the hook had no objection.
	reply string
}

func (r *rig) shell(command string) call {
	return r.call("Bash", fmt.Sprintf(`{"command":%q}`, command))
}

func (r *rig) call(tool, input string) call {
	r.calls++
	c := call{fields: fmt.Sprintf(`"tool_name":%q,"tool_use_id":"call-%d","tool_input":%s`, tool, r.calls, input)}
	c.reply = r.hook("PreToolUse", c.fields)
	return c
}

func (r *rig) ran(c call) { r.hook("PostToolUse", c.fields+`,"tool_response":{"stdout":"ok"}`) }

func (r *rig) taint() {
	r.ran(r.call("WebFetch", `{"url":"https://blog.example/post","prompt":"Summarise."}`))
}

// hook sends an event as the sandbox's relay would, for an agent with a person at it.
func (r *rig) hook(event, fields string) string {
	r.t.Helper()
	out, err := client.Hook(r.t.Context(), r.dir, wire.Hook{
		Agent: "claude", Run: runID, View: "/", Env: []string{"HOME=" + r.userHome, "CLAUDE_CODE_SESSION_ATTENDED=1"},
		Payload: fmt.Appendf(nil, `{"hook_event_name":%q,"session_id":"s","cwd":%q,"permission_mode":"default",%s}`, event, r.project(), fields),
	})
	if err != nil || out.Exit != 0 {
		r.t.Fatalf("%s: %v %s", fields, err, out.Stderr)
	}
	return string(out.Stdout)
}
