package jsonc

import (
	"bytes"
	"reflect"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

func TestSharingGivesTheSameValuesWithoutACopy(t *testing.T) {
	data := []byte(` { "a" : [ 1, {"b":null} ] , "n":null, "long":"` + strings.Repeat(`x\n`, 1<<15) + `" } `)
	var copied, shared map[string]jsontext.Value
	if json.Unmarshal(data, &copied) != nil || json.Unmarshal(data, &shared, Sharing(data)) != nil || !reflect.DeepEqual(copied, shared) {
		t.Fatalf("got %.20s, want %.20s", shared, copied)
	}
	if &shared["long"][0] != &data[bytes.Index(data, []byte(`"x`))] {
		t.Error("the long value is a copy")
	}
	twice := bytes.Replace(data, []byte(`"b":null`), []byte(`"b":1,"b":2`), 1)
	if json.Unmarshal(twice, new(map[string]jsontext.Value), Sharing(twice)) == nil {
		t.Error("a name may be repeated")
	}
}
