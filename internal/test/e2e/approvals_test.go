package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/approver"
	"github.com/fwlog/fwlog/internal/approver/queue"
	"github.com/fwlog/fwlog/internal/daemon/client"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/test/fwtest"
	"github.com/fwlog/fwlog/ledger"
	"github.com/fwlog/fwlog/signer"
)

const approvalsPhrase = "seven quiet herons"

// Each key derivation takes a good part of a second, so tests that are not about
// enrolment share one sealed key.
var (
	approvalsKey     = signer.NewApprover()
	approvalsKeyFile = sync.OnceValues(func() (*approver.KeyFile, error) { return approver.NewKeyFile(approvalsKey, approvalsPhrase, nil) })
)

// An approvalsUser has an untrusted session in which nobody can be asked.
type approvalsUser struct {
	*fwtest.User
	t *testing.T
	s *fwtest.Session
}

func approvalsNew(t *testing.T) approvalsUser {
	t.Parallel()
	u := approvalsUser{User: fwtest.New(t), t: t}
	u.s = u.StartUnattended()
	u.s.Taint()
	return u
}

func approvalsEnrolled(t *testing.T) approvalsUser {
	u := approvalsNew(t)
	file, err := approvalsKeyFile()
	u.check(err)
	u.check(file.Save(home.Dir(u.Data)))
	u.submitSigned(events.Leaf{Approver: file.Public}, &events.ApproverEnrol{})
	return u
}

func (u approvalsUser) check(err error) {
	u.t.Helper()
	if err != nil {
		u.t.Fatal(err)
	}
}

func (u approvalsUser) submitSigned(leaf events.Leaf, detail events.Detail) {
	u.t.Helper()
	log := u.Events()
	origin, _, _ := strings.Cut(log[0].Genesis.Key, "+")
	draft, err := events.NewDraft(leaf, detail)
	u.check(err)
	draft, err = approvalsKey.Sign(draft, origin, uint64(len(log)-1))
	u.check(err)
	_, err = client.Submit(u.t.Context(), home.Dir(u.Data), draft)
	u.check(err)
}

// hold requires that command is held, and returns its id from the refusal.
func (u approvalsUser) hold(command string) string {
	u.t.Helper()
	return approvalsID(u.s.Shell(command))
}

func approvalsID(call *fwtest.Call) string {
	const advice = "fwlog queue approve "
	_, id, _ := strings.Cut(call.Want(fwtest.Refused, advice).Reason, advice)
	return strings.TrimSpace(id)
}

// signed runs fwlog on a terminal, types the passphrase, and returns the screen.
func (u approvalsUser) signed(args ...string) string {
	u.t.Helper()
	return u.ended(0, u.Terminal(args...).Expect("passphrase").Type(approvalsPhrase))
}

func (u approvalsUser) ended(code int, tty *fwtest.Terminal, pieces ...string) string {
	u.t.Helper()
	r := tty.Wait()
	if r.Code != code || strings.Contains(r.Stdout, approvalsPhrase) {
		u.t.Fatalf("%s: exit %d, want %d and no passphrase on the screen:\n%s", tty.Cmd, r.Code, code, r.Stdout)
	}
	fwtest.Contains(u.t, r.Stdout, pieces...)
	return r.Stdout
}

func (u approvalsUser) pending() []queue.Item {
	return fwtest.Rows[queue.Item](u.User, "queue", "list")
}

// approveAll signs what 'queue approve' would, without its key derivation.
func (u approvalsUser) approveAll() {
	u.t.Helper()
	for _, item := range u.pending() {
		u.submitSigned(item.Leaf(), item.Approval(time.Now().Add(time.Hour)))
	}
}

