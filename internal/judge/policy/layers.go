package policy

import (
	"fmt"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/projections"
)

// Layers are the policies that one call is judged by. The strictest wins.
type Layers struct {
	// Own is the person's policy, and the only one that can loosen.
	Own     *Policy
	Tighten []*Limits
}

// A Resolver works out which policies are in force. It remembers what it has
// parsed, so it is for one goroutine at a time. The zero value is ready for use.
type Resolver struct {
	own     *Policy
	ownText string
	repos   map[events.Hash]*Limits
	// contracts holds the layer of each contract, by its text.
	contracts map[string]*Limits

	// checked is the last edit of the policy file that was looked at.
	checked File
}

// InForce returns the layers that the log has put in force for a call with these facts.
func (r *Resolver) InForce(state *projections.State, facts events.Facts) (Layers, error) {
	if r.own == nil || r.ownText != state.Policy.Text {
		own, err := Parse(state.Policy.Text)
		if err != nil {
			return Layers{}, fmt.Errorf("this fwlog cannot read the policy of event %d (%w); upgrade it, or run 'fwlog policy apply'", state.Policy.Seq, err)
		}
		r.own, r.ownText = own, state.Policy.Text
	}
	return r.Over(r.own, state, facts)
}

// Over is like [Resolver.InForce], with own in place of the person's policy.
func (r *Resolver) Over(own *Policy, state *projections.State, facts events.Facts) (Layers, error) {
	layers := Layers{Own: own}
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
