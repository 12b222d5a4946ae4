package judge

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/internal/log/book"
	"github.com/fwlog/fwlog/projections"
)

// enter decides what needs deciding, and adds the events that record it.
func (j *Judge) enter(page *book.Page, o *observation) (Ruling, error) {
	ownWarning, err := j.adopt(page, o.own, o.in.Time)
	if err != nil {
		return Ruling{}, err
	}
	if page.Unwritable {
		ownWarning = "fwlog: the log cannot be written, so sends are refused; free some space on the disk of " + j.config.GuardHome
	}
	j.delivered.follow(page.State)
	answer, repeated := j.delivered.echo(o)
	var ev events.Event
	if !repeated {
		var repoWarning string
		if ev, repoWarning, err = j.record(page, o); err != nil {
			return Ruling{}, err
		}
		answer = o.answer(ev, page.State)
		answer.Warning = cmp.Or(answer.Warning, repoWarning)
		j.delivered.remember(o, answer)
	}
	answer.Warning = cmp.Or(answer.Warning, ownWarning)
	return Ruling{answer, ev}, nil
}

// answer returns what the agent is told about ev, which records o.
func (o *observation) answer(ev events.Event, state *projections.State) Answer {
	switch detail := ev.Detail.(type) {
	case *events.Decision:
		if ev.Enforced && ev.Verdict != events.Allow {
			return Answer{Verdict: ev.Verdict, Reason: policy.Refusal(ev, state)}
		}
	case *events.ConfigChange:
		if detail.Blocked != "" {
			return Answer{Verdict: events.Deny, Reason: detail.Blocked}
		}
	case *events.Malformed:
		problem := "fwlog could not read the hook's input: " + detail.Reason
		if ev.Verdict == events.Deny {
			return Answer{Verdict: events.Deny, Reason: problem}
		}
		return Answer{Verdict: events.Allow, Warning: problem}
	}
	return Answer{Verdict: events.Allow, Mask: o.mask}
}

func (j *Judge) record(page *book.Page, o *observation) (ev events.Event, warning string, err error) {
	if o.in.Kind == SessionStart && o.in.Invalid == nil && o.start != nil {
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
		ev, err = j.recordResult(page, o)
	case o.in.Invalid != nil:
		ev, err = o.recordMalformed(page)
	case o.in.Kind == BeforeTool:
		return j.recordDecision(page, o)
	case o.detail != nil:
		ev, err = page.Add(o.leaf, o.detail)
	default:
		err = errors.New("the input names no session or directory")
	}
	return ev, "", err
}

// companion is the leaf of an event that is recorded along with o's own.
func (o *observation) companion() events.Leaf {
	return events.Leaf{Time: o.leaf.Time, Session: o.leaf.Session, Agent: o.leaf.Agent}
}

func (o *observation) recordStart(page *book.Page, leaf events.Leaf) (events.Event, error) {
	start := *o.start
	if session := page.State.Session(o.in.Session); session == nil || session.Workspace == "" {
		start.Taint = inheritedTaint(page.State, &o.in, &start)
	}
	return page.Add(leaf, &start)
}

func (o *observation) recordMalformed(page *book.Page) (events.Event, error) {
	leaf := o.leaf
	if o.in.Kind == BeforeTool || o.in.Kind == Other {
		leaf.Verdict, leaf.Enforced = events.Deny, true
	}
	return page.Add(leaf, o.detail)
}

func (j *Judge) recordDecision(page *book.Page, o *observation) (ev events.Event, warning string, err error) {
	if unknown := page.State.Unknown; !unknown.IsZero() {
		return ev, "", fmt.Errorf("event %d is a %q, which this fwlog does not know and must not skip; upgrade fwlog", unknown.Seq, unknown.What)
	}
	facts := o.facts
	facts.Unwritable = page.Unwritable
	if facts.RepoPolicy, warning, err = o.enterRepoPolicy(page); err != nil {
		return ev, "", err
	}
	for {
		ruling, err := j.decide(page.State, o, facts)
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

func (j *Judge) decide(state *projections.State, o *observation, facts events.Facts) (policy.Ruling, error) {
	layers, err := j.policies.InForce(state, facts)
	if err != nil {
		return policy.Ruling{}, err
	}
	call := policy.Call{Session: o.leaf.Session, Tool: o.leaf.Tool, Time: events.Stamp(o.leaf.Time), Facts: facts}
	return policy.Decide(layers, state, call), nil
}

func (j *Judge) recordResult(page *book.Page, o *observation) (events.Event, error) {
	result := *o.result
	if call, found := o.openCall(page.State); found {
		result.Decision = call.Seq
	} else if len(o.facts.Effects) > 0 {
		// The call ran without a decision that let it, and still taints.
		ruling, err := j.decide(page.State, o, o.facts)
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
