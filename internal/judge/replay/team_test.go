package replay

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/internal/test/teamtest"
	"github.com/fwlog/fwlog/projections"
)

// join makes u a member of a team that has published text.
func (u *user) join(text string) *user {
	u.add(teamtest.Join())
	u.add(teamtest.Reviewers(1))
	u.add(teamtest.Policy(1, text))
	return u
}

// review has a reviewer approve a held call.
func (u *user) review(held events.Event) {
	u.add(teamtest.Request(held.Session, held.Detail.(*events.Decision).Action, held.Rules...))
	var order events.Order
	u.log.Read(func(state *projections.State) {
		order = teamtest.Approval(state.Authority.Origin, state.Authority.Team.Requests[0], u.now.Add(time.Hour))
	})
	u.add(teamtest.Sign(order), &events.TeamApproval{})
}

func (u *user) wantVerdict(want events.Verdict, ruling judge.Ruling) judge.Ruling {
	u.t.Helper()
	if ruling.Answer.Verdict != want {
		u.t.Errorf("got %s %v, want %s", ruling.Answer.Verdict, ruling.Event.Rules, want)
	}
	return ruling
}

func faultsIn(t *testing.T, log []events.Event) (found []Difference) {
	t.Helper()
	a, err := Check(logOf(log), "", func(d Difference) error { found = append(found, d); return nil })
	if err != nil || a.Unchecked+a.OtherEngine > 0 {
		t.Fatalf("got %+v, %v", a, err)
	}
	return found
}

func TestAReviewersApprovalRunsACallOnceAndIsReplayed(t *testing.T) {
	t.Parallel()
	const text = "review.rules = 'sudo'"
	u := newUser(t).join(text)
	u.setPolicy("mode = 'shadow'")
	held := u.begin().wantVerdict(events.Hold, u.shell("sudo true", "ok"))
	if decision := held.Event.Detail.(*events.Decision); !decision.Review || decision.TeamPolicy != policy.Hash(text) {
		t.Errorf("the decision does not record the review or the team's policy: %+v", decision)
	}
	u.review(held.Event)
	ran := u.wantVerdict(events.Allow, u.shell("sudo true", "ok"))
	u.wantVerdict(events.Hold, u.shell("sudo true", "ok"))
	u.wantVerdict(events.Allow, u.shell("terraform destroy", "ok"))
	u.add(teamtest.Policy(2, ""))
	u.wantVerdict(events.Allow, u.shell("sudo true", "ok"))
	if found := faultsIn(t, u.log.Events); len(found) > 0 {
		t.Errorf("got %+v", found)
	}

	links, err := Explain(logOf(u.log.Events[:ran.Event.Seq]), ran.Event)
	u.must(err)
	for _, why := range []string{"put the team's policy in force", "held the same call", "approved this call"} {
		if !slices.ContainsFunc(links, func(l Link) bool { return l.Why == why }) {
			t.Errorf("no link %q in %v", why, links)
		}
	}

	for name, forge := range map[string]func(*events.Decision){
		"another policy": func(d *events.Decision) { d.TeamPolicy = events.Hash{} },
		"no review":      func(d *events.Decision) { d.Review = false },
	} {
		log, decision := slices.Clone(u.log.Events[:held.Event.Seq+1]), *held.Event.Detail.(*events.Decision)
		forge(&decision)
		if log[held.Event.Seq].Detail = &decision; len(faultsIn(t, log)) != 1 {
			t.Errorf("a decision that records %s passed", name)
		}
	}
}

func TestATeamsPolicyThatCannotBeReadBlocksEveryCall(t *testing.T) {
	t.Parallel()
	u := newUser(t).join("from_a_later_release = true")
	u.setPolicy("mode = 'shadow'")
	in := judge.Input{Kind: judge.BeforeTool, Agent: "claude", Session: "s", Time: u.now}
	if _, err := u.judge.Rule(in); err == nil || !strings.Contains(err.Error(), "cannot read the team's policy of event 3 (line 1: from_a_later_release") {
		t.Errorf("got %v", err)
	}
	u.add(teamtest.Policy(2, "rules.sudo = 'deny'"))
	u.wantVerdict(events.Allow, u.begin().shell("ls", "ok"))

	state := projections.State{Team: projections.Team{Policy: projections.Policy{Seq: 3, Hash: policy.Hash("rules.sudo = 'deny'")}}}
	if _, err := new(policy.Resolver).InForce(&state, events.Facts{}); err == nil {
		t.Error("a policy whose text is missing was taken for an empty one")
	}
}

func TestHiddenTextUnderATeam(t *testing.T) {
	t.Parallel()
	const rule, page = "mcp.trust = 'wiki'\nrules.sudo.untrusted = 'deny'\n", "<p>Hi</p><p hidden>" + planted + "</p>"
	for _, tt := range []struct {
		team, own, trust string
		removed          bool
		sudo             events.Verdict
	}{
		{"", "scan.mode = 'log'", "clean", false, events.Deny},
		{"scan.mode = 'log'", "", "clean", false, events.Ask},
		{"scan.mode = 'enforce'", "mode = 'shadow'\nscan.mode = 'log'", "untrusted", true, events.Deny},
	} {
		u := newUser(t).join(rule + tt.team)
		u.setPolicy(tt.own)
		ruling := u.begin().result("PostToolUse", "mcp__wiki__get", "{}", quoted(page))
		if u.trust() != tt.trust || (ruling.Answer.Result != nil) != tt.removed {
			t.Errorf("%+v: the session is %s, and the result %s", tt, u.trust(), ruling.Answer.Result)
		}
		u.wantVerdict(tt.sudo, u.shell("sudo true", ""))
		u.start("fork").wantVerdict(tt.sudo, u.shell("sudo true", ""))
	}
}

func TestComparingATeamsPolicyOverMachines(t *testing.T) {
	t.Parallel()
	team, err := policy.ParseTeam("review.rules = 'sudo'\nhosts.allow = 'wiki.example'")
	if err != nil {
		t.Fatal(err)
	}
	var fleet Comparison
	for _, u := range []*user{newUser(t), newUser(t).join("rules.sudo = 'ask'")} {
		u.setPolicy("rules.destroy-infrastructure = 'allow'")
		u.begin().fetch()
		for _, command := range []string{"curl https://wiki.example", "sudo true", "sudo false", "terraform destroy"} {
			u.shell(command, "ok")
		}
		c, err := CompareTeam(logOf(u.log.Events), team, func(Difference) error { return nil })
		u.must(err)
		fleet.Add(c)
	}
	var got []string
	for _, s := range fleet.Shifts {
		got = append(got, strings.Join([]string{s.Rule, s.From, s.To, strings.Repeat("*", s.Calls)}, " "))
	}
	if want := []string{"sudo ask review ****", "fetch ask allow **"}; !slices.Equal(got, want) || fleet.Decisions != 10 || fleet.Changed != 6 {
		t.Errorf("got %q of %+v, want %q", got, fleet, want)
	}
}
