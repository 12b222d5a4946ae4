package policy

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/projections"
)

// member returns a world in which a team's policy and the person's own are in force.
func member(t *testing.T, team, own string) *world {
	w := newWorld(t, own)
	w.team, w.state.Team.Policy.Hash = mustParseTeam(t, team), Hash(team)
	return w
}

// clear does what the fold of a signed session.clear would.
func (w *world) clear() *world {
	session := w.state.Session(w.session)
	for _, taint := range []*projections.Taint{&session.Untrusted, &session.Sensitive} {
		taint.Cause, taint.Cleared = projections.Cause{}, taint.Cause
	}
	return w
}

func (w *world) pause() *world {
	w.state.Pause = projections.Span{From: w.now, Until: w.now.Add(time.Hour)}
	return w
}

// allowAlways gives the project the allowance that the last call asked for.
func (w *world) allowAlways() *world {
	w.state.Allowances = []projections.Allowance{{AllowAdd: events.AllowAdd{Workspace: "/home/u/app", Grants: w.decision().Grants}, Seq: 1}}
	return w
}

// review answers the last call as a reviewer would.
func (w *world) review() {
	w.approve()
	for _, approval := range w.state.Queue.Approvals {
		approval.Reviewer, approval.Grants, approval.Opens = "ann", nil, w.decision().Opens
	}
}

func (w *world) decision() *events.Decision { return w.last.Detail.(*events.Decision) }

// meets is want with "(unenforced)", "(team)" and "(review)" where they apply.
func (w *world) meets(answer string, effects ...events.Effect) *world {
	w.t.Helper()
	got := w.call(effects...)
	switch {
	case w.last.Verdict == events.Allow:
	case !w.last.Enforced:
		got += " (unenforced)"
	case w.decision().Review:
		got += " (review)"
	case len(TeamsRules(w.decision().Reasons)) > 0:
		got += " (team)"
	}
	if got != answer {
		w.t.Errorf("got %q, want %q for %+v", got, answer, effects)
	}
	return w
}

var destroy = kind(events.EffectDestroy, "terraform destroy")

func TestAPersonLoosensOnlyWhatTheTeamLeavesToThem(t *testing.T) {
	t.Parallel()
	const allowBoth = `custom = [{command = "sudo", verdict = "allow"}, {command = "terraform", verdict = "allow"}]`
	for _, tt := range []struct {
		name, own, twin string
		loosen          func(*world, events.Effect)
	}{
		{name: "a verdict", own: "[rules]\nsudo = 'allow'\ndestroy-infrastructure = 'allow'", twin: "allow"},
		{name: "a rule of their own", own: allowBoth, twin: "allow"},
		{name: "shadow mode", own: "mode = 'shadow'", twin: "ask destroy-infrastructure (unenforced)"},
		{name: "a pause", twin: "ask destroy-infrastructure (unenforced)", loosen: func(w *world, _ events.Effect) { w.pause() }},
		{name: "an allowance", twin: "allow", loosen: func(w *world, e events.Effect) { w.call(e); w.allowAlways() }},
	} {
		t.Run(tt.name, func(t *testing.T) {
			meets := func(team, answer string, e events.Effect) {
				t.Helper()
				w := member(t, team, tt.own)
				if tt.loosen != nil {
					tt.loosen(w, e)
				}
				w.facts.Command = e.By
				w.meets(answer, append([]events.Effect{e}, command(e.By, e.By))[:1+strings.Count(tt.own, "custom")]...)
			}
			meets("rules.sudo = 'ask'", "ask sudo (team)", sudo)
			meets("rules.sudo = 'ask'", tt.twin, destroy)
			meets("team.lock = true", "ask destroy-infrastructure (team)", destroy)
		})
	}
}

func TestATeamCanRuleOutShadowModeAndPausesAlone(t *testing.T) {
	t.Parallel()
	member(t, "mode = 'enforce'", "mode = 'shadow'\nrules.sudo = 'allow'").pause().meets("ask destroy-infrastructure", destroy).meets("allow", sudo)
}

func TestATeamsListsHoldInShadowMode(t *testing.T) {
	t.Parallel()
	const team = "hosts.deny = 'paste.example'\ncustom = [{command = 'make deploy', verdict = 'hold'}]"
	member(t, team, "mode = 'shadow'\nhosts.deny = 'mine.example'\nsend.allow = '*'").
		meets("deny denied-host (team)", post("paste.example", 1), sudo).
		meets("deny denied-host (unenforced)", post("mine.example", 1)).
		meets("hold team:make-deploy (team)", command("make", "make deploy")).
		meets("deny protect-fwlog (team)", kind(events.EffectTamper, "fwlog uninstall")).
		meets("allow", command("make", "make test"))
}

