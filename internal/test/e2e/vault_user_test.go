package e2e

import (
	"crypto/rand"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/approver"
	"github.com/fwlog/fwlog/internal/daemon/client"
	"github.com/fwlog/fwlog/internal/secrets"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/test/fwtest"
	"github.com/fwlog/fwlog/internal/test/vaulttest"
	"github.com/fwlog/fwlog/signer"
	"github.com/fwlog/fwlog/vault"
)

const vaultPhrase = "nine patient otters"

// Deriving a key from a passphrase is slow, so tests that are about something
// else share one approver, and sign and unlock with its key directly.
var vaultApprover = sync.OnceValues(func() (*approver.KeyFile, *approver.Key) {
	file, err := approver.NewKeyFile(signer.NewApprover(), vaultPhrase, nil)
	if err != nil {
		panic(err)
	}
	key, err := file.Open(vaultPhrase)
	if err != nil {
		panic(err)
	}
	return file, key
})

// A vaultUser makes up secret values. When the test ends, none of them may be
// found in fwlog's home or in an export of it.
type vaultUser struct {
	*fwtest.User
	t      *testing.T
	values []string
}

func newVaultUser(t *testing.T) *vaultUser {
	u := &vaultUser{User: fwtest.New(t), t: t}
	t.Cleanup(func() {
		if len(u.values) > 0 && !t.Failed() {
			u.StopDaemon()
			u.Must("log", "verify")
			u.Run("log", "export", "--out", filepath.Join(u.Data, "export.jsonl"))
			u.wantNoValueUnder(u.Data)
		}
	})
	return u
}

// enrolledVaultUser has an approver, and no vault yet.
func enrolledVaultUser(t *testing.T) *vaultUser {
	u := newVaultUser(t)
	u.Start() // and with it the log and the daemon
	file, _ := vaultApprover()
	u.check(file.Save(home.Dir(u.Data)))
	u.sign(events.Leaf{Approver: file.Public}, &events.ApproverEnrol{})
	return u
}

// unlockedVaultUser has an empty vault under the approver's passphrase.
func unlockedVaultUser(t *testing.T) *vaultUser {
	u := enrolledVaultUser(t)
	_, key := vaultApprover()
	u.check(secrets.Store(home.Dir(u.Data)).Create(key.Vault, vault.Custody{Approver: true}))
	u.unlock()
	return u
}

func (u *vaultUser) check(err error) {
	u.t.Helper()
	if err != nil {
		u.t.Fatal(err)
	}
}

func (u *vaultUser) unlock() {
	u.t.Helper()
	_, key := vaultApprover()
	unlock := secrets.Keyed[secrets.Unlock]{Key: (*vault.Key)(&key.Vault), Request: secrets.Unlock{Seconds: 3600}}
	u.Start() // for a daemon
	_, err := secrets.UnlockMethod.Ask(u.t.Context(), home.Dir(u.Data), unlock)
	u.check(err)
}

func (u *vaultUser) sign(leaf events.Leaf, detail events.Detail) {
	u.t.Helper()
	_, key := vaultApprover()
	log := u.Events()
	origin, _, _ := strings.Cut(log[0].Genesis.Key, "+")
	draft, err := events.NewDraft(leaf, detail)
	u.check(err)
	draft, err = key.Sign(draft, origin, uint64(len(log)-1))
	u.check(err)
	_, err = client.SubmitMethod.Ask(u.t.Context(), home.Dir(u.Data), []events.Draft{draft})
	u.check(err)
}

func (u *vaultUser) bindProgram(name, program string) {
	u.t.Helper()
	path, err := secrets.Resolve(program)
	u.check(err)
	u.sign(events.Leaf{}, &events.VaultAllow{Name: name, Process: path})
}

// bindHost binds the secret "api".
func (u *vaultUser) bindHost(host string) {
	u.t.Helper()
	u.sign(events.Leaf{}, &events.VaultAllow{Name: "api", Host: host})
}

