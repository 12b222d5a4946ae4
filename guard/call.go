package guard

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/fwlog/fwlog/events"
)

// A Call is a tool call that may run.
type Call struct {
	session *Session
	event   event
}

// A Question asks a person whether a call may run. All of it may hold text that the model
// or a stranger wrote, so show it as text.
type Question struct {
	Tool  string
	Input []byte
	// Reason says what fwlog objects to, and what else a yes would stand for.
	Reason string
}

// A Refusal is the error for a call that was judged and must not run. Its text is meant
// for the model, and says what to do instead.
type Refusal struct {
	// Verdict is [events.Deny]; or [events.Hold] for a call that waits in the queue and may
	// be made again once it is approved; or [events.Ask] for a question that got no yes.
	Verdict events.Verdict
	Reason  string
	// Err is why [Config.Ask] gave no answer, if it did not.
	Err error
}

func (r *Refusal) Error() string {
	switch {
	case r.Err != nil:
		return fmt.Sprintf("%s\nThere was no answer, which counts as no: %v", r.Reason, r.Err)
	case r.Verdict == events.Ask:
		return r.Reason + "\nThe answer was no."
	}
	return r.Reason
}

// Unwrap returns r.Err.
func (r *Refusal) Unwrap() error { return r.Err }

// Check judges and records a call of a tool, whose input is a JSON object. The call may
// run only if there is no error. That is a [*Refusal], unless it could not be judged.
func (s *Session) Check(ctx context.Context, tool string, input []byte) (*Call, error) {
	ev := event{Name: "PreToolUse", CallID: rand.Text(), Tool: tool, Kind: s.config.Tools[tool], Input: jsontext.Value("{}")}
	if len(input) > 0 {
		if ev.Input = bytes.Clone(input); !ev.Input.IsValid(anyBytes) {
			ev.Input = jsontext.Value(`"not JSON"`) // for the daemon to refuse, so that the attempt is recorded
		}
	}
	reply, err := s.send(ctx, ev)
	if err != nil {
		return nil, err
	}
	allowed := reply.Verdict == events.Allow
	if reply.Verdict == events.Ask {
		allowed, err = s.ask(ctx, Question{Tool: tool, Input: bytes.Clone(input), Reason: reply.Reason})
	}
	if !allowed {
		return nil, &Refusal{Verdict: reply.Verdict, Reason: reply.Reason, Err: err}
	}
	return &Call{s, ev}, nil
}

// ask does not rely on the callback to heed its context, or even to return.
func (s *Session) ask(ctx context.Context, question Question) (yes bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, s.config.AskTimeout)
	defer cancel()
	type answer struct {
		yes bool
		err error
	}
	answered := make(chan answer, 1)
	go func() {
		got := answer{err: errors.New("the callback did not return")}
		defer func() {
			if value := recover(); value != nil {
				got.err = fmt.Errorf("the callback panicked: %v", value)
			}
			answered <- got
		}()
		got.yes, got.err = s.config.Ask(ctx, question)
	}()
	select {
	case got := <-answered:
		if ctx.Err() == nil {
			return got.yes && got.err == nil, got.err
		}
	case <-ctx.Done():
	}
	return false, ctx.Err()
}

// Report records that the call ran, and what it gave, error messages included. It returns
// the text for the model: output, less the vault's values and hidden instructions. After
// an error there is none, and the session counts as untrusted.
//
// The log learns of a person's yes from this report, so make it even if the tool failed.
func (c *Call) Report(ctx context.Context, output string, failed bool) (string, error) {
	ev := c.event
	ev.Name, ev.Response, ev.Failed = "PostToolUse", output, failed
	return c.session.screen(ctx, ev, output)
}
