package secrets

import (
	"crypto/sha256"
	"testing"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge"
	"github.com/fwlog/fwlog/internal/judge/effect"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/projections"
)

const reviewsUses = "rules.use-secret = 'hold'\nreview.rules = 'use-secret'"

// The callers of a use: its own process, and then its parent.
var (
	byAgent  = []events.Process{{PID: 30}, {PID: 20}}
	byPerson = []events.Process{{PID: 30}, {PID: 10}}
)

// A member's keeper has a real judge, the agent's session "s" and the sandbox "run".
type member struct {
	*testKeeper
	t *testing.T
	// announced counts the holds that the judge has passed on.
	announced int
}

func newMember(t *testing.T, team, own string) *member {
	m := &member{testKeeper: newKeeper(t), t: t}
	m.Rule = judge.New(m.log, judge.Config{Held: func(effect.Call, events.Event) { m.announced++ }}).RuleUse
	enter(t, m.log, events.Leaf{Session: "s", Agent: "claude"}, &events.SessionStart{Process: byAgent[1]})
	enter(t, m.log, events.Leaf{Session: "run", Agent: events.SandboxAgent}, &events.SandboxStart{})
	m.log.Read(func(state *projections.State) {
		state.Vault.Bindings, state.Policy.Text = state.Vault.Bindings[:1], own
		if team != "" {
			state.Team.Policy = projections.Policy{Hash: sha256.Sum256([]byte(team)), Text: team}
		}
	})
	return m
}

func (m *member) want(answer string, use Use, callers []events.Process) {
	m.t.Helper()
	reply, err := m.Use(Keyed[Use]{&m.key, use}, callers)
	got := "given"
	switch {
	case err != nil:
		got = "refused"
	case reply.Held != nil && reply.Held.Review:
		got = "review"
	case reply.Held != nil:
		got = "held"
	}
	if got != answer || (reply.Values != nil) != (got == "given") {
		m.t.Errorf("got %s (%v), want %s", got, err, answer)
	}
}

func TestATeamsFloorReachesAUseInAnAgentsScript(t *testing.T) {
	t.Parallel()
	contained := toolUse
	contained.Run = "run"
	for _, tt := range []struct{ name, team, own, want string }{
		{"denied", "rules.use-secret = 'deny'", "mode = 'shadow'", "refused"},
		{"reviewed", reviewsUses, "rules.use-secret = 'allow'", "review"},
		{"asked about", "rules.use-secret = 'ask'", "", "held"},
		{"a policy that cannot be read", "later = true", "", "refused"},
		{"a clean session", "team.lock = true", "", "given"},
		{"the person's own verdict in shadow mode", "rules.use-secret.untrusted = 'deny'", "mode = 'shadow'\nrules.use-secret = 'hold'", "given"},
		{"another rule", "rules.sudo = 'deny'", "rules.use-secret = 'deny'", "given"},
		{"no team", "", "rules.use-secret = 'deny'", "given"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			m := newMember(t, tt.team, tt.own)
			for _, use := range []Use{toolUse, contained} {
				m.want(tt.want, use, byAgent)
				m.want("given", use, byPerson)
			}
		})
	}
}

func TestUnderAFloorACallForeseesOneUse(t *testing.T) {
	t.Parallel()
	for _, run := range []string{"", "run"} {
		m, use := newMember(t, reviewsUses, ""), toolUse
		use.Run = run
		m.Expect(events.Event{
			Leaf:   events.Leaf{Session: "s", Seq: 9, Verdict: events.Allow, Rules: []string{policy.RuleUseSecret}},
			Detail: &events.Decision{Facts: events.Facts{Effects: []events.Effect{{Kind: events.EffectUseSecret, Target: "vault://api", Path: use.Process}}}},
		}, "", "", "")
		m.want("given", use, byAgent)
		m.want("review", use, byAgent)
	}
}

func TestAPersonsOwnUseCanWaitForAReviewer(t *testing.T) {
	t.Parallel()
	m := newMember(t, "review.rules = 'vault-confirm'", "")
	m.log.Read(func(state *projections.State) { state.Vault.Bindings[0].Confirm = true })
	if m.want("review", toolUse, byPerson); m.announced != 1 {
		t.Errorf("%d holds were passed on, want 1", m.announced)
	}
}