// invent returns a value that no redaction would know by its shape, and that
// URLs, JSON and base64url each spell differently.
func (u *vaultUser) invent() string {
	text := strings.ToLower(rand.Text())
	u.values = append(u.values, text[:12]+`/+"?>~`+text[12:])
	return u.values[len(u.values)-1]
}

// pipe runs fwlog with input, and requires an exit code.
func (u *vaultUser) pipe(code int, input string, args ...string) fwtest.Result {
	u.t.Helper()
	r := u.Exec(u.Command("fwlog", args...), input)
	if r.Code != code {
		u.t.Fatalf("fwlog %s: want exit %d, got %+v", strings.Join(args, " "), code, r)
	}
	u.wantNoValue("the output of fwlog", r.Stdout+r.Stderr)
	return r
}

// refused requires that fwlog exits 1, and says each of the pieces.
func (u *vaultUser) refused(args []string, pieces ...string) {
	u.t.Helper()
	fwtest.Contains(u.t, u.pipe(1, "", args...).Stderr, pieces...)
}

// add stores a new value, and returns it.
func (u *vaultUser) add(name string, flags ...string) string {
	u.t.Helper()
	value := u.invent()
	u.pipe(0, value+"\n", append([]string{"vault", "add", name}, flags...)...)
	return value
}

// approve runs fwlog at a terminal, types the passphrase and returns the screen.
func (u *vaultUser) approve(args ...string) string {
	u.t.Helper()
	return u.ended(0, u.Terminal(args...).Expect("passphrase").Type(vaultPhrase))
}

func (u *vaultUser) ended(code int, tty *fwtest.Terminal) string {
	u.t.Helper()
	r := tty.Wait()
	if r.Code != code || strings.Contains(r.Stdout, vaultPhrase) {
		u.t.Fatalf("%s: exit %d, want %d and no passphrase on the screen:\n%s", tty.Cmd, r.Code, code, r.Stdout)
	}
	u.wantNoValue("the screen", r.Stdout)
	return r.Stdout
}

// vaultScript returns the arguments that run a shell script with a secret in $V.
func vaultScript(ref, script string, flags ...string) []string {
	return slices.Concat([]string{"run", "--env", "V=vault://" + ref}, flags, []string{"--", "/bin/sh", "-c", script})
}

// wantValue requires that the shell, which must be bound, gets want for ref.
func (u *vaultUser) wantValue(ref, want string, flags ...string) {
	u.t.Helper()
	file := filepath.Join(u.t.TempDir(), "value")
	u.pipe(0, "", append(vaultScript(ref, `printf %s "$V" > "$0"`, flags...), file)...)
	if got, err := os.ReadFile(file); err != nil || string(got) != want {
		u.t.Errorf("%s is %q, want %q (%v)", ref, got, want, err)
	}
}

func (u *vaultUser) wantNoValue(where, text string) {
	u.t.Helper()
	for _, value := range u.values {
		if traces := vaulttest.Traces(text, value); len(traces) > 0 {
			u.t.Errorf("%s holds %q, as %q:\n%.2000q", where, value, traces, text)
		}
	}
}

// wantNoValueUnder searches every file and its name. It must come across a
// reference, or what it read was not legible.
func (u *vaultUser) wantNoValueUnder(dir string) {
	u.t.Helper()
	legible := false
	u.check(filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := os.ReadFile(path)
		text := strings.TrimRight(string(content), "\x00") // the reserve is all zeros
		u.wantNoValue(path, path+text)
		legible = legible || filepath.Ext(path) == ".blk" && strings.Contains(text, vault.Scheme)
		return err
	}))
	if !legible {
		u.t.Errorf("no block under %s holds a reference", dir)
	}
}

func (u *vaultUser) uses() (uses []*events.VaultUse) {
	for _, ev := range u.Events(events.TypeVaultUse) {
		uses = append(uses, ev.Detail.(*events.VaultUse))
	}
	return uses
}