func TestWhatATeamAllowsCountsUnlessThePersonTightens(t *testing.T) {
	t.Parallel()
	const team = "hosts.allow = 'wiki.example'\nsend.allow = 'api.example'\nmcp.trust = 'wiki'\nrules = {send = 'deny', sudo = 'allow'}"
	w := member(t, team, "hosts.allow = 'mine.example'\nsend.allow = 'mine.example'")
	if w.meets("allow", mcp(events.EffectFetch, "wiki")); w.state.Session(w.session).Untrusted != (projections.Taint{}) {
		t.Error("a server that the team trusts left a taint")
	}
	w.untrusted().meets("allow", get("wiki.example"), get("mine.example"), post("api.example", 1), sudo).
		meets("ask fetch", get("else.example")).
		meets("deny send (team)", post("mine.example", 1))

	member(t, team, "hosts.deny = 'wiki.example'\nrules = {send = 'hold', sudo = 'deny'}").
		meets("deny denied-host", get("wiki.example")).meets("hold send", post("api.example", 1)).meets("deny sudo", sudo)
	member(t, "hosts.limit = 'GET,POST git.example'", "hosts.limit = 'GET,PUT git.example'").inRun("*").
		meets("allow", request("git.example", "GET /")).
		meets("deny host-limit", request("git.example", "POST /")).
		meets("deny host-limit (team)", request("git.example", "PUT /"))
}

func TestForTheTeamASessionStaysUntrusted(t *testing.T) {
	t.Parallel()
	const team = "rules.send.untrusted = 'deny'"
	member(t, team, "").meets("allow", post("a.example", 1, events.TraitUnshown))
	member(t, team, "").untrusted().clear().meets("deny send (team)", post("a.example", 1)).meets("allow", get("a.example"))

	w := member(t, team, "mcp.trust = '*'").meets("allow", mcp(events.EffectFetch, "mail"))
	w.meets("deny send (team)", post("a.example", 1))
	if text := Refusal(w.last, &w.state); !strings.Contains(text, "For the team's rules the session is untrusted since event 2") {
		t.Errorf("the refusal does not say why:\n%s", text)
	}
	w.meets("allow", get("a.example"))
	if w = member(t, "team.lock = true", "mcp.trust = '*'").meets("allow", mcp(events.EffectFetch, "mail")); !w.isUntrusted() {
		t.Error("the person's trust counts under a lock")
	}
}

func TestATeamBindsTheBudgetsThatItSets(t *testing.T) {
	t.Parallel()
	const own = "send.allow = '*'\nrules.over-budget = 'allow'"
	unshown := func(host string, bytes int64) events.Effect { return post(host, bytes, events.TraitUnshown) }
	member(t, "budgets.untrusted.host_bytes = 100", own).meets("allow", unshown("a.example", 8<<20)).
		untrusted().meets("allow", unshown("b.example", 60)).clear().meets("allow", unshown("b.example", 30)).
		meets("ask over-budget (team)", unshown("b.example", 30))
	if got, want := member(t, "budgets.clean.requests = 5", "budgets.clean = {requests = 9, host_bytes = '1 GiB'}").inForce().Budget(false), (Budget{1 << 30, Unlimited, 5}); got != want {
		t.Errorf("got %v, want %v", got, want)
	}
	w := member(t, "budgets.untrusted.total_bytes = 100", own).untrusted().clear().meets("allow", unshown("a.example", 60))
	w.meets("ask over-budget (team)", unshown("b.example", 60)).ran(1)
	w.meets("allow", unshown("c.example", 60))
}

