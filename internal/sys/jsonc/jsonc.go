// Package jsonc reads JSON with comments and trailing commas, as settings files
// have it, from sources that cannot be trusted.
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

// maxBrackets bounds the depth of a file. The parser recurses without a limit of
// its own, and a stack overflow would end the daemon.
const maxBrackets = 10_000

// Parse returns content's syntax tree, which shares no memory with it.
func Parse(content []byte) (hujson.Value, error) {
	if bytes.Count(content, []byte("{"))+bytes.Count(content, []byte("[")) > maxBrackets {
		return hujson.Value{}, fmt.Errorf("it holds more than %d objects and lists", maxBrackets)
	}
	root, err := hujson.Parse(textfile.Decode(content))
	if err != nil {
		return hujson.Value{}, errors.New(strings.TrimPrefix(err.Error(), "hujson: "))
	}
	return root, nil
}

// Decode unmarshals v, whatever its comments. It refuses duplicate keys.
func Decode[T any](v hujson.Value, into *T) error {
	v = v.Clone()
	v.Standardize()
	return json.Unmarshal(v.Pack(), into, jsontext.AllowInvalidUTF8(true))
}
