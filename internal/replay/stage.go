package replay

import (
	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge"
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

// Assume taints a session, as if a result had.
func (s *Stage) Assume(session string, taint events.Taint) error {
	_, err := s.book.Write(false, func(page *judge.Page) error {
		_, err := page.Add(events.Leaf{Session: session}, &events.Result{Taint: taint})
		return err
	})
	return err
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
