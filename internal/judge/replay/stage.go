package replay

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/agent"
	"github.com/fwlog/fwlog/internal/judge"
	"github.com/fwlog/fwlog/internal/judge/effect"
	"github.com/fwlog/fwlog/projections"
)

// A Stage judges events as the daemon would, into a state that is never stored.
type Stage struct {
	judge *judge.Judge
	book  *judge.Book
}

// NewStage takes over state, and puts policyText in force in it.
func NewStage(j *judge.Judge, state *projections.State, policyText string) (*Stage, error) {
	leaf, _, err := judge.PolicyEvent(policyText)
	if err != nil {
		return nil, err
	}
	// Event 0 is never a cause, and a policy event would need the approver.
	state.Size = max(state.Size, 1)
	state.Policy.Hash, state.Policy.Text = leaf.Policy, policyText
	return &Stage{j, judge.NewBook(state)}, nil
}

// Play judges one hook event.
func (s *Stage) Play(in judge.Input) (judge.Ruling, error) {
	ruling, _, err := s.judge.Handle(s.book, in)
	return ruling, err
}

// Shell judges a shell command in the circumstances of in, as if its session had
// also read what taint says, and returns the decision.
func (s *Stage) Shell(in judge.Input, command string, taint events.Taint) (events.Event, error) {
	input, err := json.Marshal(struct {
		Command string `json:"command"`
	}{command}, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return events.Event{}, err
	}
	in.Kind, in.Source = agent.SessionStart, string(events.SourceStartup)
	if _, err := s.Play(in); err != nil {
		return events.Event{}, err
	}
	_, err = s.book.Write(judge.Turn{}, func(page *judge.Page) error {
		_, err := page.Add(events.Leaf{Session: in.Session, Time: in.Time}, &events.Result{Taint: taint})
		return err
	})
	if err != nil {
		return events.Event{}, err
	}
	in.Kind, in.Call = agent.BeforeTool, effect.Call{Kind: effect.Shell, Tool: "Bash", Dir: in.Dir, Input: input, Command: command}
	ruling, err := s.Play(in)
	return ruling.Event, err
}

// Taint reports what a session has read so far.
func (s *Stage) Taint(id string) (untrusted, sensitive bool) {
	s.book.Read(func(state *projections.State) {
		if session := state.Session(id); session != nil {
			untrusted, sensitive = session.Untrusted.Active(), session.Sensitive.Active()
		}
	})
	return untrusted, sensitive
}
