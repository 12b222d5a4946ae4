package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/internal/test/fwtest"
)

// What unshare gives a sandbox, and a container.
const (
	ownMounts    = "--map-root-user --mount"
	ownProcesses = ownMounts + " --pid --fork --kill-child --mount-proc"
)

// A tenant is a user whose programs can be given mounts and processes of their own.
type tenant struct{ record }

func newTenant(t *testing.T) tenant {
	u := tenant{newRecord(t)}
	fwtest.Need(t, "unshare")
	if r := u.Exec(u.shell(within(ownProcesses, "true", "true")), ""); r.Code != 0 {
		fwtest.Skip(t, "cannot make namespaces: %s", r.Stderr)
	}
	u.Write(filepath.Join(u.Data, "policy.toml"), "[paths]\ndeny = [\"data/customers.csv\"]\n")
	u.Write(filepath.Join(u.Home, ".gitconfig"), "[user]\n\tname = Ana\n")
	u.ok(os.Mkdir(u.Home+"/../spare", 0o700))
	return u
}

func (u tenant) shell(line string) *exec.Cmd { return u.Command("/bin/sh", "-c", line) }

// within returns a shell line that runs command in new namespaces, after mounts.
func within(namespaces, mounts, command string) string {
	return fmt.Sprintf("exec unshare %s %s", namespaces, term.Command("sh", "-ec", mounts+`; cd "$HOME/project"; exec `+command))
}

// sessionWithin returns a session whose hooks run in new namespaces.
func (u tenant) sessionWithin(namespaces, mounts string) *fwtest.Session {
	s := u.Session()
	s.HookLine = within(namespaces, mounts, "fwhook --agent claude")
	return s
}

func (u tenant) startDaemonWithin(namespaces, mounts string) {
	daemon := u.shell(within(namespaces, mounts, "fwlog daemon"))
	u.ok(daemon.Start())
	u.t.Cleanup(func() {
		u.StopDaemon()
		u.ok(daemon.Wait())
	})
	fwtest.Eventually(u.t, "the daemon listens", func() bool { return u.Run("daemon", "status").Code == 0 })
}

// otherProject puts other files at the project's path, as a container would.
const otherProject = `mount -t tmpfs none ~/project; mkdir ~/project/data; touch ~/project/data/customers.csv`

// emptyHome hides all of $HOME but the project and fwlog's home, as sandboxes do.
const emptyHome = `mount --rbind ~ ~/../spare; mount -t tmpfs none ~; mkdir ~/project ~/.fwlog;` +
	`mount --bind ~/../spare/project ~/project; mount --bind ~/../spare/.fwlog ~/.fwlog`

func TestAHookThatSeesOtherFilesIsRefused(t *testing.T) {
	u := newTenant(t)
	u.Start()
	for differs, mounts := range map[string]string{
		u.Project:              otherProject,
		u.Home + "/.gitconfig": emptyHome + `; printf '[alias]\nup = push --force\n' > ~/.gitconfig`,
		// The guard of the keys goes by the path at which the daemon has them.
		u.Data: `mount --bind ~/.fwlog ~/../spare; mount -t tmpfs none ~/.fwlog; export FWLOG_HOME=~/../spare`,
	} {
		u.sessionWithin(ownMounts, mounts).Shell("cat data/*").Want(fwtest.Failed, "different files at "+differs+",", "a home of its own")
	}
	if decided := u.Events(events.TypeDecision); len(decided) > 0 {
		t.Errorf("%d calls were judged by the wrong files", len(decided))
	}

	// What such a session reads is not forgotten, should it carry on outside.
	s := u.sessionWithin(ownMounts, otherProject)
	s.Shell("cat notes.txt").Ran("words that fwlog never saw")
	s.HookLine = ""
	s.Shell("git push").Want(fwtest.Asked, "could not read")
}

func TestASandboxOverTheSameFilesIsJudgedAsUsual(t *testing.T) {
	u := newTenant(t)
	u.Write("data/customers.csv", "name\n")
	judged := func(s *fwtest.Session) {
		t.Helper()
		s.Shell("cat data/*").Want(fwtest.Refused, "customers.csv")
		s.Shell("cat src/*").Want(fwtest.Allowed)
	}
	const privateTemp = `mount -t tmpfs none ~/../spare; export TMPDIR=~/../spare`
	u.Start()
	judged(u.sessionWithin(ownMounts, privateTemp))
	judged(u.sessionWithin(ownProcesses, emptyHome))
	judged(u.sessionWithin(ownMounts, `mount --bind -o ro ~/project ~/project; mount --bind /dev/null ~/.gitconfig`))
	u.StopDaemon()

	// From its own user namespace, a daemon may not look into the hook's process.
	u.startDaemonWithin(ownMounts, privateTemp)
	judged(u.Session())
	judged(u.sessionWithin(ownMounts, privateTemp))
	u.sessionWithin(ownMounts, otherProject).Shell("ls").Want(fwtest.Failed, "different files")
}

func TestTwoContainersCannotShareAHome(t *testing.T) {
	u := newTenant(t)
	u.startDaemonWithin(ownProcesses, "true")
	other := u.sessionWithin(ownProcesses, otherProject)
	other.Shell("cat data/*").Want(fwtest.Failed, "another container", "a home of its own")

	if r := u.Exec(u.shell(within(ownProcesses, "true", "fwlog daemon stop")), ""); r.Code != 0 {
		t.Fatalf("stop from the other container: %+v", r)
	}
	if all := u.Events(); all[len(all)-1].Type != events.TypeSeal {
		t.Error("stop returned before the daemon had sealed the log")
	}
	other.Shell("cat data/*").Want(fwtest.Refused, "customers.csv")
}
