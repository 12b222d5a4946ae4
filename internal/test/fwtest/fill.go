package fwtest

import (
	"reflect"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/fwlog/fwlog/events"
)

// EveryEvent returns three records of each type, and of one that fwlog does not define:
// with every member set, with none, and with the detail withheld. They are in no log.
func EveryEvent(t testing.TB) (records []events.Record) {
	t.Helper()
	encode := func(v any) []byte {
		data, err := json.Marshal(v)
		if err != nil {
			t.Fatal(err)
		}
		return data
	}
	for _, typ := range append(EventTypes(t), "x.deploy") {
		bare := events.Leaf{Version: events.Version, Type: typ}
		empty, err := events.Draft{Leaf: bare, Detail: []byte(`{"free":[1,{"a":null}]}`)}.Event(0)
		if err != nil {
			t.Fatal(err)
		}
		records = append(records, events.Record{Leaf: encode(bare)}, events.Record{Leaf: encode(bare), Detail: encode(empty.Detail)})
		var full events.Leaf
		fill(reflect.ValueOf(&full).Elem(), 0)
		if full.Version, full.Type = events.Version, typ; typ.Known() {
			fill(reflect.ValueOf(empty.Detail).Elem(), 0)
		}
		records = append(records, events.Record{Leaf: encode(full), Detail: encode(empty.Detail)})
	}
	return records
}

// fill gives all of v a value that is not zero.
func fill(v reflect.Value, depth int) {
	const deepest = 12 // for a type that holds itself
	switch {
	case depth > deepest:
	case v.Kind() == reflect.Struct && v.Type() != reflect.TypeFor[time.Time]():
		for _, field := range v.Fields() {
			fill(field, depth+1)
		}
	case !v.CanSet():
	case v.Kind() == reflect.Struct:
		v.Set(reflect.ValueOf(time.Date(2026, 12, 1, 9, 30, 0, 0, time.UTC)))
	case v.Type() == reflect.TypeFor[jsontext.Value]():
		v.SetBytes([]byte(`{"any":1}`))
	case v.Kind() == reflect.String:
		v.SetString("text")
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	case v.CanInt(), v.CanUint(), v.CanFloat():
		v.Set(reflect.ValueOf(7).Convert(v.Type()))
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), depth+1)
	case v.Kind() == reflect.Map:
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		fill(key, depth+1)
		fill(value, depth+1)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, value)
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fallthrough
	case v.Kind() == reflect.Array:
		fill(v.Index(0), depth+1)
	}
}