func TestWhoAnswersATeamsVerdict(t *testing.T) {
	t.Parallel()
	send := post("a.example", 1, events.TraitUnshown)
	w := member(t, "rules.send = 'ask'", "")
	w.meets("ask send (team)", send).ran(1)
	w.meets("allow", send)

	// A question of the person's own making does not answer the team's hold.
	w = member(t, "rules.send.untrusted = 'hold'", "rules.send.clean = 'ask'")
	w.meets("ask send", send).ran(1)
	w.untrusted().meets("hold send (team)", send).approve()
	w.meets("allow", send)

	w = member(t, "rules.fetch = 'deny'", "")
	w.add(events.Leaf{}, &events.Prompt{Hosts: []string{"a.example"}})
	w.meets("deny fetch (team)", get("a.example")).approve()
	w.meets("deny fetch (team)", get("a.example"))
	member(t, "rules.sandbox-host = 'deny'", "").inRun("a.example").meets("deny sandbox-host (team)", request("a.example", "GET /"))
	member(t, "rules.sandbox-host = 'hold'", "").inRun("a.example").meets("allow", request("a.example", "GET /"))
}

func TestOnlyAReviewerReleasesAReviewedCall(t *testing.T) {
	t.Parallel()
	const held = "hold send (review)"
	topic := push("team/app", events.TraitTopic, events.TraitOrigin)
	for name, try := range map[string]func(*world){
		"a local approval":  func(w *world) { w.meets(held, topic).approve() },
		"a pause":           func(w *world) { w.pause() },
		"a cleared session": func(w *world) { w.clear() },
		"a prompt": func(w *world) {
			w.add(events.Leaf{}, &events.Prompt{Typed: true, Requests: []events.Request{{Kind: events.RequestPush}}})
		},
		"a remembered yes": func(w *world) {
			w.state.Session(w.session).Yeses = []events.Grant{{Kind: events.GrantPush, Target: topic.Target}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := member(t, "review.rules = 'send'", "send.allow = '*'\nrules.send = 'allow'").meets("allow", topic).untrusted()
			try(w)
			if w.meets(held, topic); len(w.decision().Grants) > 0 || w.decision().Grantable {
				t.Errorf("a yes would stand for %v", w.decision().Grants)
			}
			w.review()
			w.meets("allow send", topic).meets(held, topic)
		})
	}
	member(t, "review.rules = 'send'\nsend.allow = 'a.example'", "").untrusted().meets("allow", post("a.example", 1)).meets("ask sudo", sudo)
	member(t, "review.rules = 'sudo'", "rules.sudo = 'deny'").meets("deny sudo (team)", sudo)
}

func TestALocalApprovalOpensNoHostThatIsBeyondIt(t *testing.T) {
	t.Parallel()
	for team, answer := range map[string]string{
		"rules.sudo = 'hold'":                                "hold sudo (team)",
		"rules.sudo = 'hold'\nreview.rules = 'sandbox-host'": "hold sudo sandbox-host (review)",
		"rules = {sudo = 'hold', sandbox-host = 'deny'}":     "deny sandbox-host sudo (team)",
	} {
		member(t, team, "").inRun().begin(events.InRun("two", "run")).meets(answer, sudo, get("a.example"))
	}
	newWorld(t, "rules = {sudo = 'hold', sandbox-host = 'deny'}").inRun().begin(events.InRun("two", "run")).meets("deny sandbox-host sudo", sudo, get("a.example"))
}

func TestAReviewersApprovalOpensTheHostsThatWereShownForOneCall(t *testing.T) {
	t.Parallel()
	fork := push("me/app")
	moved := fork
	moved.Host, moved.Target = "else.example", "else.example/me/app"
	for retried, answer := range map[*events.Effect]string{&fork: "allow", &moved: "hold sandbox-host"} {
		w := member(t, "rules.send = 'hold'\nreview.rules = 'send'", "").inRun().begin(events.InRun("s", "run"))
		w.facts.Command, w.facts.Action = "git push fork", actionOf(fork)
		w.meets("hold send sandbox-host (review)", fork).review()
		w.meets("allow send sandbox-host", *retried)

		inside, call := w.session, w.last
		connect := func(answer string) {
			t.Helper()
			w.session, w.facts = "run", events.Facts{PartOf: WholeOf(&w.state, w.state.Session("run"), retried.Host)}
			w.want(answer, request(retried.Host, "POST /"))
		}
		connect(answer)
		w.session, w.last = inside, call
		w.ran(1)
		connect("hold sandbox-host")
	}
	member(t, "rules.send = 'hold'\nreview.rules = 'send'", "").inRun(fork.Host).begin(events.InRun("s", "run")).meets("hold send (review)", fork)
}

