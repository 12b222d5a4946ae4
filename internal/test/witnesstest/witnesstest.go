// Package witnesstest runs the real litewitness on loopback for tests.
package witnesstest

import (
	"crypto/ed25519"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
	"golang.org/x/mod/sumdb/note"

	"github.com/fwlog/fwlog/internal/test/fwtest"
)

const name = "witness.example"

// A Witness is one litewitness, with its key in an ssh-agent. It keeps its port
// and its database over restarts.
type Witness struct {
	// URL and Key are what 'fwlog witness add' takes.
	URL, Key string

	t                                testing.TB
	u                                *fwtest.User
	db, socket, address, fingerprint string
	running                          *exec.Cmd
}

// NewKey returns a witness's verifier key and its private key.
func NewKey(t testing.TB) (string, ed25519.PrivateKey) {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	key, err := note.NewEd25519VerifierKey(name, public)
	must(t, err)
	return key, private
}

// New starts a witness that knows no log yet, and runs until the test ends.
func New(t testing.TB, u *fwtest.User) *Witness {
	t.Helper()
	fwtest.Need(t, "litewitness")
	dir, err := os.MkdirTemp("", "w") // a socket's path must be short
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	w := &Witness{t: t, u: u, db: filepath.Join(dir, "db"), socket: filepath.Join(dir, "agent")}

	key, private := NewKey(t)
	public, err := ssh.NewPublicKey(private.Public())
	must(t, err)
	w.Key, w.fingerprint = key, ssh.FingerprintSHA256(public)
	keyring := agent.NewKeyring()
	must(t, keyring.Add(agent.AddedKey{PrivateKey: private}))
	listener, err := net.Listen("unix", w.socket)
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() { _ = agent.ServeAgent(keyring, conn) }()
		}
	}()

	free, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	w.address = free.Addr().String()
	w.URL = "http://" + w.address
	free.Close()
	w.Start()
	t.Cleanup(w.Stop)
	return w
}

// Start runs the witness and waits until it takes connections.
func (w *Witness) Start() {
	w.t.Helper()
	w.running = w.u.Command(fwtest.Need(w.t, "litewitness"),
		"-name", name, "-db", w.db, "-ssh-agent", w.socket, "-listen", w.address, "-key", w.fingerprint)
	must(w.t, w.running.Start())
	fwtest.Eventually(w.t, "litewitness listens", func() bool {
		conn, err := net.Dial("tcp", w.address)
		return err == nil && conn.Close() == nil
	})
}

// Stop ends the witness, if it runs.
func (w *Witness) Stop() {
	_ = w.running.Process.Kill()
	_ = w.running.Wait()
}

// Admit does for the user's log what a witness's operator does for a new one.
func (w *Witness) Admit() {
	w.t.Helper()
	key := strings.TrimSpace(w.u.Must("log", "key"))
	origin, _, _ := strings.Cut(key, "+")
	for _, args := range [][]string{{"add-log"}, {"add-key", "-key", key}} {
		if r := w.u.Exec(w.u.Command(fwtest.Need(w.t, "witnessctl"), append(args, "-db", w.db, "-origin", origin)...), ""); r.Code != 0 {
			w.t.Fatalf("witnessctl %v: %+v", args, r)
		}
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
