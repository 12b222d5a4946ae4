package gateway

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/fwlog/fwlog/internal/daemon/wire"
)

// maxMessage is the longest message that is relayed. The daemon takes no more.
const maxMessage = wire.MaxPayload

var errTooLong = fmt.Errorf("it sent a message past the limit of %d MiB", maxMessage>>20)

// The methods that the gateway does more with than to screen and pass on.
const (
	methodInitialize  = "initialize"
	methodInitialized = "notifications/initialized"
	methodDiscover    = "server/discover"
	methodListTools   = "tools/list"
	methodCallTool    = "tools/call"
	methodRead        = "resources/read"
	methodGetPrompt   = "prompts/get"
	methodListen      = "subscriptions/listen"
	methodSample      = "sampling/createMessage"
	methodCancelled   = "notifications/cancelled"
	methodProgress    = "notifications/progress"
)

// JSON-RPC's error codes.
const (
	codeInvalid  = -32600
	codeInternal = -32603
)

// lenient takes the half of a surrogate pair that JavaScript leaves when it cuts a string.
var lenient = jsontext.AllowInvalidUTF8(true)

// A message is one JSON-RPC request, notification or response.
type message struct {
	Version string         `json:"jsonrpc"`
	ID      jsontext.Value `json:"id,omitzero"`
	Method  string         `json:"method,omitzero"`
	Params  jsontext.Value `json:"params,omitzero"`
	Result  jsontext.Value `json:"result,omitzero"`
	Error   jsontext.Value `json:"error,omitzero"`

	// raw is the message as it came, for as long as nothing in it has been replaced.
	raw jsontext.Value
}

// parse reads a message that every reader must understand alike. With an error it
// returns what could be told of the id and the method.
func parse(data []byte) (m message, err error) {
	err = json.Unmarshal(data, &m, lenient, json.RejectUnknownMembers(true))
	// Some servers spell out the member that an answer does not use.
	if m.Error.Kind() == 'n' {
		m.Error = nil
	} else if m.Error != nil && m.Result.Kind() == 'n' {
		m.Result = nil
	}
	switch {
	case jsontext.Value(data).Kind() == '[':
		err = errors.New("it is a JSON-RPC batch, and the gateway takes only one message at a time")
	case errors.Is(err, jsontext.ErrDuplicateName):
		err = errors.New("an object has the same key twice")
	case errors.Is(err, json.ErrUnknownName):
		err = errors.New("it has a member that JSON-RPC does not")
	case err != nil:
		err = errors.New("it is not one JSON-RPC object") // the decoder's error may quote a secret
	case countSet(m.Method != "", m.Result != nil, m.Error != nil) != 1:
		err = errors.New("it must have exactly one of method, result and error")
	}
	if err != nil {
		_ = json.Unmarshal(data, &m, lenient, jsontext.AllowDuplicateNames(true))
		return message{ID: m.ID, Method: m.Method}, err
	}
	// Some readers end a line at a lone CR, and would find a second message in this one.
	if m.raw = data; bytes.ContainsAny(data, "\r\n") {
		m.raw = m.raw.Clone()
		err = m.raw.Compact()
	}
	return m, err
}

// batchOf returns what can be told of the messages in data, if it is a batch.
func batchOf(data []byte) (members []message) {
	if jsontext.Value(data).Kind() != '[' {
		return nil
	}
	for _, member := range decode[[]jsontext.Value](data) {
		if m, _ := parse(member); m.key() != "" && len(members) < maxPending {
			members = append(members, m)
		}
	}
	return members
}

func countSet(conditions ...bool) (n int) {
	for _, set := range conditions {
		if set {
			n++
		}
	}
	return n
}

// key returns the message's id in one spelling, or "" if it has none.
func (m message) key() string { return keyOf(m.ID) }

func keyOf(id jsontext.Value) string {
	if id = id.Clone(); id.Kind() != '"' && id.Kind() != '0' || id.Format(lenient) != nil {
		return ""
	}
	return string(id)
}

// body returns what the message carries: its parameters, result or error.
func (m *message) body() *jsontext.Value {
	switch {
	case m.Method != "":
		return &m.Params
	case m.Error != nil:
		return &m.Error
	}
	return &m.Result
}

// with returns the message with another body, or as it is if body is nil.
func (m message) with(body jsontext.Value) message {
	if body != nil {
		*m.body(), m.raw = body, nil
	}
	return m
}

func (m message) bytes() []byte {
	if m.raw != nil {
		return m.raw
	}
	return encode(m)
}

// encode is for values that hold nothing but valid JSON.
func encode[T any](value T) jsontext.Value {
	data, err := json.Marshal(value, lenient, json.Deterministic(true), jsontext.PreserveRawStrings(true))
	if err != nil {
		panic(err)
	}
	return data
}

// An object is a JSON object whose members are passed on unread.
type object map[string]jsontext.Value

// decode returns what there is of a T in value. Whoever the value is for will
// object if it has the wrong shape.
func decode[T any](value jsontext.Value) (decoded T) {
	_ = json.Unmarshal(value, &decoded, lenient)
	return decoded
}

// params holds what the gateway reads of a request's parameters.
type params struct {
	name, uri string
	arguments jsontext.Value
	// revision is set from 2026-07-28 on, when each request names its own.
	revision string
	// callID is the id that the agent's hook has for the call, if the agent says.
	callID string
	// continues is set on the retry of a call whose server asked for input.
	continues bool
}

// params reads member by member, so that a faulty one cannot hide the others from the judge.
func (m message) params() params {
	all := decode[object](m.Params)
	meta := decode[object](all["_meta"])
	p := params{
		name: decode[string](all["name"]), uri: decode[string](all["uri"]), arguments: all["arguments"],
		revision:  decode[string](meta["io.modelcontextprotocol/protocolVersion"]),
		callID:    decode[string](meta["claudecode/toolUseId"]),
		continues: all["inputResponses"] != nil || all["requestState"] != nil,
	}
	if p.callID == "" {
		p.callID = decode[string](meta["callId"]) // Codex
	}
	return p
}

// failure answers the request that has id with an error.
func failure(id jsontext.Value, code int, text string) message {
	if keyOf(id) == "" {
		id = jsontext.Value("null")
	}
	return message{Version: "2.0", ID: id, Error: encode(object{"code": encode(code), "message": encode(text)})}
}

// refusal answers a request with text. For a tool's call that is a result, since
// clients keep a protocol's errors from the model.
func refusal(request message, text string) message {
	if request.Method != methodCallTool {
		return failure(request.ID, codeInternal, text)
	}
	result := object{"isError": encode(true), "content": encode([]object{{"type": encode("text"), "text": encode(text)}})}
	if request.params().revision != "" {
		result["resultType"] = encode("complete")
	}
	return message{Version: "2.0", ID: request.ID, Result: encode(result)}
}

// A lineReader reads lines of up to maxMessage bytes.
type lineReader struct{ scanner *bufio.Scanner }

func newLineReader(r io.Reader) lineReader {
	scanner := bufio.NewScanner(r)
	scanner.Buffer(make([]byte, 0, 64<<10), maxMessage)
	return lineReader{scanner}
}

// next returns a copy of the next line, without its end.
func (r lineReader) next() ([]byte, error) {
	switch {
	case r.scanner.Scan():
		return bytes.Clone(r.scanner.Bytes()), nil
	case errors.Is(r.scanner.Err(), bufio.ErrTooLong):
		return nil, errTooLong
	case r.scanner.Err() != nil:
		return nil, r.scanner.Err()
	}
	return nil, io.EOF
}
