package proxy_test

import (
	"compress/gzip"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/test/fwtest"
	"github.com/fwlog/fwlog/internal/test/vaulttest"
)

const secret = "k7hq2mzp9wd4xr6vbn3tfy8cjs5g"

// tellSecret answers with where in a request the secret was.
func tellSecret(w http.ResponseWriter, req *http.Request) {
	body, _ := io.ReadAll(req.Body)
	_, password, _ := req.BasicAuth()
	fmt.Fprintf(w, "header %t, password %t, elsewhere %t", req.Header.Get("X-Key") == "key "+secret, password == secret,
		strings.Contains(req.RequestURI+string(body), secret))
}

func (r *rig) wantNoSecret(where, text string) {
	r.t.Helper()
	if traces := vaulttest.Traces(text, secret); len(traces) > 0 {
		r.t.Errorf("%s holds the secret, as %q:\n%s", where, traces, text)
	}
}

func TestASecretReachesItsHostAndNoOther(t *testing.T) {
	r := newRig(t, "")
	r.store(secret, events.Binding{Name: "api", Host: "api.example.com"})
	r.serve(tellSecret)
	r.check(r.startRun(run{env: []string{"KEY=key vault://api"}, allow: []string{"other.example.com", "api.example.com:8443"}}))
	r.wantNoSecret("the environment", strings.Join(r.inside, "\n"))
	key := r.getenv("KEY")
	login := "Basic " + base64.StdEncoding.EncodeToString([]byte("git:"+strings.TrimPrefix(key, "key ")))
	send := func(address string) string {
		return r.do("POST", address+"/?"+strings.TrimPrefix(key, "key "), key, "X-Key", key, "Authorization", login)
	}
	fwtest.Contains(t, send("https://api.example.com"), "200 header true, password true, elsewhere false")
	for _, address := range []string{"https://other.example.com", "http://api.example.com", "http://api.example.com:8443"} {
		fwtest.Contains(t, send(address), "200 header false, password false, elsewhere false")
	}
	fwtest.Contains(t, strings.Join(r.acts(), "\n"), "allow POST api.example.com/ with vault://api")

	r.taint()
	fwtest.Contains(t, send("https://api.example.com"), "403", "[use-secret]")
	r.approve(true)
	for range 2 {
		fwtest.Contains(t, send("https://api.example.com"), "header true")
	}
	r.submit(events.Leaf{}, &events.VaultRevoke{Name: "api", Host: "api.example.com"})
	fwtest.Contains(t, send("https://api.example.com"), "403", "[vault-unbound]")
	for _, ev := range r.events() {
		r.wantNoSecret("the log", fmt.Sprintf("%+v", ev.Detail))
	}
}

func TestRepliesAreMasked(t *testing.T) {
	r := newRig(t, "")
	r.store(secret, events.Binding{Name: "api", Host: "api.example.com"})
	r.serve(func(w http.ResponseWriter, req *http.Request) {
		key := req.Header.Get("X-Key")
		w.Header().Set("X-Echo", key)
		switch req.URL.Path {
		case "/pieces":
			w.Header().Set("Trailer", "X-Late")
			w.WriteHeader(http.StatusEarlyHints)
			for _, b := range []byte(key + base64.StdEncoding.EncodeToString([]byte(key))) {
				_, _ = w.Write([]byte{b})
				w.(http.Flusher).Flush()
			}
			w.Header().Set("X-Late", key)
		case "/gzip":
			w.Header().Set("Content-Encoding", "gzip")
			packed := gzip.NewWriter(w)
			fmt.Fprint(packed, key)
			packed.Close()
		case "/brotli":
			w.Header().Set("Content-Encoding", "br")
			fmt.Fprint(w, key)
		default:
			http.ServeContent(w, req, "", r.events()[0].Time, strings.NewReader(key))
		}
	})
	r.check(r.startRun(run{env: []string{"KEY=vault://api"}}))
	for path, want := range map[string]string{"/pieces": "X-Late: vault://api", "/gzip": "\r\nvault://api\r\n", "/range": "\r\nvault://api\r\n", "/brotli": "502"} {
		request, _ := http.NewRequest(http.MethodGet, "https://api.example.com"+path, nil)
		request.Header = http.Header{"X-Key": {r.getenv("KEY")}, "Range": {"bytes=0-20"}, "Accept-Encoding": {"br, gzip"}}
		reply, err := r.client().Do(request)
		r.check(err)
		whole, err := httputil.DumpResponse(reply, true)
		r.check(err)
		reply.Body.Close()
		fwtest.Contains(t, string(whole), want)
		r.wantNoSecret(path, string(whole))
	}
	fwtest.Contains(t, r.do("GET", "https://api.example.com", "", "Connection", "Upgrade", "Upgrade", "websocket"), "426")
}

func TestABindingsTermsHoldInASandbox(t *testing.T) {
	r := newRig(t, "")
	r.store(secret, events.Binding{Name: "api", Host: "api.example.com", Confirm: true})
	r.store("for the program itself", events.Binding{Name: "db", Process: "/usr/bin/program"})
	r.store("for another program", events.Binding{Name: "other", Process: "/usr/bin/other"})
	r.serve(tellSecret)
	fwtest.Contains(t, fmt.Sprint(r.startRun(run{env: []string{"V=vault://other"}})), "vault://other is not bound to /usr/bin/program")
	r.check(r.startRun(run{env: []string{"KEY=key vault://api", "DB=vault://db"}}))
	if got := r.getenv("DB"); got != "for the program itself" {
		t.Errorf("DB is %q", got)
	}
	send := func() string { return r.do("GET", "https://api.example.com", "", "X-Key", r.getenv("KEY")) }
	fwtest.Contains(t, send(), "403", "[vault-confirm]")
	r.approve(true)
	fwtest.Contains(t, send(), "header true")
	fwtest.Contains(t, send(), "403", "[vault-confirm]")
}

func TestTheAgentHoldsAPlaceholderForItsOwnKey(t *testing.T) {
	r := newRig(t, "")
	r.serve(tellSecret)
	r.check(r.startRun(run{program: "gemini", outside: []string{"GEMINI_API_KEY=" + secret, "GOOGLE_GEMINI_BASE_URL=https://model.example.com"}}))
	r.wantNoSecret("the environment", strings.Join(r.inside, "\n"))
	r.taint()
	conversation := strings.Repeat("x", 1<<20)
	fwtest.Contains(t, r.do("POST", "https://model.example.com", conversation, "X-Key", "key "+r.getenv("GEMINI_API_KEY")), "200 header true")
}

func TestTheEnvironmentCannotVouchForASecretsHost(t *testing.T) {
	r := newRig(t, "[hosts]\nlimit = ['GET docs.example.com']")
	r.store(secret, events.Binding{Name: "api", Host: "api.example.com"})
	file := filepath.Join(r.userHome, "company.pem")
	company := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: r.secure.Certificate().Raw})
	r.check(os.WriteFile(file, append(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: []byte("x")}), company...), 0o600))
	r.check(r.startRun(run{env: []string{"KEY=vault://api"}, allow: []string{"docs.example.com"}, outside: []string{"SSL_CERT_FILE=" + file}, roots: x509.NewCertPool}))
	r.get("https://docs.example.com", "200")
	r.get("https://api.example.com", "502", "unknown authority")
	if bundle := string(r.proxy.CA()); !strings.Contains(bundle, string(company)) || strings.Contains(bundle, "PRIVATE KEY") {
		t.Error("the program is not given the person's certificates, and those alone")
	}
}
