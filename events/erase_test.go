package events_test

import (
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/fwlog/fwlog/events"
)

// label puts into each string within v the name of its field, between < and >.
func label(v reflect.Value, name string) {
	switch v.Kind() { //nolint:exhaustive // the other kinds hold no text
	case reflect.String:
		v.SetString("<" + name + ">")
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		label(v.Elem(), name)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		label(v.Index(0), name)
	case reflect.Struct:
		for field, value := range v.Fields() {
			label(value, v.Type().Name()+"."+field.Name)
		}
	}
}

// A new field that a stand-in copies fails this test, until someone has made sure
// that the state needs its text, and that 'fwlog log erase' lists it.
func TestTheTextThatAStandInKeeps(t *testing.T) {
	t.Parallel()
	// These come from fixed lists of words.
	words := strings.Fields(`Effect.Kind Effect.Role Effect.Network Effect.Channel Effect.Traits Result.Status
		SeenSecret.Kind SeenSecret.Issuers Prompt.Refusals Scope.Acts Scope.Barred`)
	names := strings.Fields("Mark.Path Spend.To Leak.Decoy Result.Decoys Result.Page Scope.Paths")
	for _, detail := range []events.Detail{&events.Decision{}, &events.Result{}, &events.Prompt{}, &events.Notice{}, &events.Malformed{}} {
		label(reflect.ValueOf(detail).Elem(), "")
		standIn, err := events.NewStandIn(events.Event{Leaf: events.Leaf{Type: detail.EventType()}, Detail: detail})
		if err != nil {
			t.Fatal(err)
		}
		for _, kept := range regexp.MustCompile(`<(.*?)>`).FindAllStringSubmatch(string(standIn.Detail), -1) {
			if !slices.Contains(words, kept[1]) && !slices.Contains(names, kept[1]) {
				t.Errorf("erasing a %s keeps %s", detail.EventType(), kept[1])
			}
		}
	}
}
