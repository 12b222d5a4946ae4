package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/test/fwtest"
)

func TestVaultFromFirstCommandToLast(t *testing.T) {
	t.Parallel()
	u := newVaultUser(t)
	u.refused([]string{"vault", "add", "db"}, "fwlog vault init")
	u.refused([]string{"vault", "init"}, "no keychain", "--passphrase-file")
	u.ended(0, u.Terminal("approver", "init").Expect("passphrase").Type(vaultPhrase).Expect("again").Type(vaultPhrase))
	fwtest.Contains(t, u.approve("vault", "init"), "using --backend file", "approver's passphrase")
	u.refused([]string{"vault", "init"}, "already a vault", "--force")

	typed := u.invent()
	u.ended(0, u.Terminal("vault", "add", "db#password").Expect("Value of vault://db#password").Type(typed).Expect("passphrase").Type(vaultPhrase))
	fwtest.Contains(t, u.pipe(2, "", "vault", "add", "other", typed).Stderr, "never taken from the arguments")
	u.refused(vaultScript("db#password", "true"), "not bound", "fwlog vault allow db --process /")
	u.refused([]string{"vault", "allow", "db", "--process", "sh"}, "no terminal")
	fwtest.Contains(t, u.approve("vault", "allow", "db", "--process", "/bin/sh", "--host", "DB.example:8443"), "db.example:8443", "does whatever it is told")
	for _, ev := range u.Events(events.TypeVaultAllow) {
		if ev.Signature == "" {
			t.Errorf("event %d is not signed", ev.Seq)
		}
	}

	u.refused(vaultScript("db#password", "true"), "locked", "fwlog vault unlock")
	u.approve("vault", "unlock", "--for", "8h")
	u.wantValue("db#password", typed)
	u.refused(vaultScript("db", "true"), "did you mean vault://db#password")

	rotated := u.invent()
	fwtest.Contains(t, u.pipe(1, rotated, "vault", "add", "db#password").Stderr, "fwlog vault rotate")
	u.pipe(0, rotated+"\n\n", "vault", "rotate", "db#password")
	u.wantValue("db#password", rotated+"\n")
	fwtest.Contains(t, u.pipe(0, "hunter2\n", "vault", "add", "db#user").Stderr, "too short to fingerprint")
	fwtest.Contains(t, u.pipe(0, "", "vault", "list").Stdout, "vault://db#password", "vault://db#user", "db.example:8443")

	u.Must("vault", "lock")
	u.refused(vaultScript("db#user", "true"), "locked")
	u.Must("vault", "revoke", "db", "--process", "/bin/sh")
	u.refused(vaultScript("db#user", "true"), "not bound")
	u.Must("vault", "remove", "db")
	if rows := u.Must("vault", "list", "--json"); rows != "" {
		t.Errorf("the vault still lists %s", rows)
	}
	if uses := u.uses(); len(uses) != 2 {
		t.Errorf("%d uses are in the log, want 2", len(uses))
	}
}

func TestVaultPromptRefusesWhatItWouldCut(t *testing.T) {
	t.Parallel()
	u := unlockedVaultUser(t)
	for _, pasted := range []string{"-----BEGIN KEY-----\nAbCd\n-----END KEY-----", strings.Repeat("x", 5000)} {
		script := u.Command("/bin/sh", "-c", `fwlog vault add key; echo "exit $?"; read next; echo "next $next."`)
		tty := u.StartOnTerminal(script).Expect("Value of").Type(pasted).Expect("pipe").Expect("exit 1")
		// None of the paste may reach the shell as a command.
		tty.Type("typed").Expect("next typed.")
	}
	if puts := u.Events(events.TypeVaultPut); len(puts) > 0 {
		t.Errorf("stored %+v", puts)
	}
}

func TestVaultPassphraseFileSignsNothing(t *testing.T) {
	t.Parallel()
	u := enrolledVaultUser(t)
	u.Env = append(u.Env, "CLAUDECODE=1")
	flag := "--passphrase-file=" + u.Write("phrase", "\ufeffthe phrase of a build machine\r\n")
	u.Must("vault", "init", flag)
	value := u.add("api", flag)
	u.refused([]string{"vault", "allow", "api", "--process", "sh", flag}, "has an approver")
	fwtest.Contains(t, u.ended(1, u.Terminal("vault", "allow", "api", "--process", "sh")), "agent's shell")
	u.bindProgram("api", "/bin/sh")
	u.wantValue("api", value, flag)
	u.refused(vaultScript("api", "true", "--passphrase-file", u.Write("wrong", vaultPhrase)), "wrong passphrase")
	u.refused(vaultScript("api", "true"), "locked")
}

func TestVaultImport(t *testing.T) {
	t.Parallel()
	u := unlockedVaultUser(t)
	token, key := u.invent()+"#$HOME", u.invent()+"\n"+u.invent()
	broken := u.Write("broken.env", "A=1\nB='"+token+"\nC=2\n")
	u.refused([]string{"vault", "import", broken}, "broken.env: line 2", "not closed")

	text := "\ufeff# the shop\nexport TOKEN=" + token + " # live\nKEY='" + key + "'\nNODE_ENV=production\nPATH=/opt/shop:/bin\n"
	file := u.Write(".env", strings.ReplaceAll(text, "\n", "\r\n"))
	fwtest.Contains(t, u.pipe(0, "", "vault", "import", ".env", "--name", "shop", "--rewrite").Stdout, "stored vault://shop#KEY", "skipped PATH")
	rewritten, err := os.ReadFile(file)
	u.check(err)
	u.wantNoValue(file, string(rewritten))
	fwtest.Contains(t, string(rewritten), "# the shop\r\nexport TOKEN=\"vault://shop#TOKEN\" # live\r\n")

	u.bindProgram("shop", "/bin/sh")
	got := filepath.Join(t.TempDir(), "got")
	u.pipe(0, "", "run", "--env-file", ".env", "--", "/bin/sh", "-c", `printf '%s|' "$TOKEN" "$KEY" "$NODE_ENV" "$PATH" > "$0"`, got)
	if text, _ := os.ReadFile(got); string(text) != token+"|"+key+"|production|/opt/shop:/bin|" {
		t.Errorf("the program got %q", text)
	}
	u.Start().Shell("curl https://api.example/?mode=production").Want(fwtest.Allowed)
}

func TestVaultSurvivesRecovery(t *testing.T) {
	t.Parallel()
	u := unlockedVaultUser(t)
	value := u.add("api")
	u.bindProgram("api", "/bin/sh")
	u.bindHost("api.example")
	u.StopDaemon()
	blocks, _ := filepath.Glob(u.Data + "/ledger/jetstream/*/streams/*/msgs/*.blk")
	u.check(os.Truncate(blocks[0], 100))
	u.refused(vaultScript("api", "true"), "fwlog log recover")

	fwtest.Contains(t, u.Want(0, "log", "recover").Stderr, "2 vault bindings")
	u.unlock()
	list := u.Want(0, "vault", "list")
	fwtest.Contains(t, list.Stdout+list.Stderr, "api.example (unconfirmed)", "fwlog vault allow --unconfirmed")
	u.refused(vaultScript("api", "true"), "not bound")
	send := "curl -d '" + value + "' https://api.example/"
	u.Start().Shell(send).Want(fwtest.Refused, "vault://api")

	u.approve("vault", "allow", "--unconfirmed")
	u.wantValue("api", value)
	u.Start().Shell(send).Want(fwtest.Allowed)
}
