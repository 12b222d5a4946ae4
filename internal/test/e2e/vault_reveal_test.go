package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/test/fwtest"
)

// reveal runs fwlog at a terminal with its output in a file, and returns that.
func (u *vaultUser) reveal(passphrase string, args ...string) string {
	u.t.Helper()
	file := filepath.Join(u.t.TempDir(), "out")
	cmd := u.Command("/bin/sh", append([]string{"-c", `fwlog "$@" > "$0"`, file}, args...)...)
	u.ended(0, u.StartOnTerminal(cmd).Expect("passphrase").Type(passphrase))
	out, err := os.ReadFile(file)
	u.check(err)
	return string(out)
}

func TestAPersonGetsValuesBack(t *testing.T) {
	t.Parallel()
	u := unlockedVaultUser(t)
	token, key := u.invent()+"'$HOME", u.invent()+"\n"+u.invent()
	u.pipe(0, token, "vault", "add", "shop#TOKEN")
	u.pipe(0, key, "vault", "add", "shop#KEY")
	fwtest.Contains(t, u.Want(0, "uninstall").Stderr, "2 values", "fwlog vault get", "fwlog vault export")

	// That the daemon holds the key spares nobody the passphrase.
	u.refused([]string{"vault", "get", "shop#KEY"}, "no terminal")
	u.ended(1, u.Terminal("vault", "get", "shop#KEY").Expect("passphrase").Type("not the phrase"))
	u.refused([]string{"vault", "get", "shop"}, "did you mean")
	if got := u.reveal(vaultPhrase, "vault", "get", "shop#KEY"); got != key+"\n" {
		t.Errorf("get printed %q, want %q", got, key)
	}
	if shown := u.Events(events.TypeVaultReveal); len(shown) != 1 || shown[0].Signature == "" {
		t.Errorf("the log holds %+v", shown)
	}

	u.Write("exported.env", u.reveal(vaultPhrase, "vault", "export"))
	u.Must("vault", "import", "exported.env", "--name", "copy", "--rewrite")
	u.bindProgram("copy", "/bin/sh")
	u.wantValue("copy#TOKEN", token)
	u.wantValue("copy#KEY", key)

	file := u.Write(".env", "# ours\r\nURL=https://me:vault://shop#TOKEN@db.example/ # live\r\n")
	u.check(os.Chmod(file, 0o644))
	fwtest.Contains(t, u.approve("vault", "export", "--into", ".env"), "put 1 value back")
	u.Must("run", "--env-file", ".env", "--env", "WANT=https://me:"+token+"@db.example/", "--", "/bin/sh", "-c", `test "$URL" = "$WANT"`)
	if info, err := os.Stat(file); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("others can read the file: %v, %v", info, err)
	}
	u.Write(".env", "A=vault://shop#TOKEN\nB=vault://gone\n")
	u.refused([]string{"vault", "export", "--into", ".env"}, "vault://gone")
}

func TestAnAgentGetsNoValueAndMovesNoKey(t *testing.T) {
	t.Parallel()
	u := unlockedVaultUser(t)
	u.add("api")
	u.Write(".env", "V=vault://api\n")
	s := u.Start()
	for _, command := range []string{"fwlog key", "fwlog log key --json", "fwlog vault list", "fwlog vault --help"} {
		s.Shell(command).Want(fwtest.Allowed)
	}
	for _, command := range []string{"fwlog vault --into list export", "fwlog key --keystore keychain move", "fwlog --home ~/.fwlog vault get api"} {
		s.Shell(command).Want(fwtest.Refused)
	}
	for _, command := range []string{
		"vault get api", "vault export", "vault export --into .env", "vault forget api", "vault forget --settings",
		"vault move --backend file", "key move --keystore keychain", "log key move --keystore keychain",
	} {
		s.Shell("fwlog " + command).Want(fwtest.Refused)
		// The hook does not see into every script.
		unseen := u.Command("fwlog", strings.Fields(command)...)
		unseen.Env = append(unseen.Env, "CLAUDECODE=1")
		fwtest.Contains(t, u.ended(1, u.StartOnTerminal(unseen)), "agent's shell")
	}
	if done := u.Events(events.TypeVaultReveal, events.TypeVaultForget, events.TypeKeyMove); len(done) > 0 {
		t.Errorf("the log holds %+v", done)
	}
}
