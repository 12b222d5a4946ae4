package judge

import (
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect"
	"github.com/fwlog/fwlog/internal/log/book"
)

// observeLoaded notes the files that the agent reads by itself along with an event,
// which no tool call will show.
func (j *Judge) observeLoaded(o *observation, workspace string) {
	in := &o.in
	if in.Recalled != nil || in.Dir == "" {
		return
	}
	if o.start != nil || len(o.newlyAdded) > 0 {
		o.loaded = effect.Loaded(effect.Start{Agent: in.Agent, Dir: in.Dir, Transcript: in.Transcript}, j.env(o, workspace))
	}
	if in.Kind == AfterTool && len(in.Call.Paths)+len(in.Call.Edits) > 0 {
		o.loaded = append(o.loaded, effect.LoadedAlong(in.Agent, in.Call, j.env(o, workspace))...)
	}
	if in.Kind == Prompt {
		o.loaded = append(o.loaded, effect.Mentioned(in.Prompt, in.Dir, j.env(o, workspace))...)
	}
	j.markDecoys(o.loaded)
	if err := j.digestContent(in, o.loaded); err != nil {
		o.loaded = append(o.loaded, effect.Unseen(err))
	}
	for i := range o.loaded {
		j.scrubEffect(in.Session, &o.loaded[i], strings.NewReplacer())
	}
}

// recordLoaded taints the session as reading those files with a tool would.
func (j *Judge) recordLoaded(page *book.Page, o *observation) error {
	made, err := j.ifRun(page, o, events.Facts{Effects: o.loaded})
	if err != nil || made.Taint == (events.Taint{}) {
		return err
	}
	for _, what := range []*string{&made.Untrusted, &made.Sensitive} {
		if *what != "" {
			*what += " (the agent loaded it by itself)"
		}
	}
	decoys, _ := (&events.Facts{Effects: o.loaded}).Decoys()
	_, err = page.Add(o.companion(), &events.Result{Taint: made.Taint, Decoys: decoys})
	return err
}
