package main

import (
	"fmt"

	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/internal/sys/term"
)

// checkWithin holds the policy in file against the one in boundary.
func (a *app) checkWithin(file, boundary string, team, asJSON bool) error {
	paths, texts := [2]string{file, boundary}, [2]string{}
	for i, path := range paths {
		var err error
		if texts[i], err = readNamedPolicy(path); err != nil {
			return err
		}
		team = team || policy.IsForTeam(texts[i])
	}
	var findings policy.Findings
	var err error
	if team {
		findings, err = findingsOn(paths, texts, policy.ParseTeam, (*policy.Team).Within)
	} else {
		findings, err = findingsOn(paths, texts, policy.Parse, (*policy.Policy).Within)
	}
	if err != nil {
		return err
	}
	return a.printWithin(file, boundary, findings, asJSON)
}

func findingsOn[P any](paths, texts [2]string, parse func(string) (P, error), within func(P, P) policy.Findings) (policy.Findings, error) {
	file, err := parse(texts[0])
	if err != nil {
		return nil, fmt.Errorf("%s: %w", paths[0], err)
	}
	boundary, err := parse(texts[1])
	if err != nil {
		return nil, withCode(exitUnchecked, fmt.Errorf("the boundary %s: %w", paths[1], err))
	}
	return within(file, boundary), nil
}

// printWithin returns nil only if there are no findings.
func (a *app) printWithin(file, boundary string, findings policy.Findings, asJSON bool) error {
	if asJSON {
		err := writeJSON(a.stdout, struct {
			File      string          `json:"file"`
			Boundary  string          `json:"boundary"`
			Within    bool            `json:"within"`
			Undecided bool            `json:"undecided"`
			Findings  policy.Findings `json:"findings"`
		}{file, boundary, len(findings) == 0, findings.Undecided(), findings})
		if err != nil {
			return err
		}
	} else {
		for _, finding := range findings {
			a.printf("%s\n\n", finding)
		}
	}
	switch {
	case findings.Undecided():
		return withCode(exitUnchecked, fmt.Errorf("cannot decide whether %s is within %s; write those settings alike in both", file, boundary))
	case len(findings) > 0:
		return fmt.Errorf("%s allows more than %s does; tighten it, or widen the boundary", file, boundary)
	case !asJSON:
		a.printf("%s is within %s\n", term.Escape(file), term.Escape(boundary))
	}
	return nil
}
