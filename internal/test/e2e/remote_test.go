package e2e

import (
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/nats-io/nkeys"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/offsite"
	"github.com/fwlog/fwlog/internal/offsite/fleet"
	"github.com/fwlog/fwlog/internal/test/fwtest"
	"github.com/fwlog/fwlog/internal/test/natstest"
)

// A followerRow is a line of 'remote status --json' or 'witness status --json'.
type followerRow struct {
	Condition offsite.Condition `json:"state"`
	Pending   uint64            `json:"pending"`
	Copied    uint64            `json:"copied"`
	Cosigned  uint64            `json:"cosigned"`
	Error     string            `json:"error"`
}

// A remoteLogin is a way into a server that turns away all others.
type remoteLogin struct {
	server, flags, env []string
	secret             string
}

var remoteLogins = map[string]func(*testing.T, *fwtest.User) remoteLogin{
	"creds": func(t *testing.T, u *fwtest.User) remoteLogin {
		config, creds, seed := natstest.Operator(t)
		return remoteLogin{
			server: []string{"-c", u.Write("server.conf", config)},
			flags:  []string{"--creds", u.Write("user.creds", "\ufeff"+strings.ReplaceAll(creds, "\n", "\r\n"))},
			secret: seed,
		}
	},
	"nkey": func(t *testing.T, u *fwtest.User) remoteLogin {
		admits := u.Must("fleet", "enrol", "root", "--role", "admin", "--new-key", "user.nk")
		seed, err := os.ReadFile(filepath.Join(u.Project, "user.nk"))
		if _, bad := nkeys.ParseDecoratedUserNKey(seed); err != nil || bad != nil {
			t.Fatal(err, bad)
		}
		return remoteLogin{
			server: []string{"-c", u.Write("server.conf", "authorization {\n"+admits+"}\n")},
			flags:  []string{"--nkey", "user.nk"},
			secret: strings.TrimSpace(string(seed)),
		}
	},
	"client certificate": func(t *testing.T, u *fwtest.User) remoteLogin {
		natstest.WriteCertificates(t, u.Project)
		ca, cert, key := filepath.Join(u.Project, "ca.pem"), filepath.Join(u.Project, "node.pem"), filepath.Join(u.Project, "node-key.pem")
		pem, err := os.ReadFile(key)
		if err != nil {
			t.Fatal(err)
		}
		u.Env = append(u.Env, "NATS_CA="+ca)
		return remoteLogin{
			server: []string{"--tlsverify", "--tlscacert", ca, "--tlscert", cert, "--tlskey", key},
			flags:  []string{"--tlscert", cert, "--tlskey", key},
			secret: strings.Split(string(pem), "\n")[1],
		}
	},
	"password": func(*testing.T, *fwtest.User) remoteLogin {
		const password = "plum-orchard-41"
		return remoteLogin{
			server: []string{"--user", "ana", "--pass", password},
			env:    []string{"NATS_USER=ana", "NATS_PASSWORD=" + password},
			secret: password,
		}
	},
	"token": func(*testing.T, *fwtest.User) remoteLogin {
		const token = "pear-orchard-42"
		return remoteLogin{server: []string{"--auth", token}, env: []string{"NATS_TOKEN=" + token}, secret: token}
	},
}

func TestRemoteLogins(t *testing.T) {
	t.Parallel()
	for name, prepare := range remoteLogins {
		if name != "creds" && name != "password" && !fwtest.Full() {
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u := fwtest.New(t)
			login := prepare(t, u)
			url := natstest.Stock(t, login.server...).URL
			fwtest.Contains(t, u.Want(1, "remote", "add", url).Stderr, "nothing was added")

			add := u.Command("fwlog", append([]string{"remote", "add", url}, login.flags...)...)
			add.Env = append(add.Env, login.env...)
			added := u.Exec(add, "")
			if added.Code != 0 {
				t.Fatalf("%+v", added)
			}
			process := filepath.Join("/proc", strconv.Itoa(u.DaemonPID())) // where there is a /proc
			arguments, _ := os.ReadFile(filepath.Join(process, "cmdline"))
			environment, _ := os.ReadFile(filepath.Join(process, "environ"))
			shown := added.Stdout + added.Stderr + string(arguments) + string(environment)
			// The next daemon is started by a hook, which is given no login.
			u.Must("daemon", "stop")
			u.Session().Shell("ls").Want(fwtest.Allowed)
			shown += u.Must("remote", "sync", "--json") + u.Must("verify", "--remote")
			u.Must("daemon", "stop")
			if shown += remoteFilesBesideKeys(t, u); strings.Contains(shown, login.secret) {
				t.Errorf("the secret is in:\n%q", shown)
			}
		})
	}
}

