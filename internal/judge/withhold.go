package judge

import (
	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/log/book"
	"github.com/fwlog/fwlog/projections"
)

// maxFindings is how many findings the log keeps of one piece of content.
const maxFindings = 8

// A suspect is content that must wait for a person's yes.
type suspect struct {
	kind events.ContentKind
	// identity is all that the yes is bound to.
	identity [][]byte
	// name and findings go into the log.
	name     string
	findings []string
	// text and diff are what the person reads. They stay out of the log.
	text, diff string
}

// A withholding is a suspect on its way into the queue.
type withholding struct {
	detail     events.Withheld
	text, diff string
	// event is zero until it is recorded.
	event events.Event
}

func (j *Judge) contentDigest(kind events.ContentKind, identity ...[]byte) events.Digest {
	return j.config.Key.Sum("withheld "+string(kind), identity...)
}

// withhold reports whether a person has accepted s. If not, s enters the queue
// under id when o is recorded.
func (j *Judge) withhold(o *observation, s suspect) (id string, accepted bool) {
	detail := events.Withheld{Kind: s.kind, Content: j.contentDigest(s.kind, s.identity...), Name: j.label(o.in.Session, s.name)}
	j.log.Read(func(state *projections.State) { accepted = state.Queue.Accepted[detail.Content] != 0 })
	if !accepted {
		for _, finding := range s.findings[:min(len(s.findings), maxFindings)] {
			detail.Findings = append(detail.Findings, cut(j.label(o.in.Session, finding), maxArgument))
		}
		o.withheld = append(o.withheld, withholding{detail: detail, text: s.text, diff: s.diff})
	}
	return events.HoldID("", detail.Content), accepted
}

func (o *observation) recordWithheld(page *book.Page) (err error) {
	for i := range o.withheld {
		w := &o.withheld[i]
		if w.event, err = page.Add(o.companion(), &w.detail); err != nil {
			return err
		}
	}
	return nil
}

// followWithheld hands on what the person is to read, once its hold is recorded.
func (j *Judge) followWithheld(o *observation) {
	for _, w := range o.withheld {
		if w.event.Detail != nil && j.config.Withheld != nil {
			j.config.Withheld(w.event, w.text, w.diff)
		}
	}
}
