package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/approver/desk"
	"github.com/fwlog/fwlog/internal/approver/queue"
	"github.com/fwlog/fwlog/internal/team"
	"github.com/fwlog/fwlog/internal/test/fwtest"
	"github.com/fwlog/fwlog/internal/test/natstest"
	"github.com/fwlog/fwlog/internal/test/passkeytest"
)

// A reviewedTeam has a reviewer rita, an auditor otto, and a machine on which each send
// waits for a reviewer. Its admin serves the fleet's dashboard at a public address.
type reviewedTeam struct {
	*natstest.Founded
	t       *testing.T
	machine *fwtest.User
	s       *fwtest.Session
	address string
	flags   []string
}

func newReviewedTeam(t *testing.T, nodes int, initFlags ...string) reviewedTeam {
	t.Parallel()
	r := reviewedTeam{Founded: natstest.Found(t, nodes, initFlags...), t: t}
	r.Invite("rita", "--role", "reviewer")
	r.Invite("otto", "--role", "auditor")
	r.Publish("[review]\nrules = [\"send\"]\n")
	r.machine = r.Join(r.Invite("ana-laptop"))
	r.recorded(events.TypeTeamPolicy, 1)
	r.s = r.machine.StartUnattended()
	r.s.Taint()
	r.address, r.flags = publicFlags(t, r.Admin)
	r.Admin.Terminal(append([]string{"fleet", "ui"}, r.flags...)...).Expect(r.address)
	return r
}

// recorded waits until the machine's log has n events of a type.
func (r reviewedTeam) recorded(t events.Type, n int) {
	r.t.Helper()
	fwtest.Eventually(r.t, "the machine has recorded a "+string(t), func() bool { return len(r.machine.Events(t)) >= n })
}

// hold returns the item of a command that must be held for review.
func (r reviewedTeam) hold(command string) queue.Item {
	r.t.Helper()
	r.s.Shell(command).Want(fwtest.Refused, "reviewer")
	items := fwtest.Rows[queue.Item](r.machine, "queue", "list")
	return items[len(items)-1]
}

func TestAReviewersPhoneApprovesOnAnotherMachine(t *testing.T) {
	fwtest.Long(t, "a browser and three nodes are slow to start")
	r := newReviewedTeam(t, 3, "--withhold-details")
	b := newPhone(t)
	b.pair(r.Admin.Terminal("team", "passkey", "add", "rita", "phone", "--public-url", r.address).Expect("passphrase").Type(natstest.Passphrase))
	fwtest.Contains(t, r.Admin.Must("team", "passkey", "list"), "rita", "phone", r.address)
	r.recorded(events.TypeTeamReviewers, 2)

	fwtest.Eventually(t, "the dashboard knows the passkey", newCaller(t, r.address, r.flags).maySignIn)
	b.signIn(r.hold("npm publish").Link)
	b.await("main", "ana-laptop", "npm publish", "Approve")
	b.look("fleet-waiting-phone")
	b.press("[data-verb=approve]")
	b.await("#notice", "The approval is sent")
	r.recorded(events.TypeTeamApproval, 1)
	r.s.Shell("npm publish").Want(fwtest.Allowed)
	r.hold("npm publish")
	fwtest.Contains(t, r.machine.Must("tail", "-n", "100"), "rita")

	rejected := r.hold("cargo publish")
	b.do(chromedp.Navigate(rejected.Link))
	b.await("main", "cargo publish", "Approve")
	b.do(chromedp.SendKeys(chromedp.CSS("[name=reason]"), "releases are made by CI"))
	b.press("[data-verb=reject]")
	r.recorded(events.TypeTeamRejection, 1)
	r.s.Shell("cargo publish").Want(fwtest.Refused, "releases are made by CI")

	b.do(chromedp.Navigate(r.address + "/waiting"))
	b.await("main", "npm publish", "Approve")
	b.press(".held h2 a")
	b.await("#summary", "Stop this session")
	b.do(chromedp.Navigate(b.eval("location.href.replace(/at=[0-9]+/, '')"))) // without the event's panel
	b.press(".stop summary")
	b.press("[data-verb=stop]")
	r.recorded(events.TypeTeamStop, 1)
	r.s.Shell("ls").Want(fwtest.Refused, "stopped")
	r.machine.Must("verify")
	r.machine.Must("replay", "--check")

	auditor := newPhone(t)
	auditor.pair(r.Admin.Terminal("team", "passkey", "add", "otto", "phone", "--public-url", r.address).Expect("passphrase").Type(natstest.Passphrase))
	r.Do("passkey", "remove", "rita", "phone")
	b.await("main", "Sign in") // the open page notices by itself
	auditor.signIn(r.address + "/waiting")
	auditor.await("body", "Signed in as otto", "Read-only")
	auditor.look("fleet-auditor-phone")
}

func TestWhoCannotApproveAtTheFleetsDashboard(t *testing.T) {
	fwtest.Long(t, "it starts a team")
	r := newReviewedTeam(t, 1)
	r.Invite("ana", "--role", "reviewer")
	keys := map[string]passkeytest.Authenticator{}
	orFatal(t, r.Office().Change(t.Context(), func(m *team.Membership) error {
		for _, name := range []string{"rita", "otto", "ana"} {
			keys[name] = passkeytest.New(name, r.address)
			m.Member(name).Passkeys = []events.Passkey{keys[name].Passkey}
		}
		m.Member("ana-laptop").Owner = "ana"
		return nil
	}))
	rita, otto, ana := newCaller(t, r.address, r.flags), newCaller(t, r.address, r.flags), newCaller(t, r.address, r.flags)
	rita.signIn(keys["rita"])
	otto.signIn(keys["otto"])
	ana.signIn(keys["ana"])
	const ok, refused, command = http.StatusOK, http.StatusForbidden, "npm publish --tag hush"
	hold := r.hold(command).ID
	fwtest.Eventually(t, "the item can be approved", func() bool {
		_, page := rita.send("GET", "/waiting?hold="+hold, nil)
		return strings.Contains(page, `data-verb="approve"`)
	})
	yes := rita.approval(hold)

	for _, path := range []string{"/", "/waiting", "/search", "/sessions"} {
		if page := otto.want(ok, "GET", path, nil, "ana-laptop"); strings.Contains(page, "hush") || strings.Contains(page, "data-verb") {
			t.Errorf("%s shows an auditor a detail or a button:\n%s", path, page)
		}
	}
	for _, verb := range []desk.Verb{desk.Approve, desk.Reject, desk.Stop} {
		act := yes
		act.Verb, act.Session = verb, r.s.ID
		otto.want(refused, "POST", "/act/begin", otto.encode(act), "no passkey that may")
	}
	ana.want(ok, "GET", "/waiting", nil, "own machine")
	ana.want(refused, "POST", "/act/begin", ana.encode(yes), "own machine")

	// Rita's challenge is of no use to the others, at their sign-in or at hers.
	begun := rita.begin("/act", yes)
	otto.finish(refused, "/act", begun, begun, keys["otto"])
	rita.finish(refused, "/act", begun, begun, keys["otto"])
	ana.finish(refused, "/act", begun, begun, keys["ana"])
	r.hold(command)

	begun = rita.begin("/act", yes)
	rita.finish(ok, "/act", begun, begun, keys["rita"])
	rita.finish(refused, "/act", begun, begun, keys["rita"])
	r.recorded(events.TypeTeamApproval, 1)
	lists := len(r.machine.Events(events.TypeTeamReviewers))
	r.Do("passkey", "remove", "rita", "rita")
	r.recorded(events.TypeTeamReviewers, lists+1)
	r.hold(command) // the approval went with its passkey
}
