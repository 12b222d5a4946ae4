package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/team"
	"github.com/fwlog/fwlog/internal/test/fwtest"
	"github.com/fwlog/fwlog/internal/test/natstest"
)

// waitingFor returns the one request that u, a reviewer, can read.
func waitingFor(t *testing.T, u *fwtest.User) (review team.Review) {
	t.Helper()
	fwtest.Eventually(t, "a call can be reviewed", func() bool {
		if rows := fwtest.Rows[team.Review](u, "fleet", "queue"); len(rows) == 1 {
			review = rows[0]
		}
		return review.Item != nil
	})
	return review
}

func recorded(t *testing.T, u *fwtest.User, typ events.Type, count int) {
	t.Helper()
	fwtest.Eventually(t, "the machine has recorded "+string(typ), func() bool { return len(u.Events(typ)) == count })
}

// Each block of the page's first section begins with a comment that says who runs it.
func TestTheManualLeadsFromNothingToAnApprovedCall(t *testing.T) {
	fwtest.Long(t, teamNeedsTime)
	t.Parallel()
	page, err := os.ReadFile("../../../docs/fleet.md")
	if err != nil {
		t.Fatal(err)
	}
	section := strings.Split(string(page), "\n## ")[1]
	folder, urls := t.TempDir(), natstest.TeamURLs(t, 3)
	people := map[string]*fwtest.User{"maria": fwtest.New(t), "ana": fwtest.New(t), "ben": fwtest.New(t)}
	for _, u := range people {
		withServiceManager(t, u)
	}
	ben := people["ben"]
	ben.Write(filepath.Join(ben.Home, ".claude", "settings.json"), "{}")
	var session *fwtest.Session
	var nodes []*natstest.Node

	for _, block := range regexp.MustCompile("(?s)```sh\n# (.*?)\n(.*?)```").FindAllStringSubmatch(section, -1) {
		u, script := people[block[1]], strings.Replace(block[2], "n1.example,n2.example,n3.example", strings.Join(urls, ","), 1)
		if u == nil {
			nodes = natstest.StartNodes(t, filepath.Join(folder, "acme"), urls, strings.Fields(script)[1:]...)
			continue
		}
		if strings.Contains(script, "approve ID") {
			session = ben.StartUnattended()
			session.Shell("make deploy").Want(fwtest.Refused, "reviewer")
			script = strings.Replace(script, "approve ID", "approve "+waitingFor(t, u).ID, 1)
		}
		cmd := u.Command("/bin/sh", "-ec", script)
		cmd.Dir = folder
		r := u.StartOnTerminal(cmd).Answer(map[string]string{"assphrase": natstest.Passphrase, "[y/N]": "n"})
		if t.Logf("%s:\n%s", block[1], r.Stdout); r.Code != 0 {
			t.Fatalf("%s failed with %d", script, r.Code)
		}
		if strings.Contains(script, "approve") {
			recorded(t, ben, events.TypeTeamApproval, 1)
			session.Shell("make deploy").Want(fwtest.Allowed)
		}
	}
	if approvals := ben.Events(events.TypeTeamApproval); len(approvals) != 1 || approvals[0].Team.By != "ana" {
		t.Fatalf("Ben's log has the approvals %+v", approvals)
	}
	session.Shell("make deploy").Want(fwtest.Refused, "reviewer")

	// One node is lost, and a stop still arrives.
	nodes[0].Kill()
	fwtest.Eventually(t, "the stop is sent", func() bool {
		return people["ana"].Run(natstest.WithPassphrase(people["ana"], "fleet", "stop", "--machine", "ben-laptop", "--reason", "a leak")...).Code == 0
	})
	fwtest.Eventually(t, "the machine is stopped", func() bool { return session.Shell("ls").Verdict == fwtest.Refused })
	session.Shell("ls").Want(fwtest.Refused, "ana", "a leak")

	// With no node at all, the last orders stand.
	nodes[1].Kill()
	nodes[2].Kill()
	ben.StopDaemon()
	session.Shell("ls").Want(fwtest.Refused, "a leak")
	ben.Must("replay", "--check")
	// A part of the log has what it takes to check the orders in it.
	part, from := filepath.Join(folder, "part.jsonl"), ben.Events(events.TypeTeamApproval)[0].Seq
	ben.Must("log", "export", "--out", part, "--from", strconv.FormatUint(from, 10))
	ben.Must("verify", part, "--key", strings.TrimSpace(ben.Must("log", "key")))
	ben.Must("verify")
}

