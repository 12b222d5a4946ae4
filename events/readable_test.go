package events

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A foreign detail is a program's own struct.
type foreign struct {
	typ  Type
	Salt int `json:"salt,omitzero"`
}

func (f foreign) EventType() Type { return f.typ }

func custom(typ Type, object string) *Custom { return &Custom{typ, []byte(object)} }

func nested(depth int) string {
	return `{"a":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + "}"
}

func TestWhatReadersCannotReadIsRefused(t *testing.T) {
	for _, c := range []struct {
		leaf   Leaf
		detail Detail
		want   string // in the error, or "" for none
	}{
		{detail: custom("example.decision", `{"Salt":1,"inner":{"salt":2},"text":"salt"}`)},
		{detail: custom("example.deep", nested(maxDepth))},
		{detail: foreign{typ: "example.own"}},
		{detail: nil, want: "needs a detail"},
		{detail: custom("", `{}`), want: "needs a type"},
		{detail: custom("example.\xff", `{}`), want: "needs a type"},
		{detail: custom(TypeDecision, `{"command":3}`), want: "*events.Decision"},
		{detail: foreign{typ: TypePolicy}, want: "*events.Policy"},
		{detail: custom("example.pan", `{"salt":"a pinch"}`), want: "rename"},
		{detail: custom("example.pan", `{"a":1, "\u0073alt":null}`), want: "rename"},
		{detail: foreign{"example.own", 1}, want: "rename"},
		{detail: custom("example.twice", `{"a":1,"a":2}`), want: "duplicate"},
		{detail: custom("example.list", `[]`), want: "object"},
		{detail: custom("example.deep", nested(maxDepth+1)), want: "1000 deep"},
		{Leaf{Seal: new(Seal)}, custom("example.seal", `{}`), "Leaf.Seal"},
		{Leaf{Gap: new(Gap)}, custom("example.gap", `{}`), "Leaf.Gap"},
		{Leaf{Genesis: new(Genesis)}, custom("example.genesis", `{}`), "Leaf.Genesis"},
	} {
		_, err := NewDraft(c.leaf, c.detail)
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.60v gives %v, want %q", c.detail, err, c.want)
		}
	}
}

func TestADraftMadeByHandIsChecked(t *testing.T) {
	for _, c := range []struct {
		typ    Type
		detail string
		good   bool
	}{
		{TypeDecision, `{"salt":"00","command":"ls"}`, true},
		{"example.note", `{"salt":"00","command":3}`, true},
		{TypeDecision, `{"salt":"00","command":3}`, false},
		{"", `{}`, false},
		{"example.note", `{}{}`, false},
		{"example.note", `{"a":`, false},
		{"example.note", `"text"`, false},
		{"example.note", "{\"a\":\"\xff\"}", false},
	} {
		if err := (Draft{Leaf{Type: c.typ}, []byte(c.detail)}).Check(); (err == nil) != c.good {
			t.Errorf("%q with %s gives %v", c.typ, c.detail, err)
		}
	}
}

func FuzzACustomEventIsRefusedOrReadBack(f *testing.F) {
	f.Add("example.note", "{\"a\":\n[\"\\ud800\xff\"]}")
	f.Add("notice", `{"name":1}`)
	f.Add("example.note", `{"salt":1}`)
	f.Fuzz(func(t *testing.T, typ, object string) {
		draft, err := NewDraft(Leaf{}, custom(Type(typ), object))
		if err != nil || len(typ) > MaxPart/8 {
			return
		}
		record, err := draft.Record(1, Hash{})
		if err != nil {
			t.Fatal(err)
		}
		event, err := record.Decode()
		if _, isCustom := event.Detail.(*Custom); err != nil || !isCustom || event.Type != Type(typ) || !record.OneLine() {
			t.Fatalf("read back as %+v, %v", event, err)
		}
		if _, err := json.Marshal([]jsontext.Value{record.Leaf, record.Detail}); err != nil {
			t.Fatal(err)
		}
	})
}
