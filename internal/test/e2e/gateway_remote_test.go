package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/oauth2"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/test/fwtest"
)

func TestAServerOverHTTP(t *testing.T) {
	t.Parallel()
	u := unlockedVaultUser(t)
	token := u.add("api")
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed to another host") }))
	defer elsewhere.Close()
	var ended atomic.Bool
	var session atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body := string(orPanic(io.ReadAll(r.Body)))
		stream := func(events string) {
			w.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprint(w, events)
		}
		switch {
		case r.Header.Get("X-Key") != token:
			w.WriteHeader(http.StatusUnauthorized)
		case strings.Contains(body, `"initialize"`):
			w.Header().Set("Mcp-Session-Id", fmt.Sprint(session.Add(1)))
			fmt.Fprint(w, "{\n  \"jsonrpc\": \"2.0\", \"id\": 1,\n  \"result\": {\"protocolVersion\": \"2025-11-25\"}\n}")
		case r.Header.Get("Mcp-Session-Id") == "" || r.Header.Get("Mcp-Protocol-Version") != "2025-11-25":
			http.Error(w, `{"jsonrpc":"2.0","id":null,"error":{"code":-32000,"message":"no session"}}`, http.StatusBadRequest)
		case r.Header.Get("Mcp-Session-Id") == "1": // which has expired
			w.WriteHeader(http.StatusNotFound)
		case strings.Contains(body, "get_moved"):
			http.Redirect(w, r, elsewhere.URL, http.StatusTemporaryRedirect)
		case strings.Contains(body, "get_key"):
			stream(": hello\r\nid: 7\r\nretry: 0\r\ndata:\r\n\r\n")
		case r.Header.Get("Last-Event-ID") == "7":
			stream(fmt.Sprintf("event: message\ndata: {\"jsonrpc\":\"2.0\",\ndata: \"id\":1,\"result\":{\"key\":%q}}\n\n", token))
		case r.Method == http.MethodDelete:
			ended.Store(true)
		}
	}))
	defer server.Close()
	args := []string{"--name", "docs", "--url", server.URL, "--header", "X-Key: vault://api"}
	u.refused(append([]string{"mcp", "wrap"}, args...), "is not bound", "--host "+server.URL)
	u.sign(events.Leaf{}, &events.VaultAllow{Name: "api", Host: server.Listener.Addr().String(), Plain: true})

	fwtest.Contains(t, u.Want(2, "mcp", "wrap", "--name", "docs", "--url", server.URL, "--bearer-env", "UNSET").Stderr, "--bearer-env names is not set")
	fwtest.Contains(t, u.Want(2, "mcp", "wrap", "--name", "docs", "--url", server.URL, "--header-env", "X-Team").Stderr, "Name=VARIABLE")
	w := startGateway(t, u.User, append(args, "--header-env", "X-Team=UNSET")...)
	for _, step := range []struct{ method, tool, want string }{
		{"server/discover", "", "no session"},
		{"initialize", "", `{"jsonrpc":"2.0","id":1,"result":{"protocolVersion":"2025-11-25"}}`},
		{"tools/call", "get_key", `"key":"vault://api"`},
		{"tools/call", "get_moved", "307 Temporary Redirect"},
	} {
		w.client.send(`{"jsonrpc":"2.0","id":1,"method":%q,"params":{"name":%q}}`, step.method, step.tool)
		w.client.want(`"id":1`, step.want)
	}
	w.client.to.Close()
	notes := w.wait()
	fwtest.Contains(t, notes, "the header X-Team is left out")
	if u.wantNoValue("stderr", notes); !ended.Load() {
		t.Error("the session was not ended")
	}
	wantCalls(t, u.User, 2)
}

// An oauthServer is an MCP server and its authorization server. Each refresh token works once.
type oauthServer struct {
	*httptest.Server
	mu              sync.Mutex
	challenge       string
	access, refresh string
	invent          func() string
}

func (s *oauthServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	switch r.URL.Path {
	case "/.well-known/oauth-protected-resource/mcp":
		fmt.Fprintf(w, `{"resource":"%s/mcp","authorization_servers":["%[1]s"]}`, s.URL)
	case "/.well-known/oauth-authorization-server":
		fmt.Fprintf(w, `{"issuer":"%s","authorization_endpoint":"%[1]s/authorize","token_endpoint":"%[1]s/token","registration_endpoint":"%[1]s/register",
			"code_challenge_methods_supported":["S256"],"response_types_supported":["code"]}`, s.URL)
	case "/register":
		w.WriteHeader(http.StatusCreated)
		fmt.Fprint(w, `{"client_id":"client-1"}`)
	case "/authorize":
		s.challenge = r.FormValue("code_challenge")
		http.Redirect(w, r, r.FormValue("redirect_uri")+"?code=c&state="+url.QueryEscape(r.FormValue("state")), http.StatusFound)
	case "/token":
		if oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) != s.challenge && r.FormValue("refresh_token") != s.refresh {
			http.Error(w, `{"error":"invalid_grant"}`, http.StatusBadRequest)
			return
		}
		s.access, s.refresh = s.invent(), s.invent()
		fmt.Fprintf(w, `{"token_type":"Bearer","access_token":%q,"refresh_token":%q}`, s.access, s.refresh)
	default:
		if r.Header.Get("Authorization") != "Bearer "+s.access {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":1,"result":{"token":%q}}`, s.access)
	}
}

func (s *oauthServer) expire(refreshToo bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.access = "expired"; refreshToo {
		s.refresh = "expired"
	}
}

func TestALoginIsKeptInTheVaultAndRenewed(t *testing.T) {
	t.Parallel()
	u := unlockedVaultUser(t)
	tokens := make(chan string, 4) // one pair for the login, and one for the only renewal
	for range cap(tokens) {
		tokens <- u.invent()
	}
	close(tokens)
	s := &oauthServer{access: "none", refresh: "none", invent: func() string { return <-tokens }}
	s.Server = httptest.NewServer(s)
	defer s.Close()
	args := []string{"--name", "my tracker", "--url", s.URL + "/mcp"}
	call := func(w *wrapped, want string) {
		t.Helper()
		w.client.send(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"get"}}`)
		w.client.want(want)
	}
	call(startGateway(t, u.User, args...), "fwlog mcp login")

	fwtest.Contains(t, u.Want(2, "mcp", "login", "--name", "my tracker").Stderr, "give --url")
	tty := u.Terminal(append([]string{"mcp", "login"}, args...)...).Expect("state=").Expect("\n")
	orPanic(http.Get(regexp.MustCompile(`http://\S+/authorize\S+`).FindString(tty.Screen()))).Body.Close()
	fwtest.Contains(t, u.ended(0, tty.Expect("passphrase").Type(vaultPhrase)), "bound vault://mcp/my_tracker")

	const masked = `"token":"vault://mcp/my_tracker#access_token"`
	first, second := startGateway(t, u.User, args...), startGateway(t, u.User, args...)
	call(first, masked)
	call(second, masked)
	s.expire(false)
	call(first, masked)
	call(second, masked)
	s.expire(true)
	call(first, "'fwlog mcp login' again")
}
