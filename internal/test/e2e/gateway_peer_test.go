package e2e

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/test/fwtest"
)

// An mcpPeer is the test's end of a gateway, as its client or as its server.
type mcpPeer struct {
	t     *testing.T
	to    io.WriteCloser
	from  *os.File
	lines *bufio.Reader
}

func (p *mcpPeer) send(format string, args ...any) {
	p.t.Helper()
	if _, err := fmt.Fprintf(p.to, format+"\n", args...); err != nil {
		p.t.Fatal(err)
	}
}

// want reads the next line, which must hold each of the pieces.
func (p *mcpPeer) want(pieces ...string) string {
	p.t.Helper()
	_ = p.from.SetReadDeadline(time.Now().Add(time.Minute)) // macOS has none for a FIFO
	line, err := p.lines.ReadString('\n')
	if err != nil {
		p.t.Fatalf("waiting for a line with %q: %v", pieces, err)
	}
	fwtest.Contains(p.t, line, pieces...)
	return strings.TrimSuffix(line, "\n")
}

// A wrapped is a running gateway, for which the test plays both ends.
type wrapped struct {
	client, server *mcpPeer
	cmd            *exec.Cmd
	stderr         string
}

func orPanic[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// startGateway runs "fwlog mcp wrap" with args.
func startGateway(t *testing.T, u *fwtest.User, args ...string) *wrapped {
	t.Helper()
	w := &wrapped{cmd: u.Command("fwlog", append([]string{"mcp", "wrap"}, args...)...), stderr: filepath.Join(t.TempDir(), "stderr")}
	from, theirs, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer theirs.Close()
	stderr := orPanic(os.Create(w.stderr))
	defer stderr.Close()
	w.cmd.Stdout, w.cmd.Stderr = theirs, stderr
	w.client = &mcpPeer{t, orPanic(w.cmd.StdinPipe()), from, bufio.NewReader(from)}
	if err := w.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = w.cmd.Process.Signal(syscall.SIGTERM) // it may have ended
		said := w.wait()
		from.Close()
		if t.Failed() && said != "" {
			t.Logf("the gateway said:\n%s", said)
		}
	})
	return w
}

// wait returns the gateway's stderr once it has ended.
func (w *wrapped) wait() string {
	_ = w.cmd.Wait() // a test that cares looks at ProcessState
	return string(orPanic(os.ReadFile(w.stderr)))
}

// relayScript joins a server's streams to two FIFOs in the folder $FIFOS.
const relayScript = `cat "$FIFOS/out" & exec cat 4>&1 >"$FIFOS/in"`

// wrapPeer starts a gateway in front of a program that hands the server's part to the test.
func wrapPeer(t *testing.T, u *fwtest.User, name string, flags ...string) *wrapped {
	t.Helper()
	dir := t.TempDir()
	var fifos []*os.File
	for _, end := range []string{"in", "out"} {
		if err := syscall.Mkfifo(filepath.Join(dir, end), 0o600); err != nil {
			t.Fatal(err)
		}
		fifo := orPanic(os.OpenFile(filepath.Join(dir, end), os.O_RDWR, 0))
		t.Cleanup(func() { fifo.Close() })
		fifos = append(fifos, fifo)
	}
	u.Env = append(u.Env, "FIFOS="+dir)
	w := startGateway(t, u, slices.Concat([]string{"--name", name}, flags, []string{"--", "/bin/sh", "-c", relayScript})...)
	w.server = &mcpPeer{t, fifos[1], fifos[0], bufio.NewReader(fifos[0])}
	return w
}

// ask sends a request, and returns what the client gets of the server's result.
func (w *wrapped) ask(method, params, result string) string {
	w.client.t.Helper()
	w.client.send(`{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`, method, params)
	w.server.want(method)
	w.server.send(`{"jsonrpc":"2.0","id":1,"result":%s}`, result)
	return w.client.want(`"id":1`)
}

// call has a tool called, and requires that the client gets text.
func (w *wrapped) call(tool, arguments, text string) {
	w.client.t.Helper()
	result := `{"content":[{"type":"text","text":"` + text + `"}]}`
	fwtest.Contains(w.client.t, w.ask("tools/call", fmt.Sprintf(`{"name":%q,"arguments":%s}`, tool, arguments), result), result)
}

// refused requires that a call gets a tool's error with each piece, and never reaches the server.
func (w *wrapped) refused(tool, arguments string, pieces ...string) {
	w.client.t.Helper()
	w.client.send(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, tool, arguments)
	w.client.want(append(pieces, `"isError":true`)...)
	w.ask("ping", "{}", "{}")
}

// wantCalls requires that the log has n calls, each with one result.
func wantCalls(t *testing.T, u *fwtest.User, n int) {
	t.Helper()
	var decided, answered []uint64
	for _, ev := range u.Events(events.TypeDecision, events.TypeResult) {
		if result, ok := ev.Detail.(*events.Result); ok {
			answered = append(answered, result.Decision)
		} else {
			decided = append(decided, ev.Seq)
		}
	}
	if slices.Sort(answered); len(decided) != n || !slices.Equal(decided, answered) {
		t.Errorf("the log has the decisions %v and results for %v; want %d of each\n%s", decided, answered, n, u.Must("tail", "-n", "100"))
	}
}
