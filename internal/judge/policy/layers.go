package policy

import (
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/projections"
)

// Layers are the policies that one call is judged by. The strictest wins.
type Layers struct {
	// Own is the person's policy, laid over the team's if there is one. No other can loosen.
	Own     *Policy
	Tighten []*Limits
	// Team is nil unless a team has published a policy. [Team.Layers] sets it.
	Team *Team
	// named holds the verdicts that a member has set, with their own exceptions only,
	// so that what a team allows cannot loosen those.
	named *Policy
}

// Enforced reports whether all verdicts stop calls at a time, as they do but in
// shadow mode and during a pause.
func (l Layers) Enforced(state *projections.State, now time.Time) bool {
	return l.Team.Enforces() || !l.Own.shadow && !state.Pause.Contains(now)
}

// Budget returns the person's budget for a kind of session, as far as the team lets it stand.
func (l Layers) Budget(untrusted bool) Budget {
	if l.Team == nil {
		return l.Own.Budget(untrusted)
	}
	return l.Own.Budget(untrusted).within(l.Team.floor.Budget(untrusted))
}

// ExcusesHiddenText reports whether hidden text leaves a session clean by the person's
// own choice, and not by the team's.
func (l Layers) ExcusesHiddenText() bool {
	return l.Team != nil && l.Own.scanOnlyLogs && !l.Team.alone.scanOnlyLogs
}

// A Resolver works out which policies are in force. It remembers what it has
// parsed, so it is for one goroutine at a time. The zero value is ready for use.
type Resolver struct {
	own   *Policy
	repos map[events.Hash]*Limits
	// team is the policy with teamHash.
	team     *Team
	teamHash events.Hash
	// base is what baseOwn and its team come to together.
	base    Layers
	baseOwn *Policy
	// contracts holds the layer of each contract, by its text.
	contracts map[string]*Limits

	// checked is the last edit of the policy file that was looked at.
	checked File
}

// InForce returns the layers that the log has put in force for a call with these facts.
func (r *Resolver) InForce(state *projections.State, facts events.Facts) (Layers, error) {
	return r.Trying(Trial{}, state, facts)
}

// A Trial holds policies to judge by in place of those in force. Nil replaces nothing.
type Trial struct {
	Own  *Policy
	Team *Team
}

// Trying is like [Resolver.InForce], with the policies of a trial.
func (r *Resolver) Trying(trial Trial, state *projections.State, facts events.Facts) (layers Layers, err error) {
	if trial.Own == nil {
		if trial.Own, err = r.Own(state.Policy.Text); err != nil {
			return Layers{}, fmt.Errorf("this fwlog cannot read the policy of event %d (%w); upgrade it, or run 'fwlog policy apply'", state.Policy.Seq, err)
		}
	}
	if trial.Team == nil {
		if trial.Team, err = r.Team(state); err != nil {
			return Layers{}, err
		}
	}
	if r.baseOwn != trial.Own || r.base.Team != trial.Team {
		r.base, r.baseOwn = trial.Team.Layers(trial.Own), trial.Own
	}
	layers = r.base
	if !facts.RepoPolicy.IsZero() {
		repo, err := r.repo(state, facts.RepoPolicy)
		if err != nil {
			return Layers{}, err
		}
		layers.Tighten = append(layers.Tighten, repo)
	}
	if facts.Task != 0 {
		contract, err := r.contract(state, facts.Task)
		if err != nil {
			return Layers{}, err
		}
		layers.Tighten = append(layers.Tighten, contract)
	}
	return layers, nil
}

// Own is [Parse] for a text that is most often the same as last time.
func (r *Resolver) Own(text string) (*Policy, error) {
	if r.own == nil || r.own.text != text {
		own, err := Parse(text)
		if err != nil {
			return nil, err
		}
		r.own = own
	}
	return r.own, nil
}

// Team returns the team's policy that is in force, or nil. No call may be judged after an error.
func (r *Resolver) Team(state *projections.State) (*Team, error) {
	inForce := state.Team.Policy
	switch {
	case inForce.Hash.IsZero():
		return nil, nil
	case inForce.Hash == r.teamHash:
		return r.team, nil
	case inForce.Hash != sha256.Sum256([]byte(inForce.Text)):
		return nil, fmt.Errorf("the log lacks the text of the team's policy of event %d; ask the team's admin to publish it again", inForce.Seq)
	}
	team, err := ParseTeam(inForce.Text)
	if err != nil {
		return nil, fmt.Errorf("this fwlog cannot read the team's policy of event %d (%w); upgrade it, or ask the team's admin to publish another", inForce.Seq, err)
	}
	r.team, r.teamHash = team, inForce.Hash
	return team, nil
}

// TaskOf returns the seq of the contract that binds a session, or zero.
func TaskOf(state *projections.State, id string) uint64 {
	if session := state.Session(id); session != nil {
		if task := state.Contract(session.Workspace); task != nil {
			return task.Started.Seq
		}
	}
	return 0
}

// ContractOf reads a task's contract.
func ContractOf(task *projections.Task) (*Contract, error) {
	contract, err := ParseContract(task.Text)
	if err != nil {
		return nil, fmt.Errorf("this fwlog cannot read the contract of event %d (%w); upgrade it, or run 'fwlog task end'", task.Started.Seq, err)
	}
	return contract, nil
}

func (r *Resolver) contract(state *projections.State, seq uint64) (*Limits, error) {
	task := state.Task(seq)
	if task == nil {
		return nil, fmt.Errorf("the log does not hold the contract of event %d, which judged it", seq)
	}
	if known := r.contracts[task.Text]; known != nil {
		return known, nil
	}
	contract, err := ContractOf(task)
	if err != nil {
		return nil, err
	}
	if r.contracts == nil {
		r.contracts = map[string]*Limits{}
	}
	r.contracts[task.Text] = contract.layer()
	return r.contracts[task.Text], nil
}

func (r *Resolver) repo(state *projections.State, hash events.Hash) (*Limits, error) {
	if known := r.repos[hash]; known != nil {
		return known, nil
	}
	text, logged := state.RepoPolicies[hash]
	if !logged {
		return nil, fmt.Errorf("the log does not hold the %s that judged it", RepoFile)
	}
	repo, err := ParseRepo(text)
	if err != nil {
		return nil, fmt.Errorf("this fwlog cannot read the last good %s (%w); mend the file", RepoFile, err)
	}
	if r.repos == nil {
		r.repos = map[events.Hash]*Limits{}
	}
	r.repos[hash] = repo
	return repo, nil
}