func TestApprovalLetsOneRetryRun(t *testing.T) {
	u := approvalsNew(t)
	u.s.Shell("npm publish").Want(fwtest.Refused, "fwlog approver init")
	id := u.hold("npm publish")
	if items := u.pending(); len(items) != 1 || items[0].ID != id || items[0].Session != u.s.ID || items[0].Attempts != 2 {
		t.Fatalf("identical holds did not merge: %+v", items)
	}
	u.ended(1, u.Terminal("queue", "approve", id), "fwlog approver init")
	u.ended(1, u.Terminal("approver", "init").Expect("passphrase").Type("too short"), "at least 12")
	u.ended(1, u.Terminal("approver", "init").Expect("passphrase").Type(approvalsPhrase).Expect("again").Type("something else"), "differ")
	u.ended(0, u.Terminal("approver", "init").Expect("passphrase").Type(approvalsPhrase).Expect("again").Type(approvalsPhrase))
	u.ended(1, u.Terminal("approver", "init"), "already enrolled")

	u.ended(1, u.Terminal("queue", "approve", id).Expect("passphrase").Type("seven loud herons"), "wrong passphrase")
	u.ended(1, u.Terminal("queue", "approve", id).Expect("passphrase").Type("\x03"), "cancelled")
	u.hold("npm publish")
	fwtest.Contains(t, u.signed("queue", "approve", id), "npm publish", "send: it ", "blog.example", u.Project, "claude --resume "+u.s.ID)
	u.StopDaemon()

	other, elsewhere := u.StartUnattended(), *u.s
	other.Taint()
	approvalsID(other.Shell("npm publish"))
	elsewhere.Dir = filepath.Join(u.Project, "src")
	approvalsID(elsewhere.Shell("npm publish"))
	u.hold("npm publish --tag next")

	var ran atomic.Int32
	var retries sync.WaitGroup
	for range 20 {
		retries.Go(func() {
			if call := u.s.Shell("npm publish"); call.Verdict == fwtest.Allowed {
				ran.Add(1)
			} else {
				approvalsID(call)
			}
		})
	}
	retries.Wait()
	if ran.Load() != 1 {
		t.Errorf("%d of 20 racing retries ran", ran.Load())
	}
	u.hold("npm publish")
	u.Must("verify")
}

func TestApprovalIsOfTheWholeAction(t *testing.T) {
	u := approvalsEnrolled(t)
	long := "npm publish --tag " + strings.Repeat("a", events.MaxPart)
	fwtest.Contains(t, u.Must("queue", "show", u.hold(long+"-the-end")), "-the-end")
	u.hold("npm publish --password one")
	u.hold("npm publish --otp 1")
	items := u.pending()
	expiries := []time.Time{time.Now().Add(time.Hour), time.Now().Add(time.Hour), time.Now()}
	for i, item := range items {
		u.submitSigned(item.Leaf(), item.Approval(expiries[i]))
	}
	u.hold(long + "-another")
	u.hold("npm publish --password two")
	u.hold("npm publish --otp 1")
	u.s.Shell(long + "-the-end").Want(fwtest.Allowed)
	u.s.Shell("npm publish --password one").Want(fwtest.Allowed)
}

func TestApprovalCoversOnlyTheRulesShown(t *testing.T) {
	u := approvalsEnrolled(t)
	const fetch, wipe = "curl https://a.example/?page=2", "rm -rf ~"
	u.hold(fetch)
	u.approveAll()
	u.s.Call("Read", fwtest.Object{"file_path": u.Write(".env", "A=b\n")}).Ran("A=b")
	u.s.Shell(fetch).Want(fwtest.Refused, "["+policy.RuleSensitiveRequest+"]", "queue approve")
	u.approveAll()
	u.s.Shell(fetch).Want(fwtest.Allowed)

	// Not even the approver's own signature lifts a deny.
	u.s.Shell(wipe).Want(fwtest.Refused, "denied")
	decisions := u.Events(events.TypeDecision)
	denied := decisions[len(decisions)-1]
	action := denied.Detail.(*events.Decision).Action
	u.ended(1, u.Terminal("queue", "approve", events.HoldID(u.s.ID, action)), "no pending item")
	u.submitSigned(events.Leaf{Session: u.s.ID}, &events.Approval{Action: action, Dir: u.Project, Rules: denied.Rules, Expires: time.Now().Add(time.Hour)})
	u.s.Shell(wipe).Want(fwtest.Refused, "denied")
}

