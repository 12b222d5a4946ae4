package agent

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/fwlog/fwlog/internal/sys/jsonc"
)

// The limits on a payload.
const (
	maxDepth  = 200
	maxValues = 250_000
	maxID     = 128
	maxPath   = 4096
)

// A payload holds the top-level members that fwlog uses, of every agent.
type payload struct {
	Event          text `json:"hook_event_name"`
	Session        text `json:"session_id"`
	Dir            text `json:"cwd"`
	Transcript     text `json:"transcript_path"`
	PermissionMode text `json:"permission_mode"`
	AgentID        text `json:"agent_id"`
	AgentType      text `json:"agent_type"`
	Source         text `json:"source"`
	Reason         text `json:"reason"`
	Prompt         text `json:"prompt"`
	FilePath       text `json:"file_path"`
	Directory      text `json:"directory"`
	LastMessage    text `json:"last_assistant_message"`

	Tool         text           `json:"tool_name"`
	CallID       text           `json:"tool_use_id"`
	ParentCallID text           `json:"parent_tool_use_id"`
	Input        jsontext.Value `json:"tool_input"`
	Response     jsontext.Value `json:"tool_response"`
	Error        jsontext.Value `json:"error"`
	Interrupt    jsontext.Value `json:"is_interrupt"`

	ClaudeServer   jsontext.Value `json:"mcp_server"`
	CodexWorkspace text           `json:"workspace_cwd"`
	GeminiServer   jsontext.Value `json:"mcp_context"`
	GeminiTime     text           `json:"timestamp"`
	GeminiResponse text           `json:"prompt_response"`
	cursorPayload
	genericPayload
}

// text is a string that is empty when the member is anything else, because
// events that fwlog does not know may use the same names in other ways.
type text string

// UnmarshalJSONFrom implements [json.UnmarshalerFrom].
func (t *text) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if dec.PeekKind() != '"' {
		return dec.SkipValue()
	}
	token, err := dec.ReadToken()
	if err == nil {
		*t = text(token.String())
	}
	return err
}

// JavaScript leaves a lone surrogate behind when it cuts a string.
var allowSurrogates = jsontext.AllowInvalidUTF8(true)

// decodePayload matches names exactly and refuses duplicates at any depth: the
// agent must not act on one member while fwlog judges another. On an error it
// still returns what it could read.
func decodePayload(input []byte) (*payload, error) {
	input = bytes.TrimSpace(bytes.TrimPrefix(input, []byte("\ufeff")))
	var p payload
	switch {
	case len(input) == 0:
		return &p, errors.New("the payload is empty")
	case input[0] != '{':
		return &p, errors.New("the payload is not a JSON object")
	}
	if err := checkShape(input); err != nil {
		return salvage(input), err
	}
	if err := json.Unmarshal(input, &p, allowSurrogates, jsonc.Sharing(input)); err != nil {
		return salvage(input), describe(err)
	}
	return &p, nil
}

// describe words a decoding error without quoting the input, which may hold secrets.
func describe(err error) error {
	var offset int64
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		offset = syntax.ByteOffset
	}
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("the payload is cut off")
	case errors.Is(err, jsontext.ErrDuplicateName):
		return fmt.Errorf("the payload has a duplicate key at byte %d", offset)
	default:
		return fmt.Errorf("the payload is not valid JSON at byte %d", offset)
	}
}

// salvage reads what identifies an event from a payload that was refused. An
// event that is named twice has no name.
func salvage(input []byte) *payload {
	var p payload
	wanted := map[string]*text{
		"hook_event_name": &p.Event, "session_id": &p.Session,
		"conversation_id": &p.Conversation, "cursor_version": &p.CursorVersion,
	}
	dec := jsontext.NewDecoder(bytes.NewBuffer(input), allowSurrogates, jsontext.AllowDuplicateNames(true))
	_, err := dec.ReadToken()
	for err == nil && dec.PeekKind() == '"' {
		var name text
		if name.UnmarshalJSONFrom(dec) != nil {
			break
		}
		switch field := wanted[string(name)]; {
		case field == nil:
			err = dec.SkipValue()
		case field == &p.Event && p.Event != "":
			p.Event = ""
			return &p
		default:
			err = field.UnmarshalJSONFrom(dec)
		}
	}
	return &p
}

// checkShape refuses JSON that would cost far more to read than its length says.
func checkShape(input []byte) error {
	if len(input) < maxValues && bytes.Count(input, []byte("{"))+bytes.Count(input, []byte("[")) <= maxDepth {
		return nil
	}
	depth, values, quoted := 0, 1, false
	for i := 0; i < len(input); i++ {
		switch c := input[i]; {
		case c == '"':
			quoted = !quoted
		case quoted && c == '\\':
			i++
		case quoted:
		case c == '{' || c == '[':
			if depth++; depth > maxDepth {
				return fmt.Errorf("the payload nests deeper than %d levels", maxDepth)
			}
		case c == '}' || c == ']':
			depth--
		case c == ',':
			if values++; values > maxValues {
				return fmt.Errorf("the payload has more than %d values", maxValues)
			}
		}
	}
	return nil
}

// safeID returns an id that is short and means nothing to a shell, a terminal or
// a path. Real ids are that already; others stay distinct through a digest.
func safeID[S ~string](raw S) string {
	id := string(raw)
	safe := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || strings.ContainsRune("_-.:", r) {
			return r
		}
		return '_'
	}, id[:min(len(id), maxID)])
	safe = strings.TrimLeft(safe, "-.")
	if safe == id {
		return id
	}
	sum := sha256.Sum256([]byte(id))
	return fmt.Sprintf("%.48s+%x", safe, sum[:16])
}

// once returns a value for [judge.Input.Once] that depends on each of parts.
func once(parts ...string) string {
	digest := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(digest, "%d:%s", len(part), part)
	}
	return fmt.Sprintf("%x", digest.Sum(nil)[:16])
}

// peek decodes as much of a member as has the expected shape. It is for members
// whose absence is harmless.
func peek[T any](member jsontext.Value) T {
	var v T
	_ = json.Unmarshal(member, &v, allowSurrogates, jsonc.Sharing(member))
	return v
}
