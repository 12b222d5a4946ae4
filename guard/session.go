package guard

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/fwlog/fwlog/internal/agent"
	"github.com/fwlog/fwlog/internal/daemon/wire"
)

// A Kind says what a tool does. Besides the constants, it may be the name of any tool
// that fwlog knows from Claude Code, such as "Grep" or "mcp__github__create_issue".
type Kind string

// The kinds for a tool of your own, whose input may be any JSON object.
const (
	// Reads looks something up and changes nothing. What it returns counts as outside
	// content, unless the policy trusts the tool.
	Reads Kind = "reads"
	// Sends passes data on, or changes something elsewhere. Its reply counts likewise.
	Sends Kind = "sends"
	// Destroys loses data for good. Each call is asked about.
	Destroys Kind = "destroys"
	// Harmless touches nothing and brings in no text, as a calculator or a to-do list.
	Harmless Kind = "harmless"
)

// The kinds for a tool that is like one of fwlog's. It is judged by the members shown.
const (
	Shell     Kind = "Bash"      // {"command": ...}
	ReadFile  Kind = "Read"      // {"file_path": ...}
	WriteFile Kind = "Write"     // {"file_path": ..., "content": ...}
	EditFile  Kind = "Edit"      // {"file_path": ..., "old_string": ..., "new_string": ...}
	Fetch     Kind = "WebFetch"  // {"url": ...}
	Search    Kind = "WebSearch" // {"query": ...}
)

// A Config describes a session. Any of it may be left out.
type Config struct {
	// ID names the session in the log, in up to 100 bytes, and is random by default. One that
	// is started again under its ID keeps its taint, and can use its approvals.
	ID string
	// Dir is the folder in which the tools run, and Env their environment, of which only
	// a few variables such as HOME and PATH are read. The defaults are this process's.
	Dir string
	Env []string
	// Tools says what each tool does. A call of any other is asked about.
	Tools map[string]Kind

	// Ask puts a question to a person. Only true with no error is a yes: an error, a panic
	// and no answer within AskTimeout are a no. Without Ask, such a call is refused at
	// once, and held for "fwlog queue approve".
	Ask func(context.Context, Question) (bool, error)
	// AskTimeout is five minutes by default.
	AskTimeout time.Duration
}

// A Session is one conversation of an agent. What it has read bears on its later calls.
type Session struct {
	guard  *Guard
	config Config
	// opening holds what fwlog told the model at the start, until a prompt takes it along.
	opening chan string
}

// Start begins a session, or continues the one that config names.
func (g *Guard) Start(ctx context.Context, config Config) (_ *Session, err error) {
	if config.Dir, err = filepath.Abs(config.Dir); err != nil {
		return nil, err
	}
	if config.Env == nil {
		config.Env = os.Environ()
	}
	config.ID, config.AskTimeout = cmp.Or(config.ID, strings.ToLower(rand.Text())), cmp.Or(config.AskTimeout, 5*time.Minute)
	config.Env, config.Tools = wire.Forwarded(config.Env), maps.Clone(config.Tools)
	s := &Session{guard: g, config: config, opening: make(chan string, 1)}
	reply, err := s.send(ctx, event{Name: "SessionStart"})
	if err != nil {
		return nil, err
	}
	s.opening <- reply.Note
	close(s.opening)
	return s, nil
}

// ID returns the session's [Config.ID].
func (s *Session) ID() string { return s.config.ID }

// Prompt reports what the person typed, so that fwlog does not ask about what they have
// just asked for. Give it no text that anyone else wrote. The note, if there is one, is
// for the model: it says, for one, which held calls have been approved since.
func (s *Session) Prompt(ctx context.Context, typed string) (note string, err error) {
	reply, err := s.send(ctx, event{Name: "UserPromptSubmit", Prompt: typed})
	if err != nil {
		return "", err
	}
	return strings.TrimSpace(<-s.opening + "\n\n" + reply.Note), nil
}

// Outside reports text that a stranger may have written and that is no tool's output, such
// as a mail or a retrieved document. source names it in the log. The session is untrusted
// from then on. It returns the text for the model, as [Call.Report] does.
func (s *Session) Outside(ctx context.Context, source, text string) (string, error) {
	return s.screen(ctx, event{Name: "OutsideContent", Source: source, Content: text}, text)
}

// End records that the session is over, and seals the log.
func (s *Session) End(ctx context.Context) error {
	_, err := s.send(ctx, event{Name: "SessionEnd"})
	return err
}

func (s *Session) send(ctx context.Context, ev event) (agent.GenericReply, error) {
	ev.Session, ev.Dir, ev.Attended = s.config.ID, s.config.Dir, s.config.Ask != nil
	ev.Program = filepath.Base(os.Args[0])
	return s.guard.send(ctx, ev, s.config.Env)
}

// screen sends an event that holds text, and returns what the model may read of that.
func (s *Session) screen(ctx context.Context, ev event, text string) (string, error) {
	reply, err := s.send(ctx, ev)
	if err != nil {
		return "", err
	}
	if reply.Replacement != nil {
		if err := json.Unmarshal(reply.Replacement, &text, anyBytes); err != nil {
			return "", fmt.Errorf("fwlog's answer cannot be read: %w", err)
		}
	}
	return text, nil
}