func TestApprovalGrantsOneMoreBudget(t *testing.T) {
	u := approvalsEnrolled(t)
	u.Write(".fwlog.toml", "[budgets.untrusted]\nrequests = 3\n")
	page := 0
	runUntilHeld := func() (ran int, held string) {
		for ; ran < 10; ran, page = ran+1, page+1 {
			if call := u.s.Shell(fmt.Sprint("curl https://pkg.go.dev/", page)); call.Verdict != fwtest.Allowed {
				return ran, approvalsID(call.Want(fwtest.Refused, "budget"))
			}
		}
		return ran, ""
	}
	first, id := runUntilHeld()
	fwtest.Contains(t, u.Must("queue", "show", id), "one more budget for pkg.go.dev")
	u.approveAll()
	if second, _ := runUntilHeld(); first != 3 || second != 1+3 {
		t.Errorf("%d requests ran before the approval and %d after, want 3, and then the approved one and 3 more", first, second)
	}
}

func TestApprovalAppendedAgainGrantsNothing(t *testing.T) {
	u := approvalsEnrolled(t)
	u.hold("npm publish")
	u.approveAll()
	u.s.Shell("npm publish").Want(fwtest.Allowed)

	approval := u.Events(events.TypeApproval)[0]
	reader, err := ledger.OpenReader(u.Data)
	u.check(err)
	defer reader.Close()
	again := events.Draft{Leaf: approval.Leaf}
	again.Leaf.ID[15]++
	for record, err := range reader.Records(approval.Seq, approval.Seq+1) {
		u.check(err)
		again.Detail = record.Detail
	}
	if _, err := client.Submit(t.Context(), home.Dir(u.Data), again); err == nil {
		t.Error("the daemon took the approval again")
	}

	// Whoever holds the log's key needs no daemon to append.
	u.StopDaemon()
	unsigned, err := events.NewDraft(events.Leaf{}, &events.Pause{Until: time.Now().Add(time.Hour)})
	u.check(err)
	log, err := ledger.Open(t.Context(), u.Data, ledger.Options{})
	u.check(err)
	_, err = log.Append(t.Context(), again, unsigned)
	u.check(err)
	u.check(log.Close())
	u.hold("npm publish")
	r := u.Want(1, "verify")
	fwtest.Contains(t, r.Stdout+r.Stderr, "already used", "missing")
	fwtest.Contains(t, u.Want(1, "doctor").Stdout, "already used")
}

func TestApprovalsNeedAPerson(t *testing.T) {
	u := approvalsEnrolled(t)
	id := u.hold("npm publish")
	for _, args := range [][]string{
		{"approver", "init"},
		{"approver", "rotate"},
		{"approver", "reset"},
		{"queue", "approve", id},
		{"queue", "review"},
		{"pause"},
		{"policy", "apply"},
		{"session", "clear", u.s.ID},
		{"session", "resume", "--all"},
	} {
		if r := u.Exec(u.Command("fwlog", args...), approvalsPhrase+"\n"); r.Code != 1 || !strings.Contains(r.Stderr, "no terminal") {
			t.Errorf("%q with no terminal: %+v", args, r)
		}
		marked := u.Command("fwlog", args...)
		marked.Env = append(marked.Env, "CLAUDECODE=1")
		u.ended(1, u.StartOnTerminal(marked), "CLAUDECODE")
	}

	// A shell that goes by an agent's name calls the hook, and then fwlog.
	payload := u.Write("start.json", u.Session().Payload("SessionStart", fwtest.Object{"source": "startup"}))
	agent := u.Command("sh", "-c", `fwhook --agent claude <"$0" && sh -c 'fwlog queue approve "$0"; exit' "$1"; exit`, payload, id)
	agent.Args[0] = "claude"
	u.ended(1, u.StartOnTerminal(agent), "within an agent")
	u.hold("npm publish")
}

