package wire

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"
)

// EventOf returns the name of a payload's event, or "" if that cannot be told.
func EventOf(payload []byte) string { return member(payload, "hook_event_name") }

// member returns a string of the payload's own, never one that is nested in a
// tool's input, or "" when there is not exactly one.
func member(payload []byte, wanted string) string {
	dec := jsontext.NewDecoder(bytes.NewBuffer(bytes.TrimPrefix(payload, []byte("\ufeff"))),
		jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	if start, err := dec.ReadToken(); err != nil || start.Kind() != '{' {
		return ""
	}
	var name string
	for seen := false; ; {
		key, err := dec.ReadToken()
		if err != nil || key.Kind() != '"' {
			return name
		}
		if key.String() != wanted {
			if dec.SkipValue() != nil {
				return name
			}
			continue
		}
		value, err := dec.ReadToken()
		if err != nil || value.Kind() != '"' || seen {
			return ""
		}
		name, seen = value.String(), true
	}
}
