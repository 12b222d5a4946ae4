package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/test/fwtest"
	"github.com/fwlog/fwlog/internal/test/natstest"
	"github.com/fwlog/fwlog/internal/test/witnesstest"
)

const teamNeedsTime = "a team takes real nodes and many key derivations"

// failing returns what 'fleet verify' holds against each machine, under every demand.
func failing(t *testing.T, team *natstest.Founded, flags ...string) string {
	t.Helper()
	r := team.Admin.Run(append([]string{"fleet", "verify", "--json", "--require-policy", "--require-enforce"}, flags...)...)
	var faults []string
	for _, f := range fleetFindings(t, r) {
		if !f.Result.Fails() {
			continue
		}
		words := []string{f.Name, string(f.Result)}
		for _, drift := range f.Drift {
			if drift.Acknowledged == nil {
				words = append(words, string(drift.Kind))
			}
		}
		faults = append(faults, strings.Join(words, " "))
	}
	if r.Code != min(len(faults), 1) {
		t.Fatalf("fleet verify exited %d with %v: %s", r.Code, faults, r.Stderr)
	}
	return strings.Join(faults, "; ")
}

func wantFailing(t *testing.T, team *natstest.Founded, want string, flags ...string) {
	t.Helper()
	if got := failing(t, team, flags...); got != want {
		t.Fatalf("fleet verify fails %q, and should fail %q", got, want)
	}
}

// typing runs a command on a terminal, and answers each prompt with the passphrase.
func typing(t *testing.T, u *fwtest.User, code int, prompts []string, args ...string) string {
	t.Helper()
	tty := u.Terminal(args...)
	for _, prompt := range prompts {
		tty.Expect(prompt).Type(natstest.Passphrase)
	}
	r := tty.Wait()
	if r.Code != code {
		t.Fatalf("fwlog %v: exit %d, want %d:\n%s", args, r.Code, code, r.Stdout)
	}
	return r.Stdout
}

var (
	twice     = []string{"New passphrase", "again"}
	oneSecret = []string{"assphrase"}
)

func TestEachKindOfDriftIsCaughtUntilAcknowledged(t *testing.T) {
	fwtest.Long(t, teamNeedsTime)
	t.Parallel()
	team := natstest.Found(t, 1)
	invitation := team.Invite("laptop")
	wantFailing(t, team, "laptop missing")
	u := team.Join(invitation)
	u.Start().Shell("ls").Want(fwtest.Allowed)
	wantFailing(t, team, "", "--max-silence", "1h")

	caught := func(kinds string) {
		t.Helper()
		u.Run("remote", "sync")
		wantFailing(t, team, "laptop drifting "+kinds)
		fwtest.Contains(t, team.Admin.Must("fleet", "list"), strings.ReplaceAll(kinds, " ", ","))
		team.Do("acknowledge", "laptop", "--reason", "we have talked")
		wantFailing(t, team, "")
	}

	u.StopDaemon()
	team.Publish("[hosts]\ndeny = [\"paste.example\"]\n")
	wantFailing(t, team, "laptop drifting stale")
	u.Must("team", "heartbeat")
	wantFailing(t, team, "")

	wantFailing(t, team, "laptop drifting silent", "--max-silence", "1ms")
	team.Do("acknowledge", "laptop", "--kind", "silent")
	u.Start().Shell("ls") // which is no heartbeat
	u.Must("remote", "sync")
	wantFailing(t, team, "", "--max-silence", "1ms")
	u.Must("team", "heartbeat")
	wantFailing(t, team, "laptop drifting silent", "--max-silence", "1ms")

	u.Must("install", "--agent", "claude", "--shadow")
	u.Start().Shell("ls")
	caught("shadow")

	settings := filepath.Join(u.Home, ".claude", "settings.json")
	hooks, err := os.ReadFile(settings)
	if err != nil {
		t.Fatal(err)
	}
	for _, spoilt := range []string{strings.Replace(string(hooks), "{", `{"disableAllHooks": true,`, 1), "{}"} {
		u.Write(settings, spoilt)
		u.Must("team", "heartbeat")
		caught("hooks")
		u.Must("team", "heartbeat")
		wantFailing(t, team, "")
	}
	u.Must("install", "--agent", "claude")
	u.Must("uninstall")
	team.Admin.Must("fleet", "verify") // drift fails only a check that asks
	caught("uninstalled")
	u.Must("install", "--agent", "claude")

	typing(t, u, 0, twice, "approver", "init")
	for range 2 { // a second pause is a drift of its own
		typing(t, u, 0, oneSecret, "pause", "--for", "1m")
		caught("paused")
	}
	tty := u.Terminal("approver", "reset").Expect("[y/N]").Type("y")
	if r := tty.Expect(twice[0]).Type(natstest.Passphrase).Expect(twice[1]).Type(natstest.Passphrase).Wait(); r.Code != 0 {
		t.Fatal(r.Stdout)
	}
	caught("approver-reset")

	typing(t, u, 0, oneSecret, "team", "leave")
	wantFailing(t, team, "laptop drifting left stale")
	team.Do("retire", "laptop")
	wantFailing(t, team, "", "--max-silence", "1ms")
	fwtest.Contains(t, fwtest.New(t).Want(1, "team", "join", invitation, "--no-timer").Stderr, "retired")
}

