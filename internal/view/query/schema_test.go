package query

import (
	"bytes"
	"errors"
	"flag"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/xeipuuv/gojsonschema"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/test/fwtest"
	"github.com/fwlog/fwlog/internal/test/schemagen"
)

const schemaFile = "../../../docs/event.schema.json"

var update = flag.Bool("update", false, "rewrite docs/event.schema.json")

type schema = schemagen.Schema

func eventSchema(t *testing.T) []byte {
	t.Helper()
	g, err := schemagen.New("../../../events/*.go", "row.go")
	if err != nil {
		t.Fatal(err)
	}
	root := g.Object(reflect.TypeFor[rowJSON]())
	root.Dialect, root.Title = "http://json-schema.org/draft-07/schema#", "A fwlog event"
	root.Description = "One line of 'fwlog feed' or 'fwlog tail --json'. A later release may add types, members and values. Generated from the Go types."
	root.Required = []string{"seq", "id", "time", "type", "session", "agent", "detail"}
	null := &schema{Type: "null"}
	root.Properties["detail"] = &schema{
		Description: "The private part, which also has a member 'salt'. It is null where the log does not hold it.",
		AnyOf:       []*schema{{Type: "object"}, null},
	}
	for _, typ := range slices.Sorted(slices.Values(fwtest.EventTypes(t))) {
		e, err := events.Draft{Leaf: events.Leaf{Type: typ}, Detail: []byte("{}")}.Event(0)
		if err != nil {
			t.Fatal(err)
		}
		root.AllOf = append(root.AllOf, &schema{
			If:   &schema{Properties: map[string]*schema{"type": {Const: string(typ)}}},
			Then: &schema{Properties: map[string]*schema{"detail": {AnyOf: []*schema{g.Of(reflect.TypeOf(e.Detail)), null}}}},
		})
	}
	g.Of(reflect.TypeFor[events.Leaf]()) // for the lines of --raw
	root.Definitions = g.Definitions
	text, err := json.Marshal(root, json.Deterministic(true), jsontext.WithIndent(" "))
	if err != nil {
		t.Fatal(err)
	}
	return append(text, '\n')
}

func TestSchemaIsCurrent(t *testing.T) {
	want := eventSchema(t)
	if *update {
		if err := os.WriteFile(schemaFile, want, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(schemaFile); err != nil || !bytes.Equal(got, want) {
		t.Errorf("docs/event.schema.json is not what the types give (%v); run 'go test ./internal/view/query -run TestSchema -update'", err)
	}
}

// closeObjects makes a member that the schema does not list a fault.
func closeObjects(node any) {
	object, _ := node.(map[string]any)
	for _, child := range object {
		closeObjects(child)
	}
	if object["type"] == "object" && object["additionalProperties"] == nil {
		object["additionalProperties"] = false
	}
}

func TestSchemaListsEveryMemberOfEveryEvent(t *testing.T) {
	var tree any
	if err := json.Unmarshal(eventSchema(t), &tree); err != nil {
		t.Fatal(err)
	}
	closeObjects(tree)
	closed, err := gojsonschema.NewSchema(gojsonschema.NewGoLoader(tree))
	if err != nil {
		t.Fatal(err)
	}
	faults := func(line string) []gojsonschema.ResultError {
		result, err := closed.Validate(gojsonschema.NewStringLoader(line))
		if err != nil {
			t.Fatal(err)
		}
		return result.Errors()
	}
	var decision string
	for _, record := range fwtest.EveryEvent(t) {
		row, _, err := new(Filter).Match(record)
		if err != nil {
			t.Fatal(err)
		}
		row.Machine, row.Origin, row.Unsealed = "ana", "fwlog/0f", true
		line, err := json.Marshal(row)
		if err != nil {
			t.Fatal(err)
		}
		if found := faults(string(line)); len(found) > 0 {
			t.Errorf("%s\n%v", line, found)
		}
		if row.Type == events.TypeDecision {
			decision = string(line)
		}
	}
	for good, bad := range map[string]string{
		`"seq":7`: `"seq":-7`, `"session":"text",`: ``, `"command":"text"`: `"command":7`, `"zone":`: `"zoo":`, `"time":"2026`: `"time":"x`,
	} {
		if len(faults(strings.Replace(decision, good, bad, 1))) == 0 {
			t.Errorf("the schema takes a decision with %q for %q", bad, good)
		}
	}
}

// Some types say all that they have to say in the leaf.
func TestJSONLeavesOutOnlyWhatTiesALeafIntoTheLog(t *testing.T) {
	for _, record := range fwtest.EveryEvent(t) {
		row, _, err := new(Filter).Match(record)
		if err != nil || row.Type != events.TypeDecision {
			continue
		}
		line, err := json.Marshal(row)
		var stored, shown map[string]jsontext.Value
		if err := errors.Join(err, json.Unmarshal(record.Leaf, &stored), json.Unmarshal(line, &shown)); err != nil {
			t.Fatal(err)
		}
		for name, value := range stored {
			if !slices.Contains([]string{"v", "detail", "prev", "critical"}, name) && !bytes.Equal(shown[name], value) {
				t.Errorf("rowJSON lacks the leaf's %q", name)
			}
		}
	}
}
