package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/daemon/client"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/test/fwtest"
)

// latest returns the number of the last event of a type.
func (u approvalsUser) latest(kind events.Type) string {
	all := u.Events(kind)
	return fmt.Sprint(all[len(all)-1].Seq)
}

func TestAnAllowanceIsNarrowSignedAndForOneProject(t *testing.T) {
	u := approvalsEnrolled(t)
	u.hold("ssh web.example uptime")
	u.hold("ssh web.example 'systemctl restart shop'")
	call := u.latest(events.TypeDecision)
	report := u.Must("report")
	if fwtest.Contains(t, report, "on web.example (2 calls)", "fwlog allow add "+call); strings.Contains(report, `send = "allow"`) {
		t.Errorf("the report offers to turn the rule off:\n%s", report)
	}

	fwtest.Contains(t, u.Want(1, "allow", "add", call).Stderr, "terminal")
	u.s.Shell("fwlog allow add "+call).Want(fwtest.Refused, "protect-fwlog")
	fwtest.Contains(t, u.Want(1, "allow", "add", u.latest(events.TypeDecision)).Stderr, "no allowance lifts")
	unsigned, err := events.NewDraft(events.Leaf{}, &events.AllowAdd{Workspace: u.Project, Grants: []events.Grant{{Kind: events.GrantHost, Target: "web.example"}}})
	u.check(err)
	if _, err := client.Submit(t.Context(), home.Dir(u.Data), unsigned); err == nil {
		t.Error("the daemon took an allowance that nobody signed")
	}

	u.ended(0, u.Terminal("allow", "add", call).Expect("on web.example").Expect("passphrase").Type(approvalsPhrase))
	added := u.latest(events.TypeAllowAdd)
	fwtest.Contains(t, u.Must("allow", "list"), added, "web.example")
	fwtest.Contains(t, u.Must("allow", "add", call), "nothing to add")
	fwtest.Contains(t, u.Must("report"), "such calls are allowed by now")

	u.s = u.StartUnattended()
	u.s.Taint()
	u.s.Shell("scp README.md web.example:/tmp/").Want(fwtest.Allowed)
	fwtest.Contains(t, u.Must("explain", u.latest(events.TypeDecision)), "allowed it in this project")
	u.hold("ssh db.example uptime")
	u.hold("ssh web.example 'rm -rf /srv/shop'")

	other := filepath.Join(u.Home, "other")
	u.check(os.Mkdir(other, 0o700))
	check := u.Command("fwlog", "check", "--untrusted", "--", "ssh web.example uptime")
	if check.Dir = other; check.Run() == nil {
		t.Error("the allowance holds in another project")
	}

	u.Must("allow", "remove", added)
	u.hold("ssh web.example uptime")
	fwtest.Contains(t, u.Want(1, "allow", "remove", added).Stderr, "no allowance")
	u.Must("replay", "--check")
	u.Must("verify")
}

func TestAlwaysInAReview(t *testing.T) {
	u := approvalsEnrolled(t)
	u.hold("npm publish")
	tty := u.Terminal("queue", "review").Expect("a: always, in this project").Type("a")
	u.ended(0, tty.Expect("passphrase").Type(approvalsPhrase))
	if left := u.pending(); len(left) > 0 {
		t.Errorf("left %+v", left)
	}
	for range 2 {
		u.s.Shell("npm publish").Want(fwtest.Allowed)
	}
	u.hold("npm publish --registry https://other.example")
	u.hold("cargo publish")
}

func TestAResumedSessionHearsOfTheAnswersOnce(t *testing.T) {
	u := approvalsEnrolled(t)
	id := u.hold("npm publish")
	u.hold("cargo publish")
	u.hold("gem push a.gem")
	u.ended(0, u.Terminal("queue", "approve", id).Expect("passphrase").Type(approvalsPhrase))
	u.Must("queue", "reject", "--all", "--reason", "not today")
	if left := u.pending(); len(left) > 0 {
		t.Errorf("left %+v", left)
	}

	resume := func() string { return u.s.Send("SessionStart", fwtest.Object{"source": "resume"}).Stdout }
	fwtest.Contains(t, resume(), `"additionalContext"`, "make exactly this call again: Bash npm publish", "(not today): Bash cargo publish", "gem push a.gem")
	if again := resume(); again != "" {
		t.Errorf("it is told again: %s", again)
	}
}

func TestHoldsWithNoApproverArePointedOut(t *testing.T) {
	u := approvalsNew(t)
	u.hold("npm publish")
	fwtest.Contains(t, u.Want(0, "install", "--agent", "claude").Stderr, "no approver yet")
	fwtest.Contains(t, u.Run("doctor").Stdout, "nobody can approve the 1 item", "fwlog approver init")
}

func TestAHeldPushShowsItsCommits(t *testing.T) {
	u := approvalsNew(t)
	repo := u.Repo()
	commit := func(subject string) { repo.Git("commit", "--quiet", "--allow-empty", "--message", subject) }
	commit("Begin")
	commit("Known to the remote")
	repo.Git("update-ref", "refs/remotes/origin/main", "HEAD")
	commit("Fix the rounding")
	commit("Round \x1b[2Jtwice")
	repo.Git("gc", "--quiet")

	shown := u.Must("queue", "show", u.hold("git push -u origin topic"))
	fwtest.Contains(t, shown, repo.Git("rev-parse", "HEAD")[:10]+` Round \x1b[2Jtwice`, "Fix the rounding")
	if strings.Contains(shown, "Known to the remote") || strings.Contains(shown, "Begin") {
		t.Errorf("it lists what the remote has:\n%s", shown)
	}
	repo.Git("update-ref", "refs/remotes/origin/topic", "HEAD")
	fwtest.Contains(t, u.Must("queue", "show", u.hold("git commit -m x && git push")), "no commit yet", "whatever the call itself commits")
	fwtest.Contains(t, u.Must("queue", "show", u.hold("git push --all")), "not known")
}
