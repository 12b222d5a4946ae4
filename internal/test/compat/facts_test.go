package compat

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// facts is a set of sentences about a build that a program could rely on. A
// later build may add to them, and must lose none.
type facts map[string]bool

func (f facts) addf(format string, args ...any) { f[fmt.Sprintf(format, args...)] = true }

// lostIn returns, in order, the facts that later lacks.
func (f facts) lostIn(later facts) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(f)), func(fact string) bool { return later[fact] })
}

func (f facts) wantKeptIn(t *testing.T, later facts) {
	t.Helper()
	if len(f) == 0 {
		t.Error("nothing was learnt of the release")
	}
	if lost := f.lostIn(later); len(lost) > 0 {
		t.Errorf("true of the release, and no longer:\n%s", strings.Join(lost, "\n"))
	}
}

// addJSON adds the path and JSON type of value and of all within it. An object's
// "type" member counts as part of the path, so that one type of event cannot
// stand in for another.
func (f facts) addJSON(path string, value jsontext.Value) error {
	kind := map[jsontext.Kind]string{'{': "object", '[': "array", '"': "string", '0': "number", 't': "boolean", 'f': "boolean", 'n': "null"}
	f.addf("%s is a JSON %s", path, kind[value.Kind()])
	switch value.Kind() {
	case '{':
		var members map[string]jsontext.Value
		if err := json.Unmarshal(value, &members); err != nil {
			return err
		}
		if eventType, ok := members["type"]; ok {
			path += "(" + string(eventType) + ")"
		}
		for name, member := range members {
			if err := f.addJSON(path+"."+name, member); err != nil {
				return err
			}
		}
	case '[':
		var elements []jsontext.Value
		if err := json.Unmarshal(value, &elements); err != nil {
			return err
		}
		for _, element := range elements {
			if err := f.addJSON(path+"[]", element); err != nil {
				return err
			}
		}
	default:
		return value.Compact() // which checks that it is JSON
	}
	return nil
}

func TestJSONMayOnlyGrow(t *testing.T) {
	describe := func(text string) facts {
		f := facts{}
		must(t, f.addJSON("$", jsontext.Value(text)))
		return f
	}
	released := describe(`{"ok":true,"rows":[{"type":"a","n":1},{"type":"b","n":2}]}`)
	for later, lost := range map[string]string{
		`{"ok":false,"new":1,"rows":[{"type":"b","n":7},{"type":"a","n":0}]}`: ``,
		`{"OK":true,"rows":[{"type":"a","n":1},{"type":"b","n":2}]}`:          `$.ok is a JSON boolean`,
		`{"ok":"yes","rows":[{"type":"a","n":1},{"type":"b","n":2}]}`:         `$.ok is a JSON boolean`,
		`{"ok":true,"rows":[{"type":"a","n":1},{"type":"b"}]}`:                `$.rows[]("b").n is a JSON number`,
	} {
		if got := strings.Join(released.lostIn(describe(later)), "\n"); got != lost {
			t.Errorf("%s loses %q, want %q", later, got, lost)
		}
	}
}
