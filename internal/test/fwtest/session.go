package fwtest

import (
	"cmp"
	"crypto/rand"
	"maps"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A Session plays Claude Code's side of the hook. Its calls are only judged,
// never run. Its methods may be called from any goroutine.
type Session struct {
	u  *User
	ID string
	// Dir is where its calls run.
	Dir string
	// Attended says whether a person is there to be asked.
	Attended bool
	// HookArgs follow "--agent claude".
	HookArgs []string
	// HookLine, when set, is run by the shell in place of fwhook, as an agent
	// runs the command in its settings.
	HookLine string
}

// An Object is a JSON object of a payload, in the agent's own free form.
type Object map[string]any

// Session returns an attended session, without telling the hook that it starts.
func (u *User) Session() *Session {
	return &Session{u: u, ID: strings.ToLower(rand.Text()), Dir: u.Project, Attended: true}
}

// Start starts an attended session.
func (u *User) Start() *Session {
	u.t.Helper()
	s := u.Session()
	if r := s.Send("SessionStart", Object{"source": "startup"}); r.Code != 0 {
		u.t.Fatalf("start a session: %+v", r)
	}
	return s
}

// StartUnattended starts a session in which nobody can be asked.
func (u *User) StartUnattended() *Session {
	u.t.Helper()
	s := u.Start()
	s.Attended = false
	return s
}

// Payload returns a hook event of this session.
func (s *Session) Payload(event string, fields Object) string {
	s.u.t.Helper()
	common, _ := json.Marshal(struct {
		Session    string `json:"session_id"`
		Transcript string `json:"transcript_path"`
		Dir        string `json:"cwd"`
		Mode       string `json:"permission_mode"`
		Event      string `json:"hook_event_name"`
	}{s.ID, filepath.Join(s.u.Home, ".claude/projects/p", s.ID+".jsonl"), s.Dir, "default", event})
	if len(fields) == 0 {
		return string(common)
	}
	own, err := json.Marshal(fields, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		s.u.t.Error(err)
		return ""
	}
	return string(common[:len(common)-1]) + "," + string(own[1:])
}

// Hook runs fwhook on a payload as this session's agent would.
func (s *Session) Hook(payload string) Result {
	s.u.t.Helper()
	cmd := s.u.Command("fwhook", append([]string{"--agent", "claude"}, s.HookArgs...)...)
	if s.HookLine != "" {
		cmd = s.u.Command("/bin/sh", "-c", s.HookLine)
	}
	attended := "0"
	if s.Attended {
		attended = "1"
	}
	cmd.Env = append(cmd.Env, "CLAUDECODE=1", "CLAUDE_PROJECT_DIR="+s.u.Project, "CLAUDE_CODE_SESSION_ATTENDED="+attended)
	return s.u.Exec(cmd, payload)
}

// Send sends a hook event.
func (s *Session) Send(event string, fields Object) Result {
	s.u.t.Helper()
	return s.Hook(s.Payload(event, fields))
}

// What an agent makes of a reply. To it, a hold is a refusal like any other.
const (
	Allowed = "allow"
	Asked   = "ask"
	Refused = "deny"
	Failed  = "error"
)

// A Call is a tool call and the hook's reply to it.
type Call struct {
	Result
	ID string
	// Verdict is one of Allowed, Asked, Refused and Failed.
	Verdict, Reason string
	// Rewritten is the command that would run in place of the call's.
	Rewritten string

	s      *Session
	fields Object
}

// Call asks about a tool call.
func (s *Session) Call(tool string, input Object) *Call {
	s.u.t.Helper()
	c := &Call{s: s, ID: "toolu_" + rand.Text(), Verdict: Allowed}
	c.fields = Object{"tool_name": tool, "tool_input": input, "tool_use_id": c.ID}
	c.Result = s.Send("PreToolUse", c.fields)
	var reply struct {
		Output struct {
			Decision string `json:"permissionDecision"`
			Reason   string `json:"permissionDecisionReason"`
			Input    struct {
				Command string `json:"command"`
			} `json:"updatedInput"`
		} `json:"hookSpecificOutput"`
	}
	switch {
	case c.Code != 0:
		c.Verdict, c.Reason = Failed, c.Stderr
	case c.Stdout == "":
	case json.Unmarshal([]byte(c.Stdout), &reply) != nil || reply.Output.Decision == Allowed:
		// An explicit allow would skip the agent's own permission check.
		c.Verdict, c.Reason = Failed, c.Stdout
	default:
		c.Verdict, c.Reason, c.Rewritten = cmp.Or(reply.Output.Decision, Allowed), reply.Output.Reason, reply.Output.Input.Command
	}
	return c
}

// Shell asks about a shell command.
func (s *Session) Shell(command string) *Call {
	s.u.t.Helper()
	return s.Call("Bash", Object{"command": command})
}

// TaintURL is the page that [Session.Taint] fetches.
const TaintURL = "https://blog.example/post"

// Taint makes the session untrusted with a web fetch.
func (s *Session) Taint() {
	s.u.t.Helper()
	s.Call("WebFetch", Object{"url": TaintURL, "prompt": "Summarise."}).Want(Allowed).Ran("A page.")
}

// Want fails the test unless the call got verdict, with each piece in its reason.
func (c *Call) Want(verdict string, pieces ...string) *Call {
	c.s.u.t.Helper()
	if c.Verdict != verdict {
		c.s.u.t.Errorf("%.300v: got %s, want %s\n%s", c.fields["tool_input"], c.Verdict, verdict, c.Reason)
	} else {
		Contains(c.s.u.t, c.Reason, pieces...)
	}
	return c
}

// Ran reports that the call ran and gave output.
func (c *Call) Ran(output string) Result {
	c.s.u.t.Helper()
	fields := maps.Clone(c.fields)
	fields["tool_response"] = Object{"result": output}
	if fields["tool_name"] == "Bash" {
		fields["tool_response"] = Object{"stdout": output, "stderr": "", "interrupted": false}
	}
	return c.s.Send("PostToolUse", fields)
}