func TestWhoMayAnswerAndStop(t *testing.T) {
	fwtest.Long(t, teamNeedsTime)
	t.Parallel()
	founded := natstest.Found(t, 1, "--withhold-details")
	founded.Publish(natstest.ReviewedDeploys)
	ana, admin := founded.Join(founded.Invite("ana", "--role", "reviewer")), founded.Admin
	auditor := founded.Join(founded.Invite("audit", "--role", "auditor"))
	desktop := founded.Join(founded.Invite("desktop", "--owner", "ana"))

	session := desktop.StartUnattended()
	session.Shell("make deploy TARGET=moon").Want(fwtest.Refused)
	review := waitingFor(t, ana)
	fwtest.Contains(t, ana.Must("fleet", "queue", review.ID[:6]), "TARGET=moon", "desktop", "deploy")
	if listed := auditor.Must("fleet", "queue"); !strings.Contains(listed, review.ID) || strings.Contains(listed, "moon") {
		t.Errorf("an auditor is shown:\n%s", listed)
	}
	fwtest.Contains(t, typing(t, auditor, 1, nil, "fleet", "approve", review.ID), "role reviewer")
	fwtest.Contains(t, typing(t, ana, 1, nil, "fleet", "approve", review.ID), "own machine")
	fwtest.Contains(t, admin.Want(1, "fleet", "approve", review.ID).Stderr, "terminal")

	// A retry asks nothing new, and a reviewer who comes later can read what waits.
	session.Shell("make deploy TARGET=moon").Want(fwtest.Refused)
	cy := founded.Join(founded.Invite("cy", "--role", "reviewer"))
	if again := waitingFor(t, cy); again.ID != review.ID {
		t.Errorf("the request was %s, and is %s", review.ID, again.ID)
	}
	cy.Must(natstest.WithPassphrase(cy, "fleet", "reject", review.ID, "--reason", "not the moon")...)
	recorded(t, desktop, events.TypeTeamRejection, 1)
	session.Shell("make deploy TARGET=moon").Want(fwtest.Refused, "not the moon")

	// The person's own rejection withdraws a request.
	session.Shell("make deploy").Want(fwtest.Refused)
	waitingFor(t, cy)
	desktop.Must("queue", "reject", "--all")
	fwtest.Eventually(t, "nothing waits", func() bool { return cy.Must("fleet", "queue") == "" })

	other := desktop.Start()
	cy.Must(natstest.WithPassphrase(cy, "fleet", "stop", "--session", session.ID[:8])...)
	recorded(t, desktop, events.TypeTeamStop, 1)
	session.Shell("ls").Want(fwtest.Refused, "cy")
	other.Shell("ls").Want(fwtest.Allowed)
	fwtest.Contains(t, typing(t, desktop, 1, nil, "session", "resume", session.ID), "only a reviewer")
	fwtest.Contains(t, typing(t, ana, 1, nil, "fleet", "resume", "--all"), "own machine")
	admin.Must(natstest.WithPassphrase(admin, "fleet", "stop", "--all")...)
	recorded(t, ana, events.TypeTeamStop, 1)
	typing(t, cy, 0, oneSecret, "fleet", "resume", "--all")
	recorded(t, desktop, events.TypeTeamResume, 2)
	session.Shell("ls").Want(fwtest.Allowed)

	// A reviewer's resumes and stops outlast them, also for a machine that has yet to hear of those.
	late := founded.Invite("late")
	cy.Must(natstest.WithPassphrase(cy, "fleet", "stop", "--machine", "late")...)
	founded.Do("retire", "cy")
	fwtest.Contains(t, cy.Want(3, "fleet", "list").Stderr, "retired")
	founded.Join(founded.Invite("later")).Start().Shell("ls").Want(fwtest.Allowed)
	founded.Join(late).Start().Shell("ls").Want(fwtest.Refused, "cy")

	fwtest.Contains(t, ana.Want(1, "team", "join", founded.Invite("other", "--role", "auditor")).Stderr, "keys of the reviewer ana")
	fwtest.Contains(t, ana.Want(1, "remote", "remove", "team").Stderr, "team leave")
	twin := ana.Session()
	twin.ID = session.ID
	twin.Shell("ls")
	ana.Must("remote", "sync")
	fwtest.Contains(t, admin.Want(1, natstest.WithPassphrase(admin, "fleet", "stop", "--session", session.ID)...).Stderr, "fits 2 sessions")
	fwtest.Contains(t, admin.Want(1, natstest.WithPassphrase(admin, "team", "retire", "admin")...).Stderr, "without an admin")
}

