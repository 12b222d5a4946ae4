package transcript

import (
	"cmp"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/fwlog/fwlog/internal/agent"
)

// A group gathers the sessions in files that belong together.
type group struct {
	sessions []*Session
	byID     map[string]*Session
	// calls holds the latest call with each id.
	calls map[key]*openCall
	// messages holds the prompts that were read, where they may be saved twice.
	messages map[key]bool
}

// A key names a call or a message.
type key struct{ session, id string }

type openCall struct {
	*Call
	// origin tells a copy of the call from another call with the same id.
	origin   string
	answered bool
}

func newGroup() *group {
	return &group{byID: map[string]*Session{}, calls: map[key]*openCall{}, messages: map[key]bool{}}
}

func (g *group) session(from agent.Name, id, file string) *Session {
	if g.byID[id] == nil {
		g.byID[id] = &Session{ID: id, File: file, Agent: from}
		g.sessions = append(g.sessions, g.byID[id])
	}
	return g.byID[id]
}

// A format reads the records of one file, in one agent's format, into a group.
type format interface {
	// read takes in a record, and reports whether it was understood.
	read(record []byte) bool
	// sessionID is the first session that the records have named, if any.
	sessionID() string
}

// A source is a file, whose format is told by its content, wherever it lies.
type source struct {
	*group
	path   string
	format format
}

func (s *source) read(record []byte) bool {
	if s.format == nil {
		s.format = s.recognise(record)
	}
	return s.format != nil && s.format.read(record)
}

// recognise returns nil for a record that could be anyone's.
func (s *source) recognise(record []byte) format {
	marks, _ := decode[struct {
		Type    string         `json:"type"`
		Session string         `json:"sessionId"`
		Project string         `json:"projectHash"`
		Payload jsontext.Value `json:"payload"`
	}](record)
	switch {
	case marks.Payload != nil && marks.Session == "":
		return newCodexFile(s.group, s.path)
	case marks.Project != "", marks.Type == "gemini":
		return newGeminiFile(s.group, s.path)
	case marks.Type != "":
		return &claudeFile{group: s.group, path: s.path, last: claudeLine{Session: sessionOfFile(s.path)}}
	}
	return nil
}

// A thread takes the steps of a file that belongs to one session throughout:
// its main conversation, or a subagent's.
type thread struct {
	*group
	path  string
	agent agent.Name
	id    string
	// subagent is set when the prompts come from another agent.
	subagent bool
	// now is the time and place of the next step.
	now Step
}

func (t *thread) sessionID() string { return t.id }

func (t *thread) own() *Session {
	return t.session(t.agent, cmp.Or(t.id, sessionOfFile(t.path)), t.path)
}

// advance moves the clock, but never back, so that merging files by time keeps
// each in its order.
func (t *thread) advance(timestamp string) {
	if at, err := time.Parse(time.RFC3339, timestamp); err == nil && at.After(t.now.Time) {
		t.now.Time = at
	}
}

func (t *thread) add(step Step) {
	session := t.own()
	session.Steps = append(session.Steps, step)
}

func (t *thread) prompt(text string) {
	if step := t.now; text != "" && !t.subagent {
		step.Prompt = text
		t.add(step)
	}
}

// find returns the call that was opened under id, or nil.
func (t *thread) find(id string) *openCall { return t.calls[key{t.id, id}] }

// open adds the step of a call, and keeps the call under id for its result.
func (t *thread) open(id string, step Step) {
	t.calls[key{t.id, id}] = &openCall{Call: step.Call, origin: t.path}
	t.add(step)
}

// answer adds the result of a call, unless it has one.
func (t *thread) answer(id string, fate Fate, output string) {
	if call, step := t.find(id), t.now; call != nil && !call.answered {
		call.answered, call.Fate, call.Output = true, fate, output
		step.Call, step.Returns = call.Call, true
		t.add(step)
	}
}
