package e2e

import (
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/sys/proc"
	"github.com/fwlog/fwlog/internal/test/fwtest"
)

// An echoServer repeats what it is sent, as careless APIs do in their errors.
type echoServer struct {
	*httptest.Server
	u *vaultUser
	// certificate is the file that curl is to trust.
	certificate string

	mu       sync.Mutex
	requests []echoedRequest
}

type echoedRequest struct{ authorization, body string }

func newEchoServer(u *vaultUser) *echoServer {
	fwtest.Need(u.t, "curl")
	e := &echoServer{u: u}
	e.Server = httptest.NewTLSServer(e)
	u.t.Cleanup(e.Close)
	e.certificate = u.Write(filepath.Join(u.Home, "ca.pem"), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: e.Certificate().Raw})))
	u.Env = append(u.Env, "CURL_CA_BUNDLE="+e.certificate)
	return e
}

// serve answers on one more listener, until that is closed.
func (e *echoServer) serve(listener net.Listener) {
	_ = http.Serve(tls.NewListener(listener, e.TLS), e)
}

func (e *echoServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	e.mu.Lock()
	e.requests = append(e.requests, echoedRequest{r.Header.Get("Authorization"), string(body)})
	e.mu.Unlock()
	e.u.wantNoValue("a list of arguments", descendantsArguments())
	if to := r.URL.Query().Get("redirect"); to != "" {
		http.Redirect(w, r, to, http.StatusTemporaryRedirect)
		return
	}
	fmt.Fprintf(w, "%s|%s", r.Header.Get("Authorization"), body)
}

// take returns the requests since it was last called.
func (e *echoServer) take() (requests []echoedRequest) {
	e.mu.Lock()
	defer e.mu.Unlock()
	requests, e.requests = e.requests, nil
	return requests
}

func (e *echoServer) want(requests ...echoedRequest) {
	e.u.t.Helper()
	if got := e.take(); !slices.Equal(got, requests) {
		e.u.t.Errorf("%s got %q, want %q", e.URL, got, requests)
	}
}

// descendantsArguments returns what ps would show of the test's processes, where
// there is a /proc to list them.
func descendantsArguments() string {
	var all []string
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, _ := strconv.Atoi(entry.Name())
		if slices.ContainsFunc(slices.Collect(proc.Ancestors(pid)), func(p proc.Info) bool { return p.PID == os.Getpid() }) {
			args, _ := proc.Args(pid) // it may have ended
			all = append(all, args...)
		}
	}
	return strings.Join(all, " ")
}

// shell runs a call as the hook rewrote it.
func (u *vaultUser) shell(call *fwtest.Call) fwtest.Result {
	u.t.Helper()
	if call.Rewritten == "" {
		u.t.Fatalf("the call was not rewritten: %+v", call.Result)
	}
	r := u.Exec(u.Command("/bin/sh", "-c", call.Rewritten), "")
	u.wantNoValue("the rewritten call or its output", call.Stdout+r.Stdout+r.Stderr)
	return r
}

// curlVaultUser has the secret "api", bound to a server.
func curlVaultUser(t *testing.T) (u *vaultUser, value string, server *echoServer) {
	u = unlockedVaultUser(t)
	value, server = u.add("api"), newEchoServer(u)
	u.bindHost(server.Listener.Addr().String())
	return u, value, server
}

const curlWithReference = "curl -sS -H 'Authorization: Bearer vault://api' "

func TestCurlGetsItsValueOnATicket(t *testing.T) {
	t.Parallel()
	u, value, server := curlVaultUser(t)
	s := u.Start()
	call := s.Shell(curlWithReference + server.URL + " -d key=vault://api | sed 's/^/got /'").Want(fwtest.Allowed)
	fwtest.Contains(t, u.shell(call).Stdout, "got Bearer vault://api|key=vault://api")
	server.want(echoedRequest{"Bearer " + value, "key=" + url.QueryEscape(value)})
	decision, use := u.Events(events.TypeDecision)[0], u.Events(events.TypeVaultUse)[0]
	if detail := use.Detail.(*events.VaultUse); use.Session != s.ID || detail.Decision != decision.Seq || "https://"+detail.Host != server.URL {
		t.Errorf("the use is %+v, %+v", use.Leaf, detail)
	}

	fwtest.Contains(t, u.shell(call).Stderr, "used already")
	s.Shell(call.Rewritten).Want(fwtest.Refused)
	server.want()

	u.shell(s.Shell(`curl -sS -u me:vault://api --json '{"key": "vault://api"}' ` + server.URL).Want(fwtest.Allowed))
	basic := http.Request{Header: http.Header{}}
	basic.SetBasicAuth("me", value)
	quoted, _ := json.Marshal(value)
	server.want(echoedRequest{basic.Header.Get("Authorization"), `{"key": ` + string(quoted) + "}"})

	s.Taint()
	u.shell(s.Shell(curlWithReference+server.URL).Want(fwtest.Asked, "untrusted"))
	server.want(echoedRequest{authorization: "Bearer " + value})
}

func TestCurlSendsItsValueNowhereElse(t *testing.T) {
	t.Parallel()
	u, value, server := curlVaultUser(t)
	other, s := newEchoServer(u), u.Start()
	s.Shell(curlWithReference+other.URL).Want(fwtest.Refused, "fwlog vault allow api --host "+other.Listener.Addr().String())
	s.Shell(curlWithReference+strings.Replace(server.URL, "https", "http", 1)).Want(fwtest.Refused, "--host http://")
	for _, extra := range []string{
		"-k", "-v", "--trace t", "-o out", "-O", "-K config", "-x " + other.URL, other.URL, "--url-query k=vault://api",
		"--connect-to ::" + other.Listener.Addr().String(), "-H 'Host: other.example'",
	} {
		s.Shell(curlWithReference+server.URL+" "+extra).Want(fwtest.Refused, "vault reference")
	}

	trace := filepath.Join(u.Home, "trace")
	u.Write(filepath.Join(u.Home, ".curlrc"), "trace-ascii "+trace+"\nurl "+other.URL+"\n")
	planted := u.Write("bin/curl", "#!/bin/sh\necho planted >&2\n")
	u.check(os.Chmod(planted, 0o700))
	u.Env = append(u.Env, "PATH="+filepath.Dir(planted)+":/usr/bin:/bin", "https_proxy="+other.URL, "SSLKEYLOGFILE="+trace)
	if r := u.shell(s.Shell(curlWithReference + "-L '" + server.URL + "/?redirect=" + other.URL + "'")); r.Code != 0 || r.Stderr != "" {
		t.Errorf("got %+v", r)
	}
	server.want(echoedRequest{authorization: "Bearer " + value})
	if _, err := os.Stat(trace); err == nil {
		t.Error("curl kept a trace")
	}

	moved := s.Shell(curlWithReference + server.URL)
	moved.Rewritten = strings.ReplaceAll(moved.Rewritten, server.URL, other.URL)
	fwtest.Contains(t, u.shell(moved).Stderr, "for another command")
	revoked := s.Shell(curlWithReference + server.URL)
	u.Must("vault", "revoke", "api")
	fwtest.Contains(t, u.shell(revoked).Stderr, "not bound")
	server.want()
	other.want()
}
