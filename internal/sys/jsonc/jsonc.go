// Package jsonc reads JSON with comments and trailing commas, as settings files
// have it, from sources that cannot be trusted. It also spares large texts a copy.
package jsonc

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"

	"github.com/fwlog/fwlog/internal/sys/textfile"
)

// maxDepth bounds how deep a file's values may lie. The parser recurses without a
// limit of its own, and a stack overflow would end the daemon.
const maxDepth = 10_000

// Parse returns content's syntax tree, which shares no memory with it.
func Parse(content []byte) (hujson.Value, error) {
	text := textfile.Decode(content)
	if depth(text) > maxDepth {
		return hujson.Value{}, fmt.Errorf("it holds more than %d objects and lists within one another", maxDepth)
	}
	root, err := hujson.Parse(text)
	if err != nil {
		return hujson.Value{}, errors.New(strings.TrimPrefix(err.Error(), "hujson: "))
	}
	return root, nil
}

// depth returns the most brackets that are open at once, outside strings and comments.
func depth(text []byte) (deepest int) {
	for open := 0; len(text) > 0; {
		first := text[0]
		switch text = text[1:]; {
		case first == '{', first == '[':
			open++
			deepest = max(deepest, open)
		case first == '}', first == ']':
			open--
		case first == '"':
			text = afterString(text)
		case first == '/' && bytes.HasPrefix(text, []byte("/")):
			_, text, _ = bytes.Cut(text, []byte("\n"))
		case first == '/' && bytes.HasPrefix(text, []byte("*")):
			_, text, _ = bytes.Cut(text[1:], []byte("*/"))
		}
	}
	return deepest
}

// afterString returns what follows the string that text begins within.
func afterString(text []byte) []byte {
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return text[i+1:]
		}
	}
	return nil
}

// Decode unmarshals v, whatever its comments. It refuses duplicate keys.
func Decode[T any](v hujson.Value, into *T) error {
	v = v.Clone()
	v.Standardize()
	return json.Unmarshal(v.Pack(), into, jsontext.AllowInvalidUTF8(true))
}
