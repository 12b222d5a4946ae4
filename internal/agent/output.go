package agent

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/fwlog/fwlog/internal/judge/effect"
)

// unshown are members of a built-in tool's result that are not text for the
// model, or that differ from run to run and so would hide a loop.
var unshown = []string{
	"type", "base64", "inlineData", "originalFile", "original_file", "updated_file",
	"agentId", "backgroundTaskId", "backgroundOutputPath", "persistedOutputPath", "harnessSectionHash",
}

// outputText returns the text in a result, a piece a line. An MCP server picks
// its own member names, so nothing of its result is skipped, numbers included.
func outputText(result jsontext.Value, kind effect.Kind) string {
	var pieces []string
	dec := jsontext.NewDecoder(bytes.NewBuffer(result), allowSurrogates)
	member := ""
	for {
		token, err := dec.ReadToken()
		if err != nil {
			return strings.Join(pieces, "\n")
		}
		switch {
		case token.Kind() == '"' && readName(dec):
			member = token.String()
			if kind != effect.MCP && slices.Contains(unshown, member) {
				_ = dec.SkipValue() // an error comes back from the next read
			}
		case token.Kind() == '"', token.Kind() == '0' && kind == effect.MCP:
			if piece := token.String(); piece != "" && (member != "type" || piece != "text") {
				pieces = append(pieces, piece)
			}
		}
	}
}

// readName reports whether the token just read was a member's name.
func readName(dec *jsontext.Decoder) bool {
	kind, length := dec.StackIndex(dec.StackDepth())
	return kind == '{' && length%2 == 1
}

// maskJSON applies mask to each string in result and keeps its shape. It returns
// nil when there was nothing to hide.
func maskJSON(result jsontext.Value, mask func(string) string) (jsontext.Value, error) {
	var out bytes.Buffer
	dec := jsontext.NewDecoder(bytes.NewBuffer(result), allowSurrogates)
	enc := jsontext.NewEncoder(&out, allowSurrogates, jsontext.AllowDuplicateNames(true))
	changed := false
	for {
		token, err := dec.ReadToken()
		switch {
		case errors.Is(err, io.EOF) && changed:
			return bytes.TrimSpace(out.Bytes()), nil
		case errors.Is(err, io.EOF):
			return nil, nil
		case err != nil:
			return nil, err
		case token.Kind() == '"':
			plain := token.String()
			masked := mask(plain)
			token, changed = jsontext.String(masked), changed || masked != plain
		}
		if err := enc.WriteToken(token); err != nil {
			return nil, err
		}
	}
}

// maskAsText is for agents that can only swap a result for an error message. It
// returns that message, or "" when there was nothing to hide.
func maskAsText(ev Event, mask func(string) string) (string, error) {
	masked, err := maskJSON(ev.response, mask)
	if masked == nil {
		return "", err
	}
	return "The call ran, so do not repeat it. fwlog hid secrets in its output:\n" + outputText(masked, ev.Call.Kind), nil
}