func TestARollbackAndANewHomeReachTheAuditor(t *testing.T) {
	fwtest.Long(t, teamNeedsTime)
	t.Parallel()
	team := natstest.Found(t, 1)
	invitation := team.Invite("laptop")
	u := team.Join(invitation)
	u.StopDaemon()
	shell := func(script string) {
		t.Helper()
		if out, err := exec.Command("sh", "-c", script, "sh", u.Data).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
	}
	shell(`cp -a "$1" "$1.old"`)
	u.Start().Shell("ls")
	u.Must("remote", "sync")
	u.StopDaemon()
	shell(`rm -r "$1" && mv "$1.old" "$1"`)
	u.Run("team", "heartbeat")
	fwtest.Eventually(t, "the divergence is known", func() bool { return failing(t, team) == "laptop drifting diverged" })
	team.Admin.Want(1, "fleet", "verify")
	team.Do("acknowledge", "laptop", "--kind", "diverged")
	u.StopDaemon()
	u.Run("team", "heartbeat")
	wantFailing(t, team, "")

	// On a managed machine, the first hook after the home is deleted joins again.
	team.Publish("[hosts]\ndeny = [\"paste.example\"]\n")
	team.Do("retire", "laptop")
	if err := os.Remove(invitation); err != nil {
		t.Fatal(err)
	}
	managed, err := os.ReadFile(team.Invite("laptop"))
	if err != nil {
		t.Fatal(err)
	}
	u.StopDaemon()
	shell(`rm -r "$1"`)
	path := u.Write(fwtest.ManagedFile(u.Home), "not an invitation")
	u.Session().Shell("ls").Want(fwtest.Failed, "administrator", path)
	u.Write(path, "\xef\xbb\xbf "+strings.ReplaceAll(string(managed), "\n", "\r\n"))
	u.Session().Shell("ls").Want(fwtest.Allowed)
	var types []events.Type
	for _, ev := range u.Events() {
		types = append(types, ev.Type)
	}
	if i := slices.Index(types, events.TypeTeamPolicy); i < 0 || i > slices.Index(types, events.TypeDecision) {
		t.Errorf("the team's policy did not come before the first call: %v", types)
	}
	fwtest.Contains(t, typing(t, u, 1, nil, "team", "leave"), "only its administrator")
	u.Must("remote", "sync")
	wantFailing(t, team, "laptop drifting new-log")
	team.Do("acknowledge", "laptop")
	wantFailing(t, team, "")
}

