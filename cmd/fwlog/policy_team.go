package main

import (
	"fmt"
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
	text := fmt.Sprintf("The team's policy, revision %d, from event %d:\n\n%s\n", team.Revision, team.Seq, term.EscapeLines(team.Text, "  "))
	text += "Nothing on this machine goes below these:\n\n"
	for _, floor := range team.Floor {
		text += fmt.Sprintf("  %s: %s\n", floor.ID, floor)
	}
	if team.Enforces {
		text += "\nShadow mode and pauses have no effect.\n"
	}
	a.printf("\n")
	for line := range strings.Lines(text) {
		a.printf("%s\n", strings.TrimSpace("# "+line))
	}
}
