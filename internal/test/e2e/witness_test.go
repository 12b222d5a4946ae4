package e2e

import (
	"crypto/ed25519"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
	"golang.org/x/mod/sumdb/note"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/offsite"
	"github.com/fwlog/fwlog/internal/offsite/witness"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/test/fwtest"
)

// A litewitness is the real program, on loopback, with its key in an ssh-agent.
type litewitness struct {
	t                        *testing.T
	u                        *fwtest.User
	url, key                 string
	db, socket, address, sum string
	running                  *exec.Cmd
}

func witnessCheck(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func witnessKey(t *testing.T) (string, ed25519.PrivateKey) {
	public, private, err := ed25519.GenerateKey(nil)
	witnessCheck(t, err)
	key, err := note.NewEd25519VerifierKey("witness.example", public)
	witnessCheck(t, err)
	return key, private
}

func startWitness(t *testing.T, u *fwtest.User) *litewitness {
	fwtest.Need(t, "litewitness")
	dir, err := os.MkdirTemp("", "w") // a socket's path must be short
	witnessCheck(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	w := &litewitness{t: t, u: u, db: filepath.Join(dir, "db"), socket: filepath.Join(dir, "agent")}

	key, private := witnessKey(t)
	public, err := ssh.NewPublicKey(private.Public())
	witnessCheck(t, err)
	w.key, w.sum = key, ssh.FingerprintSHA256(public)
	keyring := agent.NewKeyring()
	witnessCheck(t, keyring.Add(agent.AddedKey{PrivateKey: private}))
	listener, err := net.Listen("unix", w.socket)
	witnessCheck(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() { _ = agent.ServeAgent(keyring, conn) }()
		}
	}()

	free, err := net.Listen("tcp", "127.0.0.1:0")
	witnessCheck(t, err)
	w.address = free.Addr().String()
	w.url = "http://" + w.address
	free.Close()
	w.start()
	t.Cleanup(w.stop)
	return w
}

func (w *litewitness) start() {
	w.running = w.u.Command(fwtest.Need(w.t, "litewitness"),
		"-name", "witness.example", "-db", w.db, "-ssh-agent", w.socket, "-listen", w.address, "-key", w.sum)
	witnessCheck(w.t, w.running.Start())
	fwtest.Eventually(w.t, "litewitness listens", func() bool {
		conn, err := net.Dial("tcp", w.address)
		return err == nil && conn.Close() == nil
	})
}

func (w *litewitness) stop() {
	_ = w.running.Process.Kill()
	_ = w.running.Wait()
}

// admit does what a witness's operator does for a new log.
func (w *litewitness) admit() {
	key := strings.TrimSpace(w.u.Must("log", "key"))
	origin, _, _ := strings.Cut(key, "+")
	for _, args := range [][]string{{"add-log"}, {"add-key", "-key", key}} {
		if r := w.u.Exec(w.u.Command(fwtest.Need(w.t, "witnessctl"), append(args, "-db", w.db, "-origin", origin)...), ""); r.Code != 0 {
			w.t.Fatalf("witnessctl %v: %+v", args, r)
		}
	}
}

func witnessed(t *testing.T) (*fwtest.User, *litewitness) {
	t.Parallel()
	u := fwtest.New(t)
	w := startWitness(t, u)
	u.Must("init")
	w.admit()
	fwtest.Contains(t, u.Must("witness", "add", w.url, "--key", w.key), "current")
	return u, w
}

func TestAWitnessCosignsByItself(t *testing.T) {
	t.Parallel()
	u := fwtest.New(t)
	w := startWitness(t, u)
	fwtest.Contains(t, u.Must("witness", "add", strings.ToUpper(w.url)+"/", "--key", u.Write("w.vkey", "\ufeff"+w.key+"\r\n")), "does not know this log")
	u.Want(3, "witness", "sync")
	u.Want(1, "verify", "--witness", w.key)
	w.admit()
	u.Must("witness", "sync")

	u.Start().Shell("ls").Ran("src")
	u.StopDaemon()
	if s := fwtest.Rows[followerRow](u, "witness", "status"); len(s) != 1 || s[0].Condition != offsite.Current || s[0].Cosigned != uint64(len(u.Events())) {
		t.Fatalf("after the daemon's stop: %+v", s)
	}
	fwtest.Contains(t, u.Must("verify", "--witness", w.key, "--strict"), "witness.example cosigned")

	auditor, key := fwtest.New(t), strings.TrimSpace(u.Must("log", "key"))
	impostor, _ := witnessKey(t)
	for _, command := range [][]string{{"export"}, {"export", "--to", "1"}, {"prove", "1"}} {
		file := auditor.Write("file", u.Must(command...))
		fwtest.Contains(t, auditor.Must("verify", file, "--key", key, "--witness", w.key), "witness.example cosigned")
		auditor.Want(1, "verify", file, "--key", key, "--witness", impostor)
	}
}

func TestAWitnessRefusesARollbackAndAFork(t *testing.T) {
	u, w := witnessed(t)
	restore := backUp(t, u)
	s := u.Start()
	s.Shell("ls one").Ran("")
	u.Must("witness", "sync")

	restore()
	u.Must("verify")
	fwtest.Contains(t, u.Want(1, "witness", "sync").Stdout, "diverged", "rolled back")
	for range 5 {
		s.Shell("ls other").Want(fwtest.Allowed)
	}
	fwtest.Contains(t, u.Want(1, "witness", "sync").Stdout, "another history")

	w.stop()
	u.Want(1, "witness", "sync") // an outage clears nothing
	for _, command := range []string{"status", "verify", "doctor"} {
		fwtest.Contains(t, u.Want(1, command).Stdout, "another history")
	}
	u.Must("witness", "remove", "--force")
	u.Must("verify")
}

func TestAWitnessIsShownItsRemoval(t *testing.T) {
	u, w := witnessed(t)
	w.stop()
	u.Start().Shell("ls").Want(fwtest.Allowed)
	fwtest.Contains(t, u.Want(3, "witness", "sync").Stdout, "cannot reach")
	u.Must("status")
	fwtest.Contains(t, u.Want(1, "verify", "--witness", w.key, "--strict").Stdout, "has not cosigned")
	fwtest.Contains(t, u.Want(0, "witness", "remove", w.url).Stderr, "keeps trying")
	u.StopDaemon()

	w.start()
	u.Start()
	fwtest.Eventually(t, "the next daemon has shown it its removal", func() bool { return u.Must("witness", "status") == "" })
	u.StopDaemon()
	removal := u.Events(events.TypeWitnessRemove)[0]
	records := witness.Records(home.Dir(u.Data), strings.Split(u.Must("log", "key"), "+")[0])
	if len(records) != 1 || records[0].Cosignature.Size != removal.Seq+1 {
		t.Errorf("the removal is event %d, and the home keeps %+v", removal.Seq, records)
	}
}

func TestAWitnessThatHangsOrLiesSlowsNoHook(t *testing.T) {
	t.Parallel()
	release, asked := make(chan struct{}), make(chan struct{}, 100)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		asked <- struct{}{}
		<-release
		_, _ = w.Write([]byte("— witness.example AAAAAAAAAAAA\n"))
	}))
	defer server.Close()
	u := fwtest.New(t)
	key, _ := witnessKey(t)
	added := make(chan fwtest.Result)
	go func() { added <- u.Run("witness", "add", server.URL, "--key", key) }()
	<-asked
	u.Start().Shell("ls").Want(fwtest.Allowed)
	close(release)
	fwtest.Contains(t, (<-added).Stdout, "no good cosignature")
	u.Want(1, "verify", "--witness", key)

	u.Want(2, "witness", "add", "https://ana:secret@witness.example", "--key", key)
	u.Want(2, "witness", "add", server.URL, "--key", key[:len(key)-4])
	u.StopDaemon()
}
