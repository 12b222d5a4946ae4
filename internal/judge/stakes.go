package judge

import (
	"fmt"
	"slices"
	"sync"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/internal/judge/stake"
	"github.com/fwlog/fwlog/internal/sys/gitdir"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/projections"
)

// A foresight tells an observer, which has no turn at the log, what policy its
// call will meet.
type foresight struct {
	sync.Mutex
	policies policy.Resolver
}

func (f *foresight) layers(state *projections.State, file policy.File) (policy.Layers, error) {
	f.Lock()
	defer f.Unlock()
	text := state.Policy.Text
	if file.Path != "" {
		text = f.policies.Standing(state, file).Text
	}
	own, err := f.policies.Own(text)
	if err != nil {
		return policy.Layers{}, err
	}
	return f.policies.Trying(policy.Trial{Own: own}, state, events.Facts{})
}

// observeStakes saves what a call is about to destroy, and tells its effects what that is.
func (j *Judge) observeStakes(o *observation, env effect.Env, effects []events.Effect, targets []stake.Target) {
	if o.in.Kind != BeforeTool || len(targets) == 0 {
		return
	}
	var found stake.Findings
	if o.in.Recalled != nil {
		found = stake.Recall(targets, past{j, o.in.Session}.Wrote)
	} else if session, keeping, mayRun := j.beforeSurvey(o, env, effects); mayRun {
		found = stake.Survey(targets, session, keeping)
	}
	o.facts.Saved, o.saving = found.Saved, found.Wait
	for _, loss := range found.Losses {
		for _, text := range []*string{&loss.First, &loss.Precious, &loss.Doubt} {
			*text = j.label(o.in.Session, *text)
		}
	}
	for i := range effects {
		e := &effects[i]
		switch e.Loss = found.Losses[stake.KeyOf(*e)]; {
		case !found.Absent[stake.KeyOf(*e)]:
		case e.Kind == events.EffectWrite:
			e.Traits = append(slices.Clip(e.Traits), events.TraitNew)
		default:
			e.Traits = append(slices.Clip(e.Traits), events.TraitAbsent)
		}
	}
}

// beforeSurvey also reports whether the call may run. Nothing is copied for one
// that is denied whatever it would lose.
func (j *Judge) beforeSurvey(o *observation, env effect.Env, effects []events.Effect) (session stake.Session, keeping stake.Keeping, mayRun bool) {
	session = stake.Session{
		ID: o.in.Session, Workspace: env.Workspace, Began: o.in.Time,
		Git: gitdir.Run{Getenv: func(name string) (string, bool) {
			if name == "HOME" {
				return env.Home, true
			}
			return env.Getenv(name)
		}},
		OtherWorksIn: func(root string) (works bool) {
			j.log.Read(func(state *projections.State) {
				works = slices.ContainsFunc(state.Sessions(), func(s *projections.Session) bool { return s.Workspace == root && s.ID != o.in.Session })
			})
			return works
		},
	}
	facts := o.facts
	facts.Effects = slices.DeleteFunc(slices.Clone(effects), func(e events.Effect) bool { return e.Kind == events.EffectDiscard })
	j.log.Read(func(state *projections.State) {
		if known := state.Session(o.in.Session); known != nil {
			session.Began = known.First.Time
		}
		layers, err := j.foresight.layers(state, o.own)
		if err != nil {
			return // deciding fails on the same error
		}
		saving := layers.Own.Saving()
		keeping = stake.Keeping{Store: j.config.Saved, Rehearsal: j.config.Rehearsal, Off: saving.Off, Room: saving.MaxSize}
		ruling := policy.Decide(layers, state, o.call(facts))
		mayRun = ruling.Verdict != events.Deny || !ruling.Enforced
	})
	return session, keeping, mayRun
}

// finishSaving waits for the call's copies, and tells the person of those that
// they may want back.
func (o *observation) finishSaving(ruling *Ruling) {
	if o.saving == nil {
		return
	}
	var news string
	decision, _ := ruling.Event.Detail.(*events.Decision)
	if err := o.saving(); err != nil {
		news = "fwlog: this call cannot be undone: " + err.Error()
	} else if decision != nil && decision.Saved.Files > 0 && !ruling.Answer.Verdict.Stricter(events.Ask) &&
		slices.ContainsFunc(decision.Effects, func(e events.Effect) bool { return e.Loss != nil && e.Loss.Files > 0 }) {
		news = fmt.Sprintf("fwlog: saved %s first; to undo this call, run 'fwlog undo %d'", term.Count(decision.Saved.Files, "file"), ruling.Event.Seq)
	}
	if ruling.Answer.Warning != "" && news != "" {
		ruling.Answer.Warning += "\n"
	}
	ruling.Answer.Warning += news
}
