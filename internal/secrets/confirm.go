package secrets

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge"
	"github.com/fwlog/fwlog/internal/judge/effect"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/projections"
)

// runAgent stands for the agent and the session of a use that no agent started.
const runAgent = "fwlog-run"

// wasApproved reports whether a call that needs an approval for a secret has spent one.
func wasApproved(decision events.Leaf) bool {
	return decision.Verdict == events.Allow && slices.Contains(decision.Rules, policy.RuleVaultConfirm)
}

// confirm has a use judged, if the names in waiting need an approval or a team's floor
// covers it, and returns the hold under which it waits, if any. The hook judges the uses
// that it sees. This catches those in a script, and a person's own.
func (k *Keeper) confirm(c *claim, waiting []string, callers []events.Process) (*projections.Hold, error) {
	names, judged := waiting, *c
	if k.isUnderFloor(*c, callers) {
		// A sandbox that an agent starts gets its values on that agent's account.
		names, judged.Run, judged.decision = c.namesForProgram(), "", k.callOf(c.Use, callers)
	}
	if len(names) == 0 {
		return nil, nil
	}
	if (len(waiting) == 0 || wasApproved(judged.decision)) && (c.Ticket != "" || k.spendExpected(judged, names)) {
		c.approved = waiting
		return nil, nil
	}
	if len(callers) == 0 {
		return nil, errors.New("each use needs an approval, and the daemon cannot tell which process asks")
	}
	// With the process in the action, an approval serves no other.
	in := judge.Input{Time: k.Now(), Call: effect.Call{
		Tool: "fwlog run", Kind: effect.Shell, Command: k.commandOf(*c), Dir: c.Dir,
		Input: fmt.Appendf(nil, "%v %q %q %v", callers[0], c.Process, c.Args, c.Refs),
	}}
	in.Agent, in.Session = k.sessionOf(judged, callers)
	var uses []events.Effect
	for _, name := range names {
		use := events.Effect{Kind: events.EffectUseSecret, Target: "vault://" + name, Path: c.to.Process, Host: c.to.Host}
		if c.to.Plain {
			use.Traits = []events.Trait{events.TraitPlain}
		}
		uses = append(uses, use)
	}
	ruling, err := k.Rule(in, uses)
	if err != nil {
		return nil, err
	}
	switch ev := ruling.Event; ruling.Answer.Verdict {
	case events.Allow:
		if c.approved = waiting; judged.Run == c.Run { // a sandbox's use is recorded in its own session
			c.decision = ev.Leaf
		}
		return nil, nil
	case events.Hold:
		d := ev.Detail.(*events.Decision)
		return &projections.Hold{ID: events.HoldID(ev.Session, d.Action), Session: ev.Session, Agent: ev.Agent, Action: d.Action, Review: d.Review}, nil
	}
	return nil, errors.New(cmp.Or(ruling.Answer.Reason, "the use was refused"))
}

// isUnderFloor reports whether a program under an agent is to get values, and a team binds
// the rule for that. A policy that cannot be read may do so, and the judge then refuses.
func (k *Keeper) isUnderFloor(c claim, callers []events.Process) (bound bool) {
	if c.to.Process == "" {
		return false
	}
	k.Scanner.log.Read(func(state *projections.State) {
		if !slices.ContainsFunc(callers, func(p events.Process) bool { return slices.Contains(state.Agents.Processes, p) }) {
			return
		}
		team, err := new(policy.Resolver).Team(state)
		_, bound = team.Binds(policy.RuleUseSecret)
		bound = bound || err != nil
	})
	return bound
}

// namesForProgram returns the names whose values the program itself would get.
func (c claim) namesForProgram() (names []string) {
	for _, ref := range c.Refs {
		if !c.isForProxy(ref) && !slices.Contains(names, ref.Name) {
			names = append(names, ref.Name)
		}
	}
	return names
}

// spendExpected reports whether the claim's call foresaw the use of all names. It
// does so once.
func (k *Keeper) spendExpected(c claim, names []string) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	foreseen := map[string]bool{}
	k.expected = slices.DeleteFunc(k.expected, func(e expectedUse) bool {
		spent := e.decision.Seq == c.decision.Seq && e.process == c.Process && slices.Contains(names, e.name)
		if spent {
			foreseen[e.name] = true
		}
		return spent
	})
	return len(foreseen) == len(names)
}

// sessionOf says whose use this is, so that the person is shown what that session has read.
func (k *Keeper) sessionOf(c claim, callers []events.Process) (agent, session string) {
	if c.Ticket != "" || c.Run != "" {
		return c.decision.Agent, c.decision.Session
	}
	agent, session = runAgent, runAgent
	k.Scanner.log.Read(func(state *projections.State) {
		isCaller := func(p events.Process) bool { return slices.Contains(callers, p) }
		if !slices.ContainsFunc(state.Agents.Processes, isCaller) {
			return
		}
		sessions := state.Sessions()
		if i := slices.IndexFunc(sessions, func(s *projections.Session) bool { return isCaller(s.Process) }); i >= 0 {
			agent, session = sessions[i].Agent, sessions[i].ID
		}
	})
	return agent, session
}

// Held reports whether the hold with that id still waits.
func (k *Keeper) Held(id string) (held bool) {
	k.Scanner.log.Read(func(state *projections.State) { held = state.Queue.Holds[id] != nil })
	return held
}