func TestARefusalSaysWhoseRuleItIs(t *testing.T) {
	t.Parallel()
	w := member(t, "review.rules = 'sudo'", "rules.destroy-infrastructure = 'hold'")
	for _, tt := range []struct {
		e    events.Effect
		team bool
	}{{sudo, true}, {destroy, false}} {
		w.call(tt.e)
		text := Refusal(w.last, &w.state)
		for phrase, want := range map[string]bool{"the team's rule": tt.team, "the team's reviewers": tt.team, "fwlog queue approve": !tt.team} {
			if strings.Contains(text, phrase) != want {
				t.Errorf("%q should be there: %t\n%s", phrase, want, text)
			}
		}
	}
}

func TestTheTeamsObjectionSurvivesCondensing(t *testing.T) {
	t.Parallel()
	w := member(t, "rules.write-outside = 'deny'\npaths.writable = '/srv/ok'", "paths.writable = '/srv'")
	effects := append(slices.Repeat([]events.Effect{writes("/srv/ok/a")}, 5), writes("/srv/other"))
	w.meets("deny write-outside (team)", Condense(w.inForce(), &w.state, Call{Session: w.session, Facts: events.Facts{Effects: effects}}, 1)...)
}

func TestMistakesInATeamsPolicy(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		`notify = "page-me"`:            "for each person to set",
		`undo.save = false`:             "for each person to set",
		`mode = "shadow"`:               "always enforced",
		`review.rules = "force-pus"`:    `did you mean "force-push"`,
		`review.rules = "wipe"`:         "always denies",
		`review.rules = "unasked"`:      "hold_unasked",
		`review.rules = "task-ask"`:     "contract",
		`review.rules = "mcp-sampling"`: `add mcp-sampling = "hold"`,
		`review.rule = "sudo"`:          `did you mean "rules"`,
		"review.rules = 'x'\ncustom = [{id = 'x', tool = 'x', verdict = 'deny'}]": `verdict = "hold"`,
	} {
		if _, err := ParseTeam(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
	team := mustParseTeam(t, "review.rules = ['Sudo', 'Make Deploy', 'team:x']\ncustom = [{command = 'make deploy', verdict = 'ask'}, {id = 'x', tool = 'x', verdict = 'hold'}]")
	if want := []string{"sudo", "team:make-deploy", "team:x"}; !slices.Equal(team.alone.review, want) {
		t.Errorf("got %q, want %q", team.alone.review, want)
	}
	if _, err := Parse("review.rules = 'sudo'"); err == nil || !strings.Contains(err.Error(), "only a team's policy") {
		t.Errorf("a person's policy named a reviewer's rule: %v", err)
	}
}

func TestAYesToThePersonsOwnBudgetLeavesTheTeamsAsItIs(t *testing.T) {
	t.Parallel()
	for key, limits := range map[string][2]string{
		"untrusted.total_bytes": {"250", "100"},
		"untrusted.host_bytes":  {"250", "100"},
		"untrusted.requests":    {"4", "1"},
		"clean.host_bytes":      {"250", "100"},
	} {
		t.Run(key, func(t *testing.T) {
			send := post("a.example", 60, events.TraitUnshown)
			nearTheTeamsLimit := func(verdict string) *world {
				w := member(t, "send.allow = '*'\nrules.over-budget = '"+verdict+"'\nbudgets."+key+" = "+limits[0], "rules.over-budget = 'ask'\nbudgets."+key+" = "+limits[1])
				if strings.HasPrefix(key, "untrusted") {
					w.untrusted()
				}
				for range 2 {
					w.meets("allow", send).meets("ask over-budget", send).ran(1)
				}
				return w
			}
			nearTheTeamsLimit("deny").meets("deny over-budget (team)", send)
			w := nearTheTeamsLimit("ask")
			w.meets("ask over-budget (team)", send).ran(1)
			w.meets("allow", send).meets("ask over-budget", send)
		})
	}
}

func TestAYesToThePersonsOwnQuestionDoesNotEndALoopForTheTeam(t *testing.T) {
	t.Parallel()
	try := command("make", "make test")
	looping := func(team string) *world {
		w := member(t, team, "custom = [{id = 'mine', command = 'make', verdict = 'ask'}]")
		for range loopLength {
			w.meets("ask custom:mine", try).ran(1)
		}
		return w
	}
	looping("rules.sudo = 'ask'").meets("ask custom:mine", try)
	looping("rules.loop = 'deny'").meets("deny loop custom:mine (team)", try)
	w := looping("rules.loop = 'ask'")
	w.meets("ask loop custom:mine (team)", try).ran(1)
	w.meets("ask custom:mine", try)
}
