package judge

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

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
		var news, repoWarning string
		if o.in.Kind == SessionStart || o.in.Kind == Prompt {
			news = policy.News(page.State, o.in.Session, o.in.Time) // recording the event marks it as heard
			news = strings.TrimSpace(o.brief(page.State) + "\n\n" + news)
		}
		if ev, repoWarning, err = j.record(page, o); err != nil {
			return Ruling{}, err
		}
		answer = o.answer(ev, page.State)
		answer.News, answer.Warning = news, cmp.Or(answer.Warning, repoWarning, o.startup.warning())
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
	case *events.TaskStop:
		return o.answerStop(detail, state)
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
	return Answer{Verdict: events.Allow, Result: o.replacement}
}

func (j *Judge) record(page *book.Page, o *observation) (ev events.Event, warning string, err error) {
	if o.in.Kind == SessionStart && o.in.Invalid == nil && o.start != nil {
		if ev, err = o.recordStart(page, o.leaf); err == nil {
			_, warning, err = o.enterRepoPolicy(page)
		}
		if err == nil {
			err = j.recordSurroundings(page, o)
		}
		return ev, warning, err
	}
	if o.start != nil && !hasBegun(page.State.Session(o.in.Session), o.in.Process) {
		if _, err := o.recordStart(page, o.companion()); err != nil {
			return ev, "", err
		}
	}
	if err := j.recordSurroundings(page, o); err != nil {
		return ev, "", err
	}
	switch {
	case o.result != nil:
		if ev, err = j.recordResult(page, o); err == nil {
			err = o.recordEvidence(page)
		}
	case o.in.Invalid != nil:
		ev, err = o.recordMalformed(page)
	case o.in.Kind == BeforeTool:
		return j.recordDecision(page, o)
	case o.in.Kind == TurnEnd:
		ev, err = j.recordStop(page, o)
	case o.detail != nil:
		ev, err = page.Add(o.leaf, o.detail)
	default:
		err = errors.New("the input names no session or directory")
	}
	return ev, "", err
}

// recordSurroundings records what an event shows of its session, besides itself.
func (j *Judge) recordSurroundings(page *book.Page, o *observation) error {
	if err := o.recordAdded(page); err != nil {
		return err
	}
	if err := o.recordWithheld(page); err != nil {
		return err
	}
	if err := o.recordStartup(page); err != nil {
		return err
	}
	return j.recordLoaded(page, o)
}

// companion is the leaf of an event that is recorded along with o's own.
func (o *observation) companion() events.Leaf {
	return events.Leaf{Time: o.leaf.Time, Session: o.leaf.Session, Agent: o.leaf.Agent}
}

