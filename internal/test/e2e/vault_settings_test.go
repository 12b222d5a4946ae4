package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/test/fwtest"
)

const (
	shopSettings    = "APP_NAME=shop-backend\nPORT=3000\n"
	shopPullRequest = `gh pr create --title "shop-backend: fix" --body Done`
)

func (u *vaultUser) wantFile(path, want string) {
	u.t.Helper()
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		u.t.Errorf("%s holds %q, want %q (%v)", path, got, want, err)
	}
}

// wantShopOutput runs a program with the shop's .env file.
func (u *vaultUser) wantShopOutput(want string) {
	u.t.Helper()
	if got := u.Must("run", "--env-file", ".env", "--", "/bin/sh", "-c", `printf %s "$APP_NAME on localhost:$PORT $TOKEN"`); got != want {
		u.t.Errorf("the program's output reads %q, want %q", got, want)
	}
}

func TestImportLeavesSettingsInTheOpen(t *testing.T) {
	t.Parallel()
	u := unlockedVaultUser(t)
	token := u.invent()
	text := shopSettings + "TERM\nTOKEN='" + token + "'\n"
	file := u.Write(".env", text)
	importing := func(flags ...string) []string {
		return append([]string{"vault", "import", ".env", "--name", "shop", "--rewrite"}, flags...)
	}

	fwtest.Contains(t, u.pipe(0, "", importing("--dry-run", "--secret", "PORT", "--setting", "TOKEN")...).Stdout,
		"would store vault://shop#PORT: a secret", "would store vault://shop#TOKEN: a setting")
	u.refused(importing("--secret", "PROT"), "does not set PROT")
	u.pipe(2, "", importing("--secret", "PORT", "--setting", "PORT")...)
	if u.wantFile(file, text); len(u.Events(events.TypeVaultPut)) > 0 {
		t.Error("something was stored")
	}

	fwtest.Contains(t, u.pipe(0, "", importing()...).Stdout,
		"shop#APP_NAME: a setting", "shop#PORT: a setting", "skipped line 3", "shop#TOKEN: a secret")
	u.wantFile(file, shopSettings+"TERM\nTOKEN=\"vault://shop#TOKEN\"\n")
	fwtest.Contains(t, u.Must("vault", "list"), "vault://shop#PORT (setting)")
	u.bindProgram("shop", "/bin/sh")
	u.wantShopOutput("shop-backend on localhost:3000 vault://shop#TOKEN")
	fwtest.Contains(t, u.Must(vaultScript("shop#APP_NAME", `echo "$V"`)...), "shop-backend")

	s := u.Start()
	s.Shell(shopPullRequest).Want(fwtest.Allowed)
	if r := s.Shell("cat package.json").Ran(`{"name": "shop-backend"}`); r.Stdout != "" {
		t.Errorf("a setting was masked: %s", r.Stdout)
	}
	s.Shell("gh pr create --title '"+token+"'").Want(fwtest.Refused, "vault://shop#TOKEN")

	// A setting is edited in its file, and can become a secret at any time.
	u.Write(".env", "APP_NAME=shop-backend\nPORT=4000\n")
	u.Must(importing("--secret", "APP_NAME")...)
	u.wantShopOutput("vault://shop#APP_NAME on localhost:4000 ")
}

func TestOnlyASignedForgetDropsAFingerprint(t *testing.T) {
	t.Parallel()
	u := unlockedVaultUser(t)
	u.Write(".env", shopSettings)
	u.Must("vault", "import", ".env", "--name", "shop", "--secret", "APP_NAME")
	again := u.Want(0, "vault", "import", ".env", "--name", "shop")
	fwtest.Contains(t, again.Stderr, "fwlog vault forget 'vault://shop#APP_NAME'")
	u.Must("vault", "remove", "shop")
	u.refused([]string{"vault", "forget", "shop"}, "no terminal")
	u.ended(1, u.Terminal("vault", "forget", "shop").Expect("passphrase").Type("not the phrase"))
	fwtest.Contains(t, u.ended(1, u.Terminal("vault", "forget", "shap")), "no such secret")
	u.Start().Shell(shopPullRequest).Want(fwtest.Refused, "vault://shop#APP_NAME")

	fwtest.Contains(t, u.approve("vault", "forget", "shop"), "forgot vault://shop#APP_NAME")
	if forgets := u.Events(events.TypeVaultForget); len(forgets) != 1 || forgets[0].Signature == "" {
		t.Errorf("the log holds %+v", forgets)
	}
	u.Start().Shell(shopPullRequest).Want(fwtest.Allowed)
	u.StopDaemon()
	u.Start().Shell(shopPullRequest).Want(fwtest.Allowed)
	u.Must("replay", "--check")
}

// v0.1.0 took every value out of the file, as --secret does.
func TestAnImportThatHidSettingsIsUndone(t *testing.T) {
	t.Parallel()
	u := unlockedVaultUser(t)
	token := u.invent()
	file := u.Write(".env", shopSettings+"TOKEN='"+token+"'\n")
	u.Must("vault", "import", ".env", "--name", "shop", "--rewrite", "--secret", "APP_NAME,PORT")
	u.bindProgram("shop", "/bin/sh")
	u.wantShopOutput("vault://shop#APP_NAME on localhost:vault://shop#PORT vault://shop#TOKEN")

	u.ended(0, u.Terminal("vault", "forget", "--settings").Expect("passphrase").Type(vaultPhrase).Expect("shop#PORT").Expect("Forget them?").Type("y"))
	u.wantShopOutput("shop-backend on localhost:3000 vault://shop#TOKEN")
	u.approve("vault", "export", "--into", ".env", "--settings")
	text, err := os.ReadFile(file)
	u.check(err)
	if got := strings.ReplaceAll(string(text), `"`, ""); got != shopSettings+"TOKEN=vault://shop#TOKEN\n" {
		t.Errorf("the file holds %q", text)
	}
	u.Start().Shell(shopPullRequest).Want(fwtest.Allowed)
	u.Start().Shell("gh pr create --title '" + token + "'").Want(fwtest.Refused)
}

func TestRunTakesALargeFile(t *testing.T) {
	t.Parallel()
	u := unlockedVaultUser(t)
	const limit = 1000
	var text strings.Builder
	for i := range limit {
		fmt.Fprintf(&text, "A_RATHER_LONG_NAME_OF_A_TOKEN_%d=value-number-%d\n", i, i)
	}
	u.Write(".env", text.String())
	u.Must("vault", "import", ".env", "--name", "shop", "--rewrite")
	u.bindProgram("shop", "/bin/sh")
	got := filepath.Join(t.TempDir(), "got")
	u.Must("run", "--env-file", ".env", "--", "/bin/sh", "-c", `printf %s "$A_RATHER_LONG_NAME_OF_A_TOKEN_999" > "$0"`, got)
	u.wantFile(got, "value-number-999")
	recorded := 0
	for _, use := range u.uses() {
		recorded += len(use.Refs)
	}
	if recorded != limit {
		t.Errorf("%d values are recorded as used, want %d", recorded, limit)
	}
	u.Start().Shell("fwlog run --env-file .env -- /bin/sh -c true").Want(fwtest.Allowed)
	u.Start().Shell("fwlog run --env-file .env -- ls").Want(fwtest.Refused, "fwlog vault allow shop")

	u.Write("more.env", text.String()+"LAST_TOKEN=one-too-many\n")
	fwtest.Contains(t, u.Want(0, "vault", "import", "more.env", "--rewrite", "--dry-run").Stderr, "'fwlog run' will refuse", "1000")
}
