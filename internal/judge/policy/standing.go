package policy

import (
	"crypto/sha256"
	"fmt"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/projections"
)

// A File is a policy file as it was read. One that does not exist is empty.
type File struct {
	Path, Text string
	Err        error
}

// A Standing says how the person's policy file stands to the log.
type Standing struct {
	Path string
	// Text is the policy that the next call is judged by.
	Text string
	// Pending is set when that is an edit, which the call will put in the log.
	Pending bool
	// Unapplied is set when an edit waits for the approver.
	Unapplied bool
	// Broken says why the file cannot be put in force.
	Broken error
}

// Standing holds the policy file against the log. An edit that is sound takes
// effect by itself until an approver is enrolled.
func (r *Resolver) Standing(state *projections.State, file File) Standing {
	s := Standing{Path: file.Path, Text: state.Policy.Text, Broken: file.Err}
	if file.Err != nil || file.Text == asRead(s.Text) {
		return s
	}
	if r.checked.Text != file.Text {
		_, _, file.Err = Event(file.Text)
		r.checked = file
	}
	s.Broken, s.Unapplied = r.checked.Err, state.Authority.Enrolled()
	if s.Broken == nil && !s.Unapplied {
		s.Text, s.Pending = file.Text, true
	}
	return s
}

// Warning says why the file is not in force, or is empty if it is.
func (s Standing) Warning() string {
	switch {
	case s.Broken != nil:
		return File{Path: s.Path, Err: s.Broken}.Warning()
	case s.Unapplied:
		return s.Path + " was edited but is not in force; to put it in force, run 'fwlog policy apply'"
	}
	return ""
}

// Warning says what follows from the file's error.
func (f File) Warning() string {
	return fmt.Sprintf("%s is broken, so the last good policy stays in force: %v", f.Path, f.Err)
}

// Hash returns the digest by which the log names a policy. That of the built-in
// policy is zero.
func Hash(text string) events.Hash {
	if text == "" {
		return events.Hash{}
	}
	return sha256.Sum256([]byte(text))
}

// Event returns the event that puts text in force, unless text cannot be.
func Event(text string) (events.Leaf, *events.Policy, error) {
	parsed, err := Parse(text)
	if err == nil {
		err = CheckRecordable(text)
	}
	if err != nil {
		return events.Leaf{}, nil, err
	}
	return events.Leaf{Enforced: !parsed.Shadow(), Policy: Hash(text)}, &events.Policy{Text: text}, nil
}