func TestPublishHoldsAPolicyAgainstTheBoundaryAndThePast(t *testing.T) {
	fwtest.Long(t, teamNeedsTime)
	t.Parallel()
	founded := natstest.Found(t, 1)
	admin := founded.Admin
	founded.Do("boundary", admin.Write("boundary.toml", "[hosts]\nallow = [\"wiki.example\"]\n"))
	u := founded.Join(founded.Invite("laptop"))
	u.Start().Shell("make deploy").Want(fwtest.Allowed)
	u.Must("remote", "sync")

	wide := admin.Write("wide.toml", "[hosts]\nallow = [\"paste.example\"]\n")
	fwtest.Contains(t, admin.Want(1, "team", "publish", wide).Stdout, "paste.example")
	fwtest.Contains(t, admin.Must("team", "publish", admin.Write("next.toml", natstest.ReviewedDeploys), "--dry-run"), "1 of 1 verdict", "make deploy")
	fwtest.Contains(t, founded.Publish("\xef\xbb\xbf"+strings.ReplaceAll(natstest.ReviewedDeploys, "\n", "\r\n")), "revision 1")
	recorded(t, u, events.TypeTeamPolicy, 1)

	// The team, its policy and its stops outlast a damaged log, with no node to ask.
	stopped := u.Start()
	stopped.Shell("ls")
	u.Must("remote", "sync")
	admin.Must(natstest.WithPassphrase(admin, "fleet", "stop", "--session", stopped.ID)...)
	recorded(t, u, events.TypeTeamStop, 1)
	founded.Nodes[0].Kill()
	u.StopDaemon()
	if err := os.Remove(filepath.Join(u.Data, "head")); err != nil {
		t.Fatal(err)
	}
	if r := u.Terminal("log", "recover").Answer(map[string]string{"[y/N]": "y"}); r.Code != 0 {
		t.Fatal(r.Stdout)
	}
	u.Start().Shell("make deploy").Want(fwtest.Refused, "reviewer")
	typing(t, u, 0, nil, "session", "resume", "--all")
	stopped.Shell("ls").Want(fwtest.Refused, "admin")

	// A cluster that has lost everything is made again from the admin's folder.
	for _, lost := range []string{"data", "accounts"} {
		if err := os.RemoveAll(filepath.Join(founded.Dir, "n1", lost)); err != nil {
			t.Fatal(err)
		}
	}
	founded.Nodes[0].Start()
	founded.Invite("another")
	u.Must("team", "heartbeat")
	waitingFor(t, admin)
	typing(t, admin, 0, oneSecret, "fleet", "resume", "--machine", "laptop")
	recorded(t, u, events.TypeTeamResume, 1)
	stopped.Shell("ls").Want(fwtest.Allowed)
	founded.Do("retire", "another")
	wantFailing(t, founded, "laptop missing damaged; laptop drifting new-log")
	founded.Do("acknowledge", "laptop")
	fwtest.Contains(t, admin.Must("fleet", "verify"), "an admin has acknowledged that")
}