// remoteFilesBesideKeys returns all that the home holds outside its keys folder.
func remoteFilesBesideKeys(t *testing.T, u *fwtest.User) string {
	var all strings.Builder
	err := filepath.WalkDir(u.Data, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.Name() == "keys":
			return fs.SkipDir
		case entry.Type().IsRegular():
			data, err := os.ReadFile(path)
			all.Write(data)
			return err
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return all.String()
}

func TestRemoteRefusesASecretAsAnArgument(t *testing.T) {
	t.Parallel()
	u := fwtest.New(t)
	const secret = "plum-orchard-41"
	for _, args := range [][]string{
		{"remote", "add", "nats://ana:" + secret + "@127.0.0.1:1"},
		{"remote", "add", "127.0.0.1:1", "--nkey", secret},
		{"remote", "restore", "nats://" + secret + "@127.0.0.1:1"},
		{"fleet", "list", "--server", "nats://127.0.0.1:1?token=" + secret},
		{"fleet", "enrol", "ana", "--public-key", secret},
	} {
		if r := u.Want(2, args...); strings.Contains(r.Stdout+r.Stderr, secret) {
			t.Errorf("%v repeats it: %+v", args, r)
		}
	}
}

// The listener takes connections and never speaks.
func TestSilentRemoteHoldsNothingUp(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	u := fwtest.New(t)
	fwtest.Contains(t, u.Want(0, "remote", "add", listener.Addr().String()).Stderr, "keeps trying")
	for i := range 5 {
		u.Session().Shell(fmt.Sprint("echo ", i)).Want(fwtest.Allowed)
	}
	u.Must("daemon", "stop")
	if all := u.Events(); all[len(all)-1].Type != events.TypeSeal {
		t.Error("the daemon stopped without its seal")
	}
	if s := fwtest.Rows[followerRow](u, "remote", "status")[0]; s.Copied != 0 || s.Pending != uint64(len(u.Events())) {
		t.Errorf("the status is %+v", s)
	}
}

func TestRemovalWaitsOutAnOutage(t *testing.T) {
	t.Parallel()
	fwtest.Long(t, "it waits for time-outs")
	u, node := fwtest.New(t), natstest.Stock(t)
	u.Must("remote", "add", node.URL)
	node.Kill()
	u.Session().Shell("echo before")
	fwtest.Contains(t, u.Want(0, "remote", "remove").Stderr, "yet to be told")
	u.Must("daemon", "stop")
	u.Session().Shell("echo after")
	node.Start()
	fwtest.Eventually(t, "the remote is told", func() bool { return u.Must("remote", "status") == "" })
	removal := u.Events(events.TypeRemoteRemove)[0]
	if s := fwtest.Rows[fleet.Summary](u, "fleet", "list", "--server", node.URL)[0]; !s.Left || s.Size != removal.Seq+1 {
		t.Errorf("event %d is the removal, and the copy is %+v", removal.Seq, s)
	}

	u.Must("remote", "add", node.URL)
	node.Kill()
	fwtest.Contains(t, u.Want(0, "remote", "remove", "--force").Stderr, "was not told")
	if left := u.Must("remote", "status"); left != "" {
		t.Errorf("after a forced removal: %s", left)
	}
}

// A copy that stops short of the outside head cannot be carried on, for the home
// has signed heads that the copy lacks.
func TestRestoreFromACopyThatIsBehind(t *testing.T) {
	t.Parallel()
	m, node := member{User: fwtest.New(t), t: t}, natstest.Stock(t)
	m.Must("remote", "add", node.URL)
	m.work(2)
	m.sync()
	node.Kill()
	m.work(1)
	m.Must("daemon", "stop")
	old := m.key()
	m.delete("ledger")
	m.Want(3, "remote", "restore")

	node.Start()
	done := m.restore()
	if !done.Successor || !strings.Contains(done.Reason, "the home had signed") {
		t.Fatalf("the restore gave %+v", done)
	}
	m.sync()
	m.Must("verify", "--remote")
	fwtest.Contains(t, m.Want(1, "verify", "--key", old).Stdout, done.Key)
	m.Must("fleet", "verify", "--server", node.URL)
}
