package judge

import (
	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/internal/log/book"
)

// RuleUse is [Judge.Rule] for a "fwlog run" that is about to hand a program secrets
// which may need an approval. It judges those uses alone: the command may be a
// person's own, and is there only to be shown.
func (j *Judge) RuleUse(in Input, uses []events.Effect) (ruling Ruling, err error) {
	in.Kind = BeforeTool
	o := &observation{
		in:    in,
		leaf:  events.Leaf{Time: in.Time, Session: in.Session, Agent: in.Agent, Tool: in.Call.Tool},
		whole: func() events.Blob { return j.textBlob(in.Call.Command) },
		facts: events.Facts{
			Command: j.scrub(in.Session, in.Call.Command), Dir: j.label(in.Session, in.Call.Dir),
			Action: j.action(in.Call), Effects: uses, Engine: policy.Engine,
		},
	}
	err = j.log.Do(func(page *book.Page) error {
		ev, _, err := j.recordDecision(page, o)
		ruling = Ruling{o.answer(ev, page.State), ev}
		return err
	})
	if err == nil && ruling.Answer.Verdict == events.Hold {
		j.follow(in.Call, &ruling)
	}
	return ruling, err
}