func (o *observation) recordStart(page *book.Page, leaf events.Leaf) (events.Event, error) {
	start := *o.start
	start.Job = page.State.Authority.Team.Job
	var parents []*projections.Session
	if session := page.State.Session(o.in.Session); session == nil || session.Workspace == "" {
		parents = possibleParents(page.State, &o.in, start.Workspace)
		start.Taint = inheritedTaint(page.State, &o.in, &start, parents)
	}
	if start.Source == events.SourceResume {
		if earlier := namesakes(page.State, o.in.Session); len(earlier) > 0 {
			start.Taint = taintOf(page.State, earlier, "a continuation")
		}
	}
	ev, err := page.Add(leaf, &start)
	for _, parent := range parents {
		if err == nil {
			_, err = page.Add(o.companion(), &events.SubagentStart{Parent: parent.ID})
		}
	}
	return ev, err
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
	if run := page.State.Session(o.in.Session); run != nil && len(facts.Effects) > 0 && facts.Effects[0].Kind == events.EffectConnect {
		facts.PartOf = policy.WholeOf(page.State, run, facts.Effects[0].Host)
		facts.SentElsewhere = policy.Unlogged(run, o.in.Elsewhere)
	}
	facts.Task, facts.TeamPolicy = policy.TaskOf(page.State, o.in.Session), page.State.Team.Policy.Hash
	if facts.RepoPolicy, warning, err = o.enterRepoPolicy(page); err != nil {
		return ev, "", err
	}
	facts.Late = o.in.Abandoned != nil && o.in.Abandoned()
	layers, err := j.policies.InForce(page.State, facts)
	if err != nil {
		return ev, "", err
	}
	whole := o.call(facts)
	fit := fitting{o, func(few int) []events.Effect { return policy.Condense(layers, page.State, whole, few) }, alikeSteps}
	if len(facts.Effects) > manyEffects {
		fit.step(&facts)
	}
	for {
		ruling := policy.Decide(layers, page.State, o.call(facts))
		if policy.Repeats(page.State, o.call(facts), ruling) {
			return events.Event{}, warning, nil
		}
		leaf := o.leaf
		leaf.Verdict, leaf.Enforced, leaf.Rules, leaf.Policy = ruling.Verdict, ruling.Enforced, ruling.Rules, page.State.Policy.Hash
		decision := &events.Decision{Facts: facts, Outcome: ruling.Outcome}
		ev, err = page.Add(leaf, decision)
		// Whatever is dropped to make room, the call is judged again without it.
		if !errors.Is(err, events.ErrTooLarge) || !fit.shrink(&facts, excess(decision)) {
			return ev, warning, err
		}
	}
}

func (o *observation) call(facts events.Facts) policy.Call {
	return policy.Call{Session: o.leaf.Session, Tool: o.leaf.Tool, Time: events.Stamp(o.leaf.Time), Facts: facts}
}

// ifRun returns what follows from effects that took place without a decision.
func (j *Judge) ifRun(page *book.Page, o *observation, facts events.Facts) (events.Consequences, error) {
	if len(facts.Effects) == 0 {
		return events.Consequences{}, nil
	}
	facts.RepoPolicy = page.State.LastRepoPolicy[o.repo.Path]
	layers, err := j.policies.InForce(page.State, facts)
	if err != nil {
		return events.Consequences{}, err
	}
	if len(facts.Effects) > manyEffects {
		facts.Effects = policy.Condense(layers, page.State, o.call(facts), alikeSteps[0])
	}
	made := policy.IfRun(layers, page.State, o.call(facts))
	if slices.ContainsFunc(facts.Effects, func(e events.Effect) bool { return e.Kind == events.EffectUnseen }) {
		made.Untrusted = cmp.Or(made.Untrusted, "something that fwlog could not look at")
	}
	return made, nil
}

func (j *Judge) recordResult(page *book.Page, o *observation) (events.Event, error) {
	result := *o.result
	if call, found := o.openCall(page.State); found {
		result.Decision = call.Seq
	} else {
		// No decision let the call run, or that has been forgotten. It still taints and marks.
		made, err := j.ifRun(page, o, o.facts)
		if err != nil {
			return events.Event{}, err
		}
		result.Untrusted, result.Sensitive = cmp.Or(result.Untrusted, made.Untrusted), cmp.Or(result.Sensitive, made.Sensitive)
		result.Excused, result.Marks = cmp.Or(result.Excused, made.Excused), slices.Clip(result.Marks)
		for _, mark := range made.Marks {
			mark.Content = o.left[mark.Path]
			result.Marks = append(result.Marks, mark)
		}
	}
	for {
		ev, err := page.Add(o.leaf, &result)
		switch {
		case !errors.Is(err, events.ErrTooLarge):
			return ev, err
		case len(result.Secrets) > 0:
			result.Secrets, result.MoreSecrets = result.Secrets[:len(result.Secrets)/2], true
		case len(result.Marks) > 0:
			// The files that are left out bear their decision's mark, by path.
			result.Marks = result.Marks[:len(result.Marks)/2]
		default:
			return ev, err
		}
	}
}
