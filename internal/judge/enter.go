package judge

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/agent"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/projections"
)

// A Ruling is what came of an event.
type Ruling struct {
	Answer agent.Answer
	// Event records it, and is zero when it only repeated an earlier one.
	Event events.Event
}

// Enter decides what needs deciding, and adds the events that record it.
func (o *Observation) Enter(page *Page) (Ruling, error) {
	if answer, ok := page.book.delivered.echo(o); ok {
		return Ruling{Answer: answer}, nil
	}
	ev, warning, err := o.record(page)
	if err != nil {
		return Ruling{}, err
	}
	answer := AnswerFor(ev, page.State)
	answer.Warning, answer.Mask = cmp.Or(answer.Warning, warning), o.mask
	page.book.delivered.remember(o, answer)
	return Ruling{answer, ev}, nil
}

// AnswerFor returns what the agent is told about a recorded event.
func AnswerFor(ev events.Event, state *projections.State) agent.Answer {
	switch detail := ev.Detail.(type) {
	case *events.Decision:
		if ev.Enforced && ev.Verdict != events.Allow {
			return agent.Answer{Verdict: ev.Verdict, Reason: policy.Refusal(ev, state)}
		}
	case *events.ConfigChange:
		if detail.Blocked != "" {
			return agent.Answer{Verdict: events.Deny, Reason: detail.Blocked}
		}
	case *events.Malformed:
		problem := "fwlog could not read the hook's input: " + detail.Reason
		if ev.Verdict == events.Deny {
			return agent.Answer{Verdict: events.Deny, Reason: problem}
		}
		return agent.Answer{Verdict: events.Allow, Warning: problem}
	}
	return agent.Answer{Verdict: events.Allow}
}

func (o *Observation) record(page *Page) (ev events.Event, warning string, err error) {
	if o.in.Kind == agent.SessionStart && o.in.Invalid == nil && o.start != nil {
		if ev, err = o.recordStart(page, o.leaf); err == nil {
			_, warning, err = o.enterRepoPolicy(page)
		}
		return ev, warning, err
	}
	if o.start != nil && !hasBegun(page.State.Session(o.in.Session), o.in.Process) {
		if _, err := o.recordStart(page, o.companion()); err != nil {
			return ev, "", err
		}
	}
	switch {
	case o.result != nil:
		ev, err = o.recordResult(page)
	case o.in.Invalid != nil:
		ev, err = o.recordMalformed(page)
	case o.in.Kind == agent.BeforeTool:
		return o.recordDecision(page)
	case o.detail != nil:
		ev, err = page.Add(o.leaf, o.detail)
	default:
		err = errors.New("the hook's input names no session or directory")
	}
	return ev, "", err
}

// companion is the leaf of an event that is recorded along with o's own.
func (o *Observation) companion() events.Leaf {
	return events.Leaf{Time: o.leaf.Time, Session: o.leaf.Session, Agent: o.leaf.Agent}
}

func (o *Observation) recordStart(page *Page, leaf events.Leaf) (events.Event, error) {
	start := *o.start
	if session := page.State.Session(o.in.Session); session == nil || session.Workspace == "" {
		start.Taint = inheritedTaint(page.State, o.in.Agent, &start)
	}
	return page.Add(leaf, &start)
}

func (o *Observation) recordMalformed(page *Page) (events.Event, error) {
	leaf := o.leaf
	if o.in.Kind == agent.BeforeTool || o.in.Kind == agent.Other {
		leaf.Verdict, leaf.Enforced = events.Deny, true
	}
	return page.Add(leaf, o.detail)
}

// enterRepoPolicy returns the hash of the repository policy in force, and puts
// its text in the log the first time. A broken file leaves the last good one.
func (o *Observation) enterRepoPolicy(page *Page) (hash events.Hash, warning string, err error) {
	file := o.repo
	if file.text == "" && file.err == nil {
		return events.Hash{}, "", nil
	}
	last := page.State.LastRepoPolicy[file.path]
	if hash = sha256.Sum256([]byte(file.text)); hash == last {
		return hash, "", nil
	}
	if file.err == nil {
		_, err := policy.ParseRepo(file.text)
		file.err = cmp.Or(err, policy.CheckRecordable(file.text))
	}
	if file.err != nil {
		return last, BrokenPolicy(file.path, file.err), nil //nolint:nilerr // it is a warning
	}
	leaf := o.companion()
	leaf.Policy = hash
	_, err = page.Add(leaf, &events.RepoPolicy{Path: file.path, Text: file.text})
	return hash, "", err
}

// BrokenPolicy is the warning about a policy file that could not be used.
func BrokenPolicy(path string, err error) string {
	return fmt.Sprintf("fwlog: %s is broken, so the last good policy stays in force: %v", path, err)
}

func (o *Observation) recordDecision(page *Page) (ev events.Event, warning string, err error) {
	if unknown := page.State.Unknown; !unknown.IsZero() {
		return ev, "", fmt.Errorf("event %d is a %q, which this fwlog does not know and must not skip; upgrade fwlog", unknown.Seq, unknown.What)
	}
	facts := o.facts
	facts.Unwritable = page.Unwritable
	if facts.RepoPolicy, warning, err = o.enterRepoPolicy(page); err != nil {
		return ev, "", err
	}
	for {
		ruling, err := o.decide(page, facts)
		if err != nil {
			return ev, "", err
		}
		leaf := o.leaf
		leaf.Verdict, leaf.Enforced, leaf.Rules, leaf.Policy = ruling.Verdict, ruling.Enforced, ruling.Rules, page.State.Policy.Hash
		decision := &events.Decision{Facts: facts, Outcome: ruling.Outcome}
		ev, err = page.Add(leaf, decision)
		// Whatever is dropped to make room, the call is judged again without it.
		if !errors.Is(err, events.ErrTooLarge) || !o.shrink(&facts, excess(decision)) {
			return ev, warning, err
		}
	}
}

func (o *Observation) decide(page *Page, facts events.Facts) (policy.Ruling, error) {
	inForce, err := page.Policy()
	if err != nil {
		return policy.Ruling{}, err
	}
	repo, err := page.repoPolicy(facts.RepoPolicy)
	if err != nil {
		return policy.Ruling{}, err
	}
	call := policy.Call{Session: o.leaf.Session, Tool: o.leaf.Tool, Time: events.Stamp(o.leaf.Time), Facts: facts}
	return policy.Decide(inForce, repo, page.State, call), nil
}

func (o *Observation) recordResult(page *Page) (events.Event, error) {
	result := *o.result
	if call, found := o.openCall(page.State); found {
		result.Decision = call.Seq
	} else if len(o.facts.Effects) > 0 {
		// The call ran without a decision that let it, and still taints.
		ruling, err := o.decide(page, o.facts)
		if err != nil {
			return events.Event{}, err
		}
		result.Untrusted = cmp.Or(result.Untrusted, ruling.Outcome.IfRun.Untrusted)
		result.Sensitive = cmp.Or(result.Sensitive, ruling.Outcome.IfRun.Sensitive)
	}
	for {
		ev, err := page.Add(o.leaf, &result)
		if !errors.Is(err, events.ErrTooLarge) || len(result.Secrets)+len(result.Marks) == 0 {
			return ev, err
		}
		// The decision's marks still stand by path, and the session is sensitive.
		result.Secrets, result.Marks = result.Secrets[:len(result.Secrets)/2], result.Marks[:len(result.Marks)/2]
	}
}
