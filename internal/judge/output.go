package judge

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

// OutputText returns the text in a result, a piece a line. An MCP server picks
// its own member names, so nothing of its result is skipped, numbers included.
func OutputText(result jsontext.Value, kind effect.Kind) string {
	var pieces []string
	dec := jsontext.NewDecoder(bytes.NewBuffer(result), lenient)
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

// maskJSON applies mask to each string in result, and keeps its shape.
func maskJSON(result jsontext.Value, mask func(string) string) (jsontext.Value, error) {
	var out bytes.Buffer
	dec := jsontext.NewDecoder(bytes.NewBuffer(result), lenient, jsontext.AllowDuplicateNames(true))
	enc := jsontext.NewEncoder(&out, lenient, jsontext.AllowDuplicateNames(true))
	for {
		token, err := dec.ReadToken()
		switch {
		case errors.Is(err, io.EOF):
			return bytes.TrimSpace(out.Bytes()), nil
		case err != nil:
			return nil, err
		case token.Kind() == '"':
			token = jsontext.String(mask(token.String()))
		}
		if err := enc.WriteToken(token); err != nil {
			return nil, err
		}
	}
}