func TestApprovalsReview(t *testing.T) {
	u := approvalsEnrolled(t)
	fetch := func(url string) *fwtest.Call {
		return u.s.Call("WebFetch", fwtest.Object{"url": url, "prompt": "Read."})
	}
	approvalsID(fetch("https://a.example/1"))
	approvalsID(fetch("https://b.example/1"))
	u.hold("npm publish")
	u.hold("cargo publish")
	last := u.hold("gem push a.gem")

	tty := u.Terminal("queue", "review").Expect("fetches from a.example")
	tty.Expect("[y/N]").Type("y").Expect("passphrase").Type(approvalsPhrase)
	tty.Expect("[y/N]").Type("o")
	tty.Expect("[y/N]").Type("r").Expect("Reason").Type("releases are made by CI")
	tty.Expect("[y/N]").Type("")
	u.ended(0, tty.Expect("[y/N]").Type("q"))

	u.Must("queue", "reject", last[:6], "--reason", "not today")
	if items := u.pending(); len(items) != 1 || items[0].Command != "cargo publish" {
		t.Errorf("left %+v", items)
	}
	fetch("https://a.example/2").Want(fwtest.Allowed)
	fetch("https://b.example/1").Want(fwtest.Allowed)
	approvalsID(fetch("https://b.example/2"))
	u.s.Shell("npm publish").Want(fwtest.Refused, "releases are made by CI")
	u.s.Shell("gem push a.gem").Want(fwtest.Refused, "not today")
	fwtest.Contains(t, u.Want(1, "queue", "show", last).Stderr, "already rejected")
}

func TestApprovalsShowADiffThatTheLogLacks(t *testing.T) {
	u := approvalsEnrolled(t)
	path := u.Write(".github/workflows/ci.yml", "steps:\n  - run: make\n")
	write := func() string {
		return approvalsID(u.s.Call("Write", fwtest.Object{"file_path": path, "content": "steps:\n  - run: DEPLOY_TOKEN=hunter2 ship\u202e\n"}))
	}
	id := write()
	fwtest.Contains(t, u.Must("queue", "show", id), "-  - run: make", `+  - run: DEPLOY_TOKEN=[redacted] ship\u202e`)
	if log := u.Must("tail", "--all", "--json"); strings.Contains(log, "DEPLOY_TOKEN") {
		t.Errorf("written content is in the log:\n%s", log)
	}

	preview := filepath.Join(u.Data, "holds", id)
	u.check(os.Remove(preview))
	u.ended(1, u.Terminal("queue", "approve", id), "until all of it can be shown")
	write()
	u.Must("queue", "reject", id)
	fwtest.Eventually(t, "the preview is removed", func() bool {
		_, err := os.Stat(preview)
		return os.IsNotExist(err)
	})
}

func TestApprovalsNotifyOffTheHooksTime(t *testing.T) {
	u := approvalsNew(t)
	// The notifier outlasts the test, so a hook that waited for it would fail.
	notified := filepath.Join(u.Home, "notified; $HOME")
	u.Write(filepath.Join(u.Data, "policy.toml"), `notify = ["sh", "-c", 'cat >>"$0"; exec sleep 20', '`+notified+`']`)
	u.hold("npm publish --password hunter2")
	first, second := u.hold("npm publish --password hunter2"), u.hold("cargo publish")
	var lines []byte
	fwtest.Eventually(t, "both holds are announced", func() bool {
		lines, _ = os.ReadFile(notified)
		return strings.Contains(string(lines), first) && strings.Contains(string(lines), second)
	})
	u.StopDaemon()
	if lines, _ = os.ReadFile(notified); strings.Count(string(lines), "\n") != 2 || strings.Contains(string(lines), "hunter2") {
		t.Errorf("want one redacted line for each item:\n%s", lines)
	}
}

func TestApprovalsNotifyTheDesktop(t *testing.T) {
	t.Parallel()
	u := approvalsUser{User: fwtest.New(t), t: t}
	notifier := u.Write(filepath.Join(u.Home, "bin", "notify-send"), "#!/bin/sh\necho \"$@\" >\"$0.args\"\n")
	u.check(os.Chmod(notifier, 0o700))
	u.Env = append(u.Env, "PATH="+filepath.Dir(notifier))
	u.s = u.StartUnattended()
	id := u.hold("sudo reboot")
	fwtest.Eventually(t, "the hold is announced", func() bool {
		args, _ := os.ReadFile(notifier + ".args")
		return strings.Contains(string(args), "fwlog queue approve "+id)
	})
}
