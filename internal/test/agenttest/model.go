package agenttest

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A Step is one tool call, which each agent makes with a tool of its own.
type Step struct {
	verb    verb
	subject string
	content string
	input   jsontext.Value
}

type verb int

const (
	verbShell verb = iota
	verbRead
	verbWrite
	verbFetch
	verbTool
	verbMCP
	verbFinish
)

// Shell runs a command line.
func Shell(command string) Step { return Step{verb: verbShell, subject: command} }

// Read reads a file. Codex has no tool for that, and runs cat.
func Read(path string) Step { return Step{verb: verbRead, subject: path} }

// Write creates a file.
func Write(path, content string) Step { return Step{verb: verbWrite, subject: path, content: content} }

// Fetch gets a page. Codex runs curl, and Gemini CLI refuses loopback addresses.
func Fetch(url string) Step { return Step{verb: verbFetch, subject: url} }

// Tool calls one agent's own tool, with input in JSON.
func Tool(name, input string) Step {
	return Step{verb: verbTool, subject: name, input: jsontext.Value(input)}
}

// MCP calls a tool of one of the servers in the agent's settings, with input in JSON.
func MCP(server, tool, input string) Step {
	return Step{verb: verbMCP, subject: server, content: tool, input: jsontext.Value(input)}
}

// Finish ends the model's turn, so the steps after it are made only if the agent is
// sent back to work. Its result is empty.
func Finish() Step { return Step{verb: verbFinish} }

// A Result is what the model was told of a call.
type Result struct {
	Text string
	// Failed is the agent's own flag. Codex has none, so there the text decides.
	Failed bool
}

type call struct {
	// tool is empty for the end of a turn.
	id, tool string
	input    jsontext.Value
	result   *Result
}

// An object is a piece of a model API's JSON.
type object = map[string]any

// An api is how one agent is started, and how its model speaks.
type api interface {
	launch(run Run, calls []*call) (args, env []string, err error)
	// plan returns the agent's tool and input for step.
	plan(step Step, dir string) (tool string, input any)
	// results returns the results in a request, by the id of their call.
	results(request []byte) (map[string]Result, error)
	// reply returns the stream that makes a call, or with nil ends the turn.
	reply(next *call) []object
}

// A model makes the scripted calls in order.
type model struct {
	api   api
	calls []*call

	mu       sync.Mutex
	made     int
	requests strings.Builder
}

func newModel(api api, run Run) *model {
	m := &model{api: api}
	for _, step := range run.Steps {
		if step.verb == verbFinish {
			m.calls = append(m.calls, &call{result: new(Result)})
			continue
		}
		tool, input := step.subject, any(step.input)
		if step.verb != verbTool {
			tool, input = api.plan(step, run.Dir)
		}
		m.calls = append(m.calls, &call{id: "call_" + rand.Text(), tool: tool, input: encode(input)})
	}
	return m
}

var (
	// offersTools tells a turn from a request for a title or a page's digest.
	offersTools  = regexp.MustCompile(`"name": ?"(Bash|Read|exec|exec_command|read_file)"`)
	countsTokens = regexp.MustCompile(`(?i)count_?tokens`)
)

func (m *model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	request, err := io.ReadAll(r.Body)
	switch {
	case err != nil:
		return
	case r.Method == http.MethodGet && r.URL.Path == "/page":
		w.Header().Set("Content-Type", "text/html")
		fmt.Fprintf(w, "<p>%s</p>", PageText)
		return
	case r.Method != http.MethodPost:
		http.NotFound(w, r)
		return
	case countsTokens.MatchString(r.URL.Path):
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"input_tokens":10,"totalTokens":10}`)
		return
	}
	stream, err := m.answer(request)
	switch {
	case err != nil:
		http.Error(w, err.Error(), http.StatusBadRequest)
	case strings.HasSuffix(r.URL.Path, ":generateContent"):
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, "%s", encode(stream[0]))
	default:
		w.Header().Set("Content-Type", "text/event-stream")
		for _, event := range stream {
			if kind, ok := event["type"]; ok {
				fmt.Fprintf(w, "event: %s\n", kind)
			}
			fmt.Fprintf(w, "data: %s\n\n", encode(event))
		}
	}
}

func (m *model) answer(request []byte) ([]object, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	fmt.Fprintf(&m.requests, "%s\n", request)
	results, err := m.api.results(request)
	if err != nil {
		return nil, err
	}
	for id, result := range results {
		for _, c := range m.calls {
			if c.result == nil && strings.HasSuffix(id, c.id) { // Gemini CLI puts the tool's name in front
				c.result = &result
			}
		}
	}
	// Codex sorts its memories in a thread of its own, which has tools and another task.
	if m.made == len(m.calls) || !offersTools.Match(request) || !bytes.Contains(request, []byte(prompt)) {
		return m.api.reply(nil), nil
	}
	if m.made++; m.calls[m.made-1].tool == "" {
		return m.api.reply(nil), nil
	}
	return m.api.reply(m.calls[m.made-1]), nil
}

// outcome also returns the first step that has no result, or -1.
func (m *model) outcome() (outcome Outcome, missing int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	outcome.Requests = m.requests.String()
	for _, c := range m.calls {
		if c.result != nil {
			outcome.Results = append(outcome.Results, *c.result)
		}
	}
	return outcome, slices.IndexFunc(m.calls, func(c *call) bool { return c.result == nil })
}

// encode is for values that are written out in this package.
func encode(v any) jsontext.Value {
	encoded, err := json.Marshal(v, json.Deterministic(true))
	if err != nil {
		panic(err)
	}
	return encoded
}

// prose is text that an API sends as a string or as a list of parts.
type prose string

// UnmarshalJSON implements [json.Unmarshaler].
func (p *prose) UnmarshalJSON(data []byte) error {
	var whole string
	if json.Unmarshal(data, &whole) == nil {
		*p = prose(whole)
		return nil
	}
	var parts []struct {
		Text prose `json:"text"`
	}
	if json.Unmarshal(data, &parts) != nil {
		*p = prose(data)
	}
	for _, part := range parts {
		*p += part.Text + "\n"
	}
	return nil
}