func TestAPoolServesAnyNumberOfRunners(t *testing.T) {
	fwtest.Long(t, teamNeedsTime)
	t.Parallel()
	team := natstest.Found(t, 1)
	invitation, err := os.ReadFile(team.Invite("ci", "--role", "pool"))
	if err != nil {
		t.Fatal(err)
	}
	run := func(id string) (*fwtest.User, *fwtest.Session) {
		u := fwtest.New(t)
		u.Env = append(u.Env, "GITHUB_SERVER_URL=https://git.example", "GITHUB_REPOSITORY=team/project", "GITHUB_RUN_ID="+id, "GITHUB_RUN_ATTEMPT=1", "GITHUB_JOB=fix")
		if r := u.Exec(u.Command("fwlog", "team", "join", "-", "--agent", "claude"), string(invitation)); r.Code != 0 {
			t.Fatalf("join: %+v", r)
		}
		s := u.StartUnattended()
		s.Shell("ls").Want(fwtest.Allowed)
		return u, s
	}
	first, _ := run("1")
	fwtest.Contains(t, first.Must("team", "finish"), "sealed")
	second, s := run("2")
	s.Send("SessionEnd", fwtest.Object{"reason": "other"})
	second.Must("remote", "sync")
	wantFailing(t, team, "", "--max-silence", "1ms", "--strict")
	fwtest.Contains(t, team.Admin.Must("fleet", "tail", "--type", "session.start", "--json"),
		`"job":"https://git.example/team/project/actions/runs/1/attempts/1#fix"`, "/runs/2/")

	unsealed, _ := run("3")
	unsealed.Must("remote", "sync")
	wantFailing(t, team, "ci drifting silent", "--max-silence", "1ms")
	team.Nodes[0].Kill()
	unsealed.Start().Shell("ls").Want(fwtest.Allowed)
	fwtest.Contains(t, unsealed.Want(3, "team", "finish", "--timeout", "1s").Stderr, "holds only")
}

func TestJoiningAddsTheWitnessAndTheTimerAndLeavingEndsThat(t *testing.T) {
	fwtest.Long(t, teamNeedsTime)
	t.Parallel()
	u := fwtest.New(t)
	witness := witnesstest.New(t, u)
	witness.Start()
	team := natstest.Found(t, 1, "--witness", witness.URL, "--witness-key", witness.Key)
	calls := withServiceManager(t, u)
	u.Must("team", "join", team.Invite("laptop"))
	witness.Admit()
	u.Must("witness", "sync")
	timers := func() []string {
		systemd, _ := filepath.Glob(filepath.Join(u.Home, ".config/systemd/user/fwlog-heartbeat-*"))
		launchd, _ := filepath.Glob(filepath.Join(u.Home, "Library/LaunchAgents/fwlog-heartbeat-*"))
		return append(systemd, launchd...)
	}
	if !strings.Contains(calls(), "fwlog-heartbeat-") || len(timers()) == 0 {
		t.Errorf("the timer's files are %v, and the service manager was told:\n%s", timers(), calls())
	}
	before := calls()
	typing(t, u, 0, nil, "team", "leave")
	if calls() == before || len(timers()) > 0 {
		t.Errorf("after leaving, the timer's files are %v, and the service manager was told:\n%s", timers(), calls())
	}
}

// withServiceManager gives u a stand-in for the service manager, so that no timer starts
// on this machine. calls returns what it has been told.
func withServiceManager(t *testing.T, u *fwtest.User) (calls func() string) {
	tools := filepath.Join(u.Home, "tools")
	for _, manager := range []string{"systemctl", "launchctl"} {
		if err := os.Chmod(u.Write(filepath.Join(tools, manager), "#!/bin/sh\necho \"$@\" >> \"$HOME/calls\"\n"), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	u.Env = append(u.Env, "PATH="+tools+":"+u.Programs+":/usr/bin:/bin")
	return func() string {
		told, _ := os.ReadFile(filepath.Join(u.Home, "calls"))
		return string(told)
	}
}
