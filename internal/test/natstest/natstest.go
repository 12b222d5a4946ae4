// Package natstest runs real nats-server processes on loopback for tests.
//
// The server is the pinned module, linked into the test binary, which starts
// itself again to become one. That needs nothing outside Go, and no second link.
package natstest

import (
	"flag"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/fwlog/fwlog/internal/test/fwtest"
)

const serverEnv = "FWLOG_TEST_NATS_SERVER"

func init() {
	if os.Getenv(serverEnv) == "" {
		return
	}
	// Standard input closes when the test ends, however it ends.
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(0)
	}()
	if err := serve(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func serve(args []string) error {
	options, err := server.ConfigureOptions(flag.NewFlagSet("nats-server", flag.ContinueOnError), args, nil, nil, nil)
	if err != nil {
		return err
	}
	s, err := server.NewServer(options)
	if err != nil {
		return err
	}
	s.ConfigureLogger()
	s.Start()
	s.WaitForShutdown()
	return nil
}

// A Node is one server. It keeps its ports and its store over restarts.
type Node struct {
	Name string
	URL  string

	t         testing.TB
	dir       string
	args, env []string
	cmd       *exec.Cmd
}

// Stock starts a server as 'nats-server -js' would, with args added.
func Stock(t testing.TB, args ...string) *Node {
	t.Helper()
	node := newNode(t, "n1", t.TempDir())
	node.args = append([]string{"-js", "-sd", node.Store(), "-a", "127.0.0.1", "-p", node.port()}, args...)
	node.Start()
	return node
}

// StockCluster starts size servers with nothing set but what clustering needs.
func StockCluster(t testing.TB, size int) []*Node {
	t.Helper()
	dir, routes := t.TempDir(), freeURLs(t, size)
	nodes := make([]*Node, size)
	for i := range nodes {
		node := newNode(t, "n"+strconv.Itoa(i+1), dir)
		node.args = []string{
			"-js", "-sd", node.Store(), "-a", "127.0.0.1", "-p", node.port(), "-n", node.Name,
			"--cluster_name", "stock", "--cluster", routes[i], "--routes", strings.Join(routes, ","),
		}
		node.Start()
		nodes[i] = node
	}
	return nodes
}

func newNode(t testing.TB, name, dir string) *Node {
	node := &Node{Name: name, URL: freeURLs(t, 1)[0], t: t, dir: dir}
	t.Cleanup(func() {
		node.Kill()
		if t.Failed() {
			t.Logf("the end of %s's log:\n%s", name, node.logTail())
		}
	})
	return node
}

// Store is the folder of the node's streams.
func (n *Node) Store() string { return filepath.Join(n.dir, n.Name) }

// PID is the id of the node's process.
func (n *Node) PID() int { return n.cmd.Process.Pid }

func (n *Node) port() string { return n.URL[strings.LastIndex(n.URL, ":")+1:] }

func (n *Node) logTail() []byte {
	log, _ := os.ReadFile(n.Store() + ".log")
	return log[max(0, len(log)-800):]
}

// Start runs the node and waits until it takes connections.
func (n *Node) Start() {
	n.t.Helper()
	self, err := os.Executable()
	must(n.t, err)
	log, err := os.OpenFile(n.Store()+".log", os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	must(n.t, err)
	defer log.Close()
	cmd := exec.Command(self, n.args...)
	cmd.Dir, cmd.Env, cmd.Stderr = n.dir, append([]string{serverEnv + "=1"}, n.env...), log
	_, err = cmd.StdinPipe()
	must(n.t, err)
	must(n.t, cmd.Start())
	n.cmd = cmd
	Eventually(n.t, n.Name+" listens", func() error {
		conn, err := net.Dial("tcp", "127.0.0.1:"+n.port())
		if err == nil {
			conn.Close()
		}
		return err
	})
}

// Kill ends the node as a power cut would, if it runs.
func (n *Node) Kill() {
	if n.cmd != nil {
		_ = n.cmd.Process.Kill()
		_ = n.cmd.Wait()
		n.cmd = nil
	}
}

// Signal sends the node a signal: SIGSTOP makes it hang with its sockets open.
func (n *Node) Signal(signal syscall.Signal) {
	n.t.Helper()
	if signal == syscall.SIGSTOP {
		fwtest.Suspend(n.t, n.PID())
		return
	}
	must(n.t, n.cmd.Process.Signal(signal))
}

// URLs returns the nodes' addresses.
func URLs(nodes []*Node) []string {
	urls := make([]string, len(nodes))
	for i, node := range nodes {
		urls[i] = node.URL
	}
	return urls
}

// Eventually waits for try to succeed. Its limit only keeps a broken test from hanging.
func Eventually(t testing.TB, what string, try func() error) {
	t.Helper()
	deadline := time.Now().Add(90 * time.Second)
	for wait := 5 * time.Millisecond; ; wait = min(2*wait, 200*time.Millisecond) {
		err := try()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("waiting until %s: %v", what, err)
		}
		time.Sleep(wait)
	}
}

// Ports are taken from below the range that the system hands out by itself, so
// that no other socket gets one while its node is down.
const firstPort, portCount = 1800, 8000

var ports = struct {
	sync.Mutex
	next int
}{next: os.Getpid() * 211}

// freeURLs returns addresses whose ports are free, as are those at each offset above them.
func freeURLs(t testing.TB, count int, offsets ...int) []string {
	ports.Lock()
	defer ports.Unlock()
	var urls []string
	for tries := 0; len(urls) < count; tries++ {
		if tries == portCount {
			t.Fatal("no free port on loopback")
		}
		ports.next++
		port := firstPort + ports.next%portCount
		if !slices.ContainsFunc(append([]int{0}, offsets...), func(offset int) bool { return !isFree(port + offset) }) {
			urls = append(urls, "nats://127.0.0.1:"+strconv.Itoa(port))
		}
	}
	return urls
}

func isFree(port int) bool {
	listener, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port))
	return err == nil && listener.Close() == nil
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
