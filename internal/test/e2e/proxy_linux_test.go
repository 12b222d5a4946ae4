package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/test/fwtest"
)

// A containedShell runs in a sandbox, and takes one command after another.
type containedShell struct {
	u      *vaultUser
	input  io.WriteCloser
	output *bufio.Reader
	wait   func() error
}

// startContainedShell gives the sandbox server for its upstream proxy, so that
// fwlog resolves no name and reaches nothing else.
func (u *vaultUser) startContainedShell(server *httptest.Server, flags ...string) containedShell {
	u.sign(events.Leaf{}, &events.Registries{})
	cmd := u.Command("fwlog", append(append([]string{"run", "--sandbox"}, flags...), "--", "sh")...)
	cmd.Env = append(cmd.Env, "HTTP_PROXY="+server.URL, "HTTPS_PROXY="+server.URL)
	input, err := cmd.StdinPipe()
	u.check(err)
	output, err := cmd.StdoutPipe()
	u.check(err)
	cmd.Stderr = cmd.Stdout
	u.check(cmd.Start())
	u.t.Cleanup(func() {
		input.Close()
		_ = cmd.Wait() // the test may have waited already
	})
	return containedShell{u, input, bufio.NewReader(output), cmd.Wait}
}

// want runs a command, and requires each of the pieces in what it prints.
func (s containedShell) want(command string, pieces ...string) {
	s.u.t.Helper()
	fmt.Fprintf(s.input, "%s 2>&1; printf '\\0'\n", command)
	said, err := s.output.ReadString(0)
	if err != nil {
		s.u.t.Fatalf("%s: %v\n%s", command, err, said)
	}
	fwtest.Contains(s.u.t, said, pieces...)
}

func TestASandboxsNetwork(t *testing.T) {
	fwtest.Long(t, "it runs curl in a sandbox, across two daemons")
	t.Parallel()
	fwtest.Need(t, "bwrap")
	fwtest.Need(t, "curl")
	u := unlockedVaultUser(t)
	value := u.add("api")
	streaming := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		key := r.Header.Get("X-Key")
		fmt.Fprintf(w, "%s answers: the key is right: %t, and was %s\n", r.Host, key == value, key)
		if r.URL.Path == "/stream" {
			w.(http.Flusher).Flush()
			close(streaming)
			<-r.Context().Done()
		}
	}))
	t.Cleanup(server.Close)
	local := server.Listener.Addr().String()
	u.sign(events.Leaf{}, &events.VaultAllow{Name: "api", Host: local, Plain: true})
	sh := u.startContainedShell(server, "--env", "KEY=vault://api", "--allow-host", "docs.example")

	// What the program sees is kept in a file, since its output would be masked anyway.
	sh.want(`curl -sS -H "X-Key: $KEY" -o reply `+server.URL+`; cat reply /proc/[0-9]*/environ /proc/[0-9]*/cmdline "$SSL_CERT_FILE" > seen; cat reply`,
		"the key is right: true, and was vault://api")
	u.wantNoValue("the sandbox", u.Exec(u.Command("cat", "seen"), "").Stdout)
	sh.want(`curl -sS -H "X-Key: $KEY" http://docs.example/`, "docs.example answers: the key is right: false")

	sh.want("curl -sS http://other.example/", "[sandbox-host]", "fwlog queue approve")
	fwtest.Contains(t, u.approve("queue", "approve", u.holds()[0].ID), "connections from the sandbox to other.example")
	sh.want("curl -sS http://other.example/", "other.example answers")

	u.check(syscall.Kill(u.DaemonPID(), syscall.SIGKILL))
	sh.want("curl -sS http://other.example/", "other.example answers")
	sh.want(`curl -sS -H "X-Key: $KEY" `+server.URL, "the key is right: true")

	run := u.Events(events.TypeSandboxStart)[0].Session
	sh.want("curl -sS http://docs.example/stream > stream 2>&1 & true")
	<-streaming
	u.Must("session", "stop", run)
	sh.want("wait $!; echo curl ended with $?", "curl ended with 18")
	sh.want("curl -sS http://docs.example/", "[stopped]")
	u.check(sh.input.Close())
	u.check(sh.wait())

	fwtest.Contains(t, u.Must("tail", "-n", "100"), "GET other.example/", "with vault://api", "other.example: 2 requests")
	fwtest.Contains(t, strings.Join(strings.Fields(u.Must("changes", "--session", run)), " "), "docs.example 2 through the proxy")
	u.Must("replay", "--check")
}
