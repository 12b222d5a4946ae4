package e2e

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fwlog/fwlog/internal/test/fwtest"
)

var freeze = flag.String("freeze", "", "write the homes of this release to testvectors/homes under this `name`")

// frozenPolicy keeps saved files for as long as the home will be read.
const frozenPolicy = "[hosts]\ndeny = [\"denied.example\"]\n\n[undo]\ndays = 36500\n"

func TestFreezeAHome(t *testing.T) {
	if *freeze == "" && !fwtest.Full() {
		t.Skip("it runs with -freeze NAME, or FWLOG_TEST_FULL=1")
	}
	t.Parallel()
	t.Cleanup(func() {
		if t.Skipped() && *freeze != "" {
			t.Error("nothing was frozen, because a program is missing")
		}
	})
	// A pruned log cannot join a team, so it takes two homes.
	alone, member := freezeAllFeatures(t), freezeATeamMember(t)
	checkFrozenHome(t, alone)
	checkFrozenHome(t, member)
	if wantEveryType(t, []string{alone, member}); *freeze == "" || t.Failed() {
		return
	}
	for name, archive := range map[string]string{*freeze: alone, *freeze + "-team": member} {
		file, err := os.OpenFile(filepath.Join(frozenHomes, name+".tar.gz"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		noErrors(t, err)
		_, err = file.WriteString(contentOf(t, archive))
		noErrors(t, err, file.Close())
	}
}

// A freezer is the user whose home will be frozen.
type freezer struct{ approvalsUser }

func newFreezer(t *testing.T) freezer {
	f := freezer{approvalsUser{User: fwtest.New(t), t: t}}
	f.Write(filepath.Join(f.Data, "policy.toml"), frozenPolicy)
	f.Must("init")
	return f
}

func (f freezer) beside(name string) string { return filepath.Join(f.Home, name) }

func (f freezer) person(args ...string) {
	f.t.Helper()
	withFrozenPhrase(f.t, f.User, args...)
}

// withOnlyNpm returns the same user with a PATH of fakes, so that the log gets
// no registry that this machine's package managers name.
func (f freezer) withOnlyNpm() *fwtest.User {
	u := *f.User
	u.Env = slices.Clone(u.Env)
	useFakeNpm(f.t, &u)
	return &u
}

func (f freezer) addSecret(name, value string) {
	f.t.Helper()
	if r := f.Exec(f.Command("fwlog", "vault", "add", name, "--passphrase-file", f.Write("phrase", frozenPhrase)), value); r.Code != 0 {
		f.t.Fatalf("%+v", r)
	}
}

// finish gives the home the sessions that every frozen one ends with, and returns
// the archive of it and of the named files beside it.
func (f freezer) finish(kept ...string) string {
	tainted, stopped := frozenSession(f.User, "tainted"), frozenSession(f.User, "stopped")
	for _, s := range []*fwtest.Session{tainted, stopped} {
		s.Send("SessionStart", fwtest.Object{"source": "startup"})
	}
	const enoughForASnapshot = 200
	for range enoughForASnapshot {
		stopped.Shell("ls").Want(fwtest.Allowed)
	}
	f.Must("session", "stop", stopped.ID)
	f.StopDaemon()
	tainted.Taint()
	tainted.Shell("git push").Want(fwtest.Asked)
	tainted.Shell("curl https://denied.example/").Want(fwtest.Refused)
	tainted.Attended = false
	f.person("queue", "approve", approvalsID(tainted.Shell("npm publish")))
	tainted.Shell("npm publish").Want(fwtest.Allowed).Ran("published")
	f.StopDaemon()

	for name, command := range map[string]string{"key": "key", "leaves": "tail --all --raw", "bundle": "export", "proof": "prove " + lastCall(f.User), "anchor": "head"} {
		f.Write(f.beside(name), f.Must(strings.Fields(command)...))
		kept = append(kept, name)
	}
	archive := filepath.Join(f.t.TempDir(), "home.tar.gz")
	runTar(f.t, f.User, append([]string{"-czf", archive, "--exclude", "reserve", ".fwlog"}, kept...)...)
	return archive
}
