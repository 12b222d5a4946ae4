package main

import (
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/projections"
)

// A teamsPart is what `policy show` says of the team's policy.
type teamsPart struct {
	Seq      uint64      `json:"seq"`
	Revision uint64      `json:"revision"`
	Hash     events.Hash `json:"hash"`
	Text     string      `json:"text"`
	// Enforces is set when it rules out shadow mode and pauses.
	Enforces bool           `json:"enforces"`
	Floor    []policy.Floor `json:"floor"`
}

// teamsPartOf returns nil where no team has published a policy.
func teamsPartOf(state *projections.State) (*teamsPart, error) {
	team, err := new(policy.Resolver).Team(state)
	if team == nil {
		return nil, err
	}
	p := state.Team.Policy
	return &teamsPart{p.Seq, state.Authority.Team.PolicyRevision, p.Hash, p.Text, team.Enforces(), team.Floors()}, nil
}

// printTeamsPart prints comments, so that the whole output is still the person's policy.
func (a *app) printTeamsPart(team *teamsPart) {
	if team == nil {
		return
	}
	a.printf("\n# The team's policy, revision %d, from event %d:\n#\n", team.Revision, team.Seq)
	a.printf("%s\n#\n", term.EscapeLines(strings.TrimSpace(team.Text), "#   "))
	a.printf("# Nothing on this machine goes below these:\n#\n")
	for _, floor := range team.Floor {
		a.printf("#   %s: %s\n", floor.ID, floor)
	}
	if team.Enforces {
		a.printf("#\n# Shadow mode and pauses have no effect.\n")
	}
}
