package e2e

import (
	"bufio"
	"crypto/rand"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"syscall"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/fwlog/fwlog/internal/test/fwtest"
)

// An httpFront serves a program that speaks over its standard streams at a URL,
// which is all that the conformance suite can test. Each session has a process. A
// request that is in none has one to itself while it lasts.
type httpFront struct {
	t       *testing.T
	command func() *exec.Cmd

	mu        sync.Mutex
	sessions  map[string]*frontSession
	all, idle []*frontSession
}

type frontSession struct {
	cmd *exec.Cmd
	in  io.WriteCloser

	mu sync.Mutex
	// streams are those of the open requests, by id.
	streams map[string]chan []byte
}

type envelope struct {
	ID     jsontext.Value `json:"id"`
	Method string         `json:"method"`
}

func (f *httpFront) start() *frontSession {
	s := &frontSession{cmd: f.command(), streams: map[string]chan []byte{}}
	s.in = orPanic(s.cmd.StdinPipe())
	lines := bufio.NewScanner(orPanic(s.cmd.StdoutPipe()))
	if err := s.cmd.Start(); err != nil {
		f.t.Error(err)
	}
	f.all = append(f.all, s)
	go func() {
		for lines.Scan() {
			var m envelope
			_ = json.Unmarshal(lines.Bytes(), &m)
			s.mu.Lock()
			for id, stream := range s.streams {
				if m.Method != "" || id == string(m.ID) {
					stream <- slices.Clone(lines.Bytes())
					break
				}
			}
			s.mu.Unlock()
		}
	}()
	return s
}

func (s *frontSession) stop() {
	_ = s.cmd.Process.Signal(syscall.SIGTERM) // it may have ended
	_ = s.cmd.Wait()
}

func (f *httpFront) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	var request envelope
	if r.Method != http.MethodPost || json.Unmarshal(body, &request) != nil {
		w.WriteHeader(http.StatusMethodNotAllowed)
		return
	}
	s, lent := f.sessionFor(w, r, request.Method)
	if request.Method == "" || request.ID == nil {
		fmt.Fprintf(s.in, "%s\n", body)
		w.WriteHeader(http.StatusAccepted)
		return
	}
	if s.exchange(w, r, request, body) && lent {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.idle = append(f.idle, s)
	}
}

func (f *httpFront) sessionFor(w http.ResponseWriter, r *http.Request, method string) (s *frontSession, lent bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch s = f.sessions[r.Header.Get("Mcp-Session-Id")]; {
	case method == "initialize":
		id := rand.Text()
		f.sessions[id] = f.start()
		w.Header().Set("Mcp-Session-Id", id)
		return f.sessions[id], false
	case s != nil:
		return s, false
	case len(f.idle) == 0:
		return f.start(), true
	}
	s, f.idle = f.idle[0], f.idle[1:]
	return s, true
}

// exchange sends a request, and streams what comes back up to its answer.
func (s *frontSession) exchange(w http.ResponseWriter, r *http.Request, request envelope, body []byte) (answered bool) {
	stream := make(chan []byte, 1000)
	s.mu.Lock()
	s.streams[string(request.ID)] = stream
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.streams, string(request.ID))
	}()
	fmt.Fprintf(s.in, "%s\n", body)
	w.Header().Set("Content-Type", "text/event-stream")
	for {
		select {
		case <-r.Context().Done():
			return false
		case line := <-stream:
			fmt.Fprintf(w, "data: %s\n\n", line)
			w.(http.Flusher).Flush()
			if m := new(envelope); json.Unmarshal(line, m) == nil && m.Method == "" {
				return true
			}
		}
	}
}

// conformance returns the checks of a revision that a program passes, by scenario and id.
func conformance(t *testing.T, u *fwtest.User, revision string, command func() *exec.Cmd) map[string]bool {
	front := &httpFront{t: t, command: command, sessions: map[string]*frontSession{}}
	server := httptest.NewServer(front)
	dir := t.TempDir()
	u.Exec(u.Command(fwtest.Need(t, "conformance"), "server", "--url", server.URL, "--requirements", revision, "--output-dir", dir), "")
	server.Close()
	for _, session := range front.all {
		session.stop()
	}
	passed := map[string]bool{}
	for _, path := range orPanic(filepath.Glob(filepath.Join(dir, "*", "checks.json"))) {
		var checks []struct {
			ID     string `json:"id"`
			Status string `json:"status"`
		}
		if err := json.Unmarshal(orPanic(os.ReadFile(path)), &checks); err != nil {
			t.Fatal(err)
		}
		scenario := regexp.MustCompile(`-\d{4}-.*`).ReplaceAllString(filepath.Base(filepath.Dir(path)), "")
		for _, check := range checks {
			if check.Status == "SUCCESS" {
				passed[scenario+" "+check.ID] = true
			}
		}
	}
	return passed
}

// startHTTPServer starts the SDK's test server, and returns its URL.
func startHTTPServer(t *testing.T, u *fwtest.User, stateless bool) string {
	listener := orPanic(net.Listen("tcp", "127.0.0.1:0"))
	address := listener.Addr().String()
	listener.Close()
	cmd := u.Command(fwtest.Need(t, "everything-server"), "-http", address, fmt.Sprint("-stateless=", stateless))
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup((&frontSession{cmd: cmd}).stop)
	fwtest.Eventually(t, "the server listens", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return "http://" + address
}

func TestConformanceThroughTheGateway(t *testing.T) {
	fwtest.Long(t, "the conformance suite is slow")
	t.Parallel()
	for revision, least := range map[string]int{"2025-11-25": 70, "2026-07-28": 120} {
		t.Run(revision, func(t *testing.T) {
			t.Parallel()
			u, server := fwtest.New(t), fwtest.Need(t, "everything-server")
			u.Env = append(u.Env, "PATH="+os.Getenv("PATH"))
			u.Write(filepath.Join(u.Data, "policy.toml"), "[mcp]\ntrust = [\"stdio\", \"http\"]\n") // or they could not sample
			without := conformance(t, u, revision, func() *exec.Cmd { return u.Command(server) })
			if len(without) < least {
				t.Fatalf("without the gateway, only these checks pass: %q", slices.Sorted(maps.Keys(without)))
			}
			for name, target := range map[string][]string{"stdio": {"--", server}, "http": {"--url", startHTTPServer(t, u, revision > "2026")}} {
				with := conformance(t, u, revision, func() *exec.Cmd {
					return u.Command("fwlog", append([]string{"mcp", "wrap", "--name", name}, target...)...)
				})
				t.Logf("%d checks pass without the gateway, and %d through it over %s", len(without), len(with), name)
				for check := range without {
					if !with[check] {
						t.Errorf("over %s, this passes only without the gateway: %s", name, check)
					}
				}
			}
		})
	}
}
